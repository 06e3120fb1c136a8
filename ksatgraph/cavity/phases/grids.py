"""The two grids on which everything is computed. An error is the difference between them."""

import functools
from typing import NamedTuple

from ksatgraph.cavity.phases.reconstruction import ReconstructionOperator
from ksatgraph.cavity.phases.surveys import SurveyOperator
from ksatgraph.formula.ensemble import Ensemble
from ksatgraph.laws.grid import Grid


class Resolution(NamedTuple):
    """The extents and spacings of the grids for single values and for pairs, which cost their size to the fourth."""

    extent: float
    spacing: float
    pair_extent: float
    pair_spacing: float


# ``scripts/calibrate.py`` checks their difference against still finer grids, up to k = 9.
COARSE = Resolution(extent=22, spacing=0.42, pair_extent=10, pair_spacing=0.55)
FINE = Resolution(extent=30, spacing=0.3, pair_extent=14, pair_spacing=0.42)
# Wide clauses make laws narrower than a cell. Their averages stay accurate only at a high order.
_ORDER, _PAIR_ORDER = 24, 32
# log 2, rounded up.
_BIT = 0.7


def single_grid(ensemble: Ensemble, resolution: Resolution) -> Grid:
    """Each literal of a clause lowers its log-odds of failing by about log 2. 2-clauses give long tails."""
    extent = resolution.extent * (2 if ensemble.widths[0][0] == 2 else 1) + _BIT * ensemble.widest
    return Grid.covering(extent, resolution.spacing, _ORDER)


_survey_operator = functools.lru_cache(maxsize=2)(SurveyOperator)
_reconstruction_operator = functools.lru_cache(maxsize=2)(ReconstructionOperator)


def surveys_of(ensemble: Ensemble, resolution: Resolution) -> SurveyOperator:
    return _survey_operator(single_grid(ensemble, resolution))


def reconstruction_of(ensemble: Ensemble, resolution: Resolution) -> ReconstructionOperator:
    extent = resolution.pair_extent + _BIT * ensemble.widest
    return _reconstruction_operator(Grid.covering(extent, resolution.pair_spacing, _PAIR_ORDER))
