"""Reading log Z, marginals and samples off the tables of a program that has been run."""

import math

import numpy as np

from ksatgraph._support.jit import helper, kernel
from ksatgraph._support.simd import extract_bits, popcount
from ksatgraph.counting.elimination.machine import index_value
from ksatgraph.counting.elimination.network import Network
from ksatgraph.counting.elimination.program import Program
from ksatgraph.counting.elimination.workspace import LOGARITHMS, Workspace, bag_of

TOLERANCE = 1e-14
"""The relative change from underflow that is let pass."""


@kernel
def log_result(space: Workspace, outputs: np.ndarray) -> tuple[float, float]:
    """The logarithm of the product of the outputs, and of the most that it could be without underflow."""
    exponent = value = most = 0.0
    for slot in outputs:
        entry = space.tables[space.offsets[slot]]
        if space.arithmetic == LOGARITHMS:
            value, most = value + entry, most + entry
        else:
            value, most = value + math.log(entry), most + math.log(entry + space.state[slot]["noise"])
            exponent += space.state[slot]["exponent"]
    return value + exponent * math.log(2), most + exponent * math.log(2)


@helper
def _weight(space: Workspace, one: int, other: int, shift: float) -> float:
    """The product of two entries; for logarithms, over ``exp(shift)``."""
    if space.arithmetic == LOGARITHMS:
        return math.exp(space.tables[one] + space.tables[other] - shift)
    return space.tables[one] * space.tables[other]


@kernel
def seed_gradients(space: Workspace, program: Program) -> None:
    """Begin a backward pass: each output's gradient is 1."""
    for output in program.outputs:
        slot = output + len(program.nodes)
        space.tables[space.offsets[slot]] = space.arithmetic != LOGARITHMS
        state = space.state[slot]
        state["exponent"] = 0.0
        state["high"] = 1.0
        state["low"] = 1.0
        state["noise"] = 0.0


@kernel
def read_marginals(space: Workspace, program: Program, network: Network, piece: int, marginals: np.ndarray) -> bool:
    """After a backward pass, write the probability of 1 of each variable that an input hosts.

    Return whether underflow left all of them sound.
    """
    sound = True
    for position, slot in enumerate(program.inputs):
        leaf = program.nodes[slot]
        table = space.offsets[slot]
        gradient = space.offsets[slot + len(program.nodes)]
        for place in range(network.ranks[leaf]):
            index = network.scopes[leaf, place]
            if index >= network.variables or network.hosts[index] != leaf:
                continue
            shift = -np.inf
            total = 0.0
            true = 0.0
            for entry in range(1 << program.ranks[slot] if space.arithmetic == LOGARITHMS else 0):
                shift = max(shift, space.tables[table + entry] + space.tables[gradient + entry])
            for entry in range(1 << program.ranks[slot]):
                weight = _weight(space, table + entry, gradient + entry, shift)
                total += weight
                true += weight * index_value(entry, program.places[position, place], piece)
            marginals[index] = true / total
            noise = space.state[slot + len(program.nodes)]["noise"] * space.state[slot]["high"]
            sound &= space.arithmetic == LOGARITHMS or noise + 1e-300 < TOLERANCE * total
    return sound


@helper
def _choose_term(space: Workspace, step: np.void, entry: int, uniform: float) -> int:
    """Pick one term of an entry of a product, in proportion to its weight. Return the step's assignment."""
    outer = 0
    rest = step["product_mask"]
    # Spread the bits of the entry over the places that the product has in the bag.
    while rest:
        outer |= (rest & -rest) * (entry & 1)
        entry >>= 1
        rest &= rest - 1
    shift = space.tables[space.offsets[step["product"]] + extract_bits(outer, step["product_mask"])]
    summed = bag_of(step) & ~step["product_mask"]
    inner = chosen = 0
    threshold = np.inf
    # The first pass finds the total weight, and the second the term at which the share ``uniform`` is passed.
    for _ in range(2):
        total = 0.0
        for _ in range(1 << popcount(summed)):
            one = space.offsets[step["one"]] + extract_bits(outer | inner, step["one_mask"])
            weight = _weight(
                space, one, space.offsets[step["other"]] + extract_bits(outer | inner, step["other_mask"]), shift
            )
            total += weight
            chosen = inner if weight > 0 else chosen
            if total > threshold:
                break
            inner = (inner - summed) & summed
        threshold = uniform * total
    return outer | chosen


@kernel
def draw(
    space: Workspace,
    program: Program,
    network: Network,
    piece: int,
    uniforms: np.ndarray,
    rows: np.ndarray,
    models: np.ndarray,
) -> None:
    """Walk down the tree once for each row of ``uniforms``, and write its variables to a row of ``models``."""
    entries = np.zeros(len(program.nodes), np.int64)
    for sample, row in enumerate(rows):
        for position in range(len(program.steps) - 1, -1, -1):
            step = program.steps[position]
            assignment = _choose_term(space, step, entries[step["product"]], uniforms[sample, position])
            entries[step["one"]] = extract_bits(assignment, step["one_mask"])
            entries[step["other"]] = extract_bits(assignment, step["other_mask"])
        for position, slot in enumerate(program.inputs):
            leaf = program.nodes[slot]
            for index in range(network.ranks[leaf]):
                if network.scopes[leaf, index] < network.variables:
                    models[row, network.scopes[leaf, index]] = index_value(
                        entries[slot], program.places[position, index], piece
                    )
