"""The ``elimination`` engine."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ksatgraph._support.budget import Budget, format_duration
from ksatgraph._support.errors import LimitError
from ksatgraph._support.progress import progress_bar
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.elimination import floats, integers
from ksatgraph.counting.elimination.machine import Advance
from ksatgraph.counting.elimination.planner import Plan, Planner, Schedule
from ksatgraph.counting.engine import Engine

DEFAULT_SECONDS = 3600.0
_LONGEST_SECONDS = 1e8
_BACKWARD_RUNS = 3
_BAR_SECONDS, _ANNOUNCED_SECONDS = 0.3, 30.0


class OutOfReach(LimitError):
    """A count that was refused before it began."""


class Elimination(Engine):
    """Plans for what will be asked: ``exact`` for `count`, and ``keep`` for `marginals` or `sample`."""

    name = "elimination"

    def __init__(self, residual: Residual, budget: Budget, *, exact: bool = False, keep: bool = False) -> None:
        super().__init__(residual, budget)
        self.keep = keep
        runs = (_BACKWARD_RUNS if keep else 1) + (integers.primes_needed(residual.expected_bits) if exact else 0)
        self.planner = Planner(residual.clauses, budget, runs)

    @property
    def allowed_seconds(self) -> float:
        """The longest predicted run that is started, in seconds of one core."""
        return self.budget.workers * min(max(DEFAULT_SECONDS, self.budget.timeout or 0), _LONGEST_SECONDS)

    @cached_property
    def within_reach(self) -> bool:
        """Whether the run can be started. Asking finishes the planning."""
        self.planner.improve(ceiling=self.allowed_seconds)
        if self.planner.seconds <= self.allowed_seconds:
            self.planner.fit_memory(self.keep)
        return self.planner.seconds <= self.allowed_seconds

    def plan(self) -> Plan:
        """The finished plan."""
        _ = self.within_reach
        return self.planner.plan(self.keep)

    def refusal(self) -> OutOfReach:
        plan = self.plan()
        cost = "is far too wide to finish"
        if plan.complete:
            duration = format_duration(plan.seconds / self.budget.workers)
            cost = f"has width {plan.width} and would take about {duration}, which only a --timeout that long allows"
        return OutOfReach(
            f"out of reach: elimination {cost}; bracket gives certain bounds on log Z, "
            "and --method search tries Ganak, which  pip install pyganak  adds"
        )

    @cached_property
    def _schedule(self) -> Schedule:
        if not self.within_reach:
            raise self.refusal()
        return self.planner.schedule()

    @contextmanager
    def _progress(self, runs: float) -> Iterator[Advance]:
        if not self.within_reach or self.planner.seconds < _BAR_SECONDS:
            yield lambda _: None
            return
        if (seconds := self.planner.seconds / self.budget.workers) > _ANNOUNCED_SECONDS:
            logging.getLogger("ksatgraph").info(
                f"eliminating at width {self.planner.width}, which should take about {format_duration(seconds)}"
            )
        with progress_bar("eliminating", runs * self.planner.plan().operations) as bar, self.budget.shared():
            yield lambda operations: bar.update(min(operations, bar.total - bar.n))

    def count(self) -> int:
        with self._progress(1 + integers.primes_needed(self.residual.expected_bits)) as advance:
            return integers.count(self._schedule, self.budget, advance)

    def _rounded(self, log_z: float) -> float:
        """A small number of models is a whole number, which makes log 1 exactly 0."""
        if self.residual.beta == math.inf and -math.inf < log_z < 20:
            return math.log(round(math.exp(log_z)))
        return log_z

    def log_partition(self) -> float:
        with self._progress(1) as advance:
            return self._rounded(floats.log_partition(self._schedule, self.residual.beta, self.budget, advance))

    def marginals(self) -> tuple[float, np.ndarray]:
        with self._progress(_BACKWARD_RUNS) as advance:
            log_z, marginals = floats.marginals(self._schedule, self.residual.beta, self.budget, advance)
        return self._rounded(log_z), marginals

    def sample(self, samples: int, rng: np.random.Generator) -> np.ndarray | None:
        with self._progress(1 + any(len(part.sliced) for part in self._schedule.parts)) as advance:
            return floats.sample(self._schedule, self.residual.beta, samples, rng, self.budget, advance)
