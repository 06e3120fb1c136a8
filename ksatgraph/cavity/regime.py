"""What is known about the Bethe entropy at given parameters."""

import math
from itertools import islice

from ksatgraph.cavity.model import Model
from ksatgraph.cavity.operators import Operators, gap_of
from ksatgraph.cavity.thresholds import thresholds
from ksatgraph.cavity.uniqueness import MAX_THRESHOLD_K, MIN_BETA, uniqueness_threshold
from ksatgraph.laws.grid import Grid

# Coarse and short, since they only sort the clear cases. A degree that they leave undecided goes to the search.
_GRID = Grid.covering(20.0, 0.5, 12)
_STEPS = 150


def _proved(model: Model) -> bool:
    if model.beta == math.inf:
        return model.d < thresholds(model.k).d_con
    return model.d * (model.k - 1) * min(1, 6 * model.beta * math.exp(4 * min(model.beta, 1))) < 1


def _unique(model: Model) -> bool:
    """Watch the gap at this very degree. Only one so near the threshold that it stays undecided needs the search."""
    if model.beta == math.inf and model.d >= thresholds(model.k).d_pure:
        return False
    previous = 1.0
    for law in islice(Operators(model, _GRID).plus_laws(), _STEPS):
        gap = gap_of(law)
        if gap < 1e-3 and gap < 0.999 * previous:
            return True
        if previous - gap < 1e-7:
            return False
        previous = gap
    searchable = model.k <= MAX_THRESHOLD_K and model.beta >= MIN_BETA
    return searchable and model.d < (found := uniqueness_threshold(model.k, model.beta)).threshold - found.error


def regime_ends(k: int) -> dict[str, float]:
    """For hard clauses, the degree at which each regime ends, in their order. An empty regime is left out."""
    known = thresholds(k)
    unique = uniqueness_threshold(k).threshold if 2 < k <= MAX_THRESHOLD_K else 0.0
    ends = {"proved": known.d_con, "certified": known.d_uniq_lower or 0.0, "unique by numerics": unique}
    ends |= {"predicted": known.d_rsb, "upper bound": math.inf}
    return {name: end for name, end in ends.items() if name == "proved" or end > known.d_con}


def regime_of(model: Model) -> str:
    """Proved below d_con or under (2.31); then certified; unique by numerics; predicted; an upper bound."""
    if _proved(model):
        return "proved"
    if model.beta == math.inf and model.d < (thresholds(model.k).d_uniq_lower or 0):
        return "certified"
    if _unique(model):
        return "unique by numerics"
    return "predicted" if model.d < thresholds(model.k).d_rsb else "upper bound"
