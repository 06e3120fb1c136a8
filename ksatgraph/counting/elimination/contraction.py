"""Running steps: multiplying two tables and summing out indices, with floats kept in range."""

import math
from typing import Any

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.simd import extract_bits, popcount, raw
from ksatgraph.counting.elimination.tiles import contract_tiles
from ksatgraph.counting.elimination.workspace import (
    EXACT_TERMS,
    FLOATS,
    LOGARITHMS,
    RESIDUES,
    Workspace,
    bag_of,
    reduced,
)

# A product below this may have underflowed, and then is off by no more.
_TINY = 1e-300


@inlined
def _contract_scalars(space: Workspace, starts: Any, masks: Any, free: int, scale: float) -> tuple[float, float]:
    """The plain double loop, for small tables and for logarithms. ``(x - bits) & bits`` is the next subset of bits."""
    (product, one, other), (product_mask, one_mask, other_mask) = starts, masks
    tables = raw(space.tables)
    kept = free & product_mask
    summed = free & ~product_mask
    high, low = 0.0, np.inf
    outer = inner = 0
    for _ in range(1 << popcount(kept)):
        total, shift = 0.0, -np.inf
        for _ in range(1 << popcount(summed)):
            x = tables[one + extract_bits(outer | inner, one_mask)]
            y = tables[other + extract_bits(outer | inner, other_mask)]
            if space.arithmetic != LOGARITHMS:
                total += x * y
            elif x + y > shift:
                total, shift = total * math.exp(shift - x - y) + 1, x + y
            elif x + y > -np.inf:
                total += math.exp(x + y - shift)
            inner = (inner - summed) & summed
        if space.arithmetic == FLOATS:
            total *= scale
            high, low = max(high, total), min(low, total if total > 0 else np.inf)
        else:
            total = reduced(total, space.prime) if space.arithmetic == RESIDUES else shift + math.log(total)
        tables[product + extract_bits(outer, product_mask)] = total
        outer = (outer - kept) & kept
    return high, low


@inlined
def _rescaling(space: Workspace, step: np.void) -> tuple[int, float]:
    """The power of two, as an exponent and a factor, that brings the product's largest term near 1."""
    largest = space.state[step["one"]]["high"] * space.state[step["other"]]["high"]
    if space.arithmetic != FLOATS or 2.0**-20 < largest < 2.0**20:
        return 0, 1.0
    exponent = max(math.frexp(largest)[1], -900)
    return exponent, math.ldexp(1.0, -exponent)


@inlined
def _contract(space: Workspace, step: np.void, free: int, fixed: int) -> tuple[float, float]:
    """Run a step over the ``free`` bits, with the others as in ``fixed``. Return the result's ``high`` and ``low``."""
    masks = step["product_mask"], step["one_mask"], step["other_mask"]
    starts = (
        space.offsets[step["product"]] + extract_bits(fixed, step["product_mask"]),
        space.offsets[step["one"]] + extract_bits(fixed, step["one_mask"]),
        space.offsets[step["other"]] + extract_bits(fixed, step["other_mask"]),
    )
    _, scale = _rescaling(space, step)
    if 1 << popcount(free) <= EXACT_TERMS or space.arithmetic == LOGARITHMS:
        return _contract_scalars(space, starts, masks, free, scale)
    return contract_tiles(space, starts, masks, free, scale)


@inlined
def _record(space: Workspace, step: np.void, high: float, low: float) -> None:
    """Set the state of a step's product, carrying along a bound on what underflow may have cost."""
    product, one, other = space.state[step["product"]], space.state[step["one"]], space.state[step["other"]]
    exponent, scale = _rescaling(space, step)
    product["exponent"] = one["exponent"] + other["exponent"] + exponent
    product["high"] = high
    product["low"] = low
    product["noise"] = 0.0
    underflows = one["low"] * other["low"] * min(scale, 1.0) < _TINY
    if underflows or one["noise"] or other["noise"]:
        inherited = one["noise"] * (other["high"] + other["noise"]) + other["noise"] * one["high"]
        terms = 1 << popcount(bag_of(step) & ~step["product_mask"])
        product["noise"] = terms * (scale * (inherited + _TINY) + _TINY)


@helper
def _run_steps(space: Workspace, steps: np.ndarray, first: int, large_bag: int, quota: float) -> tuple[int, float]:
    """Run steps until one has ``large_bag`` indices or ``quota`` operations are done. Return where, and how many."""
    operations = 0.0
    for position in range(first, len(steps)):
        step = steps[position]
        free = bag_of(step)
        if popcount(free) >= large_bag or operations > quota:
            return position, operations
        high, low = _contract(space, step, free, int64(0))
        _record(space, step, high, low)
        operations += free + 1
    return len(steps), operations


# Python calls these three. As helpers among themselves they count no references, which halves the cost of a small step.
@kernel
def run_steps(space: Workspace, steps: np.ndarray, first: int, large_bag: int, quota: float) -> tuple[int, float]:
    return _run_steps(space, steps, first, large_bag, quota)


@kernel
def contract(space: Workspace, step: np.void, free: int, fixed: int) -> tuple[float, float]:
    return _contract(space, step, free, fixed)


@kernel
def record(space: Workspace, step: np.void, high: float, low: float) -> None:
    _record(space, step, high, low)
