"""Loopy Belief Propagation on any formula.

A message is the weight that a clause gives to a literal's being false, where true has weight 1. Clauses are
grouped by width, with a row of a table for each place in the clause.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np

from ksatgraph._support.errors import InputError, inverse_temperature, real, whole
from ksatgraph._support.jit import helper, kernel
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.simd import prefetch
from ksatgraph.algorithms.residual import residual_of
from ksatgraph.formula.clauses import Clauses, literal_rows
from ksatgraph.formula.factor_graph import Literal, as_factor_graph

_BLOCK = 128
_SMALLEST_WEIGHT = 1e-70
_LOWEST_LOGARITHM = -1e9


@helper
def _cavities(rows: np.ndarray, messages: np.ndarray, weights: np.ndarray, false: np.ndarray, true: np.ndarray) -> None:
    """The chance that each literal is false, and true, without its own clause."""
    for member in range(len(rows)):
        false[member], true[member] = weights[rows[member]], weights[rows[member] ^ np.uint32(1)]
    for member in range(len(rows)):
        other = true[member] * messages[member]
        scale = 1 / (false[member] + other)
        false[member], true[member] = false[member] * scale, other * scale


@kernel
def _sweep(
    rows: np.ndarray, messages: np.ndarray, weights: np.ndarray, floor: float, damping: float, tolerance: float
) -> tuple[bool, bool]:
    """Update all messages of one width, block after block. Say whether any moved, and whether floats still do.

    ``weights`` holds each literal's product of messages. Nothing is subtracted, so small chances stay accurate.
    """
    width, count = rows.shape
    shape = width + 1, min(count, _BLOCK)
    false, true, fails, holds = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    moved = small = 0
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        for member in range(size):
            fails[0, member], holds[0, member] = 1.0, 0.0
            false[width, member], true[width, member] = 1.0, floor
        for place in range(width):
            _cavities(rows[place, first : first + size], messages[place, first:], weights, false[place], true[place])
            for member in range(size):
                holds[place + 1, member] = holds[place, member] + fails[place, member] * true[place, member]
                fails[place + 1, member] = fails[place, member] * false[place, member]
        # The clause's mean weight if the places so far fail, built from the last place backwards.
        later, ratios = true[width], false[width]
        for place in range(width - 1, -1, -1):
            own, own_rows = messages[place, first:], rows[place, first:]
            for member in range(size):
                new = holds[place, member] + fails[place, member] * later[member]
                new = damping * own[member] + (1 - damping) * new
                ratios[member], own[member] = new / own[member], new
                later[member] = true[place, member] + false[place, member] * later[member]
                moved += not abs(ratios[member] - 1) <= tolerance * (1 - damping)
            for member in range(size):
                prefetch(weights, own_rows[min(member + _BLOCK, len(own_rows) - 1)])
                weights[own_rows[member]] *= ratios[member]
                small += not weights[own_rows[member]] > _SMALLEST_WEIGHT
    return moved > 0, small == 0


class Messages:
    """The state of BP. It turns to logarithms, which are slower, if a product of messages nears underflow."""

    def __init__(self, clauses: Clauses, beta: float, damping: float, tolerance: float) -> None:
        self.beta, self.damping, self.tolerance = beta, damping, tolerance
        rows, widths = literal_rows(clauses.literals).astype(np.uint32), np.diff(clauses.starts)
        self.rows = [
            rows[clauses.starts[:-1][widths == width] + np.arange(width)[:, None]]
            for width in np.flatnonzero(np.bincount(widths))
        ]
        self.messages, self.weights = [np.ones(table.shape) for table in self.rows], np.ones(2 * clauses.n)
        self.in_logarithms = False

    def sweep(self) -> bool:
        """Update every message once, and say whether any moved by more than the tolerance, relatively."""
        if self.in_logarithms:
            return self._sweep_logarithms()
        moved = False
        for rows, messages in zip(self.rows, self.messages, strict=True):
            group_moved, safe = _sweep(rows, messages, self.weights, math.exp(-self.beta), self.damping, self.tolerance)
            moved |= group_moved
            if not safe:
                self.messages, self.in_logarithms = [np.zeros(table.shape) for table in self.rows], True
                self.weights = np.zeros(len(self.weights))
                return True
        return moved

    def _log_cavities(self, rows: np.ndarray, messages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = self.weights[rows] - messages - self.weights[rows ^ 1]
        return -np.logaddexp(0, -odds), -np.logaddexp(0, odds)

    def _log_messages(self, false: np.ndarray, true: np.ndarray) -> np.ndarray:
        """The same sums as in `_sweep`: over the first true literal before the place, and after it."""
        fails = np.cumsum(false, axis=0) - false
        holds = np.logaddexp.accumulate(np.vstack([np.full(false.shape[1], -np.inf), (fails + true)[:-1]]))
        later = np.empty(false.shape)
        later[-1] = -self.beta
        for place in range(len(false) - 1, 0, -1):
            later[place - 1] = np.logaddexp(true[place], false[place] + later[place])
        return np.maximum(np.logaddexp(holds, fails + later), _LOWEST_LOGARITHM)

    def _sweep_logarithms(self) -> bool:
        moved, weights = False, np.zeros(len(self.weights))
        for group, (rows, old) in enumerate(zip(self.rows, self.messages, strict=True)):
            new = self._log_messages(*self._log_cavities(rows, old))
            moved |= bool((np.abs(new - old) > self.tolerance).any() or new.min() <= _LOWEST_LOGARITHM)
            self.messages[group] = self.damping * old + (1 - self.damping) * new
            weights += np.bincount(rows.ravel(), self.messages[group].ravel(), len(weights))
        self.weights = weights
        return moved

    def beliefs(self) -> tuple[float, np.ndarray]:
        """The Bethe estimate of log Z, and the marginals."""
        if not self.in_logarithms:
            self.messages, self.weights = [np.log(messages) for messages in self.messages], np.log(self.weights)
            self.in_logarithms = True
        totals = np.logaddexp(self.weights[0::2], self.weights[1::2])
        log_z = float(totals.sum())
        for rows, messages in zip(self.rows, self.messages, strict=True):
            false, true = self._log_cavities(rows, messages)
            fails = np.cumsum(false, axis=0)
            clauses = np.logaddexp(np.logaddexp.reduce(fails - false + true), fails[-1] - self.beta)
            log_z += float(clauses.sum() - np.logaddexp(true, false + messages).sum())
        return log_z, np.exp(self.weights[1::2] - totals)


@dataclass(frozen=True)
class Beliefs:
    """The answer of `belief_propagation`: estimates, exact on forests, with no guarantee on other formulas.

    If unit propagation refutes the formula, ``log_z`` is ``-inf`` and ``marginals`` is None.
    """

    log_z: float
    converged: bool
    iterations: int
    marginals: Any = field(repr=False)


def belief_propagation(
    formula: nx.Graph,
    *,
    assume: Iterable[Literal] = (),
    beta: float | None = None,
    damping: float = 0.0,
    tolerance: float = 1e-10,
    max_iterations: int = 1000,
) -> Beliefs:
    """Iterate BP from uniform messages until none would change by more than ``tolerance``, relatively.

    ``damping`` is the share of the old message that an update keeps. Unit clauses are propagated first.

    >>> belief_propagation(FactorGraph.from_clauses([[1, 2]])).marginals.round(4).tolist()
    [0.6667, 0.6667]
    """
    formula, beta = as_factor_graph(formula), inverse_temperature(beta)
    if real("damping", damping) >= 1:
        raise InputError(f"damping must be below 1, not {damping:g}")
    tolerance, max_iterations = real("tolerance", tolerance), whole("max_iterations", max_iterations, 1)
    if (residual := residual_of(formula, formula.numbers_of_literals(assume), beta)) is None:
        return Beliefs(-math.inf, True, 0, None)
    messages, moving, iterations = Messages(residual.clauses, beta, float(damping), tolerance), True, 0
    with progress_bar("belief propagation", max_iterations, "sweep") as bar:
        while moving and iterations < max_iterations:
            moving, iterations = messages.sweep(), iterations + 1
            bar.update()
    log_z, marginals = messages.beliefs()
    return Beliefs(
        log_z + residual.log_factor, not moving, iterations, formula.by_variable(residual.lift_marginals(marginals))
    )
