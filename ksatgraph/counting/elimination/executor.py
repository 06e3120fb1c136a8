"""Running a schedule on a network."""

import math
from collections.abc import Iterator
from operator import methodcaller

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph.counting.elimination import integers
from ksatgraph.counting.elimination.floats import FloatRun
from ksatgraph.counting.elimination.machine import Advance
from ksatgraph.counting.elimination.network import Network
from ksatgraph.counting.elimination.program import Program, backward_steps, build_program
from ksatgraph.counting.elimination.schedule import Schedule


class Executor:
    """Runs one schedule any number of times, on networks of the shape that it was made for.

    It keeps the programs between runs, but no tables. ``advance`` is told of the operations done.
    """

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._programs: dict[bool, list[Program]] = {}
        self._backward: list[np.ndarray] = []

    def programs(self, keep: bool) -> list[Program]:
        """One for each part."""
        if keep not in self._programs:
            tree = self.schedule.tree
            parts = self.schedule.parts
            self._programs[keep] = [
                build_program(tree, p.roots, tree.left < 0, p.sliced, fast=True, keep=keep) for p in parts
            ]
        return self._programs[keep]

    def _runs(self, network: Network, keep: bool, budget: Budget, advance: Advance) -> Iterator[FloatRun]:
        for part, program in zip(self.schedule.parts, self.programs(keep), strict=True):
            yield FloatRun(network, program, 2 ** len(part.sliced), budget, advance)

    def count(self, network: Network, budget: Budget, advance: Advance) -> int:
        """Z as an integer. All entries and fields must be 0 or 1."""
        return integers.count(network, self.schedule, budget, advance)

    def log_partition(self, network: Network, budget: Budget, advance: Advance) -> float:
        return math.fsum(
            map(np.logaddexp.reduce, map(FloatRun.log_weights, self._runs(network, False, budget, advance)))
        )

    def marginals(self, network: Network, budget: Budget, advance: Advance) -> tuple[float, np.ndarray]:
        """log Z and each variable's probability of 1, by one forward and one backward pass."""
        self._backward = self._backward or [backward_steps(program, network) for program in self.programs(True)]
        log_z = 0.0
        marginals = np.zeros(network.variables)
        backward = iter(self._backward)
        for run in self._runs(network, True, budget, advance):
            log_part, own = run.marginals(next(backward))
            log_z += log_part
            marginals = marginals + own
            # Its tables must go before the next part's come.
            del run
        return log_z, marginals

    def sample(
        self, network: Network, samples: int, rng: np.random.Generator, budget: Budget, advance: Advance
    ) -> np.ndarray | None:
        """Independent samples as rows of truth values; None if Z is 0."""
        models = np.zeros((samples, network.variables), bool)
        satisfiable = all(map(methodcaller("sample", rng, models), self._runs(network, True, budget, advance)))
        return models if satisfiable else None
