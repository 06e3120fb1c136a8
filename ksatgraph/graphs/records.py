"""Text files with two columns that matter, such as edge lists and labels, as people save them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ksatgraph._support.errors import InputError
from ksatgraph._support.files import FilePath, display_name, read_bytes, writing

_SNIFFED_LINES, _MAX_PREAMBLE = 200, 10
_COMMENT_STARTS = ("#", "%", "//", "```")
_TRAILER = re.compile(r"\s+(#\s|\{).*")
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Headings = tuple[set[str], set[str]]
"""The names that a header row may give the first and the second column."""


def _separator(lines: list[str]) -> str | None:
    """The separator that most lines have outside quotes; None for runs of spaces."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    return next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in bare) > len(bare)), None)


def _cells(line: str, separator: str | None) -> list[str]:
    if "#" in line or "{" in line:
        line = _TRAILER.sub("", line)
    if '"' in line:
        if line.count('"') % 2:
            raise csv.Error("a quotation is not closed; a name cannot span lines")
        cells = next(
            csv.reader([line if separator else line.strip()], delimiter=separator or " ", skipinitialspace=True)
        )
    elif separator is None:
        return line.split()
    else:
        cells = line.split(separator)
        if separator == "\t" and len(cells) == 1:
            return line.split()
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _layout(rows: list[list[str]], headings: Headings) -> tuple[int, int, int]:
    """How many leading rows are a title or a header, and the positions of the two columns."""
    for position, row in enumerate(rows[:_MAX_PREAMBLE]):
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
        first = next((column for column, name in enumerate(names) if name in headings[0]), None)
        second = next((column for column, name in enumerate(names) if name in headings[1] and column != first), None)
        later = {cell for other in rows[position + 1 :] for cell in other}
        if first is not None and second is not None and not {row[first], row[second]} & later:
            return position + 1, first, second
    numeric = [bool(_NUMBER.fullmatch(row[0])) for row in rows]
    if (
        True in numeric[:_MAX_PREAMBLE]
        and all(numeric[numeric.index(True) :])
        and numeric.count(True) > numeric.count(False)
    ):
        return numeric.index(True), 0, 1
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    return (
        next(position for position, row in enumerate(rows) if len(row) == usual or all(map(_NUMBER.fullmatch, row))),
        0,
        1,
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def read_records(path: FilePath, headings: Headings) -> Iterator[tuple[int, str, str]]:
    """Each row's line number and two cells, the second of which may be empty. Further columns are ignored."""
    name = display_name(path)
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{name}: is not UTF-8 text; save it as UTF-8")
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    del text
    lines = (
        (number, line)
        for number, line in numbered
        if line.strip(' \t\n,;"') and not line.lstrip(' \t"').startswith(_COMMENT_STARTS)
    )
    if not (head := list(itertools.islice(lines, _SNIFFED_LINES))):
        return
    number = head[0][0]
    try:
        separator = _separator([line for _, line in head])
        rows = [_cells(line, separator) or [""] for _, line in head]
        skipped, first, second = _layout(rows, headings)
        width = max(
            2,
            first + 1,
            second + 1,
            *map(len, rows[max(0, skipped - 1) : skipped]),
            Counter(map(len, rows)).most_common(1)[0][0],
        )
        if max(map(len, rows[skipped:]), default=2) < 2:
            raise InputError(
                f"{name}, line {head[skipped][0]}: expected two columns, separated by spaces, tabs or commas"
            )
        for number, line in itertools.chain(head[skipped:], lines):
            cells = _cells(line, separator)
            if len(cells) != width:
                if len(cells) > width:
                    raise InputError(
                        f"{name}, line {number}: has {len(cells)} columns where other lines have {width}; "
                        "quote names with spaces"
                    )
                cells += [""] * (width - len(cells))
            if not cells[first]:
                raise InputError(f"{name}, line {number}: the node's name is missing")
            yield (
                (number, _unguarded(cells[first]), _unguarded(cells[second]))
                if "'" in line
                else (number, cells[first], cells[second])
            )
    except csv.Error as error:
        raise InputError(f"{name}, line {number}: {error}") from error


def _guarded(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text


def write_table(path: FilePath, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """A CSV file that `read_records` and spreadsheets read."""
    with writing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_guarded, row) for row in rows)
        text.detach()
