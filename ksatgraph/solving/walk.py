"""Local search in the manner of probSAT.

See Balint and Schoening, "Choosing probability distributions for stochastic local search and the role of make versus
break".

A step picks a violated clause at random, and flips one of its variables with a weight that falls with the number of
clauses that the flip would break. Those numbers are kept up to date. A clause's two ``supports`` are how many of its
literals are true, and the exclusive or of their variables, which names the variable if there is only one.
"""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.simd import prefetch, raw
from ksatgraph._support.splitmix import random_word
from ksatgraph.formula.clauses import Clauses, literal_rows, occurrences_of

# Between two looks at the clock. Each call draws its own key, so this is part of what a seed gives.
_FLIPS_PER_CALL = 2**19
# The end of the table of weights, where they are too small to matter.
_MOST_BREAKS = 63
# probSAT's usual constants: (0.9 + breaks)^-2.06 for 3-SAT, and base^-breaks for the widths from 4 to 7.
_OFFSET, _POWER, _BASES = 0.9, 2.06, (2.85, 3.7, 5.1, 5.4)


class _WalkState(NamedTuple):
    """``true_rows`` has each variable's true literal, as a row of `Occurrences`. ``violated`` lists clauses, up to a
    count that is kept apart, and ``places`` says where each of those stands in it."""

    true_rows: np.ndarray
    breaks: np.ndarray
    supports: np.ndarray
    violated: np.ndarray
    places: np.ndarray


@kernel
def _count_supports(starts: np.ndarray, rows: np.ndarray, state: _WalkState) -> int:
    count = 0
    for clause in range(len(starts) - 1):
        for row in rows[starts[clause] : starts[clause + 1]]:
            if state.true_rows[row >> 1] == row:
                state.supports[2 * clause] += 1
                state.supports[2 * clause + 1] ^= row >> 1
        if state.supports[2 * clause] == 1:
            state.breaks[state.supports[2 * clause + 1]] += 1
        elif state.supports[2 * clause] == 0:
            state.violated[count], state.places[clause] = clause, count
            count += 1
    return count


@inlined
def _flip(row: int, row_starts: np.ndarray, row_clauses: np.ndarray, state: _WalkState, count: int) -> int:
    """Make a literal true, and return the new count of violated clauses."""
    variable = row >> 1
    ends = raw(row_starts)
    clauses = raw(row_clauses)
    breaks, supports, violated, places = raw(state.breaks), raw(state.supports), raw(state.violated), raw(state.places)
    raw(state.true_rows)[variable] = row
    for entry in range(ends[2 * variable], ends[2 * variable + 2]):
        prefetch(state.supports, 2 * clauses[entry])
    mended = 0
    for entry in range(ends[row], ends[row + 1]):
        clause = clauses[entry]
        before, alone = supports[2 * clause], supports[2 * clause + 1]
        supports[2 * clause], supports[2 * clause + 1] = before + 1, alone ^ variable
        breaks[alone if before == 1 else variable] -= 1
        if before == 0:
            count -= 1
            mended += 1
            violated[places[clause]], places[violated[count]] = violated[count], places[clause]
    for entry in range(ends[row ^ 1], ends[(row ^ 1) + 1]):
        clause = clauses[entry]
        after, alone = supports[2 * clause] - 1, supports[2 * clause + 1] ^ variable
        supports[2 * clause], supports[2 * clause + 1] = after, alone
        breaks[alone if after == 1 else variable] += 1
        if after == 0:
            violated[count], places[clause] = clause, count
            count += 1
    # The flipped variable's own count took the updates that belong to nobody, which saves a branch.
    breaks[variable] = mended
    return count


@inlined
def _choose(first: int, end: int, rows: np.ndarray, breaks: np.ndarray, weights: np.ndarray, uniform: float) -> int:
    """The row of one of a clause's literals, with a chance in proportion to the weight of its variable's breaks."""
    total = 0.0
    for entry in range(first, end):
        total += raw(weights)[min(raw(breaks)[raw(rows)[entry] >> 1], _MOST_BREAKS)]
    left = uniform * total
    chosen = first
    for entry in range(first, end - 1):
        left -= raw(weights)[min(raw(breaks)[raw(rows)[entry] >> 1], _MOST_BREAKS)]
        chosen += left > 0
    return int64(raw(rows)[chosen])


@helper
def _steps(
    starts: np.ndarray,
    rows: np.ndarray,
    row_starts: np.ndarray,
    row_clauses: np.ndarray,
    weights: np.ndarray,
    state: _WalkState,
    count: int,
    flips: int,
    key: int,
) -> tuple[int, int]:
    for flip in range(flips):
        if count == 0:
            return 0, flip
        # Of 63 random bits, the upper 32 pick the clause and the lower 31 the literal.
        word = int64(random_word(key, flip) >> np.uint64(1))
        clause = raw(state.violated)[(word >> 31) * count >> 32]
        uniform = (word & (2**31 - 1)) / 2**31
        row = _choose(int64(raw(starts)[clause]), int64(raw(starts)[clause + 1]), rows, state.breaks, weights, uniform)
        count = _flip(row, row_starts, row_clauses, state, count)
    return count, flips


@kernel
def _walk(
    starts: np.ndarray,
    rows: np.ndarray,
    row_starts: np.ndarray,
    row_clauses: np.ndarray,
    weights: np.ndarray,
    state: _WalkState,
    count: int,
    flips: int,
    key: int,
) -> tuple[int, int]:
    """Python cannot call a helper, and only a helper passes the arrays on without counting references."""
    return _steps(starts, rows, row_starts, row_clauses, weights, state, count, flips, key)


def _weights(clauses: Clauses) -> np.ndarray:
    width = round(len(clauses.literals) / max(1, clauses.m))
    breaks = np.arange(_MOST_BREAKS + 1.0)
    return (_OFFSET + breaks) ** -_POWER if width <= 3 else _BASES[min(width, 7) - 4] ** -breaks


class Walk:
    """From a random assignment. No clause may be empty or a tautology. ``count`` clauses are violated."""

    def __init__(self, clauses: Clauses, rng: np.random.Generator) -> None:
        starts = np.array(clauses.starts)
        rows = literal_rows(clauses.literals)
        occurrences = occurrences_of(clauses)
        self._tables = starts, rows, occurrences.starts, occurrences.clauses, _weights(clauses)
        self.state = _WalkState(
            true_rows=(2 * np.arange(clauses.n) + rng.integers(0, 2, clauses.n)).astype(np.int32),
            breaks=np.zeros(clauses.n, np.int32),
            supports=np.zeros(2 * clauses.m, np.int32),
            violated=np.zeros(clauses.m, np.int32),
            places=np.zeros(clauses.m, np.int32),
        )
        self.count = _count_supports(starts, rows, self.state)

    def flip(self, most: int, rng: np.random.Generator) -> int:
        """Return how many flips were made."""
        self.count, done = _walk(*self._tables, self.state, self.count, most, int(rng.integers(2**63)))
        return done

    def truths(self) -> np.ndarray:
        return self.state.true_rows % 2 == 0


def local_search(clauses: Clauses, flips: float, rng: np.random.Generator, budget: Budget) -> np.ndarray | None:
    """A model's truth values, if about so many flips find one."""
    walk = Walk(clauses, rng)
    while walk.count and flips > 0:
        budget.check()
        flips -= walk.flip(int(min(flips + 1, _FLIPS_PER_CALL)), rng)
    return None if walk.count else walk.truths()
