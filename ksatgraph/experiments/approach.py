"""How the formulas of a row get their log Z: by counting, `bracket` or `estimate`.

Each choice is limited by operations and reads no clock, so a run repeats. What holds for a whole row is settled on a
pilot formula, which is none of its samples.
"""

import functools
import math
from typing import NamedTuple

from ksatgraph._support.budget import Budget
from ksatgraph.algorithms.residual import NOTHING_ASSUMED, Residual, residual_of
from ksatgraph.counting.bounds.bracket import bracket
from ksatgraph.counting.choice import engine_within
from ksatgraph.counting.engines.base import Engine, Priced
from ksatgraph.experiments.experiment import Point
from ksatgraph.formula.ensembles import random_formula

MOST_SWEEPS = 2**15
"""Of a sample's chains. At n = 10,000 they converge within these up to d = 11."""

_PILOT_VARIABLES, _PILOT_LITERALS = 10_000, 200_000
# A bracket that is this narrow after this much work for each variable ends about as narrow as an estimate's error.
_PROBE_WORK, _PROMISING_WIDTH = 500, 8e-4
# No random formula of so many variables and cycles is counted, and finding that out takes longer than estimating.
_HOPELESS_VARIABLES, _HOPELESS_CYCLES = 1000, 3000


def engine_for(residual: Residual, method: str, operations: float) -> Engine | None:
    """One that counts a random formula within these operations, if there is one."""
    clauses = residual.clauses
    if clauses.n > _HOPELESS_VARIABLES and len(clauses.literals) - clauses.m - clauses.n > _HOPELESS_CYCLES:
        return None
    return engine_within(residual, method, Budget(workers=1), operations)


class _Model(NamedTuple):
    k: int
    d: float
    beta: float

    @staticmethod
    def of(point: Point) -> "_Model":
        return _Model(point["k"], point["d"], point.get("beta", math.inf))


@functools.lru_cache(maxsize=1024)
def _pilot_seconds(model: _Model, n: int, operations: float) -> float:
    pilot = random_formula(n, model.d, model.k, fixed_m=True, seed=0)
    residual = residual_of(pilot, NOTHING_ASSUMED, model.beta)
    if residual is None or (engine := engine_for(residual, "auto", operations)) is None:
        return math.inf
    return engine.seconds if isinstance(engine, Priced) else 0.0


def counting_seconds(point: Point, operations: float) -> float:
    """The predicted time of a typical formula's count; infinite if that takes more than these operations."""
    size = min(point["n"], 2 * _PILOT_VARIABLES)
    return _pilot_seconds(_Model.of(point), size, operations) * point["n"] / size


@functools.lru_cache(maxsize=1024)
def _probed_width(model: _Model) -> float:
    n = max(2 * model.k, min(_PILOT_VARIABLES, int(_PILOT_LITERALS / max(model.d, 1))))
    pilot = random_formula(n, model.d, model.k, fixed_m=True, seed=0)
    return bracket(pilot, timeout=None, max_work=_PROBE_WORK * n, beta=model.beta, workers=1).width


def fallback(point: Point) -> str:
    """The method for a formula that is not counted."""
    if point["method"] != "auto":
        return "estimate" if point["method"] == "estimate" else "bracket"
    return "bracket" if _probed_width(_Model.of(point)) <= max(_PROMISING_WIDTH, point["tolerance"]) else "estimate"


def expected_method(point: Point) -> str:
    """That of the row's typical formula."""
    if point["method"] in ("auto", "elimination"):
        return "counting" if counting_seconds(point, point["max_operations"]) < math.inf else fallback(point)
    return point["method"] if point["method"] in ("bracket", "estimate") else "counting"
