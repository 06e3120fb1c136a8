"""Simulated annealing of one component's core, by rotations of its contraction tree."""

import math
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, kernel
from ksatgraph._support.simd import popcount
from ksatgraph.counting.elimination.costs import SECONDS_PER_ENTRY, SECONDS_PER_OPERATION
from ksatgraph.counting.elimination.tree import POWERS, Tree, postorder

STAGES = 32
_THRESHOLDS = 64
_ENTRY_WEIGHT = SECONDS_PER_ENTRY / SECONDS_PER_OPERATION
_COLD, _QUENCH, _QUENCH_STAGES = 0.15, 0.01, 2


class Core(NamedTuple):
    """A tree with its own numbering, whose root is last. Row ``t`` of ``sets`` has a bit for each index of ``t``."""

    left: np.ndarray
    right: np.ndarray
    sets: np.ndarray

    def copy(self) -> "Core":
        return Core(self.left.copy(), self.right.copy(), self.sets.copy())


@kernel
def extract_core(tree: Tree, nodes: np.ndarray) -> tuple[Core, np.ndarray]:
    """The core of one component, from its nodes in postorder, and the index that each bit stands for."""
    local = np.empty(len(tree.left), np.int32)
    names = np.empty(3 * len(nodes), np.int32)
    count = 0
    for position, node in enumerate(nodes):
        local[node] = position
        if node < tree.peeled:
            for place in range(tree.ranks[node]):
                names[count] = tree.scopes[tree.starts[node] + place]
                count += 1
    names = np.unique(names[:count])
    left, right = np.full(len(nodes), -1, np.int32), np.full(len(nodes), -1, np.int32)
    sets = np.zeros((len(nodes), (len(names) + 63) // 64), np.int64)
    for position, node in enumerate(nodes):
        if node >= tree.peeled:
            left[position], right[position] = local[tree.left[node]], local[tree.right[node]]
        for place in range(tree.ranks[node]):
            bit = np.searchsorted(names, tree.scopes[tree.starts[node] + place])
            sets[position, bit >> 6] |= 1 << (bit & 63)
    return Core(left, right, sets), names


@helper
def _union_size(sets: np.ndarray, one: int, other: int) -> int:
    size = 0
    for word in range(sets.shape[1]):
        size += popcount(sets[one, word] | sets[other, word])
    return size


@kernel
def measure(core: Core) -> tuple[np.ndarray, np.ndarray]:
    """The rank and the bag of each node; a leaf's bag is 0."""
    ranks, bags = np.zeros(len(core.left), np.int32), np.zeros(len(core.left), np.int32)
    for node in range(len(ranks)):
        ranks[node] = _union_size(core.sets, node, node)
        if core.left[node] >= 0:
            bags[node] = _union_size(core.sets, core.left[node], core.right[node])
    return ranks, bags


@kernel
def anneal(core: Core, sweeps: int, hot: float, seed: int, first: int, last: int) -> None:
    """Run stages ``first`` to ``last`` of a cooling that tries ``sweeps`` rotations at every product, in place.

    A rotation turns ``(kept raised) lowered`` into ``(kept lowered) raised``. It changes one table and two
    bags. Its energy is the logarithm of their cost, so that large and small products anneal at once.
    """
    left, right, sets = core
    ranks, bags = measure(core)
    products = np.flatnonzero(left >= 0)
    thresholds = np.empty(_THRESHOLDS)
    for stage in range(first, last):
        random = (seed * STAGES + stage) * 2862933555777941757 + 1
        temperature = hot * (_COLD / hot) ** (stage / STAGES) if stage < STAGES - _QUENCH_STAGES else _QUENCH
        for position in range(_THRESHOLDS):
            thresholds[position] = math.pow((position + 0.5) / _THRESHOLDS, -temperature)
        for _ in range(sweeps // STAGES):
            for node in products:
                random = random * 6364136223846793005 + 1442695040888963407
                inner, lowered = left[node], right[node]
                if left[inner] < 0 or (left[lowered] >= 0 and random < 0):
                    inner, lowered = lowered, inner
                kept, raised = left[inner], right[inner]
                if kept < 0:
                    continue
                if random & (1 << 62):
                    kept, raised = raised, kept
                inner_bag = rank = outer_bag = 0
                for word in range(sets.shape[1]):
                    joined = sets[kept, word] | sets[lowered, word]
                    open_indices = joined & (sets[raised, word] | sets[node, word])
                    inner_bag += popcount(joined)
                    rank += popcount(open_indices)
                    outer_bag += popcount(open_indices | sets[raised, word])
                old = POWERS[bags[inner]] + POWERS[bags[node]] + _ENTRY_WEIGHT * POWERS[ranks[inner]]
                new = POWERS[inner_bag] + POWERS[outer_bag] + _ENTRY_WEIGHT * POWERS[rank]
                if new <= old * thresholds[(random >> 50) & (_THRESHOLDS - 1)]:
                    for word in range(sets.shape[1]):
                        joined = sets[kept, word] | sets[lowered, word]
                        sets[inner, word] = joined & (sets[raised, word] | sets[node, word])
                    left[inner], right[inner], left[node], right[node] = kept, lowered, inner, raised
                    ranks[inner], bags[inner], bags[node] = rank, inner_bag, outer_bag


@kernel
def graft_core(tree: Tree, core: Core, nodes: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Write a core back over the nodes that it came from, children numbered first. Return the longer scopes."""
    ranks, bags = measure(core)
    order = postorder(core.left, core.right, np.full(1, len(nodes) - 1, np.int32), core.left < 0)
    numbers = np.sort(nodes[core.left >= 0])
    renamed = nodes.copy()
    scopes = np.concatenate((tree.scopes, np.empty(ranks.sum(), np.int32)))
    entry = len(tree.scopes)
    for count, local in enumerate(order[core.left[order] >= 0]):
        node = renamed[local] = numbers[count]
        tree.left[node], tree.right[node] = renamed[core.left[local]], renamed[core.right[local]]
        tree.starts[node], tree.ranks[node], tree.bags[node] = entry, ranks[local], bags[local]
        for word in range(core.sets.shape[1]):
            bits = core.sets[local, word]
            while bits:
                scopes[entry] = names[64 * word + popcount((bits & -bits) - 1)]
                entry, bits = entry + 1, bits & (bits - 1)
    return scopes[:entry]
