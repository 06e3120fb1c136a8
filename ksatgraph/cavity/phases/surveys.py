"""Survey propagation on the Galton-Watson tree: the law of a survey, and the complexity.

The equations are those of Mertens, Mezard and Zecchina, "Threshold values of random K-SAT from the cavity method".
A clause warns a literal if all its other literals are forced to be false. Let ``a`` be the log-odds that some clause
warns a literal, and ``b`` those for its negation. Given that not both are warned, the literal is *not* forced to be
false with the log-odds ``softplus(a) - b``. Both a clause's literals and a literal's clauses combine by `either`.
"""

import math
from typing import NamedTuple

import numpy as np

from ksatgraph._support.estimates import Estimate
from ksatgraph.cavity.odds import either, softplus
from ksatgraph.formula.ensemble import Ensemble
from ksatgraph.laws.degrees import Degrees
from ksatgraph.laws.fixed_point import settle
from ksatgraph.laws.grid import Combination, Deposit, Grid, GridLaw

# Below the second, a literal's chance of being forced counts as the trivial point that the iteration stopped short of.
_TOLERANCE, _FEWEST_WARNINGS = 1e-11, 1e-7
# As shares of the degree. Newton's method leaves the square of its last move. Surveys that do not settle occur only
# where 2-clauses make the transition nearly continuous, and were then seen to misplace it by under 1e-4.
_LAST_MOVE, _NARROWEST, _UNSETTLED = 1e-6, 1e-7, 1e-3


class SurveyState(NamedTuple):
    """A fixed point. ``slope`` is the complexity's derivative in d, for Poisson degrees. Both are 0 if none warns."""

    complexity: float
    slope: float
    residual: float


class SurveyOperator:
    """It acts on the law of the log-odds that a literal is not forced to be false, when one clause is left out."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._either = Combination(grid, either)
        self._never = grid.atom(-np.inf)
        self._softplus = Deposit(grid, softplus(grid.points))

    def _surveys(self, ensemble: Ensemble, unforced: GridLaw) -> GridLaw:
        """The log-odds of a clause's warning."""
        mixture = sum(share * self._either.power(unforced, k - 1).weights for k, share in ensemble.edge_shares)
        return _finite_above(-self.grid.law(np.asarray(mixture)))

    def _warned(self, surveys: GridLaw, degrees: Degrees) -> GridLaw:
        return _finite_above(self._either.compound(surveys, degrees, self._never))

    def step(self, ensemble: Ensemble, unforced: GridLaw) -> GridLaw:
        surveys, degrees = self._surveys(ensemble, unforced), ensemble.literal_degrees
        negation = self._warned(surveys, degrees)
        own = negation if ensemble.is_poisson else self._warned(surveys, degrees.excess)
        return _finite_above(self._softplus(own.weights)) - negation

    def _terms(self, ensemble: Ensemble, unforced: GridLaw) -> tuple[float, list[float]]:
        """The mean log-chance of no contradiction: at a new variable, and at a new clause of each width."""
        warned = self._warned(self._surveys(ensemble, unforced), ensemble.literal_degrees)
        points, weights = warned.points[1:-1], warned.weights[1:-1]
        # Both literals are warned unless one of two events of the opposite log-odds occurs.
        variable = -float(weights @ softplus(-either(-points[:, None], -points)) @ weights)
        clauses = [
            -float(self._either.power(unforced, k).weights[1:] @ softplus(-self.grid.points[1:]))
            for k, _ in ensemble.widths
        ]
        return variable, clauses

    def fixed_point(self, ensemble: Ensemble) -> SurveyState:
        """The one that is reached from many warnings."""

        def step(weights: np.ndarray) -> np.ndarray:
            return self.step(ensemble, self.grid.law(weights / weights.sum())).weights

        found = settle(step, self.grid.atom(0.0).weights, _TOLERANCE)
        unforced = self.grid.law(found.point)
        if abs(1 - unforced.weights[-1]) < _FEWEST_WARNINGS:
            return SurveyState(complexity=0.0, slope=0.0, residual=found.residual)
        variable, clauses = self._terms(ensemble, unforced)
        terms = [(k, share * clause) for (k, share), clause in zip(ensemble.widths, clauses, strict=True)]
        complexity = variable - ensemble.alpha * sum((k - 1) * term for k, term in terms)
        slope = sum(term for _, term in terms) / ensemble.k
        return SurveyState(complexity=complexity, slope=slope, residual=found.residual)


def vanishing_complexity(operator: SurveyOperator, ensemble: Ensemble, guess: float, most: float) -> Estimate:
    """The degree, up to ``most``, at which the complexity turns negative: Newton's method, kept inside a bracket."""
    low = 0.0
    high = most
    d = min(guess, most)
    while high - low > _NARROWEST * high:
        state = operator.fixed_point(ensemble.at(d))
        low, high = (low, d) if state.complexity < 0 else (d, high)
        move = -state.complexity / state.slope if state.slope < 0 else math.inf
        if abs(move) < (_LAST_MOVE if state.residual <= _TOLERANCE else _UNSETTLED) * d:
            return Estimate(min(d + move, most), min(state.residual / -state.slope, _UNSETTLED * d))
        d = d + move if low < d + move < high else (low + high) / 2 if high < most else most
    return Estimate(high, high - low)


def _finite_above(law: GridLaw) -> GridLaw:
    """No warning is certain, so what has left the grid upwards stays at its end."""
    weights = law.weights.copy()
    weights[-2:] = weights[-2:].sum(), 0
    return law.grid.law(weights)
