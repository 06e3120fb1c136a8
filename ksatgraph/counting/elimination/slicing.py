"""Slicing: fixing some indices and summing over their values outside, so that tables fit in memory."""

import numpy as np

from ksatgraph.counting.elimination.cores import CoreTree, measure
from ksatgraph.counting.elimination.tree import order_children, postorder


def footprint(core: CoreTree, keep: bool) -> float:
    """The most entries that a core holds at once. With ``keep``, every table stays for a backward pass."""
    ranks, _ = measure(core)
    nodes = postorder(core.left, core.right, np.array([len(ranks) - 1], np.int32), core.left < 0)
    return float(order_children(core.left.copy(), core.right.copy(), ranks, nodes)[-1] + keep * np.sum(2.0**ranks))


def slice_best_index(core: CoreTree) -> int:
    """Remove from the core, in place, the index that is in most of the large tables and costly products."""
    ranks, bags = measure(core)
    members = np.unpackbits(core.sets.view(np.uint8), axis=1, bitorder="little")
    products = core.left >= 0
    sizes = 4.0**ranks
    work = 2.0 ** bags[products]
    in_bag = members[core.left[products]] | members[core.right[products]]
    bit = int(np.argmax(sizes @ members / sizes.sum() + work @ in_bag / work.sum()))
    core.sets.view(np.uint64)[:, bit // 64] &= ~np.uint64(1 << bit % 64)
    return bit
