"""log Z, marginals and samples of one part of a schedule, in floating point.

Floats are tried first. If underflow may have mattered, the part is run again on logarithms.
"""

import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.seeds import generator, resolve_seed
from ksatgraph.counting.elimination import readings
from ksatgraph.counting.elimination.machine import Advance, Machine, Machines
from ksatgraph.counting.elimination.network import Network, entries_of
from ksatgraph.counting.elimination.program import Program
from ksatgraph.counting.elimination.readings import TOLERANCE
from ksatgraph.counting.elimination.workspace import FLOATS, LOGARITHMS, Arithmetic

# The terms that one call may visit for its samples, so that it ends within a fraction of a second.
_SAMPLED_TERMS = 2**22


class FloatRun:
    """A program with ``slices`` slices, on its machines."""

    def __init__(self, network: Network, program: Program, slices: int, budget: Budget, advance: Advance) -> None:
        self.network = network
        self.program = program
        self.budget = budget
        self.pieces = range(slices)
        self.machines = Machines(program, slices, budget, advance)
        self.leaves = program.nodes[program.inputs]
        if not self._use(FLOATS):
            self._use(LOGARITHMS)

    def _use(self, kind: int) -> bool:
        self.arithmetic = Arithmetic(kind)
        self.rows, representable = entries_of(self.network, self.leaves, kind == LOGARITHMS)
        return representable

    def _forward(self, machine: Machine, piece: int) -> tuple[float, float]:
        machine.forward(self.rows, self.network.ranks, piece, self.arithmetic)
        return readings.log_result(machine.workspace(), self.program.outputs)

    def log_weights(self) -> np.ndarray:
        """log Z of each slice."""
        results = np.array(list(self.machines.map(self._forward, self.pieces)))
        value, most = np.logaddexp.reduce(results).tolist()
        if most <= value + TOLERANCE:
            return results[:, 0]
        self._use(LOGARITHMS)
        return self.log_weights()

    def marginals(self, backward: np.ndarray) -> tuple[float, np.ndarray]:
        """log Z and, by the ``backward`` steps, the marginals, which are 0 for the variables of other parts."""
        log_z = log_most = -math.inf
        mean = np.zeros(self.network.variables)

        def both_passes(machine: Machine, piece: int) -> tuple[float, float, np.ndarray]:
            value, most = self._forward(machine, piece)
            if value == -math.inf:
                return value, most, mean
            readings.seed_gradients(machine.workspace(), self.program)
            machine.run(backward)
            marginals = np.zeros(self.network.variables)
            sound = readings.read_marginals(machine.workspace(), self.program, self.network, piece, marginals)
            return value if sound else -math.inf, most, marginals

        for value, most, marginals in self.machines.map(both_passes, self.pieces):
            log_z, log_most = np.logaddexp([log_z, log_most], [value, most]).tolist()
            if value > -math.inf:
                mean = mean + math.exp(value - log_z) * (marginals - mean)
        if log_most <= log_z + TOLERANCE:
            return log_z, mean
        self._use(LOGARITHMS)
        return self.marginals(backward)

    def sample(self, rng: np.random.Generator, models: np.ndarray) -> bool:
        """Fill in this part's variables, and say whether it has a model."""
        log_weights = self.log_weights()
        steps = self.program.steps
        if log_weights.max() == -math.inf:
            return False
        weights = np.exp(log_weights - log_weights.max())
        pieces = rng.choice(len(weights), len(models), p=weights / weights.sum())
        seed = resolve_seed(rng)
        summed = (steps["one_mask"] | steps["other_mask"]) & ~steps["product_mask"]
        terms = np.exp2(np.bitwise_count(summed), dtype=float).sum()

        def draw(machine: Machine, piece: int) -> None:
            if len(self.pieces) > 1:
                self._forward(machine, piece)
            rows = np.flatnonzero(pieces == piece)
            own = generator(seed, piece)
            for batch in np.array_split(rows, math.ceil(len(rows) * min(1, terms / _SAMPLED_TERMS))):
                self.budget.check()
                uniforms = own.random((len(batch), len(steps)))
                readings.draw(machine.workspace(), self.program, self.network, piece, uniforms, batch, models)

        list(self.machines.map(draw, np.unique(pieces).tolist()))
        return True
