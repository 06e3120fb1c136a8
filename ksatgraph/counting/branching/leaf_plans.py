"""Planning the elimination of one leaf, in about a microsecond.

Three variables of high degree become the *lanes*: every table entry is an octet, with one number for each of their
assignments, so they cost nothing and leave the graph. The others are summed out in order of least degree. Sets of
variables are rows of a few words, and a table orders its entries by the positions of its variables in the frame.
"""

from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.simd import least, load_64, lowest_bit, popcount, raw
from ksatgraph.counting.branching.frames import VARIABLES, for_each_width, span

MAX_VARIABLES, LANE_VARIABLES = 256, 3
LANE_TURN = MAX_VARIABLES
"""The turn of the lanes, which comes after all others."""
# Lanes are chosen once no degree is this low, which tells the core's hubs from the fringe's. It saves 3 to 10%.
_PEELED_DEGREE = 5
_GONE = 0xFFFF


class Order(NamedTuple):
    """A leaf's variables are known by their ``positions`` in its frame.

    ``sequence`` has the lanes and then the others as they are summed out, and ``turns`` is its inverse. Once the
    order is made, a variable's ``neighbours`` are the scope of the table that summing it out leaves. ``keys`` holds
    degree times 256 plus position, so that their least names the next variable.
    """

    positions: np.ndarray
    sequence: np.ndarray
    turns: np.ndarray
    neighbours: np.ndarray
    keys: np.ndarray


def new_order(n: int) -> Order:
    return Order(
        positions=np.zeros(n, np.int32),
        sequence=np.zeros(MAX_VARIABLES, np.int32),
        turns=np.zeros(MAX_VARIABLES, np.int32),
        neighbours=np.zeros(MAX_VARIABLES * MAX_VARIABLES // 64, np.int64),
        keys=np.zeros(MAX_VARIABLES, np.uint16),
    )


@inlined
def words_for(n: int) -> int:
    return (n + 63) >> 6


@for_each_width
def _connect(stack: Any, start: int, end: int, width: int, state: Any, words: int) -> int:
    positions, neighbours = state
    while start < end:
        if words == 1:
            members = 0
            for place in range(width):
                members |= 1 << positions[stack[start + place] >> 1]
            for place in range(width):
                neighbours[positions[stack[start + place] >> 1]] |= members
        else:
            for place in range(width):
                row = words * positions[stack[start + place] >> 1]
                for other in range(width):
                    member = positions[stack[start + other] >> 1]
                    neighbours[row + (member >> 6)] |= 1 << (member & 63)
        start += width + 1
    return words


@inlined
def _remove(neighbours: Any, keys: Any, words: int, variable: int, join: int) -> None:
    """Take a variable out of the graph. With ``join`` -1, its neighbours become a clique; with 0, not."""
    own = words * variable
    bit = 1 << (variable & 63)
    neighbours[own + (variable >> 6)] ^= bit
    keys[variable] = _GONE
    for word in range(words):
        rest = neighbours[own + word]
        while rest:
            other = 64 * word + lowest_bit(rest)
            rest &= rest - 1
            degree = -1
            for part in range(words):
                merged = neighbours[words * other + part] | neighbours[own + part] & join
                merged = neighbours[words * other + part] = merged & ~(bit if part == variable >> 6 else 0)
                degree += popcount(merged)
            keys[other] = degree << 8 | other


@inlined
def _order(order: Order, n: int, words: int, most: int) -> bool:
    """Take the variable of least degree and join its neighbours, until none is left or the tables pass ``most``.

    The least key is a vector minimum over 64 at a time, so no heap is needed. A lane is the variable of greatest
    degree at its moment, and leaves without joining anything.
    """
    neighbours, keys, sequence, turns = raw(order.neighbours), raw(order.keys), raw(order.sequence), raw(order.turns)
    for variable in range(64 * words):
        keys[variable] = _GONE
    for variable in range(n):
        degree = -1
        for word in range(words):
            degree += popcount(neighbours[words * variable + word])
        keys[variable] = degree << 8 | variable
    entries = 0
    lanes = 0
    turn = LANE_VARIABLES
    for left in range(n, 0, -1):
        key = int64(_GONE)
        for word in range(words):
            key = min(key, int64(least(load_64(keys, 64 * word))))
        if lanes < LANE_VARIABLES and (key >> 8 > _PEELED_DEGREE or left <= LANE_VARIABLES - lanes):
            # Adding 1 turns the key of a variable that is gone into the least.
            for variable in range(n):
                key = max(key, int64(keys[variable]) + 1 & _GONE)
            variable = key - 1 & 255
            _remove(neighbours, keys, words, variable, int64(0))
            sequence[lanes] = variable
            turns[variable] = LANE_TURN
            lanes = lanes + 1
        else:
            size = 1 << min(key >> 8, 40)
            variable = key & 255
            entries += size
            # The tables that sum out this one's variables add about as much again.
            if entries + size > most:
                return False
            _remove(neighbours, keys, words, variable, int64(-1))
            sequence[turn] = variable
            turns[variable] = turn
            turn += 1
    return True


@helper
def make_order(stack: Any, frame: int, order: Order, most: int) -> bool:
    """Order a frame's variables. Say whether its tables have at most ``most`` octets in all."""
    first, last = span(stack, frame, VARIABLES)
    n = last - first
    positions = raw(order.positions)
    neighbours = raw(order.neighbours)
    if n > MAX_VARIABLES:
        return False
    words = words_for(n)
    for position in range(n):
        positions[stack[first + position]] = position
    for word in range(n * words):
        neighbours[word] = 0
    _connect(stack, frame, (positions, neighbours), words)
    return _order(order, n, int64(1), most) if words == 1 else _order(order, n, words, most)
