"""Branching processes."""

import math
from collections.abc import Callable

import numpy as np

from ksatgraph._support.errors import InputError


def expected_size(mean_offspring: float, depth: int) -> float:
    """The mean number of nodes in generations 0 to ``depth``."""
    if mean_offspring == 1:
        return depth + 1
    if mean_offspring > 1 and depth * math.log(mean_offspring) > 600:
        return math.inf
    return (mean_offspring ** (depth + 1) - 1) / (mean_offspring - 1)


def sample_offspring(offspring: Callable[[int], np.ndarray], mean: float, depth: int, max_nodes: int) -> np.ndarray:
    """Grow a tree, and return the number of children of each node above ``depth``, in breadth-first order.

    ``offspring(count)`` draws for ``count`` nodes, and ``mean`` is the mean of a draw. Raises `InputError`
    if the tree has more than ``max_nodes`` nodes, or has on average.
    """
    if (expected := expected_size(mean, depth)) > max_nodes:
        raise InputError(f"a tree of depth {depth} has {expected:.3g} nodes on average; the limit is {max_nodes:,}")
    generations = [np.zeros(0, np.int64)]
    size = nodes = 1
    while size and len(generations) <= depth:
        generations.append(offspring(size))
        size = int(generations[-1].sum())
        nodes += size
        if nodes > max_nodes:
            raise InputError(f"this tree of depth {depth} grew past the limit of {max_nodes:,} nodes")
    return np.concatenate(generations)
