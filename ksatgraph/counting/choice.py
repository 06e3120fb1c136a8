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
_LAST_TRY_SECONDS, _LAST_TRY_VALUES = 2.0, 3_000_000
_BITS_PER_WIDTH = 1.4
_UNIFORM_SHARE = 0.9
_RANDOM_SEARCH_VARIABLES = 400
_LONG_TRIAL, _SHORT_TRIAL, _LONGEST_SHORT_TRIAL = 1.5, 0.01, 3.0


def check_method(method: str, beta: float) -> None:
    one_of("method", method, METHODS)
    if beta < math.inf and method not in ("auto", "elimination"):
        raise InputError(f"the {method} engine counts models only; soft clauses need elimination")
    if method in ("search", "ddnnf"):
        (search if method == "search" else ddnnf).require()


def can_search() -> bool:
    """Whether there is an outside counter for dense formulas. Both are extras."""
    return search.is_installed() or ddnnf.can_run()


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


def _listed_as_last_resort(elimination: Elimination) -> Engine | None:
    """Gates fix most variables of a circuit, so it may have few models where the first moment expects many."""
    residual = elimination.residual
    most = _LAST_TRY_VALUES // residual.clauses.n
    if most < _FEW_MODELS or residual.clauses.m > _LARGEST_TRIED or elimination.within_reach:
        return None
    enumeration = Enumeration(residual, elimination.budget)
    return enumeration if enumeration.attempt(_LAST_TRY_SECONDS, most) else None


def _outside_winner(elimination: Elimination, keep: bool, repeatable: bool) -> Engine | None:
    """An outside counter that finished within its trial, or if no clock may be read, one that is likely to."""
    residual, budget = elimination.residual, elimination.budget
    compiles = ddnnf.can_run() and (keep or not search.is_installed())
    outside = ddnnf.Ddnnf(residual, budget, keep=keep) if compiles else search.Search(residual, budget)
    allowance = _search_allowance(elimination)
    if elimination.planner.seconds > elimination.allowed_seconds:
        allowance = min(allowance, budget.timeout or DEFAULT_SECONDS)
    elif keep and not compiles:
        allowance /= residual.clauses.n
    if repeatable:
        return outside if allowance > _UNTIMED_SECONDS else None
    try:
        return outside if allowance > _CHEAP_SECONDS and outside.attempt(allowance) else None
    except LimitError:
        # A trial that ran out of memory leaves elimination, which can be sliced; one that ran out of time, nothing.
        budget.check()
        return None


def _automatic(residual: Residual, budget: Budget, exact: bool, keep: bool, repeatable: bool) -> Engine:
    elimination = Elimination(residual, budget, exact=exact, keep=keep)
    planner = elimination.planner
    planner.improve(longest_round=_FIRST_ROUND_SECONDS)
    narrow = planner.width <= _NARROW and planner.seconds < math.inf
    if planner.seconds < _CHEAP_SECONDS or narrow or residual.beta < math.inf:
        return elimination
    return (
        _settled_by_enumeration(residual, budget, planner.seconds)
        or (_outside_winner(elimination, keep, repeatable) if can_search() else None)
        or _listed_as_last_resort(elimination)
        or elimination
    )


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
