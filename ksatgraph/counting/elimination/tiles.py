"""A large step as a batch of matrix products, blocked for the caches and held in vector registers.

The indices of a step's bag are dealt out to loops. From the outside in::

    blocks    the rest: indices that all three tables have, and summed ones and columns past their limits
      panels  indices that only the small factor and the product have, past the first two
        columns   up to 6 that only the large factor and the product have, in tiles of 4
          depth   up to 7 that are summed
            rows x 4 columns x lanes      16 vectors of sums, in registers

The *lanes* are a table's lowest indices, so that a vector is adjacent in memory. For each block the large factor is
copied to scratch in the order in which tiles read it, and for each panel the small one. A factor that lacks some of
the lanes' indices has its entries repeated in that copy. `strides` tabulates where each value of each loop lies in
each table.

A tile is a sum of outer products. At each depth it loads four vectors of the panel and four of the block, and does
sixteen multiply-adds, so arithmetic and not memory sets the pace. Each letter here is a vector of lanes::

                       block, packed by tiles
                       | b0 b1 b2 b3 |  the next tile ...      at depth 0
                       | ..          |                         at depth 1 ...
    panel  | a0 .. |   | s  s  s  s  |
           | a1 .. |   | s  s  s  s  |     s[row, column] += a[row] * b[column]
           | a2 .. |   | s  s  s  s  |
           | a3 .. |   | s  s  s  s  |
           by depth

A panel serves all tiles of a block, and a block all its panels, which repays both copies. Where summed indices are
left to the blocks, the first block writes an entry of the product and the later ones add to it.
"""

from typing import Any

import numpy as np

from ksatgraph._support.jit import helper, inlined
from ksatgraph._support.simd import (
    LANE_BITS,
    LANES,
    extract_bits,
    greatest,
    least_positive,
    load,
    multiply_add,
    nearest_whole,
    permuted,
    popcount,
    raw,
    splat,
    store,
)
from ksatgraph.counting.elimination.workspace import EXACT_TERMS, RESIDUES, Workspace, reduced

# A panel of 4 by 128 vectors fits the first cache, and a block of 64 by 128 the second.
_DEPTH_BITS, _COLUMN_BITS, _TILE_BITS = EXACT_TERMS.bit_length() - 1, 6, 2
_DEPTH, _COLUMNS, _TILE = 2**_DEPTH_BITS, 2**_COLUMN_BITS, 2**_TILE_BITS

# Where the scratch array holds a tile of results, a panel of the small factor and a block of the large one.
_RESULTS, _PANEL = 0, (_TILE * _TILE + 1) * LANES
_SPARE = _PANEL - LANES
_BLOCK = _PANEL + _TILE * _DEPTH * LANES
SCRATCH_ENTRIES = _BLOCK + _COLUMNS * _DEPTH * LANES

# Rows of the table of strides.
_SMALL_LANES, _LARGE_LANES, _PRODUCT_LANES, _SMALL_DEPTH, _LARGE_DEPTH, _LARGE_COLUMNS = range(6)
_PRODUCT_COLUMNS, _SMALL_ROWS, _PRODUCT_ROWS = range(6, 9)
STRIDES_SHAPE = (9, _DEPTH)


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
    """Copy a factor's vectors to the scratch array, in the order in which tiles read them.

    The order is tile, depth, column of the tile, lane. ``lanes``, ``depths`` and ``across`` are rows of the strides.
    A vector is one entry repeated if the factor has none of the lanes' indices, a shuffle of one load if they lie
    within a vector, and otherwise gathered entry by entry.
    """
    tables, scratch = raw(space.tables), raw(space.scratch)
    by_lane, by_depth, by_column = raw(space.strides[lanes]), raw(space.strides[depths]), raw(space.strides[across])
    span = by_lane[LANES - 1]
    pattern = load(by_lane, 0)
    for column in range(wide):
        first = source + by_column[column]
        to = target + ((column >> _TILE_BITS) * count * _TILE + (column & (_TILE - 1))) * LANES
        for depth in range(count):
            start = first + by_depth[depth]
            at = to + depth * _TILE * LANES
            if span == 0:
                store(scratch, at, splat(tables[start]))
            elif span < LANES:
                store(scratch, at, permuted(load(tables, start), pattern))
            else:
                for lane in range(LANES):
                    scratch[at + lane] = tables[start + by_lane[lane]]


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


@inlined
def _multiply_tile(scratch: np.ndarray, block: int, depth: int) -> Any:
    """Four by four sums of products of vectors, held in registers throughout."""
    zero = splat(0.0)
    first = second = third = fourth = (zero, zero, zero, zero)
    for at in range(0, depth * _TILE * LANES, _TILE * LANES):
        factors = _load_row(scratch, _PANEL + at)
        row = _load_row(scratch, block + at)
        first, second = _add_multiple(first, factors[0], row), _add_multiple(second, factors[1], row)
        third, fourth = _add_multiple(third, factors[2], row), _add_multiple(fourth, factors[3], row)
    return first, second, third, fourth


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
        tables[at] = scratch[_SPARE + lane] = reduced(total, space.prime) if space.arithmetic == RESIDUES else total
    return load(scratch, _SPARE)


@inlined
def _finished(space: Workspace, sums: Any, scale: float, earlier: Any) -> Any:
    """Scale a vector of sums, add what earlier blocks gave, and reduce it."""
    value = multiply_add(sums, splat(scale), earlier)
    if space.arithmetic == RESIDUES:
        return multiply_add(nearest_whole(value * splat(1 / space.prime)), splat(-space.prime), value)
    return value


@inlined
def _widened(extremes: Any, value: Any) -> Any:
    """``extremes`` are the greatest and the least positive entry so far, in each lane."""
    highs, lows = extremes
    return greatest(highs, value), least_positive(lows, value)


@inlined
def _write(space: Workspace, at: int, sums: Any, scale: float, adding: bool, extremes: Any) -> Any:
    value = _finished(space, sums, scale, load(space.tables, at) if adding else splat(0.0))
    store(space.tables, at, value)
    return _widened(extremes, value)


@inlined
def _write_row(space: Workspace, at: int, columns: Any, row: Any, scale: float, adding: bool, extremes: Any) -> Any:
    extremes = _write(space, at + columns[0], row[0], scale, adding, extremes)
    extremes = _write(space, at + columns[1], row[1], scale, adding, extremes)
    extremes = _write(space, at + columns[2], row[2], scale, adding, extremes)
    return _write(space, at + columns[3], row[3], scale, adding, extremes)


@helper
def _multiply_panel(
    space: Workspace, target: int, shape: tuple[int, int, int], scale: float, adding: bool, repeats: bool, extremes: Any
) -> Any:
    """Multiply the packed panel by the packed block into the product. Return the running extremes.

    Whole tiles of adjacent lanes go straight from the registers, and any others through the scratch array.
    """
    scratch = space.scratch
    by_row = raw(space.strides[_PRODUCT_ROWS])
    by_column = raw(space.strides[_PRODUCT_COLUMNS])
    rows, columns, depth = shape
    adjacent = not repeats and space.strides[_PRODUCT_LANES, LANES - 1] == LANES - 1
    for first in range(0, columns, _TILE):
        tile = _multiply_tile(scratch, _BLOCK + first * depth * LANES, depth)
        if adjacent and rows == _TILE and columns >= _TILE:
            own = by_column[first], by_column[first + 1], by_column[first + 2], by_column[first + 3]
            extremes = _write_row(space, target + by_row[0], own, tile[0], scale, adding, extremes)
            extremes = _write_row(space, target + by_row[1], own, tile[1], scale, adding, extremes)
            extremes = _write_row(space, target + by_row[2], own, tile[2], scale, adding, extremes)
            extremes = _write_row(space, target + by_row[3], own, tile[3], scale, adding, extremes)
            continue
        _store_row(scratch, _RESULTS, tile[0])
        _store_row(scratch, _RESULTS + _TILE * LANES, tile[1])
        _store_row(scratch, _RESULTS + 2 * _TILE * LANES, tile[2])
        _store_row(scratch, _RESULTS + 3 * _TILE * LANES, tile[3])
        for row in range(rows):
            for column in range(min(columns, _TILE)):
                at = target + by_row[row] + by_column[first + column]
                sums = load(scratch, _RESULTS + (row * _TILE + column) * LANES)
                if adjacent:
                    extremes = _write(space, at, sums, scale, adding, extremes)
                else:
                    store(scratch, _SPARE, _finished(space, sums, scale, splat(0.0)))
                    value = _scatter(space, at, adding, repeats)
                    extremes = _widened(extremes, value)
    return extremes


@helper
def _choose_lanes(product: int, large: int) -> int:
    """The product's lowest indices, unless it is so small that scattering it costs less than repeating the factor."""
    lanes = _lowest_bits(product, LANE_BITS)
    repeated = popcount(lanes & ~large)
    scattering_is_cheaper = repeated > 0 and popcount(large) + repeated - LANE_BITS > popcount(product) + 1
    return _lowest_bits(large, LANE_BITS) if scattering_is_cheaper or popcount(product) < LANE_BITS else lanes


@helper
def contract_tiles(space: Workspace, starts: Any, masks: Any, free: int, scale: float) -> tuple[float, float]:
    """``starts`` and ``masks`` are the product's and the two factors'. Return the result's ``high`` and ``low``.

    Each loop is a mask of the bag's bits, and ``(x - mask) & mask`` steps through its assignments and back to 0.
    """
    (product, small, large), (product_mask, small_mask, large_mask) = starts, masks
    if popcount(small_mask & free) > popcount(large_mask & free):
        small, large, small_mask, large_mask = large, small, large_mask, small_mask
    lanes = _choose_lanes(product_mask & free, large_mask & free)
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
    row_count, column_count, depth_count = shape = 1 << popcount(rows), 1 << popcount(columns), 1 << popcount(depth)
    repeats = lanes & ~product_mask != 0
    extremes = splat(0.0), splat(np.inf)
    block = panel = 0
    for _ in range(1 << popcount(blocks)):
        source = large + extract_bits(block, large_mask)
        _pack(space, source, _LARGE_LANES, _BLOCK, depth_count, _LARGE_DEPTH, _LARGE_COLUMNS, column_count)
        for _ in range(1 << popcount(panels)):
            source = small + extract_bits(block | panel, small_mask)
            _pack(space, source, _SMALL_LANES, _PANEL, depth_count, _SMALL_DEPTH, _SMALL_ROWS, row_count)
            target = product + extract_bits(block | panel, product_mask)
            extremes = _multiply_panel(space, target, shape, scale, block & summed != 0, repeats, extremes)
            panel = (panel - panels) & panels
        block = (block - blocks) & blocks
    highs, lows = extremes
    store(space.scratch, 0, highs)
    store(space.scratch, LANES, lows)
    high, low = 0.0, np.inf
    for lane in range(LANES):
        high, low = max(high, space.scratch[lane]), min(low, space.scratch[LANES + lane])
    return high, low
