"""The rare events of each ensemble that a run may miss, with generous estimates of their size and chance.

They only widen errors. Each was set a few times above what simulation shows, and ``scripts/calibrate.py`` tests them.
"""

import math

from scipy.special import ndtr

from ksatgraph._support.estimates import Rare
from ksatgraph.cavity.model import Model
from ksatgraph.cavity.thresholds import first_moment_bound, pure_literal_core, thresholds
from ksatgraph.experiments.experiment import Point


def clause_cost(point: Point) -> float:
    """What one clause takes from log Z on average, and so the most that two which overlap can add to it."""
    return -math.log1p(-Model.checked(point["d"], point["k"], point.get("beta")).strength * 2.0 ** -point["k"])


def contradiction(point: Point) -> Rare:
    """A formula without a model: it loses all of log Z, or ``beta`` if its clauses are soft.

    In 2-SAT a few short cycles are enough, at any density. The smallest such structure has four clauses on three
    variables and occurs ``alpha^4 / 16 n`` times; longer ones multiply that by about ``(1 - alpha)^-3``. With wider
    clauses it takes a formula that is small or near the threshold.
    """
    k, d, n = point["k"], point["d"], point["n"]
    log_z, room = max(1.0, n * first_moment_bound(d, k)), max(1e-9, 1 - d / thresholds(k).d_sat)
    chance = (d / 2) ** 4 / (8 * n * room**3) if k == 2 else math.exp(-2 * log_z * room)
    return Rare(point.get("beta", log_z), min(1.0, chance))


def core_flip(point: Point) -> Rare:
    """A formula on the other side of the pure literal threshold, by the share of its variables in the core.

    A formula's own threshold scatters by some ``sqrt(k d / n)``; for k = 2 the window is of order ``n^(-1/3)``.
    """
    k, d, n = point["k"], point["d"], point["n"]
    threshold = thresholds(k).d_pure
    window = 1.6 * math.sqrt(k * threshold / n) if k > 2 else n ** (-1 / 3)
    share = pure_literal_core(max(d, threshold + window), k)[0]
    return Rare(share, float(ndtr(1 - abs(d - threshold) / window)))
