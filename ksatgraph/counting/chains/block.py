"""One block of chains, driven from Python in calls that are short enough for a timeout and Ctrl-C."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.threads import thread_map
from ksatgraph.counting.chains import sweeps, violations
from ksatgraph.counting.chains.coins import BYTES, LANES, coin_table
from ksatgraph.counting.chains.layout import SHARED_LITERALS, Arranged
from ksatgraph.counting.chains.schedule import Steps, bond_of

# About 30 ms. A step costs as much as some hundred literals more.
_LITERALS_PER_CALL, _LITERALS_PER_STEP = 15_000_000, 100
# Handing a thread fewer pieces takes longer than sweeping them.
_PIECES_PER_THREAD = 16


@dataclass(frozen=True)
class ChainSetup:
    """What all blocks of one formula share. ``tick`` is called between steps, and may raise."""

    arranged: Arranged
    beta: float
    workers: int
    tick: Callable[[], object]

    @property
    def shares_sweeps(self) -> bool:
        """Whether the threads share each sweep of a block, instead of each running blocks of its own."""
        return self.arranged.literals >= SHARED_LITERALS

    @property
    def state_bytes(self) -> int:
        return (2 * len(self.arranged.rows) + 1) * BYTES

    @property
    def step_literals(self) -> int:
        """What a step of one block costs."""
        return self.arranged.literals + _LITERALS_PER_STEP

    @property
    def block_workers(self) -> int:
        return 1 if self.shares_sweeps else self.workers


class Passes(NamedTuple):
    """Each chain's estimates of log Z, on the way down and on the way up; ``-inf`` if it ended on no model.

    ``hysteresis`` is each stage's share of the mean difference between the two.
    """

    down: np.ndarray
    up: np.ndarray
    hysteresis: np.ndarray


class Block:
    """`LANES` chains, which begin as exact samples of the formula without its clauses."""

    def __init__(self, machine: ChainSetup, rng: np.random.Generator) -> None:
        self.machine = machine
        self.layout = machine.arranged.layout
        self.rng = rng
        self.state = aligned_empty(machine.state_bytes, np.uint8)
        sweeps.draw_free(machine.arranged.lighter, self.state, coin_table(), int(self._keys(1)[0]))

    def _keys(self, count: int) -> np.ndarray:
        return self.rng.integers(2**63, size=count)

    def _violated(self, state: np.ndarray) -> np.ndarray:
        parts = self.machine.workers if self.machine.shares_sweeps else 1
        return np.sum(thread_map(partial(violations.violated, self.layout, state, parts), range(parts), parts), axis=0)

    def _shared_sweep(self, state: np.ndarray, key: int, bond: int) -> None:
        """Variables of one colour do not read each other, and their coins do not depend on who tosses them."""
        sweep = partial(sweeps.sweep, self.layout, state, coin_table(), key, bond)
        colours = self.machine.arranged.colours
        for first, last in itertools.pairwise(colours.tolist()):
            parts = max(1, min(self.machine.workers, (last - first) // _PIECES_PER_THREAD))
            cuts = [first + (last - first) * part // parts for part in range(parts + 1)]
            workers = self.machine.workers if parts > 1 else 1
            thread_map(lambda pieces: sweep(*pieces), itertools.pairwise(cuts), workers)
        sweep(int(colours[-1]), len(self.layout.pieces) - 1)

    def _take(self, state: np.ndarray, steps: Steps) -> np.ndarray:
        """The work of each stage and chain."""
        machine = self.machine
        work = np.zeros((max(steps.stages[0], steps.stages[-1]) + 1, LANES))
        stride = 1 if machine.shares_sweeps else _LITERALS_PER_CALL // machine.step_literals
        for first in range(0, len(steps.bonds), stride):
            machine.tick()
            some = steps.cut(first, first + stride)
            if not machine.shares_sweeps:
                sweeps.anneal(self.layout, state, coin_table(), self._keys(len(some.bonds)), some, work)
                continue
            if some.changes[0]:
                work[some.stages[0]] += some.changes[0] * self._violated(state)
            self._shared_sweep(state, int(self._keys(1)[0]), int(some.bonds[0]))
        return work

    def _ends(self, steps: Steps) -> np.ndarray:
        """The terms of each chain's estimate from both ends of a pass. The last change of q needs no sweep."""
        left = self._violated(self.state)
        closing = -self.machine.beta - math.fsum(steps.changes)
        return self.machine.arranged.log_start + np.multiply(left, closing, where=left > 0, out=np.zeros(LANES))

    def down_and_up(self, down: Steps, up: Steps) -> Passes:
        """The block keeps the state that it had at the bottom."""
        descent = self._take(self.state, down)
        ends = self._ends(down)
        copy = aligned_empty(len(self.state), np.uint8)
        copy[:] = self.state
        ascent = self._take(copy, up)
        return Passes(
            down=ends + descent.sum(axis=0), up=ends + ascent.sum(axis=0), hysteresis=(ascent - descent).mean(axis=1)
        )

    def up_from(self, assignments: np.ndarray, up: Steps) -> np.ndarray:
        """Each chain's estimate on the way up from its own column of truth values, after some sweeps at the bottom."""
        rows = self.machine.arranged.rows
        state = self.state.reshape(-1, BYTES)
        state[rows ^ 1] = np.packbits(assignments, axis=1, bitorder="little")
        state[rows] = ~state[rows ^ 1]
        self.hold(len(up.bonds) // 4)
        return self._ends(up) + self._take(self.state, up).sum(axis=0)

    def hold(self, count: int) -> None:
        """Sweep at the bottom."""
        bonds = np.full(count, bond_of(math.exp(-self.machine.beta)))
        self._take(self.state, Steps(np.zeros(count), np.zeros(count, np.int64), bonds))

    def values(self, variables: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """For some of the residual's variables, a row of bytes with a bit for each chain in which it is true."""
        return self.state.reshape(-1, BYTES)[self.machine.arranged.rows[variables] ^ 1]
