"""The operators BP (1.2) and LL+ (2.16) on laws of log-odds on a grid."""

import functools
import math

import numpy as np
from scipy.special import expit

from ksatgraph.cavity.model import Model
from ksatgraph.laws.degrees import Poisson
from ksatgraph.laws.grid import Combination, Deposit, Grid, GridLaw


def max_half(k: int) -> int:
    """The largest grid that is tried. Only clauses with two or more inputs need a table of pairs."""
    return 16_000 if k == 2 else 800


def usual_extent(model: Model) -> float:
    """A clause's inputs are all false with chance about 2^-k, and d such chances add up."""
    return 12 + math.log1p(model.d) + 0.7 * model.k


def _log_odds_of_both(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The log-odds that two independent events both happen."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        against_x, against_y = np.exp(-x), np.exp(-y)
        return np.where(np.minimum(x, y) == -np.inf, -np.inf, -np.log(against_x + against_y + against_x * against_y))


@functools.lru_cache(maxsize=6)
def _conjunction(grid: Grid) -> Combination:
    return Combination(grid, _log_odds_of_both)


def penalty(log_odds: np.ndarray, beta: float) -> np.ndarray:
    """``-log(1 - (1 - exp(-beta)) p)``, where ``p`` has these log-odds: the cost of a clause that may fail."""
    with np.errstate(divide="ignore"):
        loss = -math.expm1(-beta) * expit(log_odds)
        return np.where(
            loss < 0.5, -np.log1p(-loss), -np.logaddexp(-np.logaddexp(0, log_odds), -beta - np.logaddexp(0, -log_odds))
        )


class Operators:
    """Laws live on ``grid``. A clause's inputs are combined on ``clause_grid``, which may be coarser."""

    def __init__(self, k: int, beta: float, grid: Grid, clause_grid: Grid | None = None) -> None:
        self.k, self.beta, self.grid = k, beta, grid
        self.clause_grid = clause_grid if clause_grid and k > 2 else grid
        self._to_message = Deposit(grid, penalty(self.clause_grid.points, beta))

    def _all_inputs(self, law: GridLaw) -> GridLaw:
        """The log-odds of the product (2.15) of k - 1 inputs."""
        return law if self.k == 2 else _conjunction(self.clause_grid).power(self.clause_grid.place(law), self.k - 1)

    def message(self, law: GridLaw) -> GridLaw:
        """The law of ``-log(mu_i)`` in (1.3), for inputs that fail the clause with the log-odds ``law``."""
        return self._to_message(self._all_inputs(law).weights)

    def belief_propagation(self, law: GridLaw, d: float) -> GridLaw:
        """(1.2)-(1.3). The result is symmetric, and finite if ``law`` is."""
        side = self.message(law).compound(Poisson(d / 2))
        return (side - side).clamped()

    def plus_messages(self, law: GridLaw) -> tuple[GridLaw, GridLaw]:
        """The terms of (2.16) with s = +1 and, negated, with s = -1."""
        return self.message(law), self.message(-law)

    def plus(self, law: GridLaw, d: float) -> GridLaw:
        """LL+ (2.16)."""
        return sum_of_messages(self.plus_messages(law), d)

    def bethe_terms(self, law: GridLaw, d: float) -> tuple[float, float]:
        """The variable term (2.4) and the clause term (2.3) of a symmetric law, which is finite if clauses are hard."""
        message = self.message(law).clamped()
        mean_message, side = message.expect(lambda u: u), message.compound(Poisson(d / 2))
        # log(A + B) is the mean of log A and log B, plus a function of their difference.
        variable_term = (side - side).clamped().expect(lambda x: np.logaddexp(x / 2, -x / 2)) - d / 2 * mean_message
        # With y the log-odds of the last input and u the others' message, the clause holds with chance
        # (1 + exp(y - u)) / (1 + exp(y)), which is exp(-u) at infinity.
        finite = self.grid.law(np.r_[0, law.weights[1:-1], 0])
        change = self.grid.law((finite - message).weights - finite.weights).clamped()
        log_holds = change.expect(lambda x: np.logaddexp(0, x)) - float(law.weights[-1]) * mean_message
        return variable_term, d * (self.k - 1) / self.k * log_holds


def positive_operators(model: Model, extent: float, half: int) -> Operators:
    """On grids whose weights are positive, as a CDF needs. ``half`` is that of the clauses' grid."""
    return Operators(model.k, model.beta, Grid(extent / (16 * half), 16 * half, 2), Grid(extent / half, half, 2))


def sum_of_messages(messages: tuple[GridLaw, GridLaw], d: float) -> GridLaw:
    """(2.16) from its terms. The result is never minus infinity, so what falls off that end stays at it."""
    law = messages[0].compound(Poisson(d / 2)) - messages[1].compound(Poisson(d / 2))
    law.weights[:2] = 0, law.weights[0] + law.weights[1]
    return law


def gap_of(law: GridLaw) -> float:
    """The expectation in (2.11), for the law of the root's log-odds under the plus boundary."""
    return float(law.weights @ np.tanh(law.points / 2)) / 2
