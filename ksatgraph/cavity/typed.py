"""The operator LL* (2.17)-(2.21), which follows pure and mixed variables apart, and its metric (2.22)."""

import math
from dataclasses import dataclass

import numpy as np

from ksatgraph._support.errors import real, whole
from ksatgraph.cavity.model import Model
from ksatgraph.cavity.operators import Operators
from ksatgraph.cavity.thresholds import contraction_constant
from ksatgraph.laws.degrees import Poisson
from ksatgraph.laws.grid import Grid, GridLaw

_GRID, _CLAUSE_GRID = Grid.covering(24.0, 0.005, 2), Grid.covering(24.0, 0.04, 2)
_SMALLEST_DISTANCE = 1e-8
_BOUNDARY_LOG_ODDS = 8.0


@dataclass(frozen=True)
class TypedLaws:
    """The laws of the log-odds (2.12) of a variable whose children hold it with both signs, or with one only.

    Signs are relative to the plus boundary. A variable without children has log-odds 0.
    """

    mixed: GridLaw
    positive: GridLaw
    negative: GridLaw

    def mixture(self, d: float) -> GridLaw:
        """The law of a variable of unknown type, with the weights (2.18)."""
        absent, grid = math.exp(-d / 2), self.mixed.grid
        pure = absent * (1 - absent) * (self.positive.weights + self.negative.weights)
        return grid.law((1 - absent) ** 2 * self.mixed.weights + pure + absent**2 * grid.atom(0).weights)

    def distance(self, other: "TypedLaws", d: float) -> float:
        """The metric (2.22). It is infinite between laws with different masses at infinity."""
        absent = math.exp(-d / 2)
        pure = self.positive.wasserstein(other.positive) + self.negative.wasserstein(other.negative)
        return (1 - absent) * self.mixed.wasserstein(other.mixed) + absent * pure


class TypedOperator:
    """LL* and LL+ on one grid with positive weights.

    LL* takes childless variables to have log-odds 0, which is false on the boundary itself. So begin with
    `split`, which is one step of LL+ that keeps the types apart.
    """

    def __init__(self, d: float, k: int = 3) -> None:
        self.model, self.grid = Model.checked(real("d", d, 1e-3), k), _GRID
        self._operators = Operators(k, math.inf, _GRID, _CLAUSE_GRID)

    def plus(self, law: GridLaw) -> GridLaw:
        """LL+ (2.16)."""
        return self._operators.plus(law, self.model.d)

    def split(self, law: GridLaw) -> TypedLaws:
        """(2.21), for grandchildren with the given law."""
        absent, zero = math.exp(-self.model.d / 2), self.grid.atom(0).weights
        sums = (message.compound(Poisson(self.model.d / 2)) for message in self._operators.plus_messages(law))
        positive, negative = (self.grid.law((side.weights - absent * zero) / (1 - absent)) for side in sums)
        return TypedLaws(positive - negative, positive, -negative)

    def __call__(self, laws: TypedLaws) -> TypedLaws:
        """LL*. The multinomial types of (2.19) make a clause's inputs independent draws from the mixture."""
        return self.split(laws.mixture(self.model.d))


@dataclass(frozen=True)
class Contraction:
    """The distances (2.22) between two orbits of LL*, the largest ratio of successive ones, and the proved bound."""

    k: int
    d: float
    distances: np.ndarray
    measured: float
    proved: float


def typed_contraction(d: float, k: int = 3, steps: int = 20) -> Contraction:
    """Measure how LL* contracts, between a free boundary and a strong but finite plus boundary."""
    operator = TypedOperator(d, k)
    orbits = [operator.split(operator.grid.atom(start)) for start in (0.0, _BOUNDARY_LOG_ODDS)]
    distances: list[float] = []
    for _ in range(whole("steps", steps, 2, 10_000)):
        orbits = [TypedLaws(laws.mixed.clamped(), laws.positive.clamped(), laws.negative.clamped()) for laws in orbits]
        distances.append(orbits[0].distance(orbits[1], d))
        if len(distances) > 1 and distances[-1] < _SMALLEST_DISTANCE:
            break
        orbits = [operator(laws) for laws in orbits]
    ratios = np.array(distances[1:]) / distances[:-1]
    return Contraction(k, d, np.array(distances), float(ratios.max()), contraction_constant(d, k))
