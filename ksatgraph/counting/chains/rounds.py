"""Rounds of annealing, each longer than the last, until the error is small enough."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import LimitError
from ksatgraph._support.jit import working_clock
from ksatgraph._support.memory import format_size
from ksatgraph._support.seeds import generator
from ksatgraph._support.threads import thread_map
from ksatgraph.algorithms.loading import MAX_TRIED_CLAUSES
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.chains.block import Block, ChainSetup, Passes
from ksatgraph.counting.chains.coins import LANES
from ksatgraph.counting.chains.judging import DISSIPATION_SHARE, Verdict, judge, lower_bound
from ksatgraph.counting.chains.layout import arrange
from ksatgraph.counting.chains.population import Population
from ksatgraph.counting.chains.schedule import Cooling
from ksatgraph.counting.chains.scouts import unseen_share
from ksatgraph.counting.engines.enumeration import Enumeration

MAX_SWEEPS = 2**22
# What one core sweeps of a formula that fits its cache.
_LITERALS_PER_SECOND = 5e8
# The first round cannot converge, having none to agree with, so it is short. It shapes the next schedule.
_FIRST_SWEEPS = 48
# A small formula begins with many blocks, which cost it next to nothing and may find what a few would miss.
_FIRST_LITERALS, _MOST_FIRST_BLOCKS = 100_000, 64
# The last state of every block is kept for reading, so memory limits the blocks too.
_MOST_BLOCKS, _KEPT_BYTES = 4096, 2**28
# From round to round: slow growth wastes rounds, and fast growth overshoots. Growth is blind while there is no error
# to aim by, and otherwise aims past the target by the margin, since a near miss costs a whole further round.
_LEAST_GROWTH, _BLIND_GROWTH, _MOST_GROWTH, _MARGIN = 2.0, 4.0, 12.0, 1.3
# Work is Gaussian if it is a sum of many small parts. More for each variable may be one large jump, which makes the
# middle of the two passes meaningless.
_MOST_DISSIPATION = 0.01
# Rounds agree within so many errors, and a value is checked against the lower bound of this confidence.
_AGREEING_ERRORS, _CONTRADICTING = 3, 0.95
# A SAT solver gets this share of a round's time, and tries to refute only after so many sweeps have found no model.
# A verdict is not settled if the scouts find that log Z may be higher by more than the last.
_SOLVER_SHARE, _REFUTING_SWEEPS, _MOST_UNSEEN = 0.2, 500, 0.3
# Arranging a larger formula may outlast a timeout or the memory, so both are checked.
_WATCHED_LITERALS = 2_000_000
# The peak is 43 for 3-SAT at d = 9, and each further place of a narrow clause adds 4.
_BYTES_PER_LITERAL = 70


class Effort(NamedTuple):
    """Sweeps each way, and blocks."""

    sweeps: int
    blocks: int


class Round(NamedTuple):
    """It has ``converged`` if its verdict is settled, and agrees with the rounds before."""

    effort: Effort
    verdict: Verdict
    converged: bool
    population: Population
    seconds: float


class Annealing:
    """The rounds on one residual so far, which can be read at any moment. Values are the residual's.

    Nothing depends on the workers. ``fewest_blocks`` is 2 so that a second core has a block, and 1 does as well.
    """

    def __init__(
        self,
        residual: Residual,
        budget: Budget,
        seed: int,
        fewest_blocks: int = 2,
        show: Callable[[str], object] = lambda doing: None,
    ) -> None:
        self.residual = residual
        self.budget = budget
        self.seed = seed
        self.fewest_blocks = fewest_blocks
        self.show = show
        self.schedule = Cooling.first(residual.beta)
        self.doing = "annealing"
        self.last: Round | None = None
        self.log_means: list[float] = []
        self.refuted = False
        self._solver: Enumeration | None = None

    def lower(self, confidence: float) -> float:
        bound = lower_bound(np.array(self.log_means), confidence)
        return max(bound, 0.0) if self.residual.whole and bound > -math.inf else bound

    def _tick(self) -> None:
        self.budget.check()
        self.show(self.doing)

    def _machine(self) -> ChainSetup:
        residual = self.residual
        literals = len(self.residual.clauses.literals)
        if (large := literals > _WATCHED_LITERALS) and literals * _BYTES_PER_LITERAL > self.budget.memory:
            needed, allowed = format_size(literals * _BYTES_PER_LITERAL), format_size(self.budget.memory)
            raise LimitError(f"out of memory: the chains need about {needed}, and half of what is free is {allowed}")
        arranged = self.budget.watch(arrange, residual) if large else arrange(residual)
        return ChainSetup(arranged=arranged, beta=residual.beta, workers=self.budget.workers, tick=self._tick)

    def round(self, machine: ChainSetup, effort: Effort) -> Round:
        """Anneal fresh chains. Their weights count for the bound, and their hysteresis for the next schedule."""
        start = working_clock()
        steps = self.schedule.down_and_up(effort.sweeps)
        done = len(self.log_means)

        def run(number: int) -> tuple[Block, Passes]:
            block = Block(machine, generator(self.seed, done + number))
            return block, block.down_and_up(*steps)

        with self.budget.shared():
            blocks, passes = zip(*thread_map(run, range(effort.blocks), machine.block_workers), strict=True)
        down, up, hysteresis = map(np.array, zip(*passes, strict=True))
        self.log_means += (logsumexp(down, axis=1) - math.log(LANES)).tolist()
        self.schedule = self.schedule.adapted(effort.sweeps, hysteresis.mean(axis=0))
        verdict = judge(down.ravel(), up.ravel())
        population = Population(
            machine=machine,
            blocks=list(blocks),
            shares=verdict.shares.reshape(-1, LANES),
            sweeps=effort.sweeps,
            weighted=verdict.averaged,
        )
        unseen = 0.0
        if verdict.settled:
            seconds = _SOLVER_SHARE * _seconds(machine, effort)
            rng = generator(self.seed, done, 0)
            unseen = unseen_share(self.residual, population, verdict, steps[1], seconds, self.budget, rng)
            verdict = verdict._replace(bias=math.hypot(verdict.bias, unseen), settled=unseen <= _MOST_UNSEEN)
        population = replace(population, doubt=verdict.bias if verdict.averaged else unseen)
        gaussian = verdict.dissipation <= _MOST_DISSIPATION * self.residual.clauses.n
        converged = verdict.settled and (verdict.averaged or gaussian) and self._agrees(verdict)
        return Round(
            effort=effort, verdict=verdict, converged=converged, population=population, seconds=working_clock() - start
        )

    def _agrees(self, verdict: Verdict) -> bool:
        """With the round before, if that one's error can be trusted, and with the bound from all rounds."""
        if self.last is None or self.lower(_CONTRADICTING) > verdict.value + _AGREEING_ERRORS * verdict.error:
            return False
        earlier = self.last.verdict
        errors = math.hypot(verdict.error, earlier.error)
        return not earlier.settled or abs(verdict.value - earlier.value) <= _AGREEING_ERRORS * errors

    def _refutes(self, machine: ChainSetup, effort: Effort) -> bool:
        """While no chain has found a model, a SAT solver gets a share of the time to show that there is none."""
        hopeless = max(self.log_means) == -math.inf and effort.sweeps >= _REFUTING_SWEEPS
        if not hopeless or self.residual.clauses.m > MAX_TRIED_CLAUSES:
            return False
        self._solver = self._solver or Enumeration(self.residual, self.budget)
        return self._solver.attempt(_SOLVER_SHARE * _seconds(machine, effort), 0)

    def run(self, target: float, most_sweeps: int = MAX_SWEEPS, time_share: float = 0.9) -> str:
        """Say why it stopped: "tolerance", "sweeps" or "time". A round may take ``time_share`` of the time left."""
        machine = self._machine()
        blocks = min(_MOST_FIRST_BLOCKS, max(self.fewest_blocks, _FIRST_LITERALS // machine.step_literals // 2 * 2))
        effort = Effort(min(_FIRST_SWEEPS, most_sweeps), 1 if machine.shares_sweeps else blocks)
        while True:
            self.last = last = self.round(machine, effort)
            if last.converged and last.verdict.error <= target:
                return "tolerance"
            if self._refutes(machine, effort):
                self.refuted = True
                return "tolerance"
            if effort.sweeps >= most_sweeps:
                return "sweeps"
            if (growth := _growth(last, target, time_share * self.budget.seconds_left() / last.seconds)) < 1:
                return "time"
            effort = _grown(machine, last, growth, most_sweeps)
            error = f", error {last.verdict.error / len(self.residual.values):.1e}" * last.converged
            self.doing = f"annealing for {effort.sweeps:,} sweeps{error}"


def _seconds(machine: ChainSetup, effort: Effort) -> float:
    """Without reading a clock."""
    return 2 * effort.sweeps * effort.blocks * machine.step_literals / _LITERALS_PER_SECOND


def _growth(last: Round, target: float, affordable: float) -> float:
    """How many times the effort the next round gets. It takes all the time left if no better round could follow."""
    verdict = last.verdict
    needed = math.inf
    if verdict.settled and target > 0:
        # Noise falls as the root of the effort, the dissipation as the effort, and the rest of the bias faster.
        ratio = min(verdict.error / target, 1e9)
        floor = DISSIPATION_SHARE * verdict.dissipation / target
        needed = _MARGIN * (ratio**2 if verdict.averaged or verdict.noise > verdict.bias else max(ratio**0.6, floor))
    growth = min(max(needed, _LEAST_GROWTH), _MOST_GROWTH) if verdict.settled else _BLIND_GROWTH
    return affordable if affordable < growth * (1 if growth >= needed else 3) else growth


def _grown(machine: ChainSetup, last: Round, growth: float, most_sweeps: int) -> Effort:
    """Sweeps cut the noise as well as chains do, and the bias too. But only chains cut the noise of frozen states."""
    sweeps, blocks = last.effort
    if last.verdict.dissipation < 1 and not machine.shares_sweeps:
        most = max(blocks, min(_MOST_BLOCKS, _KEPT_BYTES // machine.state_bytes))
        blocks = max(blocks, min(most, 2 * int(blocks * math.sqrt(growth) / 2)))
    return Effort(min(most_sweeps, math.ceil(sweeps * growth * last.effort.blocks / blocks)), blocks)
