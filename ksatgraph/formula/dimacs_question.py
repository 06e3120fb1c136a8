"""The comment lines of a DIMACS file that give weights, a projection and the type of the count."""

import decimal
import re
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np

from ksatgraph.formula.question import LoneWeight, Question, weights_of


def pattern(text: bytes) -> re.Pattern[bytes]:
    """A pattern of either case, in which ``_`` stands for a gap between two words."""
    return re.compile(text.replace(b"_", rb"[ \t,;]"), re.IGNORECASE)


DIRECTIVE = pattern(rb"c_+(t_+[a-z]{0,3}mc\b|p_+(weight|show)\b|ind(_+\d+)+_*$)|w_+-?\d")
_TYPE = pattern(rb"c_+t_+(p?w?|wp)mc\b")
_DECIMAL = rb"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,9})?"
# Without its closing 0, a line must be seen to end, and a weight of 0 could be that 0.
_WEIGHT = pattern(
    rb"\s*c_+p_+weight_+([+-]?\d{1,10})_+(?!0_*[\r\n])(#)(?:/(#))?(?:_+0_*(?=[\r\n]|\Z)|_*(?=[\r\n]))".replace(
        b"#", _DECIMAL
    )
)
_SHOWN = pattern(rb"c_+(p_+show|ind)((?:_+0*[1-9]\d{0,9})*+)(?:_+0_*(?=[\r\n]|\Z)|_*(?=[\r\n]))")
_LINES_PER_WRITE = 2**16


class QuestionReader:
    """Collects the lines as they come. ``fail`` raises an error about the line at a position."""

    def __init__(self, text: bytearray, fail: Callable[[int, str], NoReturn]) -> None:
        self.text, self.fail = text, fail
        self.declared: tuple[str, int] | None = None
        self.weights: dict[int, float] = {}
        self.weight_lines: dict[int, int] = {}
        self.shown: dict[bytes, set[int]] = {}
        self.shown_line = 0
        self.largest, self.largest_line = 0, 0

    def _name(self, variable: int, position: int) -> None:
        if variable > self.largest:
            self.largest, self.largest_line = variable, position

    def _number(self, text: bytes, position: int) -> float:
        number = float(text)
        if number < 0:
            self.fail(position, "a weight must not be negative")
        if not sys.float_info.min <= number <= sys.float_info.max and decimal.Decimal(text.decode()):
            self.fail(position, "a weight must be 0, or between 2.3e-308 and 1.7e308")
        return number

    def _read_weight(self, match: re.Match[bytes]) -> None:
        literal, position = int(match[1]), match.start(1)
        weight = self._number(match[2], position)
        if match[3]:
            divisor = self._number(match[3], position)
            if not divisor or (weight and not sys.float_info.min <= weight / divisor <= sys.float_info.max):
                self.fail(position, "this fraction is no number between 2.3e-308 and 1.7e308")
            weight /= divisor
        if not literal:
            self.fail(position, "0 is no literal, so it has no weight")
        if self.weights.setdefault(literal, weight) != weight:
            self.fail(position, f"the literal {literal} has two different weights")
        self.weight_lines[literal] = position
        self._name(abs(literal), position)

    def read(self, position: int) -> int | None:
        """Take a `DIRECTIVE` and any weights right after it. Return where to go on, or None if it is not understood."""
        if match := _TYPE.match(self.text, position):
            kind = "".join(sorted(match[1].decode().lower())) + "mc"
            if self.declared and self.declared[0] != kind:
                self.fail(position, f"the type is {kind} here, and {self.declared[0]} above")
            self.declared = kind, position
            return position
        if match := _SHOWN.match(self.text, position):
            variables = {int(number) for number in re.findall(rb"\d+", match[2])}
            self.shown.setdefault(bytes(match[1][:1].lower()), set()).update(variables)
            self.shown_line = position
            self._name(max(variables, default=0), position)
            return position
        end = None
        while match := _WEIGHT.match(self.text, end or position):
            self._read_weight(match)
            end = match.end()
        return end

    def _projection(self, n: int) -> np.ndarray | None:
        if not self.shown:
            return None
        first, *others = self.shown.values()
        if any(other != first for other in others):
            self.fail(self.shown_line, "the lines 'c p show' and 'c ind' name different variables")
        return np.isin(np.arange(1, n + 1), list(first))

    def question(self, n: int) -> Question:
        if self.largest > n:
            self.fail(self.largest_line, f"found the variable {self.largest}, but the formula has {n}")
        shown = self._projection(n)
        kind = self.declared[0] if self.declared else None
        try:
            weights = weights_of(self.weights, np.ones((n, 2))) if self.weights or "w" in (kind or "") else None
        except LoneWeight as error:
            self.fail(self.weight_lines[error.literal], str(error))
        if kind and "p" in kind and shown is None:
            shown = np.ones(n, bool)
        elif kind and "p" not in kind and shown is not None and shown.all():
            shown = None
        question = Question(weights, shown)
        if self.declared and question.type != kind:
            self.fail(
                self.declared[1],
                f"the type is {kind}, but the weights and projection in the file make it {question.type}; "
                "mend this line, or count all models with --plain",
            )
        return question


def question_lines(question: Question) -> Iterator[str]:
    """The lines that follow the header, a batch at a time."""
    if question.shown is not None:
        yield " ".join(["c p show", *map(str, (np.flatnonzero(question.shown) + 1).tolist()), "0\n"])
    if question.weights is not None:
        for first in range(0, len(question.weights), _LINES_PER_WRITE):
            rows = enumerate(question.weights[first : first + _LINES_PER_WRITE].tolist(), first + 1)
            yield "".join(f"c p weight {x} {true!r} 0\nc p weight -{x} {false!r} 0\n" for x, (true, false) in rows)
