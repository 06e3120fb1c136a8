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
_CHEAP_SECONDS, _UNTIMED_SECONDS = 0.2, 10.0
_LARGEST_TRIED = 500_000
_FEW_BITS, _FEW_MODELS = 7, 500
_NARROW = 8
_BITS_PER_WIDTH = 1.4
_UNIFORM_SHARE = 0.9
_RANDOM_SEARCH_VARIABLES = 400
_LONG_TRIAL, _SHORT_TRIAL, _LONGEST_SHORT_TRIAL = 1.5, 0.01, 3.0


def check_method(method: str, beta: float) -> None:
    one_of("method", method, METHODS)
    if beta < math.inf and method not in ("auto", "elimination"):
        raise InputError(f"the {method} engine counts models only; soft clauses need elimination")
    if method == "ddnnf":
        ddnnf.require()


def _search_allowance(elimination: Elimination) -> float:
    """The seconds that search is worth trying for.

    Search pays for the number of models, and elimination for the width. Structure helps search beyond that.
    """
    residual, planner = elimination.residual, elimination.planner
    widths = np.bincount(np.diff(residual.clauses.starts))
    looks_random = widths.max() >= _UNIFORM_SHARE * residual.clauses.m
    if looks_random and widths.argmax() > 2 and residual.clauses.n > _RANDOM_SEARCH_VARIABLES:
        return 0.0
    if residual.expected_bits < _BITS_PER_WIDTH * planner.width or not looks_random:
        return _LONG_TRIAL * planner.seconds
    planner.improve(ceiling=elimination.allowed_seconds)
    return min(_SHORT_TRIAL * planner.seconds, _LONGEST_SHORT_TRIAL)


def _settled_by_enumeration(residual: Residual, budget: Budget, predicted: float) -> Engine | None:
    """A short try, limited by propagations, which refutes a formula or lists its few models."""
    if residual.clauses.m > _LARGEST_TRIED:
        return None
    enumeration, most = Enumeration(residual, budget), _FEW_MODELS if residual.expected_bits < _FEW_BITS else 0
    return enumeration if enumeration.attempt(min(predicted / 8, _CHEAP_SECONDS), most) else None


def _automatic(residual: Residual, budget: Budget, exact: bool, keep: bool, repeatable: bool) -> Engine:
    elimination = Elimination(residual, budget, exact=exact, keep=keep)
    planner, compiles = elimination.planner, keep and ddnnf.is_installed()
    planner.improve(longest_round=_FIRST_ROUND_SECONDS)
    if planner.seconds < _CHEAP_SECONDS or planner.width <= _NARROW or residual.beta < math.inf:
        return elimination
    if enumeration := _settled_by_enumeration(residual, budget, planner.seconds):
        return enumeration
    if not (compiles or search.is_installed()):
        return elimination
    outside = ddnnf.Ddnnf(residual, budget, keep=True) if compiles else search.Search(residual, budget)
    allowance = _search_allowance(elimination)
    if planner.seconds > elimination.allowed_seconds:
        allowance = min(allowance, budget.timeout or DEFAULT_SECONDS)
    elif keep and not compiles:
        allowance /= residual.clauses.n
    if repeatable:
        return outside if allowance > _UNTIMED_SECONDS else elimination
    try:
        if allowance > _CHEAP_SECONDS and outside.attempt(allowance):
            return outside
    except LimitError:
        # A trial that ran out of memory leaves elimination, which can be sliced; one that ran out of time, nothing.
        budget.check()
    return elimination


def choose_engine(
    residual: Residual,
    method: str,
    budget: Budget,
    *,
    exact: bool = False,
    keep: bool = False,
    repeatable: bool = False,
) -> Engine:
    """``exact`` says that the integer will be asked for, and ``keep`` marginals or samples.

    Engines turn one seed into different samples, so for those the choice is ``repeatable``: it reads no clock.
    """
    if method == "auto":
        return _automatic(residual, budget, exact, keep, repeatable)
    if method == "elimination":
        return Elimination(residual, budget, exact=exact, keep=keep)
    if method == "ddnnf":
        return ddnnf.Ddnnf(residual, budget, keep=keep)
    return search.Search(residual, budget) if method == "search" else Enumeration(residual, budget)
