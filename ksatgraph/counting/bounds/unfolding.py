"""The kernel that encloses a clause's mean weight, given the clauses before it.

The chance that a clause is violated is a product of conditional marginals, and a marginal is a ratio of
products of such mean weights in smaller formulas. The recursion is cut where its estimated influence is below
a threshold, and there a marginal takes the bounds that hold in every smaller formula. Every bound is rounded outward.
"""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.simd import prefetch
from ksatgraph.counting.bounds.core import OUTLOOK_STEPS, WeightedCore
from ksatgraph.counting.bounds.peeling import ROUNDING

UNSET = 2**31 - 1
"""A literal's state. In any other it is true (0) or false, and its clauses from that number on are absent."""

_FALSE = UNSET - 1
_BETWEEN_CLAUSES, _CLAUSE_DONE = -1, -2
_STEP = 1 / OUTLOOK_STEPS
# Results move outward by these factors, and stay so far from underflow that the product of two is a normal double.
_UP, _DOWN, _TINY = 1 + ROUNDING, 1 - ROUNDING, 1e-140
# These only steer the effort: the deepest recursion, the later literals of a clause that enter an influence, and the
# degree above which a variable needs more influence to be worth its clauses.
_MAX_DEPTH, _LOOKAHEAD, _USUAL_DEGREE = 250, 8, 8
# Each further try at a term multiplies its threshold by the factor.
_RETRIES, _RETRY_FACTOR = 6, 0.1

# A frame bounds the chance that literal ROW is false. It goes through the clauses of literal SIDE, first ROW
# and then its negation, multiplying their mean weights, and through the literals of the clause at hand.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("row", "side", "position", "clause", "entry", "trail")]
    + [(name, np.float64) for name in ("influence", "low", "high", "false_low", "false_high", "fail_low", "fail_high")]
)


class Recursion(NamedTuple):
    """One thread's literals with their states, its frames, and its trail of the literals conditioned on."""

    literals: np.ndarray
    frames: np.ndarray
    trail: np.ndarray


def new_workspace(core: WeightedCore) -> Recursion:
    literals = core.literals.copy()
    literals["state"] = UNSET
    return Recursion(
        literals=literals, frames=np.zeros(_MAX_DEPTH + 1, _FRAME), trail=np.empty(len(literals), np.int32)
    )


@helper
def _below(value: float) -> float:
    return value * _DOWN if value > _TINY else 0.0


@helper
def _above(value: float) -> float:
    return min(max(value * _UP, _TINY), 1.0)


@helper
def _set_states(literals: np.ndarray, row: int, own: int, negation: int) -> None:
    literals[np.uint64(row)]["state"], literals[np.uint64(row ^ 1)]["state"] = own, negation


@helper
def _start_side(literals: np.ndarray, frame: np.void, side: int) -> None:
    own = literals[np.uint64(side)]
    frame["side"] = side
    frame["position"] = own["first"]
    frame["entry"] = _BETWEEN_CLAUSES
    frame["low"], frame["high"] = _below(own["prior"]), _above(own["prior"])
    _set_states(literals, side, _FALSE, 0)


@helper
def _open_clause(frame: np.void, clause: int, trail: int) -> None:
    frame["clause"] = clause
    frame["entry"] = clause
    frame["trail"] = trail
    frame["fail_low"] = frame["fail_high"] = 1.0


@helper
def _next_clause(core: WeightedCore, literals: np.ndarray, frame: np.void, limit: int, trail: int) -> bool:
    """Open the side's next clause that is present, and make it and the later ones absent. Say if there is one."""
    own = literals[np.uint64(frame["side"])]
    for position in range(frame["position"], literals[np.uint64(frame["side"] + 1)]["first"]):
        clause = entry = int64(core.holders[np.uint64(position)])
        if clause >= limit:
            break
        own["state"] = _FALSE
        present = True
        more = True
        while more:
            record = core.entries[np.uint64(entry)]
            literal = literals[np.uint64(record["row"])]
            prefetch(core.holders, literal["first"])
            present &= literal["state"] > clause
            more = record["after"] > 0
            entry += 1
        if present:
            own["state"] = clause
            frame["position"] = position + 1
            _open_clause(frame, clause, trail)
            return True
    return False


@helper
def _influence(core: WeightedCore, literals: np.ndarray, frame: np.void) -> float:
    """An estimate of the derivative of the answer by the chance that the literal at hand is false."""
    own = core.entries[np.uint64(frame["entry"])]
    others = frame["fail_high"] * (1 - own["floor"])
    for ahead in range(1, 1 + min(int64(own["after"]), _LOOKAHEAD)):
        record = core.entries[np.uint64(frame["entry"] + ahead)]
        others *= record["likely"] * _STEP if literals[np.uint64(record["row"])]["state"] == UNSET else 1.0
    return frame["influence"] * others / (1 - others * own["likely"] * _STEP)


@helper
def _pass_literal(core: WeightedCore, frame: np.void) -> None:
    frame["entry"] = frame["entry"] + 1 if core.entries[np.uint64(frame["entry"])]["after"] else _CLAUSE_DONE


@helper
def _enclose(
    core: WeightedCore, space: Recursion, clause: int, threshold: float, max_work: int
) -> tuple[float, float, int]:
    """Bounds on one clause's mean weight, and the work done. The states are left as they were found.

    The recursion is a loop over a stack of frames, and the top frame's ``entry`` says what comes next::

        _BETWEEN_CLAUSES   open the side's next clause; else turn to the other side; else pop false / (false + true)
        _CLAUSE_DONE       undo its conditions, and multiply the side by floor + (1 - floor) (1 - fail)
        a literal          push a frame for it if it has enough influence; else take its stored bounds

    ``fail`` is the product of the chances that the clause's literals are false. A pop and stored bounds both end at
    the foot of the loop, with ``low`` and ``high`` for the literal ``row``.
    """
    literals, frames, trail = space
    limit = min(clause, core.end)
    depth = 0
    top = int64(0)
    work = 0
    frames[0]["influence"] = 1.0
    _open_clause(frames[0], clause, top)
    while True:
        frame = frames[np.uint64(depth)]
        if frame["entry"] == _BETWEEN_CLAUSES:
            if _next_clause(core, literals, frame, limit, top):
                continue
            if frame["side"] == frame["row"]:
                frame["false_low"], frame["false_high"] = frame["low"], frame["high"]
                _start_side(literals, frame, frame["row"] ^ 1)
                continue
            low = _below(frame["false_low"] / (frame["false_low"] + frame["high"]))
            high = _above(frame["false_high"] / (frame["false_high"] + frame["low"]))
            row = frame["row"]
            depth -= 1
            frame = frames[np.uint64(depth)]
        elif frame["entry"] == _CLAUSE_DONE:
            while top > frame["trail"]:
                top -= 1
                _set_states(literals, int64(trail[top]), UNSET, UNSET)
            floor = core.entries[np.uint64(frame["clause"])]["floor"]
            low = _below(floor + (1 - floor) * (1 - frame["fail_high"]))
            high = _above(floor + (1 - floor) * (1 - frame["fail_low"]))
            if depth == 0:
                return low, high, work
            frame["low"], frame["high"] = _below(frame["low"] * low), _above(frame["high"] * high)
            frame["entry"] = _BETWEEN_CLAUSES
            continue
        else:
            record = core.entries[np.uint64(frame["entry"])]
            row = int64(record["row"])
            if literals[np.uint64(row)]["state"] != UNSET:
                _pass_literal(core, frame)
                continue
            low, high, likely = record["low"] * _STEP, record["high"] * _STEP, record["likely"] * _STEP
            first, last = literals[np.uint64(row & ~1)]["first"], literals[np.uint64((row | 1) + 1)]["first"]
            influence = _influence(core, literals, frame)
            work += 1
            worthwhile = influence * (high - low) * _USUAL_DEGREE > threshold * max(last - first, _USUAL_DEGREE)
            if worthwhile and depth < _MAX_DEPTH and work < max_work:
                for position in range(first, last):
                    prefetch(core.entries, core.holders[np.uint64(position)])
                depth += 1
                work += last - first
                frames[depth]["row"] = row
                frames[depth]["influence"] = influence * likely * (1 - likely)
                _start_side(literals, frames[depth], row)
                continue
        # The literal at hand is dealt with; the clause's later ones are conditioned on its being false.
        frame["fail_low"], frame["fail_high"] = _below(frame["fail_low"] * low), _above(frame["fail_high"] * high)
        _set_states(literals, row, _FALSE, 0)
        trail[top] = row
        top += 1
        _pass_literal(core, frame)


@kernel
def tighten(
    core: WeightedCore,
    space: Recursion,
    clauses: np.ndarray,
    bounds: np.ndarray,
    threshold: float,
    max_work: int,
    quota: int,
) -> tuple[int, int]:
    """Narrow the rows of ``bounds`` for these clauses, until ``quota`` work is done. Return how many, and the work.

    A clause whose lower bound stays 0 would make the whole lower bound infinite, so it is tried again harder.
    """
    total = 0
    for position, clause in enumerate(clauses):
        for attempt in range(_RETRIES):
            low, high, work = _enclose(
                core, space, int64(core.clauses[clause]), threshold * _RETRY_FACTOR**attempt, max_work
            )
            bounds[clause, 0], bounds[clause, 1] = max(low, bounds[clause, 0]), min(high, bounds[clause, 1])
            total += work + 1
            if bounds[clause, 0] > 0 or work >= max_work:
                break
        if total > quota:
            return position + 1, total
    return len(clauses), total
