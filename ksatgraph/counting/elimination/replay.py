"""Running a small schedule again and again while only the network's fields change.

Every table is kept. A run reloads the inputs whose fields differ from the last run's, and repeats only the steps above
them. For the integer, an entry is an octet of residues modulo eight primes, so that one pass serves them all.
"""

import math
import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.simd import load_octet, splat_octet, store
from ksatgraph.counting.elimination.contraction import run_steps
from ksatgraph.counting.elimination.integers import primes_needed
from ksatgraph.counting.elimination.machine import Machine, load_input, source_of
from ksatgraph.counting.elimination.network import LEAF_RANK, Network, as_float, log_entry
from ksatgraph.counting.elimination.octets import PrimeOctets, multiply_residues, prime_octets, reduced_octet
from ksatgraph.counting.elimination.program import Program, backward_steps, build_program
from ksatgraph.counting.elimination.readings import TOLERANCE, log_result, read_marginals, seed_gradients
from ksatgraph.counting.elimination.schedule import NO_INDICES, Schedule
from ksatgraph.counting.elimination.workspace import Workspace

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
    row = np.empty(1 << LEAF_RANK)
    representable = True
    for position, slot in enumerate(program.inputs):
        if memory.stale[slot]:
            table = program.nodes[slot]
            for entry in range(1 << network.ranks[table]):
                row[entry] = as_float(log_entry(network, table, entry))
                representable &= not math.isnan(row[entry])
            load_input(space, program, position, row, network.ranks[table], int64(0))
    steps = np.empty(len(program.steps) + 1, program.steps.dtype)
    count = 0
    for step in program.steps:
        if memory.stale[step["product"]]:
            steps[count] = step
            count += 1
    return steps[:count], representable


@kernel
def _residues(
    layers: np.ndarray, primes: np.ndarray, lone: np.ndarray, network: Network, program: Program, memory: _Memory
) -> tuple[np.ndarray, int]:
    """Z as its residues times a power of two. ``primes`` has the `PrimeOctets.rows`, one for each layer.

    The power comes from the ``lone`` outputs, which sum a single index, and so needs no primes.
    """
    _mark_changes(network, program, memory)
    residues = np.empty(8 * len(layers))
    twos = 0
    for layer, tables in enumerate(layers):
        for position, slot in enumerate(program.inputs):
            for entry in range(1 << program.ranks[slot] if memory.stale[slot] else 0):
                source = source_of(program, position, network.ranks[program.nodes[slot]], int64(entry), int64(0))
                value = as_float(log_entry(network, program.nodes[slot], source))
                store(tables, 8 * (program.offsets[slot] + entry), splat_octet(value))
        for step in program.steps:
            if memory.stale[step["product"]]:
                multiply_residues(tables, program.offsets, step, primes[layer])
        total = splat_octet(1.0)
        twos = 0
        for position, slot in enumerate(program.outputs):
            if lone[position] and tables[8 * program.offsets[slot]] == 2:
                twos += 1
            else:
                total = reduced_octet(total * load_octet(tables, 8 * program.offsets[slot]), primes[layer])
        store(residues, 8 * layer, total)
    return residues.astype(np.int64), twos


class Replay:
    """Answers None where it does not apply, and the executor must.

    ``most_bits`` bounds every integer asked for, less a bit for each index that only tables of ones hold.
    """

    def __init__(self, schedule: Schedule, most_bits: float, budget: Budget) -> None:
        self.schedule = schedule
        self.budget = budget
        self._lock = threading.Lock()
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
        tree = self.schedule.tree
        roots = np.concatenate([part.roots for part in self.schedule.parts])
        return build_program(tree, roots, tree.left < 0, NO_INDICES, fast=True, keep=True)

    def _new_memory(self) -> _Memory:
        """Fields of NaN say that nothing has been run."""
        program = self._program
        fields = np.full((self.schedule.tree.indices, 2), np.nan)
        return _Memory(
            fields=fields, stale=np.ones(len(program.nodes), bool), positions=np.argsort(program.nodes[program.inputs])
        )

    @cached_property
    def _floats(self) -> tuple[Machine, _Memory]:
        return Machine(self._program, self.budget, 1, lambda _: None), self._new_memory()

    @cached_property
    def _integers(self) -> tuple[np.ndarray, PrimeOctets, np.ndarray, _Memory]:
        layers = aligned_empty(8 * self._layers * self._program.size).reshape(self._layers, -1)
        tree = self.schedule.tree
        roots = self._program.nodes[self._program.outputs]
        lone = (tree.bags[roots] == 1) & (np.maximum(tree.left[roots], tree.right[roots]) < tree.leaves)
        return layers, prime_octets(self._layers), lone, self._new_memory()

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
            space, log_z = answer
            program = self._program
            by_variable = np.zeros(network.variables)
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
