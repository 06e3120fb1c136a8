"""The compiler's output so far, which is also its exact cache: each node is stored with the key of its frame.

A key is a frame's variables and the numbers of its shortened clauses. Its other clauses are those of the formula that
have only these variables, so two frames with one key are the same formula.
"""

from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.simd import raw
from ksatgraph.counting.branching.frames import VARIABLES, for_each_width, span

ENTRY = np.dtype([("hash", np.int64), ("key", np.int64), ("next", np.int64)])
"""Of a node: where its key begins, and the next node in its chain, plus 1. A key ends where the next node's begins."""


class Cache(NamedTuple):
    """``heads`` has the first node of each chain, plus 1. ``stamps`` marks the shortened clauses of the key at hand."""

    entries: np.ndarray
    keys: np.ndarray
    heads: np.ndarray
    widths: np.ndarray
    stamps: np.ndarray


@for_each_width
def _add_shortened(stack: Any, start: int, end: int, width: int, state: Any, at: int) -> int:
    keys, widths = state
    while start < end:
        keys[at] = ~stack[start + width]
        at += widths[stack[start + width]] > width
        start += width + 1
    return at


@inlined
def _mixed(number: int) -> int:
    number *= -0x61C8864680B583EB
    return (number ^ number >> 29) * 0x2545F4914F6CDD1D


@helper
def write_key(stack: Any, frame: int, cache: Cache, node: int) -> None:
    """Give the next node a frame's key: its variables, and then the complements of its shortened clauses in any order.

    Variables come in increasing order, and each block of 16 that has any is one entry: its number, and a bit for each.
    """
    keys = raw(cache.keys)
    entry = cache.entries[node]
    at = int64(entry["key"])
    total = 0
    block = int64(-1)
    bits = 0
    for position in range(*span(stack, frame, VARIABLES)):
        is_new = stack[position] >> 4 != block
        block = stack[position] >> 4
        bits = (0 if is_new else bits) | 1 << (stack[position] & 15)
        at += is_new
        keys[at - 1] = block << 16 | bits
    end = cache.entries[node + 1]["key"] = _add_shortened(stack, frame, (keys, raw(cache.widths)), at)
    # A sum does not depend on the order of the clauses.
    for position in range(entry["key"], end):
        total += _mixed(int64(keys[position]) + 1)
    entry["hash"] = total ^ total >> 32


@helper
def find(cache: Cache, node: int) -> int:
    """An earlier node with the key that was just written for this one, or -1.

    Entries for variables must agree in place. Clauses come in any order, so ours are stamped and theirs looked up.
    """
    keys = raw(cache.keys)
    entries = cache.entries
    stamps = cache.stamps
    first, last = int64(entries[node]["key"]), int64(entries[node + 1]["key"])
    other = cache.heads[entries[node]["hash"] & (len(cache.heads) - 1)] - 1
    while other >= 0:
        start = int64(entries[other]["key"])
        if entries[other]["hash"] == entries[node]["hash"] and entries[other + 1]["key"] - start == last - first:
            for position in range(first, last):
                if keys[position] < 0:
                    stamps[~keys[position]] = True
            same = True
            for offset in range(last - first):
                theirs, ours = keys[start + offset], keys[first + offset]
                same &= theirs == ours if theirs >= 0 else ours < 0 and stamps[~theirs]
            for position in range(first, last):
                if keys[position] < 0:
                    stamps[~keys[position]] = False
            if same:
                return other
        other = entries[other]["next"] - 1
    return -1


@helper
def remember(cache: Cache, node: int) -> None:
    chain = cache.entries[node]["hash"] & (len(cache.heads) - 1)
    cache.entries[node]["next"] = cache.heads[chain]
    cache.heads[chain] = node + 1
