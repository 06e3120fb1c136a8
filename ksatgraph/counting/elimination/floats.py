"""log Z, marginals and samples of a schedule, in floating point.

Floats are tried first. If underflow may have mattered, the part is run again on logarithms.
"""

import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, kernel
from ksatgraph._support.seeds import generator, resolve_seed
from ksatgraph._support.simd import extract_bits, popcount
from ksatgraph.counting.elimination.contraction import EXPONENT, FLOATS, LOGARITHMS, NOISE, Workspace
from ksatgraph.counting.elimination.machine import Advance, Machine, Machines
from ksatgraph.counting.elimination.network import LEAF_RANK, Network
from ksatgraph.counting.elimination.planner import Part, Schedule
from ksatgraph.counting.elimination.program import Program, backward_steps, build_program

_TOLERANCE = 1e-14
_LARGEST_FLOAT_BETA = 600
_SAMPLED_ENTRIES = 2**22


@kernel
def _log_result(space: Workspace, outputs: np.ndarray) -> tuple[float, float]:
    """The logarithm of the product of the outputs, and of the most that it could be without underflow."""
    exponent = value = most = 0.0
    for slot in outputs:
        entry = space.tables[space.offsets[slot]]
        if space.modulus == LOGARITHMS:
            value, most = value + entry, most + entry
        else:
            value, most = value + math.log(entry), most + math.log(entry + space.state[slot, NOISE])
            exponent += space.state[slot, EXPONENT]
    return value + exponent * math.log(2), most + exponent * math.log(2)


@helper
def _weight(space: Workspace, one: int, other: int, shift: float) -> float:
    """The product of two entries; for logarithms, over ``exp(shift)``."""
    if space.modulus == LOGARITHMS:
        return math.exp(space.tables[one] + space.tables[other] - shift)
    return space.tables[one] * space.tables[other]


@helper
def _bit(entry: int, place: int, piece: int) -> int:
    return (entry >> place if place >= 0 else piece >> ~place) & 1


@kernel
def _input_marginals(space: Workspace, program: Program, piece: int) -> tuple[np.ndarray, bool]:
    """For each index of each input, the probability of 1; and whether underflow left all of them sound."""
    marginals = np.zeros((len(program.inputs), LEAF_RANK))
    sound = True
    for position, slot in enumerate(program.inputs):
        table, gradient = space.offsets[slot], space.offsets[slot + len(program.nodes)]
        shift, total = -np.inf, 0.0
        for entry in range(1 << program.ranks[slot]):
            shift = max(shift, space.tables[table + entry] + space.tables[gradient + entry])
        for entry in range(1 << program.ranks[slot]):
            weight = _weight(space, table + entry, gradient + entry, shift)
            total += weight
            for index in range(LEAF_RANK):
                marginals[position, index] += weight * _bit(entry, program.places[position, index], piece)
        for index in range(LEAF_RANK):
            marginals[position, index] /= total
        sound &= (
            space.modulus == LOGARITHMS or space.state[slot + len(program.nodes), NOISE] + 1e-300 < _TOLERANCE * total
        )
    return marginals, sound


@helper
def _choose_term(space: Workspace, step: np.ndarray, entry: int, uniform: float) -> int:
    """Pick one term of an entry of a product, in proportion to its weight. Return the step's assignment."""
    outer, rest = 0, step[3]
    while rest:
        outer, entry, rest = outer | (rest & -rest) * (entry & 1), entry >> 1, rest & (rest - 1)
    shift = space.tables[space.offsets[step[0]] + extract_bits(outer, step[3])]
    summed = (step[4] | step[5]) & ~step[3]
    inner = chosen = 0
    threshold = np.inf
    # The first pass finds the total weight, and the second the term at which the share ``uniform`` is passed.
    for _ in range(2):
        total = 0.0
        for _ in range(1 << popcount(summed)):
            one = space.offsets[step[1]] + extract_bits(outer | inner, step[4])
            weight = _weight(space, one, space.offsets[step[2]] + extract_bits(outer | inner, step[5]), shift)
            total += weight
            chosen = inner if weight > 0 else chosen
            if total > threshold:
                break
            inner = (inner - summed) & summed
        threshold = uniform * total
    return outer | chosen


@kernel
def _draw(
    space: Workspace,
    program: Program,
    network: Network,
    piece: int,
    uniforms: np.ndarray,
    rows: np.ndarray,
    models: np.ndarray,
) -> None:
    """Walk down the tree once for each row of ``uniforms``, and write its variables to a row of ``models``."""
    entries = np.zeros(len(program.nodes), np.int64)
    for sample, row in enumerate(rows):
        for position in range(len(program.steps) - 1, -1, -1):
            step = program.steps[position]
            assignment = _choose_term(space, step, entries[step[0]], uniforms[sample, position])
            entries[step[1]], entries[step[2]] = extract_bits(assignment, step[4]), extract_bits(assignment, step[5])
        for position, slot in enumerate(program.inputs):
            leaf = program.nodes[slot]
            for index in range(network.ranks[leaf]):
                if network.scopes[leaf, index] < network.variables:
                    models[row, network.scopes[leaf, index]] = _bit(
                        entries[slot], program.places[position, index], piece
                    )


class _Run:
    """One part on its machines."""

    def __init__(
        self, schedule: Schedule, part: Part, beta: float, keep: bool, budget: Budget, advance: Advance
    ) -> None:
        self.network, self.tree, self.beta, self.budget = schedule.network, schedule.tree, beta, budget
        self.program = build_program(self.tree, part.roots, self.tree.left < 0, part.sliced, True, keep)
        self.pieces = range(2 ** len(part.sliced))
        self.machines = Machines(self.program, len(self.pieces), budget, advance)
        self.leaves = self.program.nodes[self.program.inputs]
        self.use(LOGARITHMS if _LARGEST_FLOAT_BETA < beta < math.inf else FLOATS)

    def use(self, modulus: float) -> None:
        weights = [0.0, 1.0, math.exp(-self.beta)] if modulus == FLOATS else [-math.inf, 0.0, -self.beta]
        self.modulus, self.values = modulus, np.array(weights).take(self.network.codes.take(self.leaves, axis=0))

    def forward(self, machine: Machine, piece: int) -> tuple[float, float]:
        machine.forward(self.values, self.tree.ranks, piece, self.modulus)
        return _log_result(machine.workspace(), self.program.outputs)

    def log_weights(self) -> np.ndarray:
        """log Z of each slice."""
        results = np.array(list(self.machines.map(self.forward, self.pieces)))
        value, most = np.logaddexp.reduce(results).tolist()
        if most <= value + _TOLERANCE:
            return results[:, 0]
        self.use(LOGARITHMS)
        return self.log_weights()

    def marginals(self) -> tuple[float, np.ndarray]:
        """log Z, and the marginal of each index of each leaf."""
        steps, seeds = backward_steps(self.program), self.program.outputs + len(self.program.nodes)
        log_z = log_most = -math.inf
        mean = np.zeros((len(self.leaves), LEAF_RANK))

        def both_passes(machine: Machine, piece: int) -> tuple[float, float, np.ndarray]:
            value, most = self.forward(machine, piece)
            if value == -math.inf:
                return value, most, mean
            machine.tables[self.program.offsets[seeds]] = self.modulus == FLOATS
            machine.state[seeds] = 0, 1, 1, 0
            machine.run(steps)
            marginals, sound = _input_marginals(machine.workspace(), self.program, piece)
            return value if sound else -math.inf, most, marginals

        for value, most, marginals in self.machines.map(both_passes, self.pieces):
            log_z, log_most = np.logaddexp([log_z, log_most], [value, most]).tolist()
            if value > -math.inf:
                mean = mean + math.exp(value - log_z) * (marginals - mean)
        if log_most <= log_z + _TOLERANCE:
            return log_z, mean
        self.use(LOGARITHMS)
        return self.marginals()

    def sample(self, rng: np.random.Generator, models: np.ndarray) -> bool:
        """Fill in this part's variables, and say whether it has a model."""
        log_weights, steps = self.log_weights(), self.program.steps
        if log_weights.max() == -math.inf:
            return False
        weights = np.exp(log_weights - log_weights.max())
        pieces, seed = rng.choice(len(weights), len(models), p=weights / weights.sum()), resolve_seed(rng)
        terms = np.exp2(np.bitwise_count((steps[:, 4] | steps[:, 5]) & ~steps[:, 3]), dtype=float).sum()

        def draw(machine: Machine, piece: int) -> None:
            if len(self.pieces) > 1:
                self.forward(machine, piece)
            rows, own = np.flatnonzero(pieces == piece), generator(seed, piece)
            for batch in np.array_split(rows, math.ceil(len(rows) * min(1, terms / _SAMPLED_ENTRIES))):
                self.budget.check()
                uniforms = own.random((len(batch), len(steps)))
                _draw(machine.workspace(), self.program, self.network, piece, uniforms, batch, models)

        list(self.machines.map(draw, np.unique(pieces).tolist()))
        return True


def log_partition(schedule: Schedule, beta: float, budget: Budget, advance: Advance) -> float:
    parts = (_Run(schedule, part, beta, False, budget, advance).log_weights() for part in schedule.parts)
    return math.fsum(np.logaddexp.reduce(weights) for weights in parts)


def marginals(schedule: Schedule, beta: float, budget: Budget, advance: Advance) -> tuple[float, np.ndarray]:
    """log Z and every variable's marginal, by one forward and one backward pass."""
    network = schedule.network
    log_z, by_index = 0.0, np.empty(network.indices)
    for part in schedule.parts:
        run = _Run(schedule, part, beta, True, budget, advance)
        log_part, by_leaf = run.marginals()
        used = np.arange(LEAF_RANK) < network.ranks[run.leaves, None]
        by_index[network.scopes[run.leaves][used]] = by_leaf[used]
        log_z += log_part
        del run
    return log_z, by_index[: network.variables]


def sample(
    schedule: Schedule, beta: float, samples: int, rng: np.random.Generator, budget: Budget, advance: Advance
) -> np.ndarray | None:
    """Independent samples as rows of truth values; None if there is no model."""
    models = np.zeros((samples, schedule.network.variables), bool)
    satisfiable = all(_Run(schedule, part, beta, True, budget, advance).sample(rng, models) for part in schedule.parts)
    return models if satisfiable else None
