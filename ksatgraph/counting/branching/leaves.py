"""A leaf of the search: deciding that a frame is one, eliminating it, and adding it to the tally."""

import math
from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.simd import load_octet, raw, splat_octet, store, total_of
from ksatgraph._support.splitmix import STRIDE, random_word
from ksatgraph.counting.branching.costs import BACKWARD_RUNS, FILED, OCTETS
from ksatgraph.counting.branching.frames import CLAUSES, HEADER, VARIABLES, WIDEST, length, span
from ksatgraph.counting.branching.leaf_plans import LANE_VARIABLES, Order, make_order, new_order
from ksatgraph.counting.branching.leaf_steps import LeafSteps, make_steps, new_steps
from ksatgraph.counting.branching.leaf_tables import backward, descend, forward, weigh_lanes

IS_TRUE, IS_FALSE, IS_FREE, IS_OPEN = range(4)
"""A variable's value on the way to a leaf. An open one is in the leaf, or in another component."""

MOST_OCTETS = 2**16
EXACT_BITS = 105
"""A leaf's count is a double, which is right to 45 bits, together with its residue modulo 2^64."""

# A leaf may have this many octets at 40 variables, and twice as many for each 20 more, since a branch gains less in a
# larger and sparser frame. One with more independent cycles is almost never narrow enough. From timing random formulas.
_USUAL_OCTETS, _USUAL_VARIABLES, _DOUBLING, _MOST_CYCLES, _ALWAYS_TRIED = 4500, 40, 20, 72, 16
# Both keep doubles, which span e^-708 to e^709, in range: the least weight of an assignment of a leaf, and how far a
# leaf may exceed the tally's unit before that changes.
_SMALLEST_LOGARITHM, _RESCALED_AT = -600.0, 30.0


class Job(NamedTuple):
    """What is asked. ``weights`` has one for each literal, and ``logs`` a row for each variable, by its value."""

    weights: np.ndarray
    logs: np.ndarray
    exact: bool
    marginals: bool
    most_octets: int


TOTALS = np.dtype([("scale", float), ("weight", float), ("leaves", float), ("drawn", np.int64), ("random", np.int64)])


class Tally(NamedTuple):
    """What the leaves so far add up to. Weights are in units of ``exp(scale)``.

    The integer is the sum of ``powers[i] * 2 ** i``. ``trues`` is the weight with which each variable is true. A row
    of ``models`` is drawn from the leaf at which the weight passes its entry in ``targets``, which increase.
    """

    totals: np.ndarray
    work: np.ndarray
    powers: np.ndarray
    trues: np.ndarray
    targets: np.ndarray
    models: np.ndarray


class Leaves(NamedTuple):
    """One thread's scratch. The first octet of ``tables`` and of ``residues`` is the constant 1."""

    order: Order
    steps: LeafSteps
    tables: np.ndarray
    gradients: np.ndarray
    residues: np.ndarray
    ones: np.ndarray
    lanes: np.ndarray
    uniforms: np.ndarray


def new_leaves(n: int, m: int) -> Leaves:
    # Products within a bucket may double what the order foresaw.
    room = 2 * MOST_OCTETS
    tables, gradients, residues = (aligned_empty(8 * room + 8, kind) for kind in (float, float, np.int64))
    tables[:8] = residues[:8] = 1
    lanes = np.zeros(LANE_VARIABLES, np.int64)
    ones = np.ones(2 * n, np.int64)
    return Leaves(
        order=new_order(n),
        steps=new_steps(m, room),
        tables=tables,
        gradients=gradients,
        residues=residues,
        ones=ones,
        lanes=lanes,
        uniforms=np.zeros(n),
    )


@helper
def uniform(totals: np.void) -> float:
    """The next number of the SplitMix64 stream, in [0, 1)."""
    totals["random"] += STRIDE
    return (random_word(totals["random"], int64(0)) >> np.uint64(11)) * 2.0**-53


@inlined
def cycles(stack: Any, frame: int) -> int:
    """The edges of a frame's factor graph less its nodes."""
    edges = 0
    for width in range(2, stack[frame + WIDEST] + 1):
        edges += stack[frame + HEADER + width] * (width - 1)
    return edges - length(stack, frame, VARIABLES)


@helper
def _plan(stack: Any, frame: int, space: Leaves, job: Job) -> int:
    """The last step, or 0 if the frame is too wide, or has weights whose products might underflow."""
    n = length(stack, frame, VARIABLES)
    lightest = 0.0
    if n > _ALWAYS_TRIED and cycles(stack, frame) > _MOST_CYCLES:
        return 0
    most = min(_USUAL_OCTETS * 2.0 ** ((n - _USUAL_VARIABLES) / _DOUBLING), job.most_octets)
    if not make_order(stack, frame, space.order, int64(most)):
        return 0
    for position in range(*span(stack, frame, VARIABLES)):
        lightest += min(job.logs[stack[position], IS_TRUE], job.logs[stack[position], IS_FALSE])
    if lightest < _SMALLEST_LOGARITHM:
        return 0
    for lane in range(LANE_VARIABLES):
        space.lanes[lane] = stack[frame + stack[frame + VARIABLES] + space.order.sequence[lane]] if lane < n else -1
    return make_steps(stack, frame, space.order, space.steps, 2 * MOST_OCTETS)


@inlined
def _run(space: Leaves, last: int, tables: Any, weights: Any) -> Any:
    """The leaf's weight. The lanes' weights are left in the octet after the last table."""
    at = 8 * int64(space.steps.steps[last]["table"])
    forward(space.steps, last, raw(tables), raw(weights))
    weigh_lanes(space.lanes, raw(weights), raw(tables[at + 8 :]))
    return total_of(load_octet(tables, at) * load_octet(tables, at + 8))


@helper
def _add_integer(space: Leaves, last: int, count: float, powers: np.ndarray, free: int) -> int:
    """Add ``count * 2 ** free``, and return the runs that it took to know the count.

    Entries are whole and not negative, so a double below 2^53 is exact, whatever was rounded on other paths.
    A larger count is run again on integers that wrap, which gives its low 64 bits, and the double gives the rest.
    """
    low = int64(count) if count < 2.0**53 else _run(space, last, space.residues, space.ones)
    powers[free] += low & 0xFFFFFFFF
    powers[free + 32] += low >> 32
    powers[free + 64] += round((count - low) * 2.0**-64)
    return count >= 2.0**53


@helper
def _add_marginals(
    space: Leaves, last: int, job: Job, values: np.ndarray, trues: np.ndarray, factor: float, weight: float
) -> None:
    at = 8 * int64(space.steps.steps[last]["table"])
    store(space.gradients, at, load_octet(space.tables, at + 8) * splat_octet(factor))
    backward(space.steps, last, raw(space.tables), raw(space.gradients), raw(job.weights), raw(trues))
    for lane, variable in enumerate(space.lanes):
        for assignment in range(8 if variable >= 0 else 0):
            trues[variable] += (
                (assignment >> lane & 1) * space.gradients[at + assignment] * space.tables[at + assignment]
            )
    for variable, value in enumerate(values):
        trues[variable] += weight * (_prior(job, variable) if value == IS_FREE else value == IS_TRUE)


@inlined
def _prior(job: Job, variable: int) -> float:
    return job.weights[2 * variable] / (job.weights[2 * variable] + job.weights[2 * variable + 1])


@helper
def _draw(
    space: Leaves, last: int, job: Job, values: np.ndarray, totals: np.void, count: float, model: np.ndarray
) -> None:
    """Choose an assignment of the lanes by its weight, and then the summed variables from the last to the first."""
    at = 8 * int64(space.steps.steps[last]["table"])
    rest = uniform(totals) * count
    chosen = 0
    for assignment in range(8):
        weight = space.tables[at + assignment] * space.tables[at + 8 + assignment]
        if weight > 0 and rest >= 0:
            chosen = assignment
            rest -= weight
    for variable, value in enumerate(values):
        space.uniforms[variable] = uniform(totals)
        model[variable] = space.uniforms[variable] < _prior(job, variable) if value == IS_FREE else value == IS_TRUE
    for lane, variable in enumerate(space.lanes):
        if variable >= 0:
            model[variable] = chosen >> lane & 1
    descend(space.steps, last, raw(space.tables), raw(job.weights), chosen, raw(space.uniforms), model)


@helper
def _add_weight(tally: Tally, log_weight: float) -> float:
    """Return the weight in the tally's units, which change if it is far above them."""
    totals = tally.totals[0]
    if log_weight > totals["scale"] + _RESCALED_AT:
        shrinking = math.exp(totals["scale"] - log_weight)
        totals["scale"] = log_weight
        totals["weight"] *= shrinking
        for variable in range(len(tally.trues)):
            tally.trues[variable] *= shrinking
    weight = math.exp(log_weight - totals["scale"])
    totals["weight"] += weight
    return weight


@helper
def try_leaf(
    stack: Any, frame: int, values: np.ndarray, space: Leaves, job: Job, tally: Tally, stands_for: float
) -> bool:
    """Add a frame to the tally if it is narrow enough, and say so. Its work counts ``stands_for`` times."""
    last = _plan(stack, frame, space, job)
    if not last:
        return False
    count = _run(space, last, space.tables, job.weights)
    totals = tally.totals[0]
    runs = 1
    accepted = not job.exact or count < 2.0**EXACT_BITS
    if accepted and count > 0:
        for position in range(*span(stack, frame, VARIABLES)):
            values[stack[position]] = IS_OPEN
        log_weight = math.log(count)
        free = 0
        for variable, value in enumerate(values):
            log_weight += job.logs[np.uint64(variable), np.uint64(value)]
            free += value == IS_FREE
        weight = _add_weight(tally, log_weight)
        if job.exact:
            runs += _add_integer(space, last, count, tally.powers, free)
        if job.marginals:
            _add_marginals(space, last, job, values, tally.trues, weight / count, weight)
            runs += BACKWARD_RUNS
        while totals["drawn"] < len(tally.targets) and tally.targets[totals["drawn"]] < totals["weight"]:
            _draw(space, last, job, values, totals, count, tally.models[totals["drawn"]])
            totals["drawn"] += 1
    totals["leaves"] += stands_for
    tally.work[FILED] += stands_for * length(stack, frame, CLAUSES)
    tally.work[OCTETS] += stands_for * runs * space.steps.steps[last]["table"]
    return accepted
