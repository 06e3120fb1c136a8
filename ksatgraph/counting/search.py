"""The ``search`` engine: Ganak, which suits dense and structured formulas."""

import importlib.util
import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError
from ksatgraph.algorithms.residual import Residual, residual_of
from ksatgraph.counting.elimination.engine import Elimination
from ksatgraph.counting.engine import Engine, log_of_count
from ksatgraph.counting.outside import run_outside
from ksatgraph.formula.factor_graph import FactorGraph

_QUICK_SECONDS = 0.05


def is_installed() -> bool:
    return importlib.util.find_spec("pyganak") is not None


def require() -> None:
    if not is_installed():
        raise InputError(
            "the search engine needs Ganak: run  pip install pyganak  (it has no build for some platforms)"
        )


class Search(Engine):
    name = "search"

    def __init__(self, residual: Residual, budget: Budget) -> None:
        super().__init__(residual, budget)
        require()
        self._count: int | None = None if residual.clauses.n else 1

    def _counts(self, assumptions: list[list[int]], allowance: float = math.inf) -> list[int]:
        return run_outside("Ganak", self.residual.clauses, assumptions, self.budget, allowance)

    def attempt(self, allowance: float) -> bool:
        """Count for at most this many seconds, and say whether that was enough."""
        if self._count is None and (counts := self._counts([[]], allowance)):
            self._count = counts[0]
        return self._count is not None

    def count(self) -> int:
        self.attempt(math.inf)
        return self._count or 0

    def marginals(self) -> tuple[float, np.ndarray]:
        """One more count for each variable."""
        n, total = self.residual.clauses.n, self.count()
        if not (total and n):
            return log_of_count(total), np.zeros(n)
        counts = self._counts([[variable] for variable in range(1, n + 1)])
        return log_of_count(total), np.array([count / total for count in counts])

    def sample(self, samples: int, rng: np.random.Generator) -> np.ndarray | None:
        """Split the samples on one variable after another, by exact counts, until elimination is quick."""
        if not self.count():
            return None
        formula = FactorGraph(self.residual.clauses)
        models = np.empty((samples, formula.n), bool)
        branches: list[tuple[list[int], int, np.ndarray]] = [([], self.count(), np.arange(samples))]
        while branches:
            assumed, total, rows = branches.pop()
            if not len(rows) or (rest := residual_of(formula, np.array(assumed, np.int32))) is None:
                continue
            elimination = Elimination(rest, self.budget, keep=True)
            elimination.planner.improve(longest_round=_QUICK_SECONDS / 10)
            if (
                elimination.planner.seconds < _QUICK_SECONDS
                and (drawn := elimination.sample(len(rows), rng)) is not None
            ):
                models[rows] = rest.lift_models(drawn, rng)
                continue
            variable = int(rest.variables[np.bincount(np.abs(rest.clauses.literals) - 1).argmax()]) + 1
            (true,) = self._counts([[*assumed, variable]])
            chosen = rng.random(len(rows)) < true / total
            branches += [
                ([*assumed, variable], true, rows[chosen]),
                ([*assumed, -variable], total - true, rows[~chosen]),
            ]
        return models
