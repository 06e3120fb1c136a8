"""The kernel of PULP (Algorithm 1).

Each literal that joins the closure queues the clauses that it leaves with a false literal and no true one, by their
distance from the initial set. The nearest of those that is still unsatisfied gets its free literal of least height.
Distances and heights are computed only when they are called for, and the arrays are restored after each run, so a run
costs by what it touches. Literals are rows of `Occurrences`, so ``row ^ 1`` is the negation.
"""

import heapq
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph.algorithms.height_repair import (
    CLAUSE_BITS,
    CLAUSE_MASK,
    START,
    UNKNOWN,
    Rounds,
    empty_queue,
    repaired_height,
)
from ksatgraph.algorithms.pure import NEVER

_HEAD, _TAIL, _RADIUS = range(3)


class Wave(NamedTuple):
    """A breadth-first search. ``levels`` is 1 + a variable's distance, or 0, and ``crossed`` says which clauses it has
    passed. ``marks`` holds its radius, and the head and the tail between which ``queue`` has the frontier."""

    levels: np.ndarray
    crossed: np.ndarray
    queue: np.ndarray
    marks: np.ndarray


class Pursuit(NamedTuple):
    """What PULP needs beside the rounds. ``member`` says by row which literals are in the ``closure``, and ``reach``
    bounds the distance of each. The ``outward`` wave starts at the initial set, and the ``inward`` one at a clause."""

    heights: np.ndarray
    member: np.ndarray
    closure: np.ndarray
    reasons: np.ndarray
    reach: np.ndarray
    outward: Wave
    inward: Wave


def _wave(n: int, m: int) -> Wave:
    return Wave(
        levels=np.zeros(n, np.int32),
        crossed=np.zeros(m, bool),
        queue=np.empty(n, np.int32),
        marks=np.zeros(3, np.int64),
    )


def prepare_pursuit(n: int, m: int) -> Pursuit:
    closure, reasons, reach = np.empty((3, n + 1), np.int32)
    return Pursuit(
        heights=np.full(2 * n, UNKNOWN, np.int32),
        member=np.zeros(2 * n, bool),
        closure=closure,
        reasons=reasons,
        reach=reach,
        outward=_wave(n, m),
        inward=_wave(n, m),
    )


@helper
def _visit(wave: Wave, variable: int) -> None:
    if not wave.levels[variable]:
        wave.levels[variable] = wave.marks[_RADIUS] + 1
        wave.queue[wave.marks[_TAIL]] = variable
        wave.marks[_TAIL] += 1


@helper
def _cross(state: Rounds, wave: Wave, other: Wave, clause: int) -> int:
    """Visit a clause's variables. Return the shortest distance on which that meets the other wave."""
    shortest = NEVER
    for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
        variable = int64(state.rows[entry] >> 1)
        _visit(wave, variable)
        if other.levels[variable]:
            shortest = min(shortest, wave.levels[variable] + other.levels[variable] - 2)
    return shortest


@helper
def _expand(state: Rounds, wave: Wave, other: Wave) -> int:
    """Move the frontier out by one clause. Return the shortest distance on which that meets the other wave."""
    first, last = wave.marks[_HEAD], wave.marks[_TAIL]
    wave.marks[_HEAD] = last
    wave.marks[_RADIUS] += 1
    shortest = NEVER
    for place in range(first, last):
        row = 2 * wave.queue[place]
        for position in range(state.literals[row, START], state.literals[row + 2, START]):
            clause = int64(state.holders[position])
            if not wave.crossed[clause]:
                wave.crossed[clause] = True
                shortest = min(shortest, _cross(state, wave, other, clause))
    return shortest


@helper
def _forget(state: Rounds, wave: Wave) -> None:
    for place in range(wave.marks[_TAIL]):
        variable = wave.queue[place]
        wave.levels[variable] = 0
        if place < wave.marks[_HEAD]:
            for position in range(state.literals[2 * variable, START], state.literals[2 * variable + 2, START]):
                wave.crossed[state.holders[position]] = False
    wave.marks[_HEAD] = wave.marks[_TAIL] = wave.marks[_RADIUS] = 0


@helper
def _distance(state: Rounds, work: Pursuit, clause: int, known: int) -> int:
    """How many clauses lie between the initial set and a clause, given a path with ``known`` of them.

    Searching from both ends visits two balls of half the radius. The one around the initial set is kept for
    the rest of the run, so it grows first unless its frontier is more than twice the other.
    """
    if known == 0:
        return 0
    outward, inward = work.outward, work.inward
    best = min(known, _cross(state, inward, outward, clause))
    while outward.marks[_RADIUS] + inward.marks[_RADIUS] < best - 1:
        if outward.marks[_TAIL] - outward.marks[_HEAD] <= 2 * (inward.marks[_TAIL] - inward.marks[_HEAD]):
            best = min(best, _expand(state, outward, inward))
        else:
            best = min(best, _expand(state, inward, outward))
    _forget(state, inward)
    return best


@inlined
def _join(work: Pursuit, position: int, row: int, reach: int) -> None:
    work.member[row] = True
    work.closure[position] = row
    work.reach[position] = reach


@helper
def _satisfied(state: Rounds, work: Pursuit, clause: int) -> bool:
    found = False
    for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
        found |= work.member[state.rows[entry]]
    return found


@helper
def _lowest_free_literal(state: Rounds, work: Pursuit, clause: int) -> int:
    """Step 7: least height, then least variable, where an unknown height is least. -1 if every literal is false."""
    best = -1
    for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
        row = int64(state.rows[entry])
        if not work.member[row ^ 1] and (best < 0 or (work.heights[row], row) < (work.heights[best], best)):
            best = row
    return best


@kernel
def pursue(state: Rounds, work: Pursuit, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run PULP from each row of ``starts``. Return the sizes reached, and which runs met a contradiction.

    The last run's literals stay in ``closure``, and in ``reasons`` the clause that called for each, or -1;
    after them comes the clause of the contradiction.
    """
    sizes, failed = np.empty(len(starts), np.int64), np.zeros(len(starts), np.bool_)
    violated, repairs = empty_queue(), empty_queue()
    for run in range(len(starts)):
        size = followed = int64(0)
        for row in starts[run]:
            failed[run] |= work.member[row ^ 1]
            if not (work.member[row] or work.member[row ^ 1]):
                _join(work, size, int64(row), int64(0))
                work.reasons[size] = -1
                _visit(work.outward, int64(row >> 1))
                size += 1
        work.reasons[size] = -1
        while not failed[run] and (followed < size or len(violated)):
            if followed < size:
                false = work.closure[followed] ^ 1
                known = int64(work.reach[followed])
                followed += 1
                for position in range(state.literals[false, START], state.literals[false + 1, START]):
                    clause = int64(state.holders[position])
                    if not _satisfied(state, work, clause):
                        distance = int64(_distance(state, work, clause, known))
                        heapq.heappush(violated, (distance << CLAUSE_BITS) + clause)
                continue
            key = heapq.heappop(violated)
            clause = key & CLAUSE_MASK
            if not _satisfied(state, work, clause):
                chosen = _lowest_free_literal(state, work, clause)
                while chosen >= 0 and work.heights[chosen] == UNKNOWN:
                    work.heights[chosen] = repaired_height(state, chosen, repairs)
                    chosen = _lowest_free_literal(state, work, clause)
                work.reasons[size] = clause
                failed[run] = chosen < 0
                if chosen >= 0:
                    _join(work, size, chosen, (key >> CLAUSE_BITS) + 1)
                    size += 1
        sizes[run] = size
        violated.clear()
        _forget(state, work.outward)
        for position in range(size):
            work.member[work.closure[position]] = False
    return sizes, failed
