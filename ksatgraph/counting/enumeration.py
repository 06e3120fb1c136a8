"""The ``enumeration`` engine: pysat lists the models, which suits formulas with few or none."""

import math

import numpy as np
from pysat.solvers import Glucose4

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import LimitError
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.engine import Engine

MAX_MODELS = 100_000
_MAX_ENTRIES = 50_000_000
_PROPAGATIONS_PER_CALL = 100_000
_SECONDS_PER_CALL = 0.02
_CLAUSES_PER_CALL = 2**16


class Enumeration(Engine):
    name = "enumeration"

    def __init__(self, residual: Residual, budget: Budget) -> None:
        super().__init__(residual, budget)
        self._solver = Glucose4()
        clauses = residual.clauses
        for first in range(0, clauses.m, _CLAUSES_PER_CALL):
            budget.check()
            chosen = np.arange(first, min(first + _CLAUSES_PER_CALL, clauses.m))
            self._solver.append_formula(clauses.select(chosen).as_lists())
        self._models: list[np.ndarray] = [] if clauses.n else [np.zeros(0, bool)]
        self._complete = not clauses.n

    def attempt(self, allowance: float, max_models: int) -> bool:
        """List models for about this many seconds, measured in propagations. Say whether none is left."""
        while not self._complete and allowance > 0 and len(self._models) <= max_models:
            self.budget.check()
            self._solver.prop_budget(_PROPAGATIONS_PER_CALL)
            before = self._solver.accum_stats()["propagations"]
            # With this flag pysat leaves Ctrl-C to Python.
            satisfiable = self._solver.solve_limited(expect_interrupt=True)
            done = self._solver.accum_stats()["propagations"] - before
            allowance -= _SECONDS_PER_CALL * done / _PROPAGATIONS_PER_CALL
            self._complete = satisfiable is False
            if satisfiable:
                model = self._solver.get_model()
                self._models.append(np.array(model) > 0)
                self._solver.add_clause([-literal for literal in model])
        return self._complete

    def count(self) -> int:
        most = min(MAX_MODELS, _MAX_ENTRIES // max(1, self.residual.clauses.n))
        if not self.attempt(math.inf, most):
            raise LimitError(f"enumeration stops at {most:,} models, and there are more; use --method auto")
        return len(self._models)

    def marginals(self) -> tuple[float, np.ndarray]:
        return self.log_partition(), np.mean(self._models, axis=0) if self.count() else np.zeros(
            self.residual.clauses.n
        )

    def sample(self, samples: int, rng: np.random.Generator) -> np.ndarray | None:
        return np.array(self._models)[rng.integers(len(self._models), size=samples)] if self.count() else None
