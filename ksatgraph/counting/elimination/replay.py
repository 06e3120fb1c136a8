"""Running a small schedule again and again while only the network's fields change.

Every table is kept. A run reloads the inputs whose fields differ from the last run's, and repeats only the steps above
them. For the integer, an entry is an octet of residues modulo eight primes, so that one pass serves them all.
"""

import math
import threading
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.simd import extract_bits, load_octet, nearest_whole, popcount, splat_octet, store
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


@helper
def _multiply_residues(tables: np.ndarray, offsets: np.ndarray, step: np.void, primes: np.ndarray) -> None:
    inverse, negated = load_octet(primes, 0), load_octet(primes, 8)
    one, other, summed = offsets[step["one"]], offsets[step["other"]], bag_of(step) & ~step["product_mask"]
    outer = inner = 0
    for entry in range(1 << popcount(step["product_mask"])):
        total = splat_octet(0.0)
        for term in range(1, (1 << popcount(summed)) + 1):
            x = load_octet(tables, 8 * (one + extract_bits(outer | inner, step["one_mask"])))
            total = total + x * load_octet(tables, 8 * (other + extract_bits(outer | inner, step["other_mask"])))
            inner = (inner - summed) & summed
            if not inner or term % (EXACT_TERMS // 2) == 0:
                total = total + nearest_whole(total * inverse) * negated
        store(tables, 8 * (offsets[step["product"]] + entry), total)
        outer = (outer - step["product_mask"]) & step["product_mask"]


@kernel
def _residues(
    layers: np.ndarray, primes: np.ndarray, network: Network, program: Program, memory: _Memory
) -> np.ndarray:
    """Z modulo each prime. A row of ``primes`` has the inverses of a layer's eight, and then their negatives."""
    _mark_changes(network, program, memory)
    residues = np.empty(8 * len(layers))
    for layer, tables in enumerate(layers):
        for position, slot in enumerate(program.inputs):
            for entry in range(1 << program.ranks[slot] if memory.stale[slot] else 0):
                source = source_of(program, position, network.ranks[program.nodes[slot]], int64(entry), int64(0))
                value = as_float(log_entry(network, program.nodes[slot], source))
                store(tables, 8 * (program.offsets[slot] + entry), splat_octet(value))
        for step in program.steps:
            if memory.stale[step["product"]]:
                _multiply_residues(tables, program.offsets, step, primes[layer])
        total = splat_octet(1.0)
        for slot in program.outputs:
            total = total * load_octet(tables, 8 * program.offsets[slot])
            total = total + nearest_whole(total * load_octet(primes[layer], 0)) * load_octet(primes[layer], 8)
        store(residues, 8 * layer, total)
    return residues.astype(np.int64)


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
    """Answers None where it does not apply, and the executor must. ``most_bits`` bounds every integer asked for."""

    def __init__(self, schedule: Schedule, most_bits: float, budget: Budget) -> None:
        self.schedule, self.budget, self._lock = schedule, budget, threading.Lock()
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
    def _integers(self) -> tuple[np.ndarray, _Primes, _Memory]:
        layers = aligned_empty(8 * self._layers * self._program.size).reshape(self._layers, -1)
        return layers, _primes(self._layers), self._new_memory()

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

    @cached_property
    def _backward(self) -> np.ndarray:
        return backward_steps(self._program)

    def marginals(self, network: Network) -> tuple[float, np.ndarray] | None:
        with self._lock:
            if (answer := self._forward(network)) is None:
                return None
            (space, log_z), program, by_variable = answer, self._program, np.zeros(network.variables)
            if log_z == -math.inf:
                return log_z, by_variable
            seed_gradients(space, program)
            run_steps(space, self._backward, 0, _ANY_BAG, math.inf)
            return (log_z, by_variable) if read_marginals(space, program, network, 0, by_variable) else None

    def count(self, network: Network) -> int | None:
        if not self._has_integers:
            return None
        with self._lock:
            layers, primes, memory = self._integers
            return primes.join(_residues(layers, primes.rows, network, self._program, memory))
