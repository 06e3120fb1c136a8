"""The kernels that multiply two tables and sum out indices.

The arithmetic is chosen by ``modulus``: `FLOATS`, `LOGARITHMS`, or a prime below `PRIME_LIMIT`, with residues
held in doubles and centred on zero.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.simd import (
    LANE_BITS,
    LANES,
    extract_bits,
    greatest,
    least_positive,
    load,
    multiply_add,
    nearest_whole,
    popcount,
    splat,
    store,
)

FLOATS, LOGARITHMS = 0.0, -1.0

_DEPTH_BITS, _COLUMN_BITS, _TILE_BITS = 7, 6, 2
_DEPTH, _COLUMNS, _TILE = 2**_DEPTH_BITS, 2**_COLUMN_BITS, 2**_TILE_BITS

PRIME_LIMIT = 16_700_000
"""A residue plus `_DEPTH` products of two residues stays below 2**53, so doubles hold it exactly."""

# Where the scratch array holds a tile of results, a panel of the small factor and a block of the large one.
_RESULTS, _PANEL = 0, (_TILE * _TILE + 1) * LANES
_SPARE = _PANEL - LANES
_BLOCK = _PANEL + _TILE * _DEPTH * LANES
SCRATCH_ENTRIES = _BLOCK + _COLUMNS * _DEPTH * LANES

# Rows of the table of offsets.
_SMALL_LANES, _LARGE_LANES, _PRODUCT_LANES, _SMALL_DEPTH, _LARGE_DEPTH, _LARGE_COLUMNS = range(6)
_PRODUCT_COLUMNS, _SMALL_ROWS, _PRODUCT_ROWS = range(6, 9)
OFFSETS_SHAPE = (9, _DEPTH)

EXPONENT, HIGH, LOW, NOISE = range(4)
"""What is known of a table of floats. It stands for its entries times ``2 ** EXPONENT``. No entry is above
HIGH, no positive one is below LOW, and underflow has changed none by more than NOISE."""

_TINY = 1e-300


class Workspace(NamedTuple):
    """The tables of a program, and one thread's scratch arrays."""

    tables: np.ndarray
    offsets: np.ndarray
    state: np.ndarray
    modulus: float
    scratch: np.ndarray
    strides: np.ndarray


@helper
def _lowest_bits(mask: int, count: int) -> int:
    rest = mask
    for _ in range(count):
        rest &= rest - 1
    return mask ^ rest


@helper
def _tabulate(strides: np.ndarray, row: int, bits: int, mask: int) -> None:
    """The offset, in a table with this mask, of each assignment of some bits; repeated up to a whole tile."""
    assignment = 0
    for position in range(max(1 << popcount(bits), _TILE)):
        strides[row, position] = extract_bits(assignment, mask)
        assignment = (assignment - bits) & bits


@helper
def _pack(
    space: Workspace, source: int, lanes: int, target: int, count: int, depths: int, across: int, wide: int
) -> None:
    """Copy a factor's vectors to the scratch array, in the order in which tiles read them."""
    tables, scratch, strides = space.tables, space.scratch, space.strides
    span = strides[lanes, LANES - 1]
    for depth in range(count):
        for column in range(wide):
            start = source + strides[depths, depth] + strides[across, column]
            to = target + (((column >> _TILE_BITS) * count + depth) * _TILE + (column & (_TILE - 1))) * LANES
            if span == 0:
                store(scratch, to, splat(tables[np.uint64(start)]))
            elif span == LANES - 1 and strides[lanes, LANES // 2] == LANES // 2:
                store(scratch, to, load(tables, start))
            else:
                for lane in range(LANES):
                    scratch[np.uint64(to + lane)] = tables[np.uint64(start + strides[lanes, lane])]


@helper
def _load_row(scratch: np.ndarray, at: int) -> Any:
    return load(scratch, at), load(scratch, at + LANES), load(scratch, at + 2 * LANES), load(scratch, at + 3 * LANES)


@helper
def _add_multiple(sums: Any, factor: Any, row: Any) -> Any:
    return (
        multiply_add(factor, row[0], sums[0]),
        multiply_add(factor, row[1], sums[1]),
        multiply_add(factor, row[2], sums[2]),
        multiply_add(factor, row[3], sums[3]),
    )


@helper
def _store_row(scratch: np.ndarray, at: int, row: Any) -> None:
    store(scratch, at, row[0])
    store(scratch, at + LANES, row[1])
    store(scratch, at + 2 * LANES, row[2])
    store(scratch, at + 3 * LANES, row[3])


@helper
def _multiply_tile(scratch: np.ndarray, block: int, depth: int) -> None:
    """Four by four sums of products of vectors, held in registers throughout."""
    zero = splat(0.0)
    first = second = third = fourth = (zero, zero, zero, zero)
    for at in range(0, depth * _TILE * LANES, _TILE * LANES):
        factors, row = _load_row(scratch, _PANEL + at), _load_row(scratch, block + at)
        first, second = _add_multiple(first, factors[0], row), _add_multiple(second, factors[1], row)
        third, fourth = _add_multiple(third, factors[2], row), _add_multiple(fourth, factors[3], row)
    _store_row(scratch, _RESULTS, first)
    _store_row(scratch, _RESULTS + _TILE * LANES, second)
    _store_row(scratch, _RESULTS + 2 * _TILE * LANES, third)
    _store_row(scratch, _RESULTS + 3 * _TILE * LANES, fourth)


@helper
def _reduce(value: float, prime: float) -> float:
    return value - prime * np.rint(value / prime)


@helper
def _scatter(space: Workspace, target: int, adding: bool, repeats: bool) -> Any:
    """Write the spare vector to lanes that are not adjacent, or that ``repeats`` sums. Return what is there now."""
    tables, scratch, strides = space.tables, space.scratch, space.strides
    if not (adding or repeats):
        for lane in range(LANES):
            tables[np.uint64(target + strides[_PRODUCT_LANES, lane])] = scratch[_SPARE + lane]
        return load(scratch, _SPARE)
    for lane in range(0 if adding else LANES):
        tables[target + strides[_PRODUCT_LANES, lane]] = 0.0
    for lane in range(LANES):
        at = np.uint64(target + strides[_PRODUCT_LANES, lane])
        total = tables[at] + scratch[_SPARE + lane]
        tables[at] = scratch[_SPARE + lane] = _reduce(total, space.modulus) if space.modulus > 0 else total
    return load(scratch, _SPARE)


@helper
def _multiply_panel(
    space: Workspace, target: int, shape: tuple[int, int, int], scale: float, adding: bool, repeats: bool, extremes: Any
) -> Any:
    """Multiply the packed panel by the packed block into the product. Return the running extremes."""
    tables, scratch, strides, prime = space.tables, space.scratch, space.strides, space.modulus
    rows, columns, depth = shape
    high, low = extremes
    adjacent = not repeats and strides[_PRODUCT_LANES, LANES - 1] == LANES - 1
    zero, factor, inverse, negated = splat(0.0), splat(scale), splat(1 / prime), splat(-prime)
    for first in range(0, columns, _TILE):
        _multiply_tile(scratch, _BLOCK + first * depth * LANES, depth)
        for row in range(rows):
            for column in range(min(columns, _TILE)):
                at = target + strides[_PRODUCT_ROWS, row] + strides[_PRODUCT_COLUMNS, np.uint64(first + column)]
                earlier = load(tables, at) if adding and adjacent else zero
                value = multiply_add(load(scratch, _RESULTS + (row * _TILE + column) * LANES), factor, earlier)
                if prime > 0:
                    value = multiply_add(nearest_whole(multiply_add(value, inverse, zero)), negated, value)
                if adjacent:
                    store(tables, at, value)
                else:
                    store(scratch, _SPARE, value)
                    value = _scatter(space, at, adding, repeats)
                high, low = greatest(high, value), least_positive(low, value)
    return high, low


@helper
def _contract_vectors(space: Workspace, starts: Any, masks: Any, free: int, scale: float) -> tuple[float, float]:
    """A batch of matrix products whose entries are vectors over the lowest indices of the largest table."""
    (product, small, large), (product_mask, small_mask, large_mask) = starts, masks
    if popcount(small_mask & free) > popcount(large_mask & free):
        small, large, small_mask, large_mask = large, small, large_mask, small_mask
    widest = product_mask if popcount(product_mask & free) >= popcount(large_mask & free) else large_mask
    lanes = _lowest_bits(widest & free, LANE_BITS)
    summed, kept = free & ~lanes & ~product_mask, free & ~lanes & product_mask
    depth, columns = _lowest_bits(summed, _DEPTH_BITS), _lowest_bits(kept & ~small_mask, _COLUMN_BITS)
    rows = _lowest_bits(kept & ~large_mask, _TILE_BITS)
    panels = (kept & ~large_mask) ^ rows
    blocks = (kept | summed) & ~(depth | columns | rows | panels)
    for row, bits, mask in (
        (_SMALL_LANES, lanes, small_mask),
        (_LARGE_LANES, lanes, large_mask),
        (_PRODUCT_LANES, lanes, product_mask),
        (_SMALL_DEPTH, depth, small_mask),
        (_LARGE_DEPTH, depth, large_mask),
        (_LARGE_COLUMNS, columns, large_mask),
        (_PRODUCT_COLUMNS, columns, product_mask),
        (_SMALL_ROWS, rows, small_mask),
        (_PRODUCT_ROWS, rows, product_mask),
    ):
        _tabulate(space.strides, row, bits, mask)
    shape = 1 << popcount(rows), 1 << popcount(columns), 1 << popcount(depth)
    repeats = lanes & ~product_mask != 0
    extremes = splat(0.0), splat(np.inf)
    block = panel = 0
    for _ in range(1 << popcount(blocks)):
        source = large + extract_bits(block, large_mask)
        _pack(space, source, _LARGE_LANES, _BLOCK, shape[2], _LARGE_DEPTH, _LARGE_COLUMNS, shape[1])
        for _ in range(1 << popcount(panels)):
            source = small + extract_bits(block | panel, small_mask)
            _pack(space, source, _SMALL_LANES, _PANEL, shape[2], _SMALL_DEPTH, _SMALL_ROWS, shape[0])
            target = product + extract_bits(block | panel, product_mask)
            extremes = _multiply_panel(space, target, shape, scale, block & summed != 0, repeats, extremes)
            panel = (panel - panels) & panels
        block = (block - blocks) & blocks
    store(space.scratch, 0, extremes[0])
    store(space.scratch, LANES, extremes[1])
    high, low = 0.0, np.inf
    for lane in range(LANES):
        high, low = max(high, space.scratch[lane]), min(low, space.scratch[LANES + lane])
    return high, low


@helper
def _contract_scalars(space: Workspace, starts: Any, masks: Any, free: int, scale: float) -> tuple[float, float]:
    """The plain double loop, for small tables and for logarithms."""
    tables, modulus = space.tables, space.modulus
    kept, summed = free & masks[0], free & ~masks[0]
    high, low = 0.0, np.inf
    outer = inner = 0
    for _ in range(1 << popcount(kept)):
        total, shift = 0.0, -np.inf
        for _ in range(1 << popcount(summed)):
            one = tables[starts[1] + extract_bits(outer | inner, masks[1])]
            other = tables[starts[2] + extract_bits(outer | inner, masks[2])]
            if modulus != LOGARITHMS:
                total += one * other
            elif one + other > shift:
                total, shift = total * math.exp(shift - one - other) + 1, one + other
            elif one + other > -np.inf:
                total += math.exp(one + other - shift)
            inner = (inner - summed) & summed
        if modulus == FLOATS:
            total *= scale
            high, low = max(high, total), min(low, total) if total > 0 else low
        else:
            total = _reduce(total, modulus) if modulus > 0 else shift + math.log(total)
        tables[starts[0] + extract_bits(outer, masks[0])] = total
        outer = (outer - kept) & kept
    return high, low


@helper
def _rescaling(space: Workspace, step: np.ndarray) -> tuple[int, float]:
    """The power of two, as an exponent and a factor, that brings the product's largest term near 1."""
    largest = space.state[step[1], HIGH] * space.state[step[2], HIGH]
    if space.modulus != FLOATS or 2.0**-20 < largest < 2.0**20:
        return 0, 1.0
    exponent = max(math.frexp(largest)[1], -900)
    return exponent, math.ldexp(1.0, -exponent)


@kernel
def contract(space: Workspace, step: np.ndarray, free: int, fixed: int) -> tuple[float, float]:
    """Run a step over the ``free`` bits, with the others as in ``fixed``. Return the result's HIGH and LOW."""
    masks = step[3], step[4], step[5]
    starts = (
        space.offsets[step[0]] + extract_bits(fixed, masks[0]),
        space.offsets[step[1]] + extract_bits(fixed, masks[1]),
        space.offsets[step[2]] + extract_bits(fixed, masks[2]),
    )
    _, scale = _rescaling(space, step)
    if popcount(free) <= _DEPTH_BITS or space.modulus == LOGARITHMS:
        return _contract_scalars(space, starts, masks, free, scale)
    return _contract_vectors(space, starts, masks, free, scale)


@kernel
def record(space: Workspace, step: np.ndarray, high: float, low: float) -> None:
    """Set the state of a step's product, carrying along a bound on what underflow may have cost."""
    product, one, other = space.state[step[0]], space.state[step[1]], space.state[step[2]]
    exponent, scale = _rescaling(space, step)
    product[EXPONENT], product[HIGH], product[LOW] = one[EXPONENT] + other[EXPONENT] + exponent, high, low
    product[NOISE] = 0.0
    underflows = one[LOW] * other[LOW] * min(scale, 1.0) < _TINY
    if underflows or one[NOISE] or other[NOISE]:
        inherited = one[NOISE] * (other[HIGH] + other[NOISE]) + other[NOISE] * one[HIGH]
        terms = 1 << popcount((step[4] | step[5]) & ~step[3])
        product[NOISE] = terms * (scale * (inherited + _TINY) + _TINY)


@kernel
def run_steps(space: Workspace, steps: np.ndarray, first: int, large_bag: int, quota: float) -> tuple[int, float]:
    """Run steps until one has ``large_bag`` indices or ``quota`` operations are done. Return where, and how many."""
    operations = 0.0
    for position in range(first, len(steps)):
        step = steps[position]
        free = step[4] | step[5]
        if popcount(free) >= large_bag or operations > quota:
            return position, operations
        high, low = contract(space, step, free, int64(0))
        record(space, step, high, low)
        operations += free + 1
    return len(steps), operations
