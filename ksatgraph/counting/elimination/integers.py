"""The exact Z of a network whose entries are 0 and 1.

Tables whose entries fit 53 bits are computed in doubles, and the remaining small ones as big integers. A costly
core is run modulo enough primes, and its count is put together by the Chinese remainder theorem.
"""

import functools
import itertools
import math
from collections.abc import Iterable

import gmpy2
import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import kernel
from ksatgraph.counting.elimination.floats import FloatRun
from ksatgraph.counting.elimination.machine import Advance, Machine, Machines
from ksatgraph.counting.elimination.network import LEAF_RANK, Network, entries_of
from ksatgraph.counting.elimination.program import Program, build_program
from ksatgraph.counting.elimination.schedule import NO_INDICES, Part, Schedule
from ksatgraph.counting.elimination.tree import Tree, subtree_costs
from ksatgraph.counting.elimination.workspace import FLOATS, PRIME_LIMIT, RESIDUES, Arithmetic

# Doubles hold whole numbers up to 2^53, and the primes lie just below `PRIME_LIMIT`, which is 2^23.99.
_EXACT_BITS = 52
_BITS_PER_PRIME = 23.9
# Big integers take a Python operation for each term, and primes a kernel for each prime. So a component with more
# operations to a step, or a wider one, goes to the primes, unless doubles are exact for it and it is narrow enough.
_BIG_INTEGER_OPERATIONS_PER_STEP, _BIG_INTEGER_WIDTH, _DOUBLES_WIDTH = 200, 10, 16

Table = list[int]


def primes_needed(bits: float) -> int:
    return math.ceil((bits + 1) / _BITS_PER_PRIME)


@kernel
def _fits_doubles(tree: Tree) -> np.ndarray:
    """Whether each node's entries are certain to be exact in doubles: each is at most 2 to the indices summed."""
    summed = np.zeros(len(tree.left), np.int64)
    for node in range(tree.leaves, len(summed)):
        summed[node] = summed[tree.left[node]] + summed[tree.right[node]] + tree.bags[node] - tree.ranks[node]
    return summed <= _EXACT_BITS


@kernel
def _whole_numbers(program: Program, tables: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The entries of all outputs, one table after another."""
    size = 0
    for slot in program.outputs:
        size += 1 << program.ranks[slot]
    numbers = np.empty(size, np.int64)
    size = 0
    for slot in program.outputs:
        for entry in range(1 << program.ranks[slot]):
            numbers[size] = math.ldexp(tables[program.offsets[slot] + entry], int(state[slot]["exponent"]))
            size += 1
    return numbers


def _in_doubles(network: Network, tree: Tree, roots: np.ndarray, budget: Budget) -> np.ndarray:
    program = build_program(tree, roots, tree.left < 0, NO_INDICES, fast=False, keep=False)
    machine = Machine(program, budget, 1, lambda _: None)
    rows, _ = entries_of(network, program.nodes[program.inputs], False)
    machine.forward(rows, tree.ranks, 0, Arithmetic(FLOATS))
    return _whole_numbers(program, machine.tables, machine.state)


@functools.lru_cache(maxsize=4096)
def _terms(*masks: int) -> list[tuple[int, ...]]:
    """For each assignment of a step's indices, its entry in each of the three tables."""
    bits = np.arange((masks[1] | masks[2]).bit_length())
    assignments = np.arange(2 ** len(bits))[:, None] >> bits & 1
    entries = [assignments[:, mask >> bits & 1 == 1] @ (1 << bits[: mask.bit_count()]) for mask in masks]
    return list(zip(*(column.tolist() for column in entries), strict=True))


def _exact_tables(network: Network, tree: Tree, roots: np.ndarray, small: np.ndarray, budget: Budget) -> list[Table]:
    """The tables of some nodes, in the order of their scopes."""
    if not len(roots):
        return []
    program = build_program(tree, roots, small, NO_INDICES, fast=False, keep=False)
    numbers = _in_doubles(network, tree, program.nodes[program.inputs], budget).tolist()
    ends = np.cumsum(1 << program.ranks[program.inputs].astype(np.int64)).tolist()
    tables = {
        slot: numbers[start:end] for slot, start, end in zip(program.inputs.tolist(), [0, *ends], ends, strict=False)
    }
    zero = gmpy2.mpz(0)
    for product, one, other, *masks in program.steps.tolist():
        budget.check()
        first, second = tables.pop(one), tables.pop(other)
        tables[product] = table = [zero] * (1 << masks[0].bit_count())
        for entry, i, j in _terms(*masks):
            table[entry] += gmpy2.mul(first[i], second[j])
    return [tables[slot] for slot in program.outputs.tolist()]


def balanced_product(factors: Iterable[int]) -> int:
    """A balanced product, which keeps the cost near that of its last multiplication."""
    level = [gmpy2.mpz(1), *map(gmpy2.mpz, factors)]
    while len(level) > 1:
        level = [math.prod(level[start : start + 2]) for start in range(0, len(level), 2)]
    return level[0]


@functools.lru_cache(maxsize=64)
def largest_primes(count: int) -> tuple[int, ...]:
    primes = [PRIME_LIMIT]
    for _ in range(count):
        primes.append(int(gmpy2.prev_prime(primes[-1])))
    return tuple(primes[1:])


def _by_primes(network: Network, tree: Tree, part: Part, small: np.ndarray, budget: Budget, advance: Advance) -> int:
    """A run in floats says how many primes it takes. What divides a whole input is taken out first."""
    pieces = 2 ** len(part.sliced)
    program = build_program(tree, part.roots, tree.left < 0, part.sliced, fast=True, keep=False)
    log_z = np.logaddexp.reduce(FloatRun(network, program, pieces, budget, advance).log_weights())
    if log_z == -math.inf:
        return 0
    program = build_program(tree, part.roots, np.arange(len(small)) < tree.peeled, part.sliced, fast=True, keep=False)
    tables = _exact_tables(network, tree, program.nodes[program.inputs], small, budget)
    divisors = [gmpy2.gcd(*table) for table in tables]
    common = balanced_product(divisors)
    rows = [
        [int(entry // divisor) for entry in table] + [0] * (2**LEAF_RANK - len(table))
        for table, divisor in zip(tables, divisors, strict=True)
    ]
    inputs = np.array(rows, np.int64 if max(map(max, rows)) < 2**62 else object)
    primes = largest_primes(primes_needed(log_z / math.log(2) - common.bit_length() + 1))

    def residue(machine: Machine, run: int) -> int:
        prime = primes[run // pieces]
        centred = (inputs + prime // 2) % prime - prime // 2
        machine.forward(centred.astype(float), tree.ranks, run % pieces, Arithmetic(RESIDUES, float(prime)))
        return int(machine.tables[program.offsets[program.outputs[0]]])

    runs = range(len(primes) * pieces)
    residues = Machines(program, len(runs), budget, advance).map(residue, runs)
    count, modulus = gmpy2.mpz(0), gmpy2.mpz(1)
    # Garner's form of the theorem: add the multiple of the modulus so far that puts the next residue right.
    for prime in primes:
        value = sum(itertools.islice(residues, pieces))
        count += modulus * ((value - count % prime) * pow(modulus % prime, -1, prime) % prime)
        modulus *= prime
    return count * common


def count(network: Network, schedule: Schedule, budget: Budget, advance: Advance) -> int:
    tree = schedule.tree
    factors = []
    small = _fits_doubles(tree)
    operations, _, steps, widths = subtree_costs(tree.left, tree.right, tree.ranks, tree.bags).T
    for part in schedule.parts:
        roots = part.roots
        costly = (operations[roots] > _BIG_INTEGER_OPERATIONS_PER_STEP * steps[roots]) | (
            widths[roots] > _BIG_INTEGER_WIDTH
        )
        costly |= len(part.sliced) > 0
        tiny = small[roots] & (len(part.sliced) == 0) & (~costly | (widths[roots] <= _DOUBLES_WIDTH))
        if tiny.any():
            counts, repeats = np.unique(_in_doubles(network, tree, roots[tiny], budget), return_counts=True)
            factors += [
                gmpy2.mpz(value) ** power for value, power in zip(counts.tolist(), repeats.tolist(), strict=True)
            ]
        factors += [table[0] for table in _exact_tables(network, tree, roots[~tiny & ~costly], small, budget)]
        for root in roots[~tiny & costly]:
            factors.append(_by_primes(network, tree, Part(np.array([root]), part.sliced), small, budget, advance))
    return int(balanced_product(factors))
