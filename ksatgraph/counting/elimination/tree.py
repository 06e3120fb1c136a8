"""Contraction trees: the order in which tables are multiplied in pairs, and what that costs."""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import kernel

POWERS = 2.0 ** np.arange(1000)
# The columns of `subtree_costs`.
_OPERATIONS, _ENTRIES, _STEPS, _WIDTH = range(4)


class Tree(NamedTuple):
    """A forest whose first nodes are the network's tables. Any other is the product of ``left`` and ``right``.

    The indices of node ``t`` are ``scopes[starts[t]:][:ranks[t]]``, increasing; those that no other table
    holds have been summed out. ``bags`` counts the indices of both factors. The nodes below ``peeled`` are
    the network's tables and the products that remove its leaves and chains; the others are the core.
    """

    left: np.ndarray
    right: np.ndarray
    starts: np.ndarray
    ranks: np.ndarray
    bags: np.ndarray
    scopes: np.ndarray
    leaves: int
    peeled: int
    indices: int


@kernel
def postorder(left: np.ndarray, right: np.ndarray, roots: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The nodes under the roots, children first, without descending from a node where ``ends`` is true."""
    order = np.empty(len(left), np.int32)
    # The pending nodes grow from the front of the same array that the finished ones fill from the back.
    pending, done = len(roots), len(order)
    for position in range(pending):
        order[position] = roots[position]
    while pending:
        pending -= 1
        node = order[pending]
        if not ends[node]:
            order[pending], order[pending + 1] = left[node], right[node]
            pending += 2
        done -= 1
        order[done] = node
    return order[done:].copy()


@kernel
def order_children(left: np.ndarray, right: np.ndarray, ranks: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Put first, in place, the child that makes the peak of live entries smaller. Return each node's peak.

    ``nodes`` are all of them, children first.
    """
    peak = np.empty(len(left))
    for node in nodes:
        peak[node] = POWERS[ranks[node]]
        if left[node] >= 0:
            one, other = left[node], right[node]
            if peak[one] - POWERS[ranks[one]] < peak[other] - POWERS[ranks[other]]:
                left[node], right[node] = one, other = other, one
            held = POWERS[ranks[one]]
            peak[node] = max(peak[one], held + peak[other], held + POWERS[ranks[other]] + peak[node])
    return peak


@kernel
def subtree_costs(left: np.ndarray, right: np.ndarray, ranks: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Rows of operations, entries, steps and largest rank under each node, for children numbered first."""
    costs = np.zeros((len(left), 4), np.float32)
    for node in range(len(left)):
        costs[node, _ENTRIES] = POWERS[ranks[node]]
        costs[node, _WIDTH] = ranks[node]
        if left[node] >= 0:
            costs[node, _OPERATIONS] = POWERS[bags[node]]
            costs[node, _STEPS] = 1
            for child in (left[node], right[node]):
                for column in range(_WIDTH):
                    costs[node, column] += costs[child, column]
                costs[node, _WIDTH] = max(costs[node, _WIDTH], costs[child, _WIDTH])
    return costs


@kernel
def index_depths(tree: Tree) -> np.ndarray:
    """How far below its root each index is summed out, for children numbered first."""
    depths = np.zeros(len(tree.left), np.int32)
    by_index = np.zeros(tree.indices, np.int32)
    for node in range(len(depths) - 1, -1, -1):
        if tree.left[node] >= 0:
            depths[tree.left[node]] = depths[tree.right[node]] = depths[node] + 1
    for node in range(len(depths)):
        for entry in range(tree.starts[node], tree.starts[node] + tree.ranks[node]):
            by_index[tree.scopes[entry]] = depths[node]
    return by_index
