"""The degradation order, its index (9) and metric (10), and quantisations that respect it.

By Theorem 19, degradation compares beta-curves. Their convex conjugate is easier: the integral of
``tanh(|R| / 2)`` over the most reliable share p of the outputs. A flip multiplies it by ``1 - 2 phi``, and it is
piecewise linear in p, so everything here is a ratio at finitely many points.
"""

import math

import numpy as np

from ksatgraph._support.errors import InputError, whole
from ksatgraph._support.jit import kernel
from ksatgraph.ising.channels import Channel, require_exact_tail

_ROUNDING = 1e-12


def _integrals(*channels: Channel) -> list[np.ndarray]:
    """Each channel's conjugate curve, at every share at which one of the curves bends."""
    masses = [np.cumsum(channel.weights) for channel in channels]
    shares = np.unique(np.concatenate(masses))
    shares = shares[shares > 1e-280]
    return [
        np.interp(shares, np.r_[0, mass], np.r_[0, np.cumsum(channel.weights * channel.biases)])
        for mass, channel in zip(masses, channels, strict=True)
    ]


def is_degraded(worse: Channel, better: Channel, tolerance: float = _ROUNDING) -> bool:
    """Whether the first is a noisy version of the second (Definition 5), with beta-curves to ``tolerance``."""
    lower, upper = _integrals(worse, better)
    return bool((lower <= upper + tolerance).all())


def _largest_factor(mu: Channel, nu: Channel) -> float:
    """The largest s, not limited to 1, such that mu with its biases multiplied by s is a degraded version of nu."""
    require_exact_tail(mu, nu)
    own, other = _integrals(mu, nu)
    return float(np.min(other[own > 0] / own[own > 0], initial=math.inf))


def is_strictly_degraded(worse: Channel, better: Channel) -> bool:
    """Whether the first is a degraded version of the second even after some flip (Definition 10)."""
    return _largest_factor(worse, better) > 1 + _ROUNDING


def degradation_index(mu: Channel, nu: Channel) -> float:
    """The least phi for which mu, flipped with probability phi, is a degraded version of nu (9)."""
    return (1 - min(_largest_factor(mu, nu), 1.0)) / 2


def degradation_metric(mu: Channel, nu: Channel) -> float:
    """The distance (10) between two channels that are not trivial."""
    if mu.is_trivial or nu.is_trivial:
        raise InputError("the degradation metric is defined between channels that are not trivial")
    return abs(math.log(min(_largest_factor(mu, nu), 1.0)) + math.log(min(_largest_factor(nu, mu), 1.0)))


@kernel
def split_onto(grid: np.ndarray, crossovers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Upgrade: share each part between its two neighbours on a grid that spans all parts, keeping the mean."""
    placed = np.zeros(len(grid))
    cell = 0
    for part, crossover in enumerate(crossovers):
        while cell < len(grid) - 2 and grid[cell + 1] <= crossover:
            cell += 1
        share = min(max((crossover - grid[cell]) / (grid[cell + 1] - grid[cell]), 0.0), 1.0)
        placed[cell] += weights[part] * (1 - share)
        placed[cell + 1] += weights[part] * share
    return placed


@kernel
def merge_onto(grid: np.ndarray, crossovers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Degrade: from the best part on, merge with just enough of the next ones that the mean is on the grid.

    A part that is put on a worse point leaves a ``surplus``, its weight times the distance. The following parts, which
    are worse than that point, spend it to join it. Once it is used up, the rest of a part goes to the next point that
    is no better than itself, and starts a new surplus there.
    """
    placed = np.zeros(len(grid))
    cell = 0
    surplus = 0.0
    for part, crossover in enumerate(crossovers):
        weight = weights[part]
        if crossover > grid[cell]:
            taken = min(weight, surplus / (crossover - grid[cell]))
            placed[cell] += taken
            surplus = max(0.0, surplus - taken * (crossover - grid[cell]))
            weight -= taken
            if weight <= 0:
                continue
            surplus = 0.0
            while cell < len(grid) - 1 and grid[cell] < crossover:
                cell += 1
        placed[cell] += weight
        surplus += weight * max(0.0, grid[cell] - crossover)
    return placed


def _quantised(channel: Channel, parts: int, upgrade: bool) -> Channel:
    if len(channel.weights) <= whole("parts", parts, 2):
        return channel
    grid = np.linspace(channel.crossovers[0], 0.5, parts)
    weights = (split_onto if upgrade else merge_onto)(grid, channel.crossovers, channel.weights)
    return Channel(grid[weights > 0], weights[weights > 0], channel.exact_tail)


def upgraded(channel: Channel, parts: int) -> Channel:
    """A channel with at most this many parts and the same t_max, of which the given one is a degraded version."""
    return _quantised(channel, parts, True)


def degraded(channel: Channel, parts: int) -> Channel:
    """A degraded version with at most this many parts."""
    return _quantised(channel, parts, False)
