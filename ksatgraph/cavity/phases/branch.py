"""Where informative fixed points appear by a jump, and where their complexity vanishes, for Poisson degrees.

At a fixed degree the iteration slows down without bound near a threshold. So each step lowers the degree as far as the
clauses bring more information than is wanted. That converges quickly all along the curve of fixed points, and a little
way into its unstable part. A *place* on the curve is the logarithm of the information wanted, from 0 at the top.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from ksatgraph.cavity.phases.reconstruction import TOLERANCE, Clustering, ReconstructionOperator, Rest
from ksatgraph.formula.ensemble import Ensemble
from ksatgraph.laws.degrees import Poisson
from ksatgraph.laws.fixed_point import settle

# The degree falls as this power of the excess. At 1 it swings, and at 1/2 a rung passes the turning point for k = 8.
_GAIN = 0.25
# The scan halves the information this many times. More rungs find a shallower dip, at one fixed point each.
_RUNG, _RUNGS = math.log(2), 7
# Of a place. The least degree is off by about its square, and `vanishing` interpolates across ten times this.
_LOCATED = 1e-4


class BranchPoint(NamedTuple):
    d: float
    clustering: Clustering
    residual: float
    state: np.ndarray


class InformativeBranch:
    """The curve of fixed points below the degree of ``ensemble``, which is its top."""

    def __init__(self, operator: ReconstructionOperator, ensemble: Ensemble) -> None:
        self._operator, self._ensemble = operator, ensemble
        top = operator.fixed_point(ensemble)
        self._information = operator.information(operator.rest(ensemble, top.point))
        self._points = {
            0.0: BranchPoint(
                ensemble.d, operator.clustering(ensemble, top.point), residual=top.residual, state=top.point
            )
        }

    def _degree(self, place: float, rest: Rest) -> float:
        excess = self._operator.information(rest) / (self._information * math.exp(place))
        return self._ensemble.d * max(1.0, excess) ** -_GAIN

    def at(self, place: float) -> BranchPoint:
        """From the nearest point that is known. Where the curve is lost or passes the top degree, that is given."""
        operator, ensemble = self._operator, self._ensemble

        def step(state: np.ndarray) -> np.ndarray:
            rest = operator.rest(ensemble, state)
            return operator.next_state(Poisson(self._degree(place, rest) / 2), rest)

        if place not in self._points:
            known = [other for other, point in self._points.items() if point.d < ensemble.d or not other]
            found = settle(step, self._points[min(known, key=lambda other: abs(other - place))].state, TOLERANCE)
            d = self._degree(place, operator.rest(ensemble, found.point))
            clustering = operator.clustering(ensemble.at(d), found.point)
            self._points[place] = BranchPoint(d, clustering, residual=found.residual, state=found.point)
        return self._points[place]

    def turning_place(self) -> float | None:
        """Where the degree is least. None if it falls for as long as the grid resolves the correlation."""
        top = self._ensemble.d
        rungs = [0.0]
        while len(rungs) <= _RUNGS and (last := self.at(rungs[-1]).clustering).correlation > last.floor:
            rungs.append(rungs[-1] - _RUNG)
        best = min(rungs, key=lambda place: self.at(place).d)
        if best == rungs[-1]:
            return None

        def degree(place: float) -> float:
            """Sloped where the curve is lost, so that the search finds back to it."""
            return d if (d := self.at(place).d) < top else top * (1 + abs(place - best))

        bounds = best - _RUNG, min(0.0, best + _RUNG)
        return float(minimize_scalar(degree, bounds=bounds, options={"xatol": _LOCATED}).x)

    def vanishing_place(self, turning: float) -> float | None:
        """Where the complexity is 0, above the turning place. None if it is still positive at the top."""

        def complexity(place: float) -> float:
            return self.at(place).clustering.complexity

        if complexity(0.0) >= 0:
            return None
        return turning if complexity(turning) <= 0 else float(brentq(complexity, turning, 0.0, xtol=_LOCATED))

    def vanishing(self, place: float) -> float:
        """The degree at which the complexity is 0, by the line through two points near ``place``."""
        one, other = self.at(place), self.at(place - 10 * _LOCATED)
        slope = (one.d - other.d) / (one.clustering.complexity - other.clustering.complexity)
        return one.d - one.clustering.complexity * slope
