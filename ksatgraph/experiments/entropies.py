"""One sample's log Z, counted or bounded with an effort that is limited by operations and so repeats."""

import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import inverse_temperature, one_of, real
from ksatgraph.algorithms.residual import NOTHING_ASSUMED, residual_of
from ksatgraph.counting.bounds.bracket import bracket
from ksatgraph.counting.choice import METHODS, check_method
from ksatgraph.counting.elimination.engine import Elimination
from ksatgraph.counting.elimination.tree import predicted_seconds
from ksatgraph.counting.enumeration import Enumeration
from ksatgraph.counting.queries import log_partition
from ksatgraph.experiments.experiment import Point
from ksatgraph.experiments.formulas import Numbers, countable_sizes, draw, ensemble_points
from ksatgraph.formula.factor_graph import FactorGraph

MAX_OPERATIONS = 1e11
_SEARCHED_BITS, _SEARCHED_VARIABLES = 45, 200
_REFUTATION_SECONDS = 0.2
_WORK_PER_VARIABLE = 5000


def counting_points(k: Numbers, d: Numbers, n: Numbers | None, beta: Numbers | None, sizes: int) -> list[Point]:
    points = ensemble_points(k, d, countable_sizes(k, d, sizes) if n is None else n, beta=beta)
    for point in points:
        point |= {"beta": real("beta", point["beta"])} if "beta" in point else {}
    return points


def counting_options(points: list[Point], method: str, fixed_m: bool, max_operations: float, tolerance: float) -> Point:
    if one_of("method", method, (*METHODS, "bracket")) != "bracket":
        check_method(method, inverse_temperature(points[0].get("beta")))
    limits = {"max_operations": real("max_operations", max_operations), "tolerance": real("tolerance", tolerance)}
    return {"method": method, "fixed_m": fixed_m} | limits


def _exact(formula: FactorGraph, point: Point, beta: float) -> float | None:
    """log Z, or None for a formula that is too hard."""
    method = point["method"]
    if method not in ("auto", "elimination"):
        return None if method == "bracket" else log_partition(formula, method=method, workers=1)
    if (residual := residual_of(formula, NOTHING_ASSUMED, beta)) is None:
        return -math.inf
    budget, limit = Budget(workers=1), point["max_operations"]
    elimination = Elimination(residual, budget)
    elimination.planner.improve(ceiling=predicted_seconds(limit, 0, 0))
    others_apply = method == "auto" and beta == math.inf and limit >= MAX_OPERATIONS
    if (
        others_apply
        and elimination.planner.seconds > 1
        and residual.clauses.n <= _SEARCHED_VARIABLES
        and residual.expected_bits <= _SEARCHED_BITS
    ):
        return log_partition(formula, workers=1)
    if elimination.planner.operations <= limit:
        return elimination.log_partition() + residual.log_factor
    dense = beta == math.inf and residual.density > 0.5
    return -math.inf if dense and Enumeration(residual, budget).attempt(_REFUTATION_SECONDS, 0) else None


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


def entropy_samples(point: Point, columns: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each sample's interval, and its half-width, for log(max(Z, 1)) if clauses are hard."""
    floor = -math.inf if "beta" in point else 0.0
    lower, upper = np.maximum(columns["lower"], floor), np.maximum(columns["upper"], floor)
    return (lower + upper) / 2, (upper - lower) / 2


def outcomes(columns: dict[str, np.ndarray]) -> dict[str, int]:
    return {
        "unsatisfiable": int(np.sum(columns["upper"] == -math.inf)),
        "unfinished": int(np.sum(columns["finished"] == 0)),
    }
