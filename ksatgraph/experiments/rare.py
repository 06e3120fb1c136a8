"""The rare events of each ensemble that a run may miss, with generous estimates of their size and chance.

They only widen errors. Each was set a few times above what simulation shows, and ``scripts/calibrate.py`` tests them.
"""

import math

from scipy.special import ndtr

from ksatgraph._support.estimates import Rare
from ksatgraph.cavity.heights import pure_literal_core
from ksatgraph.cavity.thresholds import thresholds
from ksatgraph.experiments.controls import coefficients
from ksatgraph.experiments.experiment import Point
from ksatgraph.experiments.formulas import ensemble_at, model_at
from ksatgraph.experiments.limits import first_moment

# At the satisfiability threshold of 3-SAT the first moment leaves this share of the bits, and for wider clauses less.
_BITS_AT_THRESHOLD = 0.18
# Given degrees cannot be moved across a threshold to find it, so such a core may come or go in any small formula.
_UNKNOWN_CORE, _SMALL_FORMULA = 0.3, 100


def clause_cost(point: Point) -> float:
    """What one of the narrowest clauses takes from log Z, and so the most that two which overlap can add to it."""
    return -coefficients(model_at(point))[0]


def room(point: Point) -> float:
    """How far below the satisfiability threshold the density lies, as a share of it."""
    ensemble = ensemble_at(point)
    if ensemble.is_papers:
        return 1 - ensemble.d / thresholds(ensemble.k).d_sat
    pairs = dict(ensemble.edge_shares).get(2, 0) * ensemble.literal_degrees.mean
    return 1.0 if ensemble.planted else min(1 - pairs, first_moment(ensemble) / math.log(2) - _BITS_AT_THRESHOLD)


def contradiction(point: Point) -> Rare:
    """A formula without a model: it loses all of log Z, or ``beta`` if its clauses are soft.

    In 2-SAT a few short cycles are enough, at any density. The smallest such structure has four clauses on three
    variables and occurs ``alpha^4 / 16 n`` times; longer ones multiply that by about ``(1 - alpha)^-3``. With wider
    clauses it takes a formula that is small or near the threshold.
    """
    ensemble = ensemble_at(point)
    n = point["n"]
    left = max(1e-9, room(point))
    log_z = max(1.0, n * first_moment(ensemble))
    pairs = dict(ensemble.edge_shares).get(2, 0) * ensemble.d / 2
    chance = pairs**4 / (8 * n * left**3) + math.exp(-2 * log_z * left) * (ensemble.widest > 2)
    return Rare(point.get("beta", log_z), min(1.0, chance) * (not ensemble.planted))


def core_flip(point: Point) -> Rare:
    """A formula on the other side of the pure literal threshold, by the share of its variables in the core.

    A formula's own threshold scatters by some ``sqrt(k d / n)``; for k = 2 the window is of order ``n^(-1/3)``.
    """
    ensemble = ensemble_at(point)
    k = point["k"]
    d = point["d"]
    n = point["n"]
    if not ensemble.is_poisson:
        return Rare(_UNKNOWN_CORE, min(1.0, _SMALL_FORMULA / n))
    if not ensemble.is_papers:
        window = 4 * max(1.6 * math.sqrt(k * d / n), n ** (-1 / 3))
        below, above = (pure_literal_core(ensemble.at(max(0, d + sign * window)))[0] for sign in (-1, 1))
        return Rare(above, float(above > below == 0))
    threshold = thresholds(k).d_pure
    window = 1.6 * math.sqrt(k * threshold / n) if k > 2 else n ** (-1 / 3)
    share = pure_literal_core(max(d, threshold + window), k)[0]
    return Rare(share, float(ndtr(1 - abs(d - threshold) / window)))
