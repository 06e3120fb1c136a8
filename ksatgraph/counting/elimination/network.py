"""A formula as a network of small non-negative tables, whose product, summed over all indices, is Z.

A clause of up to three literals is one table. A wider one is a chain of OR gates, each with a new index for
its output. Nothing is ever subtracted, so floats cannot cancel and zero is exact.
"""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, kernel

LEAF_RANK = 3
FORBIDDEN, ALLOWED, VIOLATED = range(3)


class Network(NamedTuple):
    """Table ``t`` is over the increasing indices ``scopes[t, :ranks[t]]``, and each index is in two or more.

    Indices below ``variables`` are variables, the others gates. Bit ``j`` of an entry's position is the
    value of the ``j``-th index, and ``codes`` says which of the three weights the entry has.
    """

    variables: int
    indices: int
    ranks: np.ndarray
    scopes: np.ndarray
    codes: np.ndarray


@helper
def _fill(scope: np.ndarray, codes: np.ndarray, inputs: np.ndarray, count: int, gate: int) -> int:
    """Write the table of a clause, or of a gate if ``gate`` is its index. Return its rank."""
    falsifying = 0
    for literal in inputs[:count]:
        place = 0
        for other in inputs[:count]:
            place += abs(other) < abs(literal)
        scope[place] = abs(literal) - 1
        falsifying |= (literal < 0) << place
    if gate < 0:
        for entry in range(1 << count):
            codes[entry] = VIOLATED if entry == falsifying else ALLOWED
        return count
    scope[count] = gate
    for entry in range(1 << count):
        codes[entry + ((entry != falsifying) << count)] = ALLOWED
    return count + 1


@kernel
def build_network(n: int, starts: np.ndarray, literals: np.ndarray) -> Network:
    """The network of clauses in which every variable occurs."""
    degree = np.zeros(n, np.int32)
    for literal in literals:
        degree[abs(literal) - 1] += 1
    tables = len(starts) - 1
    for clause in range(len(starts) - 1):
        tables += max(0, starts[clause + 1] - starts[clause] - LEAF_RANK)
    for variable in range(n):
        tables += degree[variable] == 1
    ranks = np.empty(tables, np.int32)
    scopes = np.zeros((tables, LEAF_RANK), np.int32)
    codes = np.zeros((tables, 1 << LEAF_RANK), np.int8)
    inputs = np.empty(LEAF_RANK, np.int32)
    table, indices = 0, n
    for clause in range(len(starts) - 1):
        count = 0
        for entry in range(starts[clause], starts[clause + 1]):
            inputs[count] = literals[entry]
            count += 1
            if count == 2 and starts[clause + 1] - entry > 2:
                ranks[table] = _fill(scopes[table], codes[table], inputs, count, indices)
                table, indices = table + 1, indices + 1
                inputs[0], count = indices, 1
        ranks[table] = _fill(scopes[table], codes[table], inputs, count, -1)
        table += 1
    for variable in range(n):
        if degree[variable] == 1:
            ranks[table], scopes[table, 0], codes[table, 0], codes[table, 1] = 1, variable, ALLOWED, ALLOWED
            table += 1
    return Network(n, indices, ranks, scopes, codes)
