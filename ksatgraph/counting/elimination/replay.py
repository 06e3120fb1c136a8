"""Running a small schedule again and again while only the network's fields change.

Every table is kept. A run reloads the inputs whose fields differ from the last run's, and repeats only the steps above
them. For the integer, an entry is an octet of residues modulo eight primes, so that one pass serves them all.
"""

import math
import threading
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, inlined, int64, kernel
from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.simd import extract_bits, load_octet, nearest_whole, popcount, raw, splat_octet, store
from ksatgraph.counting.elimination.contraction import run_steps
from ksatgraph.counting.elimination.integers import largest_primes, primes_needed
from ksatgraph.counting.elimination.machine import Machine, load_input, source_of
from ksatgraph.counting.elimination.network import LEAF_RANK, Network, as_float, log_entry
from ksatgraph.counting.elimination.program import Program, backward_steps, build_program
from ksatgraph.counting.elimination.readings import TOLERANCE, log_result, read_marginals, seed_gradients
from ksatgraph.counting.elimination.schedule import NO_INDICES, Schedule
from ksatgraph.counting.elimination.workspace import EXACT_TERMS, Workspace, bag_of

# Past these operations a run takes milliseconds, and the executor's own overhead no longer counts.
_MOST_OPERATIONS, _MOST_OCTETS = 2**22, 2**20
_ANY_BAG = 64


class _Memory(NamedTuple):
    """The ``fields`` of the last run, which slots are ``stale``, and where each table of the network is an input."""

    fields: np.ndarray
    stale: np.ndarray
    positions: np.ndarray


@helper
def _mark_changes(network: Network, program: Program, memory: _Memory) -> None:
    """Mark the inputs whose fields have changed, and every table above them."""
    memory.stale[:] = math.isnan(memory.fields[0, 0])
    for index, table in enumerate(network.hosts):
        for value in range(2):
            if memory.fields[index, value] != network.fields[index, value]:
                memory.fields[index, value] = network.fields[index, value]
                memory.stale[program.inputs[memory.positions[table]]] = True
    for step in program.steps:
        memory.stale[step["product"]] = memory.stale[step["one"]] | memory.stale[step["other"]]


@kernel
def _reload(space: Workspace, network: Network, program: Program, memory: _Memory) -> tuple[np.ndarray, bool]:
    """Load the changed inputs. Return the steps to repeat, and whether floats could hold every entry."""
    _mark_changes(network, program, memory)
    row, representable = np.empty(1 << LEAF_RANK), True
    for position, slot in enumerate(program.inputs):
        if memory.stale[slot]:
            table = program.nodes[slot]
            for entry in range(1 << network.ranks[table]):
                row[entry] = as_float(log_entry(network, table, entry))
                representable &= not math.isnan(row[entry])
            load_input(space, program, position, row, network.ranks[table], int64(0))
    steps, count = np.empty(len(program.steps) + 1, program.steps.dtype), 0
    for step in program.steps:
        if memory.stale[step["product"]]:
            steps[count], count = step, count + 1
    return steps[:count], representable


@inlined
def _reduced(octet: Any, primes: np.ndarray) -> Any:
    return octet + nearest_whole(octet * load_octet(primes, 0)) * load_octet(primes, 8)


@helper
def _multiply_residues(tables: np.ndarray, offsets: np.ndarray, step: np.void, primes: np.ndarray) -> None:
    """Four entries at a time: two rows, by an index that only one factor has, and two columns, by one of the other's.

    Where there is no such index, the two coincide.
    """
    kept, one_mask, other_mask, entries = step["product_mask"], step["one_mask"], step["other_mask"], raw(tables)
    row, column, summed = kept & ~other_mask, kept & ~one_mask, bag_of(step) & ~kept
    row, column, terms = row & -row, column & -column, 1 << popcount(summed)
    next_row, next_column = 8 * extract_bits(row, one_mask), 8 * extract_bits(column, other_mask)
    rest, outer, inner = kept & ~row & ~column, 0, 0
    for _ in range(1 << popcount(rest)):
        one = offsets[step["one"]] + extract_bits(outer, one_mask)
        other = offsets[step["other"]] + extract_bits(outer, other_mask)
        first = beside = below = last = splat_octet(0.0)
        for _ in range(0, terms, EXACT_TERMS):
            for _ in range(min(terms, EXACT_TERMS)):
                i, j = 8 * (one + extract_bits(inner, one_mask)), 8 * (other + extract_bits(inner, other_mask))
                upper, lower = load_octet(entries, i), load_octet(entries, i + next_row)
                left, right = load_octet(entries, j), load_octet(entries, j + next_column)
                first, beside = first + upper * left, beside + upper * right
                below, last = below + lower * left, last + lower * right
                inner = (inner - summed) & summed
            first, beside = _reduced(first, primes), _reduced(beside, primes)
            below, last = _reduced(below, primes), _reduced(last, primes)
        for bits, total in ((int64(0), first), (column, beside), (row, below), (row | column, last)):
            store(entries, 8 * (offsets[step["product"]] + extract_bits(outer | bits, kept)), total)
        outer = (outer - rest) & rest


@kernel
def _residues(
    layers: np.ndarray, primes: np.ndarray, lone: np.ndarray, network: Network, program: Program, memory: _Memory
) -> tuple[np.ndarray, int]:
    """Z as its residues times a power of two. A row of ``primes`` has a layer's inverses, and then their negatives.

    The power comes from the ``lone`` outputs, which sum a single index, and so needs no primes.
    """
    _mark_changes(network, program, memory)
    residues, twos = np.empty(8 * len(layers)), 0
    for layer, tables in enumerate(layers):
        for position, slot in enumerate(program.inputs):
            for entry in range(1 << program.ranks[slot] if memory.stale[slot] else 0):
                source = source_of(program, position, network.ranks[program.nodes[slot]], int64(entry), int64(0))
                value = as_float(log_entry(network, program.nodes[slot], source))
                store(tables, 8 * (program.offsets[slot] + entry), splat_octet(value))
        for step in program.steps:
            if memory.stale[step["product"]]:
                _multiply_residues(tables, program.offsets, step, primes[layer])
        total, twos = splat_octet(1.0), 0
        for position, slot in enumerate(program.outputs):
            if lone[position] and tables[8 * program.offsets[slot]] == 2:
                twos += 1
            else:
                total = _reduced(total * load_octet(tables, 8 * program.offsets[slot]), primes[layer])
        store(residues, 8 * layer, total)
    return residues.astype(np.int64), twos


class _Primes(NamedTuple):
    """Some octets of primes as `_residues` takes them, and the Chinese remainder theorem for them."""

    rows: np.ndarray
    modulus: int
    basis: list[int]

    def join(self, residues: np.ndarray) -> int:
        return sum(map(int.__mul__, residues.tolist(), self.basis)) % self.modulus


@lru_cache(maxsize=16)
def _primes(layers: int) -> _Primes:
    primes = largest_primes(8 * layers)
    rows, modulus = np.reshape(primes, (layers, 8)), math.prod(primes)
    basis = [modulus // prime * pow(modulus // prime, -1, prime) for prime in primes]
    return _Primes(np.hstack([1 / rows, -rows]), modulus, basis)


class Replay:
    """Answers None where it does not apply, and the executor must.

    ``most_bits`` bounds every integer asked for, less a bit for each index that only tables of ones hold.
    """

    def __init__(self, schedule: Schedule, most_bits: float, budget: Budget) -> None:
        self.schedule, self.budget, self._lock = schedule, budget, threading.Lock()
        self._backward: np.ndarray | None = None
        self._layers = math.ceil(primes_needed(most_bits) / 8)
        self._has_integers = schedule.operations * self._layers <= _MOST_OCTETS

    @staticmethod
    def suits(schedule: Schedule, budget: Budget) -> bool:
        """It holds some tens of megabytes at most."""
        roomy = (budget.requested_memory or math.inf) >= 2 * 64 * _MOST_OCTETS
        return roomy and not any(part.sliced for part in schedule.heavy) and 0 < schedule.operations <= _MOST_OPERATIONS

    @cached_property
    def _program(self) -> Program:
        tree, roots = self.schedule.tree, np.concatenate([part.roots for part in self.schedule.parts])
        return build_program(tree, roots, tree.left < 0, NO_INDICES, True, True)

    def _new_memory(self) -> _Memory:
        """Fields of NaN say that nothing has been run."""
        program = self._program
        fields = np.full((self.schedule.tree.indices, 2), np.nan)
        return _Memory(fields, np.ones(len(program.nodes), bool), np.argsort(program.nodes[program.inputs]))

    @cached_property
    def _floats(self) -> tuple[Machine, _Memory]:
        return Machine(self._program, self.budget, 1, lambda _: None), self._new_memory()

    @cached_property
    def _integers(self) -> tuple[np.ndarray, _Primes, np.ndarray, _Memory]:
        layers = aligned_empty(8 * self._layers * self._program.size).reshape(self._layers, -1)
        tree, roots = self.schedule.tree, self._program.nodes[self._program.outputs]
        lone = (tree.bags[roots] == 1) & (np.maximum(tree.left[roots], tree.right[roots]) < tree.leaves)
        return layers, _primes(self._layers), lone, self._new_memory()

    def _forward(self, network: Network) -> tuple[Workspace, float] | None:
        machine, memory = self._floats
        # If Ctrl-C or an entry out of range cuts this short, the next run must begin afresh.
        del self._floats
        steps, representable = _reload(space := machine.workspace(), network, self._program, memory)
        if not representable:
            return None
        run_steps(space, steps, 0, _ANY_BAG, math.inf)
        self._floats = machine, memory
        value, most = log_result(space, self._program.outputs)
        return (space, value) if most <= value + TOLERANCE else None

    def log_partition(self, network: Network) -> float | None:
        with self._lock:
            answer = self._forward(network)
        return None if answer is None else answer[1]

    def marginals(self, network: Network) -> tuple[float, np.ndarray] | None:
        with self._lock:
            if (answer := self._forward(network)) is None:
                return None
            (space, log_z), program, by_variable = answer, self._program, np.zeros(network.variables)
            if log_z == -math.inf:
                return log_z, by_variable
            self._backward = backward_steps(program, network) if self._backward is None else self._backward
            seed_gradients(space, program)
            run_steps(space, self._backward, 0, _ANY_BAG, math.inf)
            return (log_z, by_variable) if read_marginals(space, program, network, 0, by_variable) else None

    def count(self, network: Network) -> int | None:
        if not self._has_integers:
            return None
        with self._lock:
            layers, primes, lone, memory = self._integers
            residues, twos = _residues(layers, primes.rows, lone, network, self._program, memory)
        return primes.join(residues) << twos
