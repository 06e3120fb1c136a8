"""Handing clauses to one of pysat's solvers."""

from typing import Any

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph.formula.clauses import Clauses

MAX_TRIED_CLAUSES = 500_000
"""Loading more into pysat takes seconds, which a mere trial is not worth."""

_CLAUSES_PER_CALL = 2**16


def load(solver: Any, clauses: Clauses, budget: Budget) -> None:
    """Its models then have every variable, even a last one that is in no clause."""
    for first in range(0, clauses.m, _CLAUSES_PER_CALL):
        budget.check()
        solver.append_formula(clauses.select(np.arange(first, min(first + _CLAUSES_PER_CALL, clauses.m))).as_lists())
    solver.append_formula([[clauses.n, -clauses.n]] * bool(clauses.n))
