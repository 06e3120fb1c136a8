"""The kernel that encloses a clause's mean weight, given the clauses before it.

The chance that a clause is violated is a product of conditional marginals, and a marginal is a ratio of
products of such mean weights in smaller formulas. The recursion is cut where its estimated influence is below
a threshold, and there a marginal takes the bounds that hold in every smaller formula. Every bound is rounded outward.
"""

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph.counting.bounds.core import ROUNDING, Core

UNSET = 2**31 - 1
"""A literal's state. In any other it is true (0) or false, and its clauses from that number on are absent."""

_FALSE = UNSET - 1
_UP, _DOWN, _TINY = 1 + ROUNDING, 1 - ROUNDING, 1e-140
_MAX_DEPTH, _LOOKAHEAD, _USUAL_DEGREE = 250, 8, 8
_RETRIES, _RETRY_FACTOR = 6, 0.1

# A frame bounds the chance that literal ROW is false. It goes through the clauses of literal SIDE, first ROW
# and then its negation, multiplying their mean weights, and through the literals of the clause at hand.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("row", "side", "position", "clause", "entry", "trail")]
    + [(name, np.float64) for name in ("influence", "low", "high", "false_low", "false_high", "fail_low", "fail_high")]
)


def new_workspace(core: Core) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One thread's states of literals, frames, and trail of the literals that were conditioned on."""
    return (
        np.full(len(core.priors), UNSET, np.int32),
        np.zeros(_MAX_DEPTH + 1, _FRAME),
        np.empty(len(core.priors), np.int32),
    )


@helper
def _below(value: float) -> float:
    return value * _DOWN if value > _TINY else 0.0


@helper
def _above(value: float) -> float:
    return min(max(value * _UP, _TINY), 1.0)


@helper
def _start_side(core: Core, states: np.ndarray, frame: np.void, side: int) -> None:
    frame["side"], frame["position"], frame["entry"] = side, core.holder_starts[side], -1
    frame["low"], frame["high"] = _below(core.priors[side]), _above(core.priors[side])
    states[side], states[side ^ 1] = _FALSE, 0


@helper
def _open_clause(frame: np.void, clause: int, entry: int, trail: int) -> None:
    frame["clause"], frame["entry"], frame["trail"] = clause, entry, trail
    frame["fail_low"] = frame["fail_high"] = 1.0


@helper
def _next_clause(core: Core, states: np.ndarray, frame: np.void, limit: int, trail: int) -> bool:
    """Open the side's next clause that is present, and make it and the later ones absent. Say if there is one."""
    side = frame["side"]
    for position in range(frame["position"], core.holder_starts[side + 1]):
        clause = core.holders[np.uint64(position)]
        if clause >= limit:
            break
        states[side], present = _FALSE, True
        for entry in range(core.starts[np.uint64(clause)], core.starts[np.uint64(clause + 1)]):
            present &= states[np.uint64(core.rows[np.uint64(entry)])] > clause
        if present:
            states[side], frame["position"] = clause, position + 1
            _open_clause(frame, int64(clause), int64(core.starts[np.uint64(clause)]), trail)
            return True
    return False


@helper
def _influence(core: Core, states: np.ndarray, frame: np.void) -> float:
    """An estimate of the derivative of the answer by the chance that the literal at hand is false."""
    others = frame["fail_high"] * (1 - core.floors[frame["clause"]])
    for entry in range(frame["entry"] + 1, min(core.starts[frame["clause"] + 1], frame["entry"] + _LOOKAHEAD)):
        row = np.uint64(core.rows[np.uint64(entry)])
        others *= core.outlook[np.uint64(entry), 2] if states[row] == UNSET else 1.0
    return frame["influence"] * others / (1 - others * core.outlook[np.uint64(frame["entry"]), 2])


@helper
def _enclose(core: Core, space: tuple, clause: int, threshold: float, max_work: int) -> tuple[float, float, int]:
    """Bounds on one clause's mean weight, and the work done. The states are left as they were found."""
    states, frames, trail = space
    limit, depth, top, work = min(clause, core.m), 0, int64(0), 0
    frames[0]["influence"] = 1.0
    _open_clause(frames[0], clause, int64(core.starts[clause]), top)
    while True:
        frame = frames[depth]
        if frame["entry"] < 0:
            if _next_clause(core, states, frame, limit, top):
                continue
            if frame["side"] == frame["row"]:
                frame["false_low"], frame["false_high"] = frame["low"], frame["high"]
                _start_side(core, states, frame, frame["row"] ^ 1)
                continue
            low = _below(frame["false_low"] / (frame["false_low"] + frame["high"]))
            high = _above(frame["false_high"] / (frame["false_high"] + frame["low"]))
            row, depth = frame["row"], depth - 1
            frame = frames[depth]
            frame["fail_low"], frame["fail_high"] = _below(frame["fail_low"] * low), _above(frame["fail_high"] * high)
        elif frame["entry"] < core.starts[frame["clause"] + 1]:
            row = int64(core.rows[frame["entry"]])
            if states[row] != UNSET:
                frame["entry"] += 1
                continue
            influence = _influence(core, states, frame)
            degree = core.holder_starts[(row | 1) + 1] - core.holder_starts[row & ~1]
            work += 1
            low, high, likely = (
                core.outlook[frame["entry"], 0],
                core.outlook[frame["entry"], 1],
                core.outlook[frame["entry"], 2],
            )
            if (
                influence * (high - low) * _USUAL_DEGREE > threshold * max(degree, _USUAL_DEGREE)
                and depth < _MAX_DEPTH
                and work < max_work
            ):
                depth, work = depth + 1, work + degree
                frames[depth]["row"], frames[depth]["influence"] = row, influence * likely * (1 - likely)
                _start_side(core, states, frames[depth], row)
                continue
            frame["fail_low"], frame["fail_high"] = _below(frame["fail_low"] * low), _above(frame["fail_high"] * high)
        else:
            while top > frame["trail"]:
                top -= 1
                states[trail[top]] = states[trail[top] ^ 1] = UNSET
            floor = core.floors[frame["clause"]]
            low = _below(floor + (1 - floor) * (1 - frame["fail_high"]))
            high = _above(floor + (1 - floor) * (1 - frame["fail_low"]))
            if depth == 0:
                return low, high, work
            frame["low"], frame["high"], frame["entry"] = _below(frame["low"] * low), _above(frame["high"] * high), -1
            continue
        # The literal at hand is dealt with; the clause's later ones are conditioned on its being false.
        states[row], states[row ^ 1], trail[top] = _FALSE, 0, row
        top += 1
        frame["entry"] += 1


@kernel
def tighten(
    core: Core, space: tuple, clauses: np.ndarray, bounds: np.ndarray, threshold: float, max_work: int, quota: int
) -> tuple[int, int]:
    """Narrow the rows of ``bounds`` for these clauses, until ``quota`` work is done. Return how many, and the work.

    A clause whose lower bound stays 0 would make the whole lower bound infinite, so it is tried again harder.
    """
    total = 0
    for position, clause in enumerate(clauses):
        for attempt in range(_RETRIES):
            low, high, work = _enclose(core, space, clause, threshold * _RETRY_FACTOR**attempt, max_work)
            bounds[clause, 0], bounds[clause, 1] = max(low, bounds[clause, 0]), min(high, bounds[clause, 1])
            total += work + 1
            if bounds[clause, 0] > 0 or work >= max_work:
                break
        if total > quota:
            return position + 1, total
    return len(clauses), total
