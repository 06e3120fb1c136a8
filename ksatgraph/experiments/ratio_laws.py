"""The laws of the coupling's log-ratios if every marginal were 1/2, and the bins that they set for the true ones."""

import functools
import math

import numpy as np

from ksatgraph.experiments.experiment import Point
from ksatgraph.laws.degrees import Poisson
from ksatgraph.laws.law import Law

BINS = 24
# The true laws have a long lower tail. In standard deviations of the plain ones:
_BELOW, _ABOVE = 8, 4


@functools.lru_cache(maxsize=256)
def _plain_law(k: int, d: float, beta: float, side: str) -> Law:
    if side == "clause":
        weights = Poisson(d * (k - 1) / k).probabilities()
        return Law.of(np.arange(len(weights)) * math.log1p(math.expm1(-beta) * 2.0**-k), weights)
    weights = Poisson(d / 2).probabilities()
    logarithms = np.arange(len(weights)) * math.log1p(math.expm1(-beta) * 2.0 ** (1 - k))
    return Law.of(np.logaddexp.outer(logarithms, logarithms), np.outer(weights, weights))


def _law_of(point: Point, side: str) -> Law:
    return _plain_law(point["k"], point["d"], point.get("beta", math.inf), side)


def control_mean(point: Point, side: str) -> float:
    return _law_of(point, side).moment(1)


@functools.lru_cache(maxsize=256)
def _edges(law: Law) -> np.ndarray:
    mean = law.moment(1)
    scatter = math.sqrt(law.expect(lambda x: (x - mean) ** 2))
    top = min(law.points[-1], mean + _ABOVE * scatter)
    # The largest ratio is an atom, so it goes in the middle of a bin.
    return top + max(top - mean + _BELOW * scatter, 1e-6) / BINS * (np.arange(-BINS, 1) + 0.5)


def edges_of(point: Point, side: str) -> np.ndarray:
    """Stored runs hold shares of these bins, so they must not change within a format."""
    return _edges(_law_of(point, side))


def shares_of(ratios: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The outer bins take what lies beyond them."""
    return np.bincount(np.searchsorted(edges[1:-1], ratios, side="right"), minlength=BINS) / len(ratios)
