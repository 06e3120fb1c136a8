"""What is left of a formula once assumptions, unit clauses and unused variables are dealt with."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ksatgraph._support.jit import kernel
from ksatgraph.algorithms.assignment import propagate_units, restrict, values_of
from ksatgraph.formula.clauses import Clauses
from ksatgraph.formula.factor_graph import FactorGraph

NOTHING_ASSUMED = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Residual:
    """What engines and Belief Propagation work on: no clause is empty or a tautology, and every variable occurs.

    Its variable ``i + 1`` is at position ``variables[i]`` of the original. ``values`` holds the original's
    fixed variables, ``free`` counts those in no clause, and ``violated`` the soft clauses already false.
    """

    clauses: Clauses
    variables: np.ndarray
    values: np.ndarray
    free: int
    violated: int
    beta: float

    @property
    def log_factor(self) -> float:
        """log Z of the original less log Z of the residual."""
        return self.free * math.log(2) - (self.beta * self.violated if self.violated else 0.0)

    @property
    def density(self) -> float:
        """The bits that the clauses take from each variable, if they were independent."""
        widths = np.bincount(np.diff(self.clauses.starts), minlength=1)[1:]
        return float(-widths @ np.log2(1 - 0.5 ** np.arange(1, len(widths) + 1))) / max(1, self.clauses.n)

    @cached_property
    def expected_bits(self) -> float:
        """The first moment's guess at log2 Z."""
        return max(0.0, self.clauses.n * (1 - self.density))

    def lift_marginals(self, marginals: np.ndarray) -> np.ndarray:
        lifted = (self.values + 1) / 2
        lifted[self.variables] = marginals
        return lifted

    def lift_models(self, models: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        lifted = np.where(self.values == 0, rng.integers(0, 2, (len(models), len(self.values)), bool), self.values > 0)
        lifted[:, self.variables] = models
        return lifted


@kernel
def _has_unit_clause(starts: np.ndarray) -> bool:
    return bool((starts[1:] - starts[:-1] == 1).any())


@kernel
def _compact(n: int, starts: np.ndarray, literals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the variables that occur, in place. Return them, and the starts without empty clauses."""
    number = np.zeros(n + 1, np.int32)
    variables = np.empty(min(n, len(literals)), np.int32)
    used = 0
    for entry, literal in enumerate(literals):
        if number[abs(literal)] == 0:
            variables[used] = abs(literal) - 1
            used += 1
            number[abs(literal)] = used
        literals[entry] = number[abs(literal)] if literal > 0 else -number[abs(literal)]
    count = 0
    for start in starts:
        if start > starts[count]:
            count += 1
            starts[count] = start
    return variables[:used], starts[: count + 1]


def residual_of(formula: FactorGraph, assumed: np.ndarray = NOTHING_ASSUMED, beta: float = math.inf) -> Residual | None:
    """Simplify a formula under assumed literals. None means that no assignment is left."""
    formula = formula.constraints
    n, starts, literals = formula.arrays
    if (values := values_of(assumed, n)) is None:
        return None
    if beta == math.inf and (len(assumed) or _has_unit_clause(starts)):
        propagate_units(formula.arrays, formula.occurrences, values)
    starts, literals, kept = restrict(starts, literals, values)
    variables, starts = _compact(n, starts, literals)
    violated = len(kept) - len(starts) + 1
    if violated and beta == math.inf:
        return None
    free = n - len(variables) - int(np.count_nonzero(values))
    return Residual(Clauses(len(variables), starts, literals), variables, values, free, violated, beta)
