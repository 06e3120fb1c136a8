"""Running a leaf's steps: forward for its weight, backward for marginals, and downward for a sample.

``weights`` has a number for each literal, and the type of the tables: doubles, or integers, which wrap at 2^64.
"""

from typing import Any

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.simd import extract_bits, keep, load_octet, raw_bytes, splat_octet, store, total_of
from ksatgraph.counting.branching.leaf_steps import LeafSteps


@inlined
def _starts(steps: np.ndarray, step: np.void) -> tuple[int, int]:
    """Where the tables of a step's two factors begin, in octets."""
    return int64(steps[np.uint64(step["one"])]["table"]), int64(steps[np.uint64(step["other"])]["table"])


@inlined
def _allowed(truths: Any, step: np.void, assignment: int) -> int:
    return truths[step["allowed"] + assignment] if step["allowed"] >= 0 else np.uint8(255)  # type: ignore[return-value]


@inlined
def _assignment(step: np.void, entry: int) -> int:
    """Of the bag, for an entry of the product and a summed variable that is false.

    Adding the bits from ``summed`` upward to themselves shifts them by one, which opens a 0 in its place.
    """
    return entry + (entry & -int64(step["summed"]))


@helper
def forward(work: LeafSteps, last: int, tables: Any, weights: Any) -> None:
    """Fill each step's table: an entry is the weighted sum, over its variable, of the masked product of two octets.

    Extracting a factor's mask from an assignment of the bag gives that factor's entry. The entry for a true variable
    lies a fixed distance after that for a false one.
    """
    truths = raw_bytes(work.allowed)
    for number in range(1, last + 1):
        step = work.steps[np.uint64(number)]
        one_mask, other_mask, summed = int64(step["one_mask"]), int64(step["other_mask"]), int64(step["summed"])
        one, other = _starts(work.steps, step)
        table = int64(step["table"])
        allowed = int64(step["allowed"])
        if not summed:
            for entry in range(step["size"]):
                product = load_octet(tables, 8 * (one + extract_bits(entry, one_mask)))
                product = product * load_octet(tables, 8 * (other + extract_bits(entry, other_mask)))
                store(tables, 8 * (table + entry), keep(product, _allowed(truths, step, entry)))
            continue
        if_true, if_false = splat_octet(weights[2 * step["variable"]]), splat_octet(weights[2 * step["variable"] + 1])
        one_true, other_true = 8 * extract_bits(summed, one_mask), 8 * extract_bits(summed, other_mask)
        for entry in range(step["size"]):
            false = entry + (entry & -summed)
            i = 8 * (one + extract_bits(false, one_mask))
            low, high = load_octet(tables, i) * if_false, load_octet(tables, i + one_true) * if_true
            if other:
                j = 8 * (other + extract_bits(false, other_mask))
                low, high = low * load_octet(tables, j), high * load_octet(tables, j + other_true)
            low, high = keep(low, truths[allowed + false]), keep(high, truths[allowed + false + summed])
            store(tables, 8 * (table + entry), low + high)


@helper
def weigh_lanes(lanes: np.ndarray, weights: Any, octet: Any) -> None:
    """Write the weight of each assignment of the lane variables. A lane that has none, -1, is only ever false."""
    for assignment in range(8):
        octet[assignment] = 1
        for lane, variable in enumerate(lanes):
            true = assignment >> lane & 1
            octet[assignment] *= weights[2 * variable + 1 - true] if variable >= 0 else 1 - true


@inlined
def _factors(steps: np.ndarray, step: np.void, assignment: int) -> tuple[int, int]:
    """Where the octets of a step's two factors begin for an assignment of its bag."""
    one, other = _starts(steps, step)
    one, other = one + extract_bits(assignment, step["one_mask"]), other + extract_bits(assignment, step["other_mask"])
    return 8 * one, 8 * other


@helper
def backward(work: LeafSteps, last: int, tables: Any, gradients: Any, weights: Any, trues: Any) -> None:
    """Add to ``trues`` the weight with which each summed variable is true. The last table's gradient must be set.

    Steps run in reverse. An entry's gradient times one factor is added to the other's gradient, and times both it is
    the weight of that term in the whole leaf.
    """
    truths = raw_bytes(work.allowed)
    for octet in range(work.steps[last]["table"]):
        store(gradients, 8 * octet, splat_octet(0.0))
    for number in range(last, 0, -1):
        step = work.steps[np.uint64(number)]
        for true in range(2 if step["summed"] else 1):
            weight = splat_octet(weights[2 * step["variable"] + 1 - true] if step["summed"] else 1.0)
            total = splat_octet(0.0)
            for entry in range(step["size"]):
                assignment = _assignment(step, entry) + true * step["summed"]
                i, j = _factors(work.steps, step, assignment)
                passed = load_octet(gradients, 8 * (step["table"] + entry)) * weight
                passed = keep(passed, _allowed(truths, step, assignment))
                for_one = passed * load_octet(tables, j)
                one = load_octet(tables, i)
                store(gradients, i, load_octet(gradients, i) + for_one)
                if j:
                    store(gradients, j, load_octet(gradients, j) + passed * one)
                total = total + for_one * one
            if true:
                trues[step["variable"]] += total_of(total)


@helper
def descend(work: LeafSteps, last: int, tables: Any, weights: Any, lane: int, uniforms: Any, model: np.ndarray) -> None:
    """Draw the summed variables, given the lanes' assignment, with a uniform number for each variable."""
    steps = work.steps
    truths = raw_bytes(work.allowed)
    steps[last]["entry"] = 0
    for number in range(last, 0, -1):
        step = steps[number]
        assignment = _assignment(step, int64(step["entry"]))
        if step["summed"]:
            i, j = _factors(steps, step, assignment + step["summed"])
            true = tables[i + lane] * weights[2 * step["variable"]] * tables[j + lane]
            true *= _allowed(truths, step, assignment + step["summed"]) >> lane & 1
            # The product is computed as `forward` did, so a share of 1 is exactly 1.
            model[step["variable"]] = (
                uniforms[step["variable"]] < true / tables[8 * (step["table"] + step["entry"]) + lane]
            )
            assignment += step["summed"] * model[step["variable"]]
        steps[step["one"]]["entry"] = extract_bits(assignment, step["one_mask"])
        steps[step["other"]]["entry"] = extract_bits(assignment, step["other_mask"])
