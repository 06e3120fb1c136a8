"""The operators BP (1.2) and LL+ (2.16) on laws of log-odds on a grid."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ksatgraph.cavity.model import Model
from ksatgraph.cavity.odds import conjunction
from ksatgraph.laws.degrees import Degrees, Poisson
from ksatgraph.laws.grid import Deposit, Grid, GridLaw


def max_half(model: Model) -> int:
    """The largest grid that is tried. Only clauses with two or more inputs need a table of pairs."""
    return 16_000 if model.ensemble.widest == 2 else 800


def usual_extent(model: Model) -> float:
    """A clause's inputs are all false with chance about 2^-k, and d such chances add up."""
    return 12 + math.log1p(model.d) + 0.7 * model.ensemble.widest


def penalty(log_odds: np.ndarray, beta: float) -> np.ndarray:
    """``-log(1 - (1 - exp(-beta)) p)``, where ``p`` has these log-odds: the cost of a clause that may fail."""
    with np.errstate(divide="ignore"):
        loss = -math.expm1(-beta) * expit(log_odds)
        return np.where(
            loss < 0.5, -np.log1p(-loss), -np.logaddexp(-np.logaddexp(0, log_odds), -beta - np.logaddexp(0, -log_odds))
        )


class LiteralClauses(NamedTuple):
    """The clauses that hold one of a variable's literals: the law of their number, and of each one's message."""

    degrees: Degrees
    message: GridLaw

    def total(self) -> GridLaw:
        return self.message.compound(self.degrees)


class Operators:
    """Laws live on ``grid``. A clause's inputs are combined on ``clause_grid``, which may be coarser.

    BP's law is that of the log-odds that an input fails its clause, or if planted that it has its planted value.
    """

    def __init__(self, model: Model, grid: Grid, clause_grid: Grid | None = None) -> None:
        self.ensemble, self.grid = model.ensemble, grid
        self.clause_grid = clause_grid if clause_grid and model.ensemble.widest > 2 else grid
        self._to_message = Deposit(grid, penalty(self.clause_grid.points, model.beta))

    def _message(self, law: GridLaw, k: int) -> np.ndarray:
        """From the log-odds of the product (2.15) of k - 1 inputs."""
        placed = self.clause_grid.place(law)
        return self._to_message(
            (placed if k == 2 else conjunction(self.clause_grid).power(placed, k - 1)).weights
        ).weights

    def message(self, law: GridLaw) -> GridLaw:
        """The law of ``-log(mu_i)`` in (1.3), for inputs that fail the clause with the log-odds ``law``."""
        return self.grid.law(np.sum([share * self._message(law, k) for k, share in self.ensemble.edge_shares], axis=0))

    def _sides(self, law: GridLaw) -> tuple[LiteralClauses, LiteralClauses]:
        """Of a variable without a parent. The first raises the log-odds, and the second lowers them."""
        if not self.ensemble.planted or not self.ensemble.d:
            side = LiteralClauses(self.ensemble.literal_degrees, self.message(law))
            return side, side
        # Given that one is true, inputs are fair coins less the case that all are false.
        rates = self.ensemble.planted_rates()
        sums = np.zeros((2, len(law.weights)))
        for k, (rate, _) in rates.items():
            fair = self._message(law.symmetrised(), k)
            sums += rate * np.array([fair, fair - 2.0 ** (1 - k) * self._message(law, k)])
        true, false = (
            LiteralClauses(Poisson(rate), self.grid.law(weights / rate))
            for rate, weights in zip(map(sum, zip(*rates.values(), strict=True)), sums, strict=True)
        )
        return true, false

    def belief_propagation(self, law: GridLaw) -> GridLaw:
        """(1.2)-(1.3). The result is finite if ``law`` is, and in the paper's ensemble symmetric."""
        raising, lowering = self._sides(law)
        total = raising.total()
        inner = lowering._replace(degrees=lowering.degrees.excess)
        return (total - (total if raising is lowering and self.ensemble.is_poisson else inner.total())).clamped()

    def root(self, law: GridLaw) -> GridLaw:
        """The log-odds of a random variable, at a fixed point ``law``."""
        if self.ensemble.is_poisson:
            return law.symmetrised() if self.ensemble.planted else law
        total = self._sides(law)[0].total()
        return (total - total).clamped()

    def plus_messages(self, law: GridLaw) -> tuple[GridLaw, GridLaw]:
        """The terms of (2.16) with s = +1 and, negated, with s = -1."""
        return self.message(law), self.message(-law)

    def plus_laws(self) -> Iterator[GridLaw]:
        """The laws of the root's log-odds (2.12) at depths 1, 2, ...: LL+ (2.16), from the atom at infinity.

        Below the root, the literal in the parent clause has the excess law of degrees. So an input that the boundary
        pushes to fail its clause is no mirror image of one that it pushes to satisfy it, unless degrees are Poisson.
        """
        degrees = self.ensemble.literal_degrees
        failing = self.grid.atom(math.inf)
        satisfying = failing
        while True:
            messages = self.message(failing), self.message(-satisfying)
            yield (root := sum_of_messages(messages, degrees, degrees))
            failing = root if self.ensemble.is_poisson else sum_of_messages(messages, degrees, degrees.excess)
            satisfying = root if self.ensemble.is_poisson else sum_of_messages(messages, degrees.excess, degrees)

    def _log_holds(self, law: GridLaw, k: int) -> float:
        """With y the log-odds of the last input and u the others' message, the clause holds with chance
        (1 + exp(y - u)) / (1 + exp(y)), which is exp(-u) at infinity."""
        message = self.grid.law(self._message(law, k)).clamped()
        finite = self.grid.law(np.r_[0, law.weights[1:-1], 0])
        change = self.grid.law((finite - message).weights - finite.weights).clamped()
        return change.expect(lambda x: np.logaddexp(0, x)) - float(law.weights[-1]) * message.moment(1)

    def bethe_terms(self, law: GridLaw) -> tuple[float, float]:
        """The variable term (2.4) and the clause term (2.3) of a law, which is finite if clauses are hard."""
        raising, lowering = (side._replace(message=side.message.clamped()) for side in self._sides(law))
        # log(A + B) is the mean of log A and log B, plus a function of their difference.
        variable_term = (raising.total() - lowering.total()).clamped().expect(lambda x: np.logaddexp(x / 2, -x / 2))
        variable_term -= sum(side.degrees.mean * side.message.moment(1) for side in (raising, lowering)) / 2
        clause_term = 0.0
        for k, share in self.ensemble.widths:
            log_holds = self._log_holds(law, k)
            if self.ensemble.planted:
                log_holds = (self._log_holds(law.symmetrised(), k) - 2.0**-k * log_holds) / (1 - 2.0**-k)
            clause_term += self.ensemble.alpha * share * (k - 1) * log_holds
        return variable_term, clause_term


def positive_operators(model: Model, extent: float, half: int) -> Operators:
    """On grids whose weights are positive, as a CDF needs. ``half`` is that of the clauses' grid."""
    return Operators(model, Grid(extent / (16 * half), 16 * half, 2), Grid(extent / half, half, 2))


def sum_of_messages(messages: tuple[GridLaw, GridLaw], raising: Degrees, lowering: Degrees) -> GridLaw:
    """(2.16) from its terms. The result is never minus infinity, so what falls off that end stays at it."""
    law = messages[0].compound(raising) - messages[1].compound(lowering)
    law.weights[:2] = 0, law.weights[0] + law.weights[1]
    return law


def gap_of(law: GridLaw) -> float:
    """The expectation in (2.11), for the law of the root's log-odds under the plus boundary."""
    return float(law.weights @ np.tanh(law.points / 2)) / 2
