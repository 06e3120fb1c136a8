"""Planning an elimination: a greedy tree, annealed for as long as its predicted cost justifies, then sliced."""

import math
from dataclasses import dataclass, field

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import LimitError
from ksatgraph._support.memory import format_size
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.threads import thread_map
from ksatgraph.counting.elimination.annealing import STAGES, Core, anneal, extract_core, graft_core, measure
from ksatgraph.counting.elimination.greedy import greedy_tree
from ksatgraph.counting.elimination.network import LEAF_RANK, Network, build_network
from ksatgraph.counting.elimination.slicing import footprint, slice_best_index
from ksatgraph.counting.elimination.tree import Tree, postorder, predicted_seconds, subtree_costs
from ksatgraph.formula.clauses import Clauses

BYTES_PER_ENTRY = 8
TABLE_SHARE = 0.8
_SMALL_FOOTPRINT, _LARGEST_FOOTPRINT = 2.0**20, 2.0**30
_MOST_CHOSEN_SLICES = 20
_SECONDS_PER_FRESH_ENTRY, _CACHE_GAIN = 8e-9, 1.08
_SECONDS_PER_ROTATION = 1.2e-8
_HEAVY_SECONDS, _HEAVY_RANK = 2e-4, 12
_MAX_ANNEALED_NODES = 20_000
_LIGHT_RUNS = 10
_NEGLIGIBLE_SECONDS = 2e-3
_WATCHED_LITERALS = 100_000
_FIRST_SWEEPS, _MAX_SWEEPS, _GROWTH = 128, 2**22, 4
_EARLY_SHARE, _LATE_SHARE, _SETTLED_SWEEPS = 0.3, 0.06, 2**14
_HOT, _WARM = 0.6, 0.25
_NO_INDICES = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Plan:
    """What an elimination will cost.

    The largest table has ``2 ** width`` entries before slicing, ``operations`` counts multiply-adds, ``memory`` is the
    bytes of tables that a thread holds at once, and ``seconds`` is the time on one core by a fixed model. ``slices`` is
    the number of runs that the widest component is cut into. If ``complete`` is false, planning was given
    up at this width, and the other figures are infinite.
    """

    width: int
    operations: float
    memory: float
    seconds: float
    slices: int = 1
    complete: bool = True


@dataclass(frozen=True)
class Part:
    """Components that run together, once for each value of the sliced indices."""

    roots: np.ndarray
    sliced: np.ndarray


@dataclass(frozen=True)
class Schedule:
    """A plan with everything that it takes to run it. The light components, if any, are the last part."""

    network: Network
    tree: Tree
    parts: list[Part]


@dataclass
class _Heavy:
    """A component that is costly enough to be annealed and sliced by itself."""

    root: int
    nodes: np.ndarray
    core: Core
    names: np.ndarray
    sweeps: int = _FIRST_SWEEPS
    sliced: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.adopt(self.core)

    def adopt(self, core: Core) -> None:
        self.core = core
        self.sliced_width, self.operations, self.seconds = _cost(core, 2 ** len(self.sliced))
        if not self.sliced:
            self.width = self.sliced_width

    def round_seconds(self) -> float:
        return self.sweeps * len(self.nodes) / 2 * _SECONDS_PER_ROTATION * max(1, self.core.sets.shape[1] / 6)

    def try_annealing(self, sweeps: int, hot: float, chains: int, budget: Budget) -> None:
        """Anneal copies of the core, and keep the best of them if it is better."""
        stride = max(1, min(STAGES, int(STAGES * 0.05 / self.round_seconds())))

        def chain(number: int) -> Core:
            core = self.core.copy()
            for first in range(0, STAGES, stride):
                budget.check()
                bar.update()
                anneal(core, sweeps, hot, sweeps + number, first, min(first + stride, STAGES))
            return core

        with budget.shared(), progress_bar("planning", None, shown=stride < STAGES) as bar:
            annealed = thread_map(chain, range(chains), min(chains, budget.workers))
        self.adopt(min([self.core, *annealed], key=lambda core: _cost(core, 1)[2]))


def _cost(core: Core, slices: int) -> tuple[int, float, float]:
    ranks, bags = measure(core)
    operations = float(np.exp2(bags).sum())
    seconds = predicted_seconds(operations, float(np.exp2(ranks).sum()), len(ranks) / 2)
    return int(ranks.max()), slices * operations, slices * seconds


class Planner:
    """Holds the best tree so far. Every choice is seeded and priced by the model, so plans repeat.

    ``runs`` is how many times the tree will be run, which makes planning worth that much more.
    """

    def __init__(self, clauses: Clauses, budget: Budget, runs: float = 1.0) -> None:
        self.budget, self.runs = budget, runs
        self.heavy: list[_Heavy] = []
        self.network = build_network(*clauses)
        large = len(clauses.literals) > _WATCHED_LITERALS
        forest = budget.watch(greedy_tree, self.network) if large else greedy_tree(self.network)
        if isinstance(forest, int):
            self._light = Plan(forest, math.inf, math.inf, math.inf, complete=False)
            return
        self.tree, roots = forest
        tree = self.tree
        costs = subtree_costs(tree.left, tree.right, tree.ranks, tree.bags)[roots]
        operations, entries, steps, widths = costs.T
        worthwhile = (widths > _HEAVY_RANK) | (
            (widths > _HEAVY_RANK // 2) & (runs * predicted_seconds(operations, entries, 0) > _HEAVY_SECONDS)
        )
        worthwhile |= 2 * BYTES_PER_ENTRY * entries > (budget.requested_memory or math.inf)
        light = ~worthwhile | (roots < tree.peeled)
        if not light.all():
            outside_core = np.arange(len(tree.left)) < tree.peeled
            for position in np.flatnonzero(~light):
                nodes = postorder(tree.left, tree.right, roots[position : position + 1], outside_core)
                light[position] = len(nodes) > _MAX_ANNEALED_NODES
                if not light[position]:
                    self.heavy.append(_Heavy(roots[position], nodes, *extract_core(tree, nodes)))
        self._light_roots = roots[light]
        operations, entries, steps, _ = costs[light].sum(axis=0, dtype=float).tolist()
        width = int(widths[light].max(initial=0))
        self._light_entries = entries
        memory = BYTES_PER_ENTRY * min(entries, 4 * 2.0**width + 8 * steps)
        self._light = Plan(width, operations, memory, predicted_seconds(operations, entries, steps))

    def plan(self, keep: bool = False) -> Plan:
        """The cost of the best tree so far, for all its runs."""
        light, heavy = self._light, self.heavy
        light_memory = light.memory + keep * BYTES_PER_ENTRY * self._light_entries if light.complete else light.memory
        return Plan(
            width=self.width,
            operations=self.operations,
            memory=max([light_memory, *(BYTES_PER_ENTRY * footprint(part.core, keep) for part in heavy)]),
            seconds=self.seconds,
            slices=2 ** max((len(part.sliced) for part in heavy), default=0),
            complete=light.complete,
        )

    @property
    def seconds(self) -> float:
        """The predicted time of all runs on one core. Narrow tables are never run more than a few times."""
        light_runs = self.runs if self._light.width > _HEAVY_RANK else min(self.runs, _LIGHT_RUNS)
        return light_runs * self._light.seconds + self.runs * sum(part.seconds for part in self.heavy)

    @property
    def operations(self) -> float:
        """Of one run."""
        return self._light.operations + sum(part.operations for part in self.heavy)

    @property
    def width(self) -> int:
        return max([self._light.width, *(part.width for part in self.heavy)])

    def improve(self, longest_round: float = math.inf, ceiling: float = math.inf) -> None:
        """Anneal in rounds of growing length, while a round is cheap beside the run that it may shorten.

        A component that annealing cannot bring under ``ceiling`` seconds is given up early.
        """
        for part in self.heavy:
            while not part.sliced and part.sweeps <= _MAX_SWEEPS and part.round_seconds() <= longest_round:
                predicted = self.runs * part.seconds
                share = _EARLY_SHARE if part.sweeps < _SETTLED_SWEEPS else _LATE_SHARE
                hoped_gain = 2.0 ** (part.width * 16 / math.sqrt(part.sweeps))
                if part.round_seconds() > share * predicted or predicted > 2 * hoped_gain * ceiling:
                    break
                part.try_annealing(part.sweeps, _HOT, 1 + (part.round_seconds() > 0.02), self.budget)
                part.sweeps *= _GROWTH

    def _slice_to_fit(self, part: _Heavy, entries: float, keep: bool) -> None:
        sweeps = max(STAGES, min(part.sweeps // _GROWTH**2, 2**13))
        while (needed := footprint(part.core, keep)) > min(entries, _SMALL_FOOTPRINT):
            if part.sliced_width <= LEAF_RANK:
                raise LimitError(f"out of memory: the limit of {format_size(self.budget.memory)} is too small")
            whole, seconds = part.core, part.seconds
            core = whole.copy()
            part.sliced.append(part.names[slice_best_index(core)])
            part.adopt(core)
            part.try_annealing(sweeps, _WARM, 1, self.budget)
            saved = _SECONDS_PER_FRESH_ENTRY * (needed - footprint(part.core, keep)) / self.runs
            if needed <= entries and (
                part.seconds > _CACHE_GAIN * seconds + saved or len(part.sliced) > _MOST_CHOSEN_SLICES
            ):
                part.sliced.pop()
                part.adopt(whole)
                return

    def fit_memory(self, keep: bool) -> None:
        """Slice to the memory limit, and further while that saves more than it costs.

        With ``keep``, all tables must fit at once.
        """
        # Asking the system for its free memory costs more than a small count.
        if self.seconds > _NEGLIGIBLE_SECONDS or self.budget.requested_memory is not None:
            entries = min(TABLE_SHARE * self.budget.memory / BYTES_PER_ENTRY, _LARGEST_FOOTPRINT)
            for part in self.heavy:
                self._slice_to_fit(part, entries, keep)
            plan = self.plan(keep)
            if plan.memory > self.budget.memory:
                needed, limit = format_size(plan.memory), format_size(self.budget.memory)
                raise LimitError(f"out of memory: the tables need {needed}, and the limit is {limit}")

    def schedule(self) -> Schedule:
        """Fix the tree."""
        tree, parts = self.tree, []
        for part in self.heavy:
            tree = tree._replace(scopes=graft_core(tree, part.core, part.nodes, part.names))
            parts.append(Part(np.array([part.root], np.int32), np.array(part.sliced, np.int32)))
        if len(self._light_roots):
            parts.append(Part(self._light_roots, _NO_INDICES))
        return Schedule(self.network, tree, parts)
