"""A bound on the kernel K, for all laws between -U and U (Lemma 7).

With ``N`` the lattice's `Lattice.half` and ``h`` its spacing, cell ``i`` is ``((i - 1) h, i h]`` for ``i`` from ``-N``
to ``N``. The first cell reaches down to minus infinity, and the last up to infinity. The weight ``w`` is constant on
each cell, and at most 2^16.
"""

from fractions import Fraction

import numpy as np
from flint import arb

from ksatgraph.proofs.enclosure import Enclosure, Lattice, Upper, masses
from ksatgraph.proofs.rounding import DOWN, ONE, UP, logistic, message, quotient, softplus, table

REACH, MAX_DENSITY, MAX_WEIGHT = 9, 2**12, 2**16
"""The least y that is not rounded to 0 has a message below log(2^12) + 1, which is within the reach."""

_RATE_UNITS = 2**16


def weight_of(knots: np.ndarray, density: int) -> np.ndarray:
    """Interpolates evenly spaced knots. Whatever comes out is ``w``, so this rounding may go either way."""
    cells = 2 * REACH * density
    knot, rest = np.divmod(np.arange(cells + 1) * (len(knots) - 1), cells)
    return (knots[knot] * (cells - rest) + np.r_[knots, 0][knot + 1] * rest) // cells


def shifted_means(steps: Enclosure, law: Upper, weight: np.ndarray) -> np.ndarray:
    """For each cell, a bound on E w(R + v) with v in it, where the end cells count as no longer than the others.

    R lies between -U and U. An enclosure has -U <= U, so the bounds are positive.
    """
    half, changes = law.lattice.half, np.diff(weight, prepend=0)
    rising, falling = (np.pad(np.cumsum(np.maximum(sign * changes, 0)), half, "edge") for sign in (1, -1))
    # Size: with up to 2^10 knots, both parts are at most 2^26.
    most = steps.convolve(masses(law.cdf)[::-1], rising)[2 * half - 1 : 4 * half] + (ONE - law.cdf[-1]) * rising[-1]
    least = steps.convolve(masses(law.cdf), falling)[2 * half : 4 * half + 1]
    return np.minimum(quotient(most - least, ONE, UP), weight.max())


def envelope(means: np.ndarray, lattice: Lattice, largest: int) -> np.ndarray:
    """For c = 0, ..., N, a bound on (exp(u) - 1) E[w(R + u) + w(R - u)] for all u up to g(c h).

    There is none for c = 0. That entry is one for the product with 1 - s(t), divided by h.
    """
    half, step, cells = lattice.half, Fraction(1, lattice.density), np.arange(1, lattice.half + 1)
    both = means[half + cells] + np.maximum(means[half - cells], means[half - cells + 1])
    # Size: exp(9) is below 2^13, and ``both`` at most 2^17.
    rising = np.maximum.accumulate(quotient(table(arb.expm1, step, 1, half, UP) * both, ONE, UP))
    reached = quotient(table(message, step, 1, half, UP) * lattice.density, ONE, UP)
    return np.r_[2 * largest * lattice.density, np.r_[0, rising][reached]]


def image(steps: Enclosure, law: Upper, weight: np.ndarray, most: Fraction) -> np.ndarray:
    """For each cell, a bound on K w in it at any degree up to ``most``. The law's lattice has the reach `REACH`."""
    (density, _), half = law.lattice, law.lattice.half
    step = Fraction(1, density)
    bounds = envelope(shifted_means(steps, law, weight), law.lattice, int(weight.max()))
    others = steps.add_copies(steps.inputs(law, step, half, DOWN), steps.k - 2, DOWN)
    sums = steps.convolve(masses(np.r_[others, ONE])[::-1], np.pad(bounds, (0, half), "edge"))
    means = quotient(sums[half : 2 * half + 1], ONE, UP)
    # In a cell, y = softplus(-t) is least at the right end, and 1 - s(t) = s(-t) is greatest at the left.
    least_y = np.r_[quotient(table(softplus, -step, -half, half - 1, DOWN) * density, ONE, DOWN), 0]
    factors = np.maximum(np.r_[ONE, table(logistic, -step, -half, half - 1, UP)], quotient(ONE, density, UP))
    rate = quotient(most.numerator * (steps.k - 1) * _RATE_UNITS, 2 * most.denominator, UP)
    # Size: the means are at most 2^30, and the rate is below 2^27.
    return quotient(quotient(factors * means[np.clip(least_y, 0, half)], ONE, UP) * rate, _RATE_UNITS, UP)
