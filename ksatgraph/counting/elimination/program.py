"""A tree as a list of instructions, with a place in one array for every table."""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph.counting.elimination.network import LEAF_RANK, Network
from ksatgraph.counting.elimination.tree import Tree, postorder
from ksatgraph.counting.elimination.workspace import STEP

# In entries: a cache line.
ALIGNMENT = 8
# A mask is one word.
_BAG_LIMIT = 64


class Program(NamedTuple):
    """Tables are numbered by slot, and ``steps`` are records of the type `workspace.STEP`.

    ``nodes`` is each slot's node of the tree, and ``inputs`` and ``outputs`` are the slots of the leaves and
    roots. ``places`` has, for each index of an input, its bit in the table, or ``~j`` if it is sliced index
    ``j``. ``offsets`` locates each table in an array of ``size`` entries. A program that keeps its tables
    has a second half of slots for their gradients.
    """

    steps: np.ndarray
    nodes: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    places: np.ndarray
    ranks: np.ndarray
    offsets: np.ndarray
    size: int


@helper
def _insert_scope(tree: Tree, node: int, keys: np.ndarray, bag: np.ndarray, count: int) -> int:
    """Add a node's unsliced indices to a bag that is sorted by key. Return the new count."""
    for entry in range(tree.starts[node], tree.starts[node] + tree.ranks[node]):
        key = keys[tree.scopes[entry]]
        position = count
        while position and bag[position - 1] > key:
            position -= 1
        if key >= 0 and not (position and bag[position - 1] == key):
            for later in range(count, position, -1):
                bag[later] = bag[later - 1]
            bag[position] = key
            count += 1
    return count


@helper
def _place(bag: np.ndarray, key: int) -> int:
    position = 0
    while bag[position] != key:
        position += 1
    return position


@helper
def _mask(tree: Tree, node: int, keys: np.ndarray, bag: np.ndarray) -> int:
    mask = 0
    for entry in range(tree.starts[node], tree.starts[node] + tree.ranks[node]):
        if keys[tree.scopes[entry]] >= 0:
            mask |= 1 << _place(bag, keys[tree.scopes[entry]])
    return mask


@helper
def _aligned(offset: int, rank: int) -> int:
    return -(-offset // ALIGNMENT) * ALIGNMENT if rank > LEAF_RANK else offset


@kernel
def _lay_out(steps: np.ndarray, ranks: np.ndarray, outputs: np.ndarray, keep: bool) -> tuple[np.ndarray, int]:
    """Inputs and outputs get places of their own. Other tables go on two stacks that grow towards each other.

    A product goes on the stack that its factors are not on, so nothing is ever moved and no gap opens. A
    gradient lives exactly as long as its table would have, in reversed time, so it can take that place.
    """
    slots = len(ranks)
    side = np.zeros(slots, np.int8)
    stacked = np.zeros(slots, np.bool_)
    for step in steps[::-1]:
        side[step["one"]] = side[step["other"]] = 1 - side[step["product"]]
        stacked[step["product"]] = True
    for slot in outputs:
        stacked[slot] = False
    offsets = np.empty(slots * (1 + keep), np.int64)
    passing = offsets[slots * keep :]
    base = 0
    for position in range(len(offsets)):
        slot = position % slots
        if position < slots * keep or not stacked[slot]:
            offsets[position] = _aligned(base, ranks[slot])
            base = offsets[position] + (1 << ranks[slot])
    base = _aligned(base, _BAG_LIMIT)
    heights = np.zeros(2, np.int64)
    peak = 0
    for step in steps:
        for slot in (step["product"], step["one"], step["other"]):
            if stacked[slot]:
                size = max(1 << ranks[slot], ALIGNMENT)
                made = slot == step["product"]
                if made:
                    passing[slot] = heights[side[slot]] + size * side[slot]
                heights[side[slot]] += size if made else -size
                peak = max(peak, heights[0] + heights[1])
    for slot in range(slots):
        if stacked[slot]:
            passing[slot] = base + (peak - passing[slot] if side[slot] else passing[slot])
    # A vector that is read at the last table may reach past it.
    return offsets, base + peak + ALIGNMENT


@kernel
def build_program(
    tree: Tree, roots: np.ndarray, ends: np.ndarray, sliced: np.ndarray, fast: bool, keep: bool
) -> Program:
    """The program that computes the roots from the nodes where ``ends`` is true.

    A ``fast`` program gives the lowest bits to the indices that are summed last, so that they stay put from
    step to step and long runs of memory are read and written. Any other orders indices as scopes do.
    """
    nodes = postorder(tree.left, tree.right, roots, ends)
    slot_of = np.empty(len(tree.left), np.int32)
    keys = np.empty(tree.indices, np.int64)
    input_count = 0
    for slot, node in enumerate(nodes):
        slot_of[node] = slot
        input_count += ends[node]
        for entry in range(tree.starts[node], tree.starts[node] + tree.ranks[node]):
            keys[tree.scopes[entry]] = ((len(nodes) - slot) * fast << 32) + tree.scopes[entry]
    for position, index in enumerate(sliced):
        keys[index] = ~position
    steps = np.empty(len(nodes) - input_count, STEP)
    inputs = np.empty(input_count, np.int32)
    places = np.zeros((input_count, LEAF_RANK), np.int8)
    ranks = np.empty(len(nodes), np.int8)
    bag = np.empty(_BAG_LIMIT, np.int64)
    step = int64(0)
    for slot, node in enumerate(nodes):
        ranks[slot] = _insert_scope(tree, node, keys, bag, int64(0))
        if ends[node]:
            inputs[slot - step] = slot
            for place in range(min(tree.ranks[node], LEAF_RANK)):
                key = keys[tree.scopes[tree.starts[node] + place]]
                places[slot - step, place] = key if key < 0 else _place(bag, key)
        else:
            count = _insert_scope(tree, tree.left[node], keys, bag, int64(ranks[slot]))
            _insert_scope(tree, tree.right[node], keys, bag, count)
            own = steps[step]
            one = tree.left[node]
            other = tree.right[node]
            own["product"], own["product_mask"] = slot, _mask(tree, node, keys, bag)
            own["one"], own["one_mask"] = slot_of[one], _mask(tree, one, keys, bag)
            own["other"], own["other_mask"] = slot_of[other], _mask(tree, other, keys, bag)
            step += 1
    outputs = np.empty(len(roots), np.int32)
    for position, root in enumerate(roots):
        outputs[position] = slot_of[root]
    offsets, size = _lay_out(steps, ranks, outputs, keep)
    return Program(
        steps=steps, nodes=nodes, inputs=inputs, outputs=outputs, places=places, ranks=ranks, offsets=offsets, size=size
    )


@kernel
def backward_steps(program: Program, network: Network) -> np.ndarray:
    """The steps that give a factor's gradient, as the product's gradient times the other factor.

    Only the inputs that host a variable need theirs.
    """
    gradients = len(program.nodes)
    hosts = np.zeros(len(network.ranks), np.bool_)
    for variable in range(network.variables):
        hosts[network.hosts[variable]] = True
    needed = np.zeros(gradients, np.bool_)
    for slot in program.inputs:
        needed[slot] = hosts[program.nodes[slot]]
    for step in program.steps:
        needed[step["product"]] = needed[step["one"]] | needed[step["other"]]
    steps = np.empty(2 * len(program.steps), STEP)
    count = 0
    for step in program.steps[::-1]:
        one, other = (step["one"], step["one_mask"]), (step["other"], step["other_mask"])
        for factor, partner in ((one, other), (other, one)):
            own = steps[count]
            own["product"], own["product_mask"] = factor[0] + gradients, factor[1]
            own["one"], own["one_mask"] = step["product"] + gradients, step["product_mask"]
            own["other"], own["other_mask"] = partner
            count += needed[factor[0]]
    return steps[:count]
