"""The closed-form bounds and thresholds of "The random k-SAT Gibbs uniqueness threshold revisited"."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ksatgraph._support.errors import whole
from ksatgraph.cavity.model import Model, check_k
from ksatgraph.cavity.phases.known import asymptotic, tabulated
from ksatgraph.formula.ensemble import Ensemble
from ksatgraph.proofs.known import proved_interval

# Enough except within about 1e-4 of a threshold, where the core comes out too large by as much.
_CORE_STEPS = 100_000


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    """Bisect a function that is negative below its root and not above. Importing SciPy's would cost far more."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return high


def second_moment_bound(d: float, k: int) -> float:
    """The lower bound (1.13) on log Z / n; NaN for k = 2, where its equation has no positive root.

    It rests on the second moment method, which fails as ``d`` nears the satisfiability threshold.
    """
    if Model.checked(d, k).k == 2:
        return math.nan
    # In terms of 1 - lambda, which is of order 2^-k.
    rest = _root(lambda x: x * (2 - x) ** (k - 1) - 1, 0.0, 2 / k)
    log_weight = k * (math.log1p(-rest / 2) - math.log1p(-rest) / 2) + math.log1p(-((2 - rest) ** -k))
    return math.log(2) + d / k * log_weight


def contraction_constant(d: float, k: int) -> float:
    """The constant of section 7.3, which is below 1 exactly when d < d_con."""
    return d * (k - 1) / 2 * (1 - math.exp(-d / 2) / 2) ** (k - 2)


@dataclass(frozen=True)
class Thresholds:
    """A column of Table 1, as mean degrees. ``d_con`` is the paper's contraction bound (1.8), not condensation.

    Clustering, condensation (``d_rsb``) and satisfiability are what ``d_sat_source`` says: a "theorem", a "prediction"
    that `phases` computed, or an "asymptotic prediction". The Gibbs uniqueness threshold is proved to lie from
    ``d_uniq_lower`` to ``d_uniq_upper``. They are None for a k that has no certificate.
    """

    k: int
    d_giant: float
    d_ms: float
    d_con: float
    d_pure: float
    d_clustering: float
    d_clustering_error: float
    d_rsb: float
    d_rsb_error: float
    d_sat: float
    d_sat_error: float
    d_sat_source: str
    d_uniq_lower: float | None
    d_uniq_upper: float | None


@functools.cache
def thresholds(k: int) -> Thresholds:
    """The thresholds (1.7), (1.8) and (1.10), and the predicted ones: from a table up to k = 10, then asymptotic.

    >>> round(thresholds(3).d_con, 4)
    1.3431
    """
    k = check_k(k)
    d_ms = _root(lambda d: 2 * contraction_constant(d, k) * (1 - math.exp(-d / 2) / 4) - 1, 0.0, 50.0)
    d_con = _root(lambda d: contraction_constant(d, k) - 1, 0.0, 50.0)
    # The minimum in (1.7) is where the derivative vanishes; for k = 2 it is the limit at 0.
    z = _root(lambda z: math.expm1(z / 2) - (k - 1) * z / 2, 1e-100, 50.0)
    d_pure = z / (-math.expm1(-z / 2)) ** (k - 1)
    predicted = tabulated().get(k) or asymptotic(k)
    lower, upper = proved_interval(k) or (None, None)
    return Thresholds(
        k=k,
        d_giant=1 / (k - 1),
        d_ms=d_ms,
        d_con=d_con,
        d_pure=d_pure,
        d_clustering=k * predicted.clustering,
        d_clustering_error=k * predicted.clustering_error,
        d_rsb=k * predicted.condensation,
        d_rsb_error=k * predicted.condensation_error,
        d_sat=k * predicted.sat,
        d_sat_error=k * predicted.sat_error,
        d_sat_source="theorem" if k == 2 else "prediction" if k in tabulated() else "asymptotic prediction",
        d_uniq_lower=lower,
        d_uniq_upper=upper,
    )


def _higher(ensemble: Ensemble, true: float, false: float) -> tuple[float, float]:
    """A step of (3.2), for the literals that are true and false under planting; without it they are alike.

    A literal is higher if its negation is in a clause whose other literals are all high.
    """
    if not ensemble.planted:
        high = sum(share * true ** (k - 1) for k, share in ensemble.edge_shares)
        if ensemble.is_poisson:
            return (chance := -math.expm1(-ensemble.d / 2 * high)), chance
        return (chance := 1 - float(ensemble.literal_degrees.generating_function(np.array(1 - high)))), chance
    rates = ensemble.planted_rates().items()
    fair = sum(rate * ((true + false) / 2) ** (k - 1) for k, (rate, _) in rates)
    return -math.expm1(sum(rate * (false / 2) ** (k - 1) for k, (rate, _) in rates) - fair), -math.expm1(-fair)


def height_law(d: float | Ensemble, k: int | None = None, heights: int = 10) -> np.ndarray:
    """P(height >= h) of a literal of the tree's root for h = 0 to ``heights``, by (3.2) from p_0 = 1."""
    ensemble, tail = Model.checked(d, k).ensemble, [(1.0, 1.0)]
    for _ in range(whole("heights", heights, 0, 10**6)):
        tail.append(_higher(ensemble, *tail[-1]))
    return np.mean(tail, axis=1)


def pure_literal_core(d: float | Ensemble, k: int | None = None) -> tuple[float, float]:
    """The shares of the variables and of the clauses that pure literal elimination leaves, as n grows.

    With p the largest fixed point of (3.2), a variable stays if both its literals have infinite height,
    and a clause if all its literals do.
    """
    ensemble = Model.checked(d, k).ensemble
    true, false = _papers_core(ensemble.d, ensemble.k) if ensemble.is_papers else _iterated_core(ensemble)
    absent = [(width, share, 2.0**-width * ensemble.planted) for width, share in ensemble.widths]
    return true * false, sum(share * (((true + false) / 2) ** k - no * false**k) / (1 - no) for k, share, no in absent)


def _papers_core(d: float, k: int) -> tuple[float, float]:
    if d <= thresholds(k).d_pure:
        return 0.0, 0.0
    at_threshold = _root(lambda p: p + (k - 1) * (1 - p) * math.log1p(-p), 1e-100, 1 - 1e-16) if k > 2 else 0.0
    return (p := _root(lambda p: p + math.expm1(-d / 2 * p ** (k - 1)), at_threshold, 1.0)), p


def _iterated_core(ensemble: Ensemble) -> tuple[float, float]:
    chances = 1.0, 1.0
    for _ in range(_CORE_STEPS):
        before, chances = chances, _higher(ensemble, *chances)
        if before[1] - chances[1] < 1e-14 and before[0] - chances[0] < 1e-14:
            break
    return chances if chances[1] > 1e-9 else (0.0, 0.0)
