"""Splitting a frame into frames that share no variable."""

from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.simd import raw
from ksatgraph.counting.branching.frames import CLAUSES, DECIDED, END, HEADER, VARIABLES, WIDEST, for_each_width, span

GROWTH = HEADER + 2
"""The frames of the components take at most this many times the room of the whole."""


class Components(NamedTuple):
    """Scratch. ``parents`` is a union-find forest over the variables, and the others have an entry for each root."""

    parents: np.ndarray
    widest: np.ndarray
    entries: np.ndarray
    members: np.ndarray
    frames: np.ndarray


def new_components(n: int) -> Components:
    return Components(*np.zeros((len(Components._fields), n), np.int64))


@inlined
def _root(parents: Any, variable: int) -> int:
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable]
    return variable


@for_each_width
def _join(stack: Any, start: int, end: int, width: int, parents: Any, count: int) -> int:
    while start < end and count > 1:
        first = _root(parents, int64(stack[start] >> 1))
        for place in range(1, width):
            other = _root(parents, int64(stack[start + place] >> 1))
            parents[max(first, other)] = min(first, other)
            count -= other != first
            first = min(first, other)
        start += width + 1
    return count


@for_each_width
def _deal(stack: Any, start: int, end: int, width: int, parts: Components, writing: bool) -> bool:
    """Add each clause to its component's ``entries``, which are a size at first and a cursor when ``writing``."""
    while start < end:
        root = parts.parents[stack[start] >> 1]
        if writing:
            stack[parts.frames[root] + HEADER + width] += 1
            for place in range(width + 1):
                stack[parts.entries[root] + place] = stack[start + place]
        parts.widest[root] = width
        parts.entries[root] += width + 1
        start += width + 1
    return writing


@helper
def split(stack: Any, frame: int, at: int, parts: Components) -> int:
    """Write the components' frames from ``at`` on, and return where they end. A connected frame is not copied.

    Union-find joins the variables of each clause. A first pass over the clauses sizes each component's frame, and a
    second fills it. Clauses come in order of width, so they arrive sorted.
    """
    first, last = span(stack, frame, VARIABLES)
    parents = raw(parts.parents)
    for position in range(first, last):
        parents[stack[position]] = stack[position]
    if _join(stack, frame, parents, last - first) <= 1:
        return at
    # A root is the least variable of its component, so it comes before the others.
    for position in range(first, last):
        variable = int64(stack[position])
        parts.widest[variable] = parts.entries[variable] = parts.members[variable] = 0
        root = parents[variable] = _root(parents, variable)
        parts.members[root] += 1
    _deal(stack, frame, parts, np.bool_(False))
    for position in range(first, last):
        variable = int64(stack[position])
        if parents[variable] == variable:
            clauses = HEADER + parts.widest[variable] + 1
            for entry in range(HEADER, clauses):
                stack[at + entry] = 0
            variables = clauses + parts.entries[variable]
            stack[at + WIDEST] = parts.widest[variable]
            stack[at + CLAUSES] = clauses
            stack[at + VARIABLES] = variables
            stack[at + DECIDED] = variables
            stack[at + END] = variables + parts.members[variable]
            parts.frames[variable] = at
            parts.entries[variable] = at + clauses
            at += stack[at + END]
        own = parts.frames[parents[variable]]
        stack[own + stack[own + DECIDED]] = variable
        stack[own + DECIDED] += 1
    _deal(stack, frame, parts, np.bool_(True))
    return at


@kernel
def _split_root(stack: np.ndarray, parts: Components) -> int:
    return split(raw(stack), int64(0), int64(stack[END]), parts)


def frames_of_components(frame: np.ndarray, n: int) -> list[np.ndarray]:
    stack = np.concatenate([frame, np.empty(GROWTH * len(frame), np.int32)])
    at = len(frame)
    end = _split_root(stack, new_components(n))
    frames = []
    while at < end:
        frames.append(stack[at : at + stack[at + END]].copy())
        at += len(frames[-1])
    return frames or [frame]
