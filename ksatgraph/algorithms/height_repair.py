"""Literal heights (2.6), by repairing the formula's pure literal elimination around the literal that is set.

A literal is pure after the last round that removes a clause with its negation, and a clause goes one round after its
first literal is pure. Setting a literal changes these rounds only nearby. Literals are rows of `Occurrences`, so
``row ^ 1`` is the negation. The arrays are restored after each run, so a run costs by what it touches.
"""

import heapq
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.simd import prefetch
from ksatgraph.algorithms.pure import NEVER, elimination_rounds
from ksatgraph.formula.clauses import Clauses, Occurrences, literal_rows

UNKNOWN = -1
# A stage for each link in `_look_ahead`. It is pure overhead for a formula small enough to stay in the cache.
_STAGES, _CACHED_ROWS = 6, 500_000
# A queue's key is one integer: the priority above these bits, and a clause or a literal's row in them.
# Their highest marks a clause, so that within a round the literals come first.
CLAUSE_BITS = 32
_CLAUSE_EVENT = 2 ** (CLAUSE_BITS - 1)
CLAUSE_MASK = _CLAUSE_EVENT - 1
START, NOW, BASE = range(3)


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
        clauses=by_clause,
        rows=literal_rows(clauses.literals),
        literals=by_literal,
        holders=occurrences.clauses,
        changed=np.empty(2 * len(rounds), np.int32),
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
def empty_queue() -> list[int]:
    """Numba needs an element to know the type."""
    return [int64(0)][:0]


@kernel
def repaired_height(state: Rounds, true: int, queue: list[int]) -> int:
    """The height of a literal: the round after which it is pure, once it is set and the elimination is repaired.

    A literal whose purity has moved queues those of its clauses that are now due in another round. A clause that moves
    updates the purity of its literals' negations, and queues those that changed. Events are taken earliest round first,
    as in dynamic shortest paths, so what lies beyond the height is never looked at.

    A clause that is due earlier moves there. One that is due later is first put off for ever, since its old round may
    have held up the others on a cycle, and comes back when it is due. In the end the ``changed`` clauses are restored.
    """
    if state.literals[true, BASE] == 0:
        return 0
    changes = 0
    queue.append(true & ~1)
    queue.append(true | 1)
    while len(queue) and queue[0] >> CLAUSE_BITS <= state.literals[true, NOW]:
        key = heapq.heappop(queue)
        if not key & _CLAUSE_EVENT:
            row = key & CLAUSE_MASK
            for position in range(state.literals[row, START], state.literals[row + 1, START]):
                clause = int64(state.holders[position])
                due, now = _due(state, clause, true), state.clauses[clause, NOW]
                if due != now:
                    heapq.heappush(queue, (int64(min(due, now)) << CLAUSE_BITS) + _CLAUSE_EVENT + clause)
            continue
        clause = key & CLAUSE_MASK
        due, now = _due(state, clause, true), state.clauses[clause, NOW]
        if due == now or min(due, now) != key >> CLAUSE_BITS:
            continue
        new = state.clauses[clause, NOW] = due if due < now else NEVER
        state.changed[changes] = clause
        changes += 1
        if now < due < NEVER:
            heapq.heappush(queue, (int64(due) << CLAUSE_BITS) + _CLAUSE_EVENT + clause)
        for entry in range(state.clauses[clause, START], state.clauses[clause + 1, START]):
            row = int64(state.rows[entry])
            felt = _update_purity(state, row, now, new)
            if felt < NEVER and row >> 1 != true >> 1:
                heapq.heappush(queue, (int64(felt) << CLAUSE_BITS) + (row ^ 1))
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
    """Ask for the memory that a literal's repair will read after so many dependent reads.

    The chain is: its clauses, their rows, those literals, their holders, those clauses, and their rows. Each ``stage``
    goes one link further, reading only what the stage before has asked for, two literals earlier.
    """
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
    """Those of the rows from ``first`` to before ``last`` that are still unknown."""
    queue = empty_queue()
    for row in range(first, last):
        for stage in range(_STAGES if len(heights) > _CACHED_ROWS else 0):
            _look_ahead(state, min(row + 2 * (_STAGES - stage), last - 1), stage)
        if heights[row] == UNKNOWN:
            heights[row] = repaired_height(state, row, queue)
