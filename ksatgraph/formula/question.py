"""What is to be counted, beyond the clauses: the weights of literals, and the variables to project on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.errors import InputError, real


class Question(NamedTuple):
    """``weights`` has a row for each variable: its weight when true, then when false. ``shown`` says of each whether it
    is projected on. None stands for no weights, and for no projection."""

    weights: np.ndarray | None = None
    shown: np.ndarray | None = None

    @property
    def type(self) -> str:
        """As the Model Counting Competition names it."""
        return "p" * (self.shown is not None) + "w" * (self.weights is not None) + "mc"

    @property
    def is_whole(self) -> bool:
        """Whether every weight that counts is 0 or 1."""
        if self.weights is None:
            return True
        weights = self.weights if self.shown is None else self.weights[self.shown]
        return bool(((weights == 0) | (weights == 1)).all())

    def attributes(self, position: int) -> dict[str, Any]:
        """Of one variable's node."""
        weights = {} if self.weights is None else {"weights": tuple(self.weights[position].tolist())}
        return weights | ({} if self.shown is None else {"shown": bool(self.shown[position])})

    def refuse(self, *, weights: bool, projection: bool) -> None:
        """Raise `InputError` if the question has a part that is refused."""
        weights, projection = weights and self.weights is not None, projection and self.shown is not None
        if weights or projection:
            parts = " and ".join(["weights"] * weights + ["a projection"] * projection)
            able = (
                "count, sample, bracket and bp take weights"
                if weights
                else "a projection goes only with a count of hard clauses, without marginals or a circuit"
            )
            raise InputError(
                f"the formula has {parts}, which this cannot honour: {able}; "
                "--plain, or formula.plain() in Python, keeps only the clauses"
            )


PLAIN = Question()


def question_of(attributes: Sequence[Mapping[str, Any]]) -> Question:
    """The inverse of `Question.attributes`. A variable without them weighs 1 both ways, and is not shown."""
    weights = shown = None
    if any("weights" in own for own in attributes):
        pairs = [own.get("weights", (1, 1)) for own in attributes]
        if any(np.shape(pair) != (2,) for pair in pairs):
            raise InputError("a variable's weights are a pair: when true, and when false")
        weights = np.array([[real("a weight", weight) for weight in pair] for pair in pairs])
    if any("shown" in own for own in attributes):
        shown = np.array([own.get("shown", False) for own in attributes], bool)
    return Question(weights, shown)


class LoneWeight(InputError):
    """A weight that leaves the opposite literal's unknown."""

    def __init__(self, literal: int, weight: float) -> None:
        super().__init__(
            f"a literal weighs {weight:g} and its negation has no weight; "
            "that is 1 - w only for w below 1, so give both"
        )
        self.literal = literal


def weights_of(given: Mapping[int, float], base: np.ndarray) -> np.ndarray:
    """A copy of ``base`` with the weights of some signed numbers. The negation of one given alone weighs 1 - w."""
    weights = base.copy()
    entries = weights.ravel()
    for literal, weight in given.items():
        row = 2 * abs(literal) - 2 + (literal < 0)
        entries[row] = weight
        if -literal not in given:
            if weight >= 1:
                raise LoneWeight(literal, weight)
            entries[row ^ 1] = 1 - weight
    return weights
