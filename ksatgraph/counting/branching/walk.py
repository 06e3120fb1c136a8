"""Going through the search tree, depth first, or down random paths of it for an estimate of its size."""

import math
from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.simd import raw
from ksatgraph.counting.branching.costs import SECONDS, SWEPT, VISITED
from ksatgraph.counting.branching.frames import CLAUSES, DECIDED, END, VARIABLES, length, span
from ksatgraph.counting.branching.leaves import IS_FREE, Job, Leaves, Tally, cycles, new_leaves, try_leaf, uniform
from ksatgraph.counting.branching.lookahead import EVERY_PROBE, NO_MODEL, Probes, follow, look_ahead, new_probes
from ksatgraph.counting.branching.scores import best_candidate

# The stack holds this many frames of the size of a walk's first. A walk that needs more hands its waiting frames back.
_FRAMES = 48
# A random path prefers the child with more cycles, by this exponent, which gave the least scatter on random formulas.
_PREFERENCE = 0.03


class Space(NamedTuple):
    """One thread's memory. ``waiting`` lists the frames on the ``stack`` that are still to be visited."""

    stack: np.ndarray
    waiting: np.ndarray
    probes: Probes
    leaves: Leaves


def new_space(n: int, m: int, size: int) -> Space:
    """For up to ``n`` variables, ``m`` clauses, and frames of ``size`` entries."""
    stack = np.empty(_FRAMES * (size + n), np.int32)
    return Space(stack=stack, waiting=np.zeros(n + 2, np.int64), probes=new_probes(n, m), leaves=new_leaves(n, m))


@inlined
def _note_decided(stack: Any, frame: int, values: np.ndarray) -> None:
    """Each variable is decided once on the way to a leaf, so what other branches wrote needs no undoing."""
    for position in range(*span(stack, frame, DECIDED)):
        entry = stack[position]
        values[np.uint64(entry >> 1 if entry >= 0 else ~entry)] = entry & 1 if entry >= 0 else IS_FREE


@helper
def _visit(frame: int, values: np.ndarray, space: Space, job: Job, tally: Tally, stands_for: float) -> tuple[int, int]:
    """Tally a frame if it is a leaf, or else write its children after it. Return where they are; 0 is none."""
    stack = raw(space.stack)
    probes = space.probes
    count = 0
    # The second round is for the frame that is left once the literals that every model has are set.
    for again in range(2):
        _note_decided(stack, frame, values)
        if try_leaf(stack, frame, values, space.leaves, job, tally, stands_for):
            return 0, 0
        if again:
            break
        first, last = span(stack, frame, VARIABLES)
        for position in range(last - first):
            probes.candidates[position] = stack[first + position]
        count, certain, sweeps = look_ahead(stack, frame, probes, last - first)
        tally.work[SWEPT] += stands_for * sweeps * length(stack, frame, CLAUSES)
        if count == NO_MODEL:
            return 0, 0
        if not certain:
            break
        follow(stack, frame, probes, int64(EVERY_PROBE), frame + stack[frame + END])
        frame += stack[frame + END]
    tally.work[VISITED] += stands_for * length(stack, frame, CLAUSES)
    best = best_candidate(stack, frame, probes.scores, probes.implied, count)
    if best < 0:
        return frame, 0
    one = frame + stack[frame + END]
    other = follow(stack, frame, probes, 2 * best, one)
    follow(stack, frame, probes, 2 * best + 1, other)
    return one, other


@inlined
def _seconds(work: np.ndarray) -> float:
    total = 0.0
    for kind in range(len(SECONDS)):
        total += work[kind] * SECONDS[kind]
    return total


@inlined
def _move(source: Any, frame: int, stack: Any) -> None:
    """To the bottom of the stack."""
    for entry in range(source[frame + END]):
        stack[entry] = source[frame + entry]


@helper
def _wander(root: np.ndarray, values: np.ndarray, space: Space, job: Job, tally: Tally, quota: float) -> None:
    """Knuth's estimate: a node on a random path stands for as many as the inverse of its chance to be on it."""
    stack = raw(space.stack)
    stands_for = 1.0
    _move(raw(root), int64(0), stack)
    while _seconds(tally.work) <= quota:
        one, other = _visit(int64(0), values, space, job, tally, stands_for)
        if not one:
            return
        if other:
            lead = min(max(_PREFERENCE * (cycles(stack, one) - cycles(stack, other)), -3.0), 3.0)
            chance = 1 / (1 + math.exp(-lead))
            one, chance = (one, chance) if uniform(tally.totals[0]) < chance else (other, 1 - chance)
            stands_for /= chance
        _move(stack, one, stack)


@kernel
def walk(root: np.ndarray, values: np.ndarray, space: Space, job: Job, tally: Tally, quota: float, paths: int) -> int:
    """Visit the tree below a frame until the work passes ``quota`` seconds. Return how many frames are left waiting.

    With some ``paths``, only the tally's work and leaves mean anything: they estimate that many times the tree's.
    """
    for _ in range(paths):
        _wander(root, values, space, job, tally, quota)
    stack = raw(space.stack)
    waiting = space.waiting
    count = int64(paths == 0)
    _move(raw(root), int64(0), stack)
    waiting[0] = 0
    while count:
        count -= 1
        for child in _visit(waiting[count], values, space, job, tally, 1.0):
            waiting[count] = child
            count += child > 0
        if count and (_seconds(tally.work) > quota or waiting[count - 1] > (_FRAMES - 5) * len(root)):
            break
    return count
