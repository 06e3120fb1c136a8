"""A network: small non-negative tables over binary indices, whose product, summed over all indices, is Z.

Nothing is ever subtracted, so floats cannot cancel and zero is exact. Numbers are given as their logarithms, so that
none is too small to state.
"""

import math
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, kernel

LEAF_RANK = 3
# Doubles span e^-708 to e^709. Entries stay well inside, and the product of two large ones is finite.
_SMALLEST_LOGARITHM = -600.0


class Network(NamedTuple):
    """Table ``t`` is over the increasing indices ``scopes[t, :ranks[t]]``, and each index is in two tables or more.

    Bit ``j`` of a position in ``logs[t]`` is the value of the table's ``j``-th index. Index ``i`` also weighs
    ``fields[i, value]``, which is multiplied into its table ``hosts[i]``. Marginals and samples are of the first
    ``variables`` indices. Its *shape* is all but ``logs`` and ``fields``.
    """

    variables: int
    ranks: np.ndarray
    scopes: np.ndarray
    logs: np.ndarray
    fields: np.ndarray
    hosts: np.ndarray


@helper
def log_entry(network: Network, table: int, position: int) -> float:
    """An entry of a table, with the fields that it hosts."""
    entry = network.logs[table, position]
    for place in range(network.ranks[table]):
        index = network.scopes[table, place]
        if network.hosts[index] == table:
            entry += network.fields[index, position >> place & 1]
    return entry


@helper
def as_float(logarithm: float) -> float:
    """NaN for a number that products of floats should not be trusted with."""
    if logarithm == 0 or logarithm == -np.inf:
        return 1.0 if logarithm == 0 else 0.0
    return math.exp(logarithm) if _SMALLEST_LOGARITHM < logarithm < -_SMALLEST_LOGARITHM / 2 else np.nan


@kernel
def entries_of(network: Network, tables: np.ndarray, logarithms: bool) -> tuple[np.ndarray, bool]:
    """A row for each of some tables, and whether all entries could be given."""
    rows = np.zeros((len(tables), 1 << LEAF_RANK))
    whole = True
    for row, table in enumerate(tables):
        for position in range(1 << network.ranks[table]):
            entry = log_entry(network, table, position)
            entry = rows[row, position] = entry if logarithms else as_float(entry)
            whole &= not math.isnan(entry)
    return rows, whole
