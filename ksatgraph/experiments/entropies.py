"""One sample's log Z, counted or bounded with an effort that is limited by operations and so repeats."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import LimitError, inverse_temperature, one_of, real, refuse_unused
from ksatgraph._support.estimates import Rare, sample_mean
from ksatgraph._support.tables import Row
from ksatgraph.algorithms.residual import NOTHING_ASSUMED, residual_of
from ksatgraph.counting.bounds.bracket import TOLERANCE, bracket
from ksatgraph.counting.choice import METHODS, check_method, engine_within
from ksatgraph.counting.engines.base import OutOfReach
from ksatgraph.counting.queries import log_partition
from ksatgraph.experiments.experiment import Columns, Point
from ksatgraph.experiments.formulas import Numbers, countable_sizes, draw, ensemble_points
from ksatgraph.formula.factor_graph import FactorGraph

MAX_OPERATIONS = 1e11
_WORK_PER_VARIABLE = 5000


def counting_points(k: Numbers, d: Numbers, n: Numbers | None, beta: Numbers | None, sizes: int) -> list[Point]:
    points = ensemble_points(k, d, countable_sizes(k, d, sizes) if n is None else n, beta=beta)
    for point in points:
        point |= {"beta": real("beta", point["beta"])} if "beta" in point else {}
    return points


def counting_options(
    points: list[Point],
    fixed_m: bool,
    method: str = "auto",
    max_operations: float | None = None,
    tolerance: float | None = None,
) -> Point:
    if one_of("method", method, (*METHODS, "bracket")) != "bracket":
        check_method(method, inverse_temperature(points[0].get("beta")))
    if method not in ("auto", "elimination"):
        unused = {"max_operations": max_operations, "tolerance": None if method == "bracket" else tolerance}
        refuse_unused(f"with the method {method}", **unused)
    return {
        "method": method,
        "fixed_m": fixed_m,
        "max_operations": real("max_operations", MAX_OPERATIONS if max_operations is None else max_operations),
        "tolerance": real("tolerance", TOLERANCE if tolerance is None else tolerance),
    }


@contextmanager
def needing_exact_counts() -> Iterator[None]:
    """Around a measurement that cannot make do with bounds, where the advice for a single count would not help."""
    try:
        yield
    except OutOfReach as error:
        raise LimitError("out of reach: this experiment needs exact counts; choose a smaller -n") from error


def _exact(formula: FactorGraph, point: Point, beta: float) -> float | None:
    """log Z, or None for a formula that is too hard."""
    method = point["method"]
    if method not in ("auto", "elimination"):
        return None if method == "bracket" else log_partition(formula, method=method, workers=1)
    if (residual := residual_of(formula, NOTHING_ASSUMED, beta)) is None:
        return -math.inf
    engine = engine_within(residual, method, Budget(workers=1), point["max_operations"])
    return None if engine is None else engine.log_partition() + residual.log_factor


def measure_entropy(point: Point, rng: np.random.Generator) -> dict[str, float]:
    """Bounds on log Z, which are equal if it was counted, and two statistics of known mean."""
    formula, beta = draw(point, rng), point.get("beta", math.inf)
    if (log_z := _exact(formula, point, beta)) is not None:
        lower, upper, finished = log_z, log_z, True
    else:
        work = _WORK_PER_VARIABLE * max(formula.n, 10_000)
        bounds = bracket(formula, tolerance=point["tolerance"], timeout=None, max_work=work, beta=beta, workers=1)
        lower, upper, finished = bounds.lower, bounds.upper, bounds.reached and point["method"] == "bracket"
    literals = formula.arrays.literals
    bias = np.bincount(np.abs(literals), np.sign(literals))
    return {
        "clauses": formula.m,
        "imbalance": float(bias @ bias) - len(literals),
        "lower": lower,
        "upper": upper,
        "finished": finished,
    }


def same_formula(stored: Row, again: Row) -> bool:
    """Another installation may count a formula that this one bracketed, so the intervals need only meet."""
    lower, upper = max(stored["lower"], again["lower"]), min(stored["upper"], again["upper"])
    meet = lower <= upper or math.isclose(lower, upper, rel_tol=1e-9, abs_tol=1e-9)
    return meet and all(stored[name] == again[name] for name in ("clauses", "imbalance"))


class Entropies(NamedTuple):
    """Each sample's interval for log Z, which with hard clauses is log(max(Z, 1)), and whether it may have a model."""

    middles: np.ndarray
    half_widths: np.ndarray
    satisfiable: np.ndarray


def entropy_samples(point: Point, columns: Columns) -> Entropies:
    floor = -math.inf if "beta" in point else 0.0
    lower, upper = np.maximum(columns["lower"], floor), np.maximum(columns["upper"], floor)
    satisfiable, undecided = columns["upper"] > -math.inf, _undecided(columns)
    if undecided.any():
        # If such a formula has no model, a mean over the satisfiable ones is as if it had their average.
        upper[undecided] = np.maximum(upper[undecided], upper[satisfiable].mean())
    return Entropies((lower + upper) / 2, (upper - lower) / 2, satisfiable)


def _undecided(columns: Columns) -> np.ndarray:
    return (columns["lower"] == -math.inf) & (columns["upper"] > -math.inf)


def outcomes(columns: Columns) -> Row:
    """How many formulas have no model, their share, and how many were only bounded."""
    refuted = columns["upper"] == -math.inf
    share = sample_mean(refuted.astype(float), Rare(1))
    return {
        "unsatisfiable": int(refuted.sum()),
        "p_unsatisfiable": share.value,
        "p_unsatisfiable_error": share.error + float(_undecided(columns).mean()) / 2,
        "unfinished": int(np.sum(columns["finished"] == 0)),
    }
