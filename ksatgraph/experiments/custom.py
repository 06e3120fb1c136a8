"""A user's own function of a random formula, on the common runner."""

import contextlib
import functools
import hashlib
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from ksatgraph._support.errors import InputError, refuse_unused
from ksatgraph._support.estimates import Rare
from ksatgraph._support.tables import Row
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, same_numbers
from ksatgraph.experiments.formulas import Numbers, draw, ensemble_points
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.formula.factor_graph import FactorGraph

NAME = "custom"


def _measure(function: Callable[..., Any], random: bool, point: Point, rng: np.random.Generator) -> dict[str, float]:
    formula = draw(point, rng)
    outcome = function(formula, rng=rng) if random else function(formula)
    return dict(outcome) if isinstance(outcome, Mapping) else {"value": outcome}


def _summarise(point: Point, columns: Columns) -> Row:
    """Whole numbers may be counts of something rare. Of other rare events nothing is known here."""
    row: Row = {}
    notes, errors = [], []
    for name, values in columns.items():
        with np.errstate(invalid="ignore"):
            counts = bool((values % 1 == 0).all())
            row |= mean_of(columns, name, Rare(counts))
        if not np.isfinite(values).all():
            notes.append(f"{name} is not finite in {np.count_nonzero(~np.isfinite(values)):,} samples")
        elif not counts and len(values) > 1 and values.min() == values.max():
            row[f"{name}_error"] = math.nan
            notes.append(f"{name} is the same in every sample, which gives no error")
            continue
        errors.append(row[f"{name}_error"])
    return row | {"error": float(np.max(errors or math.nan))} | ({"note": "; ".join(notes)} if notes else {})


def custom_experiment(function: Callable[..., Any] = lambda formula: {}) -> Experiment:
    random = False
    with contextlib.suppress(ValueError):
        random = "rng" in inspect.signature(function).parameters
    return Experiment(NAME, functools.partial(_measure, function, random), _summarise, agree=same_numbers)


def _fingerprint(function: Callable[..., Any]) -> str:
    """The function's name and a hash of its source, so that a folder is not resumed with another function."""
    if isinstance(function, functools.partial):
        return f"{_fingerprint(function.func)} {function.args} {function.keywords}"
    source = repr(getattr(getattr(function, "__code__", None), "co_code", ""))
    with contextlib.suppress(OSError, TypeError):
        source = inspect.getsource(function)
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{name} {hashlib.sha256(source.encode()).hexdigest()[:12]}"


def run_experiment(
    function: Callable[[FactorGraph], float | Mapping[str, float]],
    *,
    d: Numbers,
    k: Numbers = 3,
    n: Numbers | None = None,
    depth: Numbers | None = None,
    fixed_m: bool = False,
    name: str | None = None,
    **options: Unpack[RunOptions],
) -> Report:
    """Average a function over random formulas of size ``n``, or over trees of some ``depth``.

    The function returns a number or a dict of numbers. If it has a parameter ``rng``, that gets the sample's
    own generator. A stored run is resumed only by a function with the same source, or the same ``name``, which
    also gives the same numbers on some stored samples. See `RunOptions` for the other keywords.

    >>> run_experiment(lambda formula: formula.m, n=30, d=2, fixed_m=True, samples=5, workers=1).rows[0]["value"]
    20.0
    """
    if (n is None) == (depth is None):
        raise InputError("give n for formulas, or depth for trees")
    if depth is not None:
        refuse_unused("on trees", fixed_m=fixed_m)
    settings = {"function": name or _fingerprint(function), "fixed_m": fixed_m}
    return run(custom_experiment(function), ensemble_points(k, d, n, depth), settings, 1000, **options)
