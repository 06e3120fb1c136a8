"""The kernels that move a block of chains and count their violated clauses.

An assignment weighs ``q`` for each violated clause. A flip that breaks ``b`` clauses and mends ``m`` is accepted with
probability ``q^(b - min(1, b, m))``: each broken clause tosses a coin that binds with probability ``1 - q``, and the
first is let off if any clause is mended. The reverse flip has ``q^(m - min(1, b, m))``, so the ratio is ``q^(b - m)``
and the soft model's law is kept. Letting one off allows a violated clause to wander however small ``q`` is. All of
this is a few logical operations for each occurrence, on all chains at once.
"""

from typing import Any

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.simd import any_bit, keep, load_16, load_octet, prefetch, raw, splat_16, splat_octet, store
from ksatgraph._support.splitmix import random_word
from ksatgraph.counting.chains.coins import BYTES, COARSE_BITS, FINE_BITS, LANES, toss
from ksatgraph.counting.chains.layout import PROPOSED, Layout

_FALLING = int(PROPOSED * 2**FINE_BITS)
# A sweep's stream has a part for each kind of coin.
_VARIABLE_COINS, _WIDE_COINS = 1 << 32, 1 << 33
_PLANES = 32
# A larger state misses the cache, so its rows are fetched this many reads ahead.
_CACHED_BYTES, _AHEAD = 2**22, 96


@inlined
def _not(lanes: Any) -> Any:
    return lanes ^ splat_16(255)


@inlined
def _all_false(state: np.ndarray, offsets: Any, first: int, count: int) -> Any:
    lanes = load_16(state, offsets[first])
    for entry in range(first + 1, first + count):
        lanes = lanes & load_16(state, offsets[entry])
    return lanes


@inlined
def _wide_all_false(layout: Layout, state: np.ndarray, clause: int) -> Any:
    lanes = splat_16(255)
    for entry in range(layout.wide_literal_starts[clause], layout.wide_literal_starts[clause + 1]):
        lanes = lanes & load_16(state, layout.wide_literals[entry])
        if not any_bit(lanes):
            break
    return lanes


@inlined
def _noted(needs: tuple[Any, Any, Any], critical: Any, binding: Any) -> tuple[Any, Any, Any]:
    """``needs`` marks the chains where a clause depends on the literal, where one such binds, and where one binds that
    is not the first."""
    needed, bound, bound_later = needs
    return needed | critical, bound | critical & binding, bound_later | critical & binding & needed


@inlined
def _narrow_needs(
    layout: Layout, state: np.ndarray, coins: np.ndarray, places: Any, base: int, row: int, others: int
) -> tuple[Any, Any, Any]:
    needs, offsets, starts = (splat_16(0), splat_16(0), splat_16(0)), raw(layout.others), raw(layout.narrow_starts)
    for occurrence in range(starts[row], starts[row + 1]):
        critical = _all_false(state, offsets, occurrence * others, others)
        needs = _noted(needs, critical, load_16(coins, places[occurrence - base]))
    return needs


@inlined
def _wide_needs(
    needs: tuple[Any, Any, Any], layout: Layout, state: np.ndarray, coins: np.ndarray, key: int, bond: int, row: int
) -> tuple[Any, Any, Any]:
    """The row is set to false, so that its clauses can be read whole. The caller writes it anew."""
    store(state, row * BYTES, splat_16(255))
    for occurrence in range(layout.wide_starts[row], layout.wide_starts[row + 1]):
        random = random_word(key, _WIDE_COINS + occurrence) >> np.uint64(32)
        critical = _wide_all_false(layout, state, layout.wide_clauses[occurrence])
        needs = _noted(needs, critical, load_16(coins, toss(bond, random, COARSE_BITS)))
    return needs


@inlined
def _blocked(own: tuple[Any, Any, Any], opposite: tuple[Any, Any, Any]) -> Any:
    """The chains in which a true literal must stay so."""
    _, bound, bound_later = own
    return bound_later | bound & _not(opposite[0])


@inlined
def _fetch_ahead(layout: Layout, state: np.ndarray, row: int, others: int) -> None:
    starts, offsets = raw(layout.narrow_starts), raw(layout.others)
    for entry in range(starts[row] * others + _AHEAD, min(starts[row + 2] * others + _AHEAD, layout.others.size)):
        prefetch(state, offsets[entry])


@inlined
def _sweep_piece(
    layout: Layout, state: np.ndarray, coins: np.ndarray, places: Any, key: int, bond: int, piece: int, others: int
) -> None:
    first, last, has_wide = layout.pieces[piece], layout.pieces[piece + 1], len(layout.wide_clauses) > 0
    base = int64(layout.narrow_starts[2 * first])
    # A word serves two occurrences, and this loop is vectorised.
    for pair in range((layout.narrow_starts[2 * last] - base + 1) // 2):
        word = random_word(key, base + pair)
        places[2 * pair] = toss(bond, word >> np.uint64(32), COARSE_BITS)
        places[2 * pair + 1] = toss(bond, word & np.uint64(2**32 - 1), COARSE_BITS)
    for variable in range(first, last):
        row = 2 * variable
        if len(state) > _CACHED_BYTES:
            _fetch_ahead(layout, state, row, others)
        is_heavy = load_16(state, row * BYTES)
        light = _narrow_needs(layout, state, coins, places, base, row, others)
        heavy = _narrow_needs(layout, state, coins, places, base, row + 1, others)
        if has_wide:
            light = _wide_needs(light, layout, state, coins, key, bond, row)
            heavy = _wide_needs(heavy, layout, state, coins, key, bond, row + 1)
        word = random_word(key, _VARIABLE_COINS + variable)
        rises = load_16(coins, toss(raw(layout.rising)[variable], word, FINE_BITS)) & _not(_blocked(heavy, light))
        falls = load_16(coins, toss(_FALLING, word, FINE_BITS)) & _not(_blocked(light, heavy))
        is_heavy = is_heavy & _not(rises) | _not(is_heavy) & falls
        store(state, row * BYTES, is_heavy)
        store(state, (row + 1) * BYTES, _not(is_heavy))


@helper
def _sweep_pieces(
    layout: Layout, state: np.ndarray, coins: np.ndarray, places: np.ndarray, key: int, bond: int, first: int, last: int
) -> None:
    others = layout.others.shape[1]
    for piece in range(first, last):
        if others == 2:
            _sweep_piece(layout, state, coins, raw(places), key, bond, piece, 2)
        else:
            _sweep_piece(layout, state, coins, raw(places), key, bond, piece, others)


@inlined
def _added(one: Any, two: Any, three: Any) -> tuple[Any, Any]:
    """The two binary digits of the sum of three bits, in each chain."""
    return one ^ two ^ three, one & two | (one ^ two) & three


@inlined
def _carry(planes: np.ndarray, plane: int, lanes: Any) -> None:
    while any_bit(lanes):
        digits = load_16(planes, plane * BYTES)
        store(planes, plane * BYTES, digits ^ lanes)
        lanes, plane = digits & lanes, plane + 1


@inlined
def _add_two(state: np.ndarray, offsets: Any, clause: int, width: int, ones: Any) -> tuple[Any, Any]:
    first = clause * width
    return _added(ones, _all_false(state, offsets, first, width), _all_false(state, offsets, first + width, width))


@inlined
def _add_narrow(layout: Layout, state: np.ndarray, planes: np.ndarray, first: int, last: int, width: int) -> None:
    """The three lowest digits stay in registers, so only one carry in eight clauses goes to memory."""
    ones = twos = fours = splat_16(0)
    offsets, whole = raw(layout.narrow), last - (last - first) % 8
    for clause in range(first, whole, 8):
        if len(state) > _CACHED_BYTES:
            for entry in range(clause * width + _AHEAD, min((clause + 8) * width + _AHEAD, layout.narrow.size)):
                prefetch(state, offsets[entry])
        ones, one = _add_two(state, offsets, clause, width, ones)
        ones, other = _add_two(state, offsets, clause + 2, width, ones)
        twos, earlier = _added(twos, one, other)
        ones, one = _add_two(state, offsets, clause + 4, width, ones)
        ones, other = _add_two(state, offsets, clause + 6, width, ones)
        twos, later = _added(twos, one, other)
        fours, eights = _added(fours, earlier, later)
        _carry(planes, 3, eights)
    store(planes, 0, ones)
    store(planes, BYTES, twos)
    store(planes, 2 * BYTES, fours)
    for clause in range(whole, last):
        _carry(planes, 0, _all_false(state, offsets, clause * width, width))


@helper
def _add_violated(
    layout: Layout, state: np.ndarray, planes: np.ndarray, part: int, parts: int, scale: float, totals: np.ndarray
) -> None:
    """Add to each chain's total ``scale`` times its violated clauses in one part of the formula.

    They are counted in binary, with plane ``j`` holding digit ``j`` of every chain.
    """
    for plane in range(_PLANES):
        store(planes, plane * BYTES, splat_16(0))
    (narrow, width), wide = layout.narrow.shape, len(layout.wide_literal_starts) - 1
    if width == 3:
        _add_narrow(layout, state, planes, narrow * part // parts, narrow * (part + 1) // parts, 3)
    else:
        _add_narrow(layout, state, planes, narrow * part // parts, narrow * (part + 1) // parts, width)
    for clause in range(wide * part // parts, wide * (part + 1) // parts):
        _carry(planes, 0, _wide_all_false(layout, state, clause))
    for plane in range(_PLANES):
        if any_bit(load_16(planes, plane * BYTES)):
            worth = splat_octet(scale * (1 << plane))
            for byte in range(BYTES):
                store(totals, 8 * byte, load_octet(totals, 8 * byte) + keep(worth, planes[plane * BYTES + byte]))


@kernel
def draw_free(lighter: np.ndarray, state: np.ndarray, coins: np.ndarray, key: int) -> None:
    """Exact samples at ``q = 1``, where the variables are independent."""
    for variable, chance in enumerate(lighter):
        is_light = load_16(coins, toss(chance, random_word(key, variable), FINE_BITS))
        store(state, 2 * variable * BYTES, _not(is_light))
        store(state, (2 * variable + 1) * BYTES, is_light)
    store(state, 2 * len(lighter) * BYTES, splat_16(255))


@kernel
def violated(layout: Layout, state: np.ndarray, parts: int, part: int) -> np.ndarray:
    """Each chain's violated clauses in one part of the formula."""
    totals = np.zeros(LANES)
    _add_violated(layout, state, np.empty(_PLANES * BYTES, np.uint8), part, parts, 1.0, totals)
    return totals


@kernel
def sweep(layout: Layout, state: np.ndarray, coins: np.ndarray, key: int, bond: int, first: int, last: int) -> None:
    """Update the variables of some pieces. A clause binds with probability ``bond / 2^COARSE_BITS``."""
    _sweep_pieces(layout, state, coins, np.empty(layout.longest_piece + 1, np.uint32), key, bond, first, last)


@kernel
def anneal(
    layout: Layout, state: np.ndarray, coins: np.ndarray, keys: np.ndarray, steps: Any, work: np.ndarray
) -> None:
    """Take the steps of a `schedule.Steps`, with a key for each, and add to each stage's row of ``work``."""
    places, planes = np.empty(layout.longest_piece + 1, np.uint32), np.empty(_PLANES * BYTES, np.uint8)
    for step, key in enumerate(keys):
        if steps.changes[step] != 0:
            _add_violated(layout, state, planes, int64(0), int64(1), steps.changes[step], work[steps.stages[step]])
        _sweep_pieces(layout, state, coins, places, key, steps.bonds[step], int64(0), len(layout.pieces) - 1)
