"""Simulated annealing of one component's core, by rotations of its contraction tree."""

import math

import numpy as np

from ksatgraph._support.jit import kernel
from ksatgraph._support.simd import popcount
from ksatgraph.counting.elimination.cores import CoreTree, measure
from ksatgraph.counting.elimination.costs import SECONDS_PER_ENTRY, SECONDS_PER_OPERATION
from ksatgraph.counting.elimination.tree import POWERS

STAGES = 32
"""The temperatures of a cooling. A call may end after any of them, so that the budget is checked."""

# A rotation is accepted if new / old <= u^-temperature for a uniform u, which is tabulated at so many values.
_THRESHOLDS = 64
_ENTRY_WEIGHT = SECONDS_PER_ENTRY / SECONDS_PER_OPERATION
# Stages cool geometrically towards the first temperature, and the last few are quenched at the second. Between them
# they trade leaving a poor tree against settling into the nearest good one.
_COLD, _QUENCH, _QUENCH_STAGES = 0.15, 0.01, 2


@kernel
def anneal(core: CoreTree, sweeps: int, hot: float, seed: int, first: int, last: int) -> None:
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
                # One step of a linear congruential generator. Its top bits choose the child, the grandchild and u.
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
                    ranks[inner] = rank
                    bags[inner] = inner_bag
                    bags[node] = outer_bag
