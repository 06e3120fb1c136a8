"""Choosing an engine by predicted cost.

Only elimination can be priced in advance. The others get a trial whose length is a share of that price, large
where they are likely to win and small where they are not.
"""

import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, LimitError, one_of
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting import ddnnf, search
from ksatgraph.counting.elimination.engine import DEFAULT_SECONDS, Elimination
from ksatgraph.counting.engine import Engine
from ksatgraph.counting.enumeration import Enumeration

METHODS = ("auto", "elimination", "search", "ddnnf", "enumeration")

_FIRST_ROUND_SECONDS = 0.01
_CHEAP_SECONDS = 0.1
_FEW_BITS, _FEW_MODELS = 7, 500
_NARROW = 8
_BITS_PER_WIDTH = 1.4
_UNIFORM_SHARE = 0.9
_RANDOM_SEARCH_VARIABLES = 400
_LONG_TRIAL, _SHORT_TRIAL, _LONGEST_SHORT_TRIAL = 2.0, 0.02, 3.0


def check_method(method: str, beta: float) -> None:
    one_of("method", method, METHODS)
    if beta < math.inf and method not in ("auto", "elimination"):
        raise InputError(f"the {method} engine counts models only; soft clauses need elimination")
    if method == "ddnnf":
        ddnnf.require()


def _search_allowance(elimination: Elimination) -> float:
    """Search pays for the number of models, and elimination for the width. Structure helps search beyond that."""
    residual, planner, workers = elimination.residual, elimination.planner, elimination.budget.workers
    widths = np.bincount(np.diff(residual.clauses.starts))
    looks_random = widths.max() >= _UNIFORM_SHARE * residual.clauses.m
    if looks_random and widths.argmax() > 2 and residual.clauses.n > _RANDOM_SEARCH_VARIABLES:
        return 0.0
    if residual.expected_bits < _BITS_PER_WIDTH * planner.width or not looks_random:
        return _LONG_TRIAL * planner.seconds / workers
    planner.improve(ceiling=elimination.allowed_seconds)
    return min(_SHORT_TRIAL * planner.seconds / workers, _LONGEST_SHORT_TRIAL)


def _automatic(residual: Residual, budget: Budget, exact: bool, keep: bool) -> Engine:
    elimination = Elimination(residual, budget, exact=exact, keep=keep)
    planner = elimination.planner
    planner.improve(longest_round=_FIRST_ROUND_SECONDS)
    predicted = planner.seconds / budget.workers
    if predicted < _CHEAP_SECONDS or planner.width <= _NARROW or residual.beta < math.inf:
        return elimination
    enumeration = Enumeration(residual, budget)
    if enumeration.attempt(
        min(predicted / 4, _CHEAP_SECONDS), _FEW_MODELS if residual.expected_bits < _FEW_BITS else 0
    ):
        return enumeration
    if not (search.is_installed() or (keep and ddnnf.is_installed())):
        return elimination
    outside = (
        ddnnf.Ddnnf(residual, budget, keep=True) if keep and ddnnf.is_installed() else search.Search(residual, budget)
    )
    allowance = _search_allowance(elimination)
    if planner.seconds > elimination.allowed_seconds:
        allowance = min(allowance, budget.timeout or DEFAULT_SECONDS)
    elif keep and isinstance(outside, search.Search):
        allowance /= residual.clauses.n
    try:
        if allowance > 2 * _CHEAP_SECONDS and outside.attempt(allowance):
            return outside
    except LimitError:
        # A trial that ran out of memory leaves elimination, which can be sliced; one that ran out of time, nothing.
        budget.check()
    return elimination


def choose_engine(residual: Residual, method: str, budget: Budget, *, exact: bool, keep: bool) -> Engine:
    """``exact`` says that the integer will be asked for, and ``keep`` marginals or samples."""
    if method == "auto":
        return _automatic(residual, budget, exact, keep)
    if method == "elimination":
        return Elimination(residual, budget, exact=exact, keep=keep)
    if method == "ddnnf":
        return ddnnf.Ddnnf(residual, budget, keep=keep)
    return search.Search(residual, budget) if method == "search" else Enumeration(residual, budget)
