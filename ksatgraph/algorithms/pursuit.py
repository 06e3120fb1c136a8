"""The kernels of literal heights (2.6) and of PULP (Algorithm 1), which calls for heights as it goes.

Literals are rows of `Occurrences`, so ``row ^ 1`` is the negation. Both kernels work in arrays that are
prepared once and restored after each run, so a run costs by what it touches.
"""

import heapq
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.simd import prefetch
from ksatgraph.algorithms.pure import NEVER, elimination_rounds
from ksatgraph.formula.clauses import Clauses, Occurrences, literal_rows

UNKNOWN = -1
_STAGES, _CACHED_ROWS = 6, 500_000
_CLAUSE_BITS = 32
_CLAUSE_EVENT = 2 ** (_CLAUSE_BITS - 1)
_CLAUSE_MASK = _CLAUSE_EVENT - 1
START, NOW, BASE = range(3)
_HEAD, _TAIL, _RADIUS = range(3)


class Rounds(NamedTuple):
    """The formula and its elimination, with what is read together kept together.

    A row of ``clauses`` is the clause's first entry in ``rows``, its round now, and its round in the formula
    itself. A row of ``literals`` is the literal's first entry in ``holders``, and the round after which it is
    pure, now and in the formula itself.
    """

    clauses: np.ndarray
    rows: np.ndarray
    literals: np.ndarray
    holders: np.ndarray
    changed: np.ndarray


def prepare_rounds(clauses: Clauses, occurrences: Occurrences) -> Rounds:
    rounds, pure_after = (np.r_[values, 0] for values in elimination_rounds(clauses, occurrences))
    by_clause = np.column_stack([clauses.starts, rounds, rounds]).astype(np.int32)
    by_literal = np.column_stack([occurrences.starts, pure_after, pure_after]).astype(np.int32)
    return Rounds(
        by_clause, literal_rows(clauses.literals), by_literal, occurrences.clauses, np.empty(2 * len(rounds), np.int32)
    )


def private_copy(rounds: Rounds) -> Rounds:
    """For another thread."""
    return rounds._replace(
        clauses=rounds.clauses.copy(), literals=rounds.literals.copy(), changed=np.empty_like(rounds.changed)
    )


@helper
def _due(state: Rounds, clause: int, true: int) -> int:
    """The round in which a clause goes once the literal ``true`` is set, given when its literals become pure."""
    earliest = NEVER - 1
    for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
        row = state.rows[entry]
        if row == true:
            return 0
        if row != true ^ 1:
            earliest = min(earliest, state.literals[row, NOW])
    return earliest + 1


@helper
def _update_purity(state: Rounds, row: int, old: int, new: int) -> int:
    """A clause that holds ``row`` moved from one round to another. Return the first round that feels it."""
    before = state.literals[row ^ 1, NOW]
    if new < before == old:
        for position in range(state.literals[row, START], state.literals[row + 1, START]):
            new = max(new, state.clauses[state.holders[position], NOW])
            if new == before:
                break
    else:
        new = max(new, before)
    state.literals[row ^ 1, NOW] = new
    return min(new, before) + 1 if new != before else NEVER


@kernel
def _empty_queue() -> list[int]:
    return [int64(0)][:0]


@kernel
def _height(state: Rounds, true: int, queue: list[int]) -> int:
    """Repair the elimination after setting a literal, earliest round first, as dynamic shortest paths do.

    A clause that is due earlier moves there. One that is due later is first put off for ever, since its
    old round may have held up the others on a cycle, and comes back when it is due. The queue also holds
    literals whose purity has moved, so that what lies beyond the height is never looked at.
    """
    if state.literals[true, BASE] == 0:
        return 0
    changes = 0
    queue.append(true & ~1)
    queue.append(true | 1)
    while len(queue) and queue[0] >> _CLAUSE_BITS <= state.literals[true, NOW]:
        key = heapq.heappop(queue)
        if not key & _CLAUSE_EVENT:
            row = key & _CLAUSE_MASK
            for position in range(state.literals[row, START], state.literals[row + 1, START]):
                clause = int64(state.holders[position])
                due, now = _due(state, clause, true), state.clauses[clause, NOW]
                if due != now:
                    heapq.heappush(queue, (int64(min(due, now)) << _CLAUSE_BITS) + _CLAUSE_EVENT + clause)
            continue
        clause = key & _CLAUSE_MASK
        due, now = _due(state, clause, true), state.clauses[clause, NOW]
        if due == now or min(due, now) != key >> _CLAUSE_BITS:
            continue
        new = state.clauses[clause, NOW] = due if due < now else NEVER
        state.changed[changes] = clause
        changes += 1
        if now < due < NEVER:
            heapq.heappush(queue, (int64(due) << _CLAUSE_BITS) + _CLAUSE_EVENT + clause)
        for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
            row = int64(state.rows[entry])
            felt = _update_purity(state, row, now, new)
            if felt < NEVER and row >> 1 != true >> 1:
                heapq.heappush(queue, (int64(felt) << _CLAUSE_BITS) + (row ^ 1))
    height = state.literals[true, NOW]
    queue.clear()
    for position in range(changes):
        clause = state.changed[position]
        state.clauses[clause, NOW] = state.clauses[clause, BASE]
        for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
            state.literals[state.rows[entry] ^ 1, NOW] = state.literals[state.rows[entry] ^ 1, BASE]
    return height


@helper
def _look_ahead(state: Rounds, row: int, stage: int) -> None:
    """Ask for the memory that a literal's repair will read after so many dependent reads."""
    for position in range(state.literals[row, START], state.literals[row + 1, START]):
        clause = state.holders[position]
        prefetch(state.clauses, 3 * clause)
        if stage == 1:
            prefetch(state.rows, state.clauses[clause, START])
        for entry in (
            range(state.clauses[clause, START], state.clauses[clause + 1, START]) if stage > 1 else range(np.int32(0))
        ):
            other = state.rows[entry] & ~1
            prefetch(state.literals, 3 * other)
            prefetch(state.literals, 3 * other + 6)
            if stage == 3:
                prefetch(state.holders, state.literals[other, START])
            if stage > 3:
                for place in range(state.literals[other, START], state.literals[other + 2, START]):
                    prefetch(state.clauses, 3 * state.holders[place])
                    if stage == 5:
                        prefetch(state.rows, state.clauses[state.holders[place], START])


@kernel
def fill_heights(state: Rounds, heights: np.ndarray, first: int, last: int) -> None:
    queue = _empty_queue()
    for row in range(first, last):
        for stage in range(_STAGES if len(heights) > _CACHED_ROWS else 0):
            _look_ahead(state, min(row + 2 * (_STAGES - stage), last - 1), stage)
        if heights[row] == UNKNOWN:
            heights[row] = _height(state, row, queue)


class Search(NamedTuple):
    """A breadth-first search. ``levels`` is 1 + a variable's distance, and ``queue[HEAD:TAIL]`` the frontier."""

    levels: np.ndarray
    crossed: np.ndarray
    queue: np.ndarray
    marks: np.ndarray


class Pursuit(NamedTuple):
    """What PULP needs beside the rounds. ``reach`` bounds the distance of each literal of the closure."""

    heights: np.ndarray
    member: np.ndarray
    closure: np.ndarray
    reasons: np.ndarray
    reach: np.ndarray
    outward: Search
    inward: Search


def prepare_pursuit(n: int, m: int) -> Pursuit:
    outward, inward = (
        Search(np.zeros(n, np.int32), np.zeros(m, bool), np.empty(n, np.int32), np.zeros(3, np.int64)) for _ in range(2)
    )
    closure, reasons, reach = np.empty((3, n + 1), np.int32)
    return Pursuit(np.full(2 * n, UNKNOWN, np.int32), np.zeros(2 * n, bool), closure, reasons, reach, outward, inward)


@helper
def _visit(search: Search, variable: int) -> None:
    if not search.levels[variable]:
        search.levels[variable], search.queue[search.marks[_TAIL]] = search.marks[_RADIUS] + 1, variable
        search.marks[_TAIL] += 1


@helper
def _cross(state: Rounds, search: Search, other: Search, clause: int) -> int:
    """Visit a clause's variables. Return the shortest distance on which that meets the other search."""
    shortest = NEVER
    for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
        variable = int64(state.rows[entry] >> 1)
        _visit(search, variable)
        if other.levels[variable]:
            shortest = min(shortest, search.levels[variable] + other.levels[variable] - 2)
    return shortest


@helper
def _expand(state: Rounds, search: Search, other: Search) -> int:
    """Move the frontier out by one clause. Return the shortest distance on which that meets the other search."""
    first, last, shortest = search.marks[_HEAD], search.marks[_TAIL], NEVER
    search.marks[_HEAD], search.marks[_RADIUS] = last, search.marks[_RADIUS] + 1
    for place in range(first, last):
        row = 2 * search.queue[place]
        for position in range(state.literals[row, START], state.literals[row + 2, START]):
            clause = int64(state.holders[position])
            if not search.crossed[clause]:
                search.crossed[clause] = True
                shortest = min(shortest, _cross(state, search, other, clause))
    return shortest


@helper
def _forget(state: Rounds, search: Search) -> None:
    for place in range(search.marks[_TAIL]):
        variable = search.queue[place]
        search.levels[variable] = 0
        if place < search.marks[_HEAD]:
            for position in range(state.literals[2 * variable, START], state.literals[2 * variable + 2, START]):
                search.crossed[state.holders[position]] = False
    search.marks[_HEAD] = search.marks[_TAIL] = search.marks[_RADIUS] = 0


@helper
def _distance(state: Rounds, work: Pursuit, clause: int, known: int) -> int:
    """How many clauses lie between the initial set and a clause, given a path with ``known`` of them.

    Searching from both ends visits two balls of half the radius. The one around the initial set is kept.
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
    violated, repairs = _empty_queue(), _empty_queue()
    for run in range(len(starts)):
        size = followed = int64(0)
        for row in starts[run]:
            failed[run] |= work.member[row ^ 1]
            if not (work.member[row] or work.member[row ^ 1]):
                work.member[row], work.closure[size], work.reasons[size], work.reach[size] = True, row, -1, 0
                _visit(work.outward, int64(row >> 1))
                size += 1
        work.reasons[size] = -1
        while not failed[run] and (followed < size or len(violated)):
            if followed < size:
                false, known = work.closure[followed] ^ 1, int64(work.reach[followed])
                followed += 1
                for position in range(state.literals[false, START], state.literals[false + 1, START]):
                    clause = int64(state.holders[position])
                    if not _satisfied(state, work, clause):
                        heapq.heappush(
                            violated, (int64(_distance(state, work, clause, known)) << _CLAUSE_BITS) + clause
                        )
                continue
            key = heapq.heappop(violated)
            clause = key & _CLAUSE_MASK
            if not _satisfied(state, work, clause):
                chosen = _lowest_free_literal(state, work, clause)
                while chosen >= 0 and work.heights[chosen] == UNKNOWN:
                    work.heights[chosen] = _height(state, chosen, repairs)
                    chosen = _lowest_free_literal(state, work, clause)
                work.reasons[size], failed[run] = clause, chosen < 0
                if chosen >= 0:
                    work.member[chosen], work.closure[size], work.reach[size] = True, chosen, (key >> _CLAUSE_BITS) + 1
                    size += 1
        sizes[run] = size
        violated.clear()
        _forget(state, work.outward)
        for position in range(size):
            work.member[work.closure[position]] = False
    return sizes, failed
