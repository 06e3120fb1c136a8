"""A finished or unfinished plan: which tables are multiplied in which order, and at what price."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ksatgraph.counting.elimination.cores import CoreTree, graft_core, measure
from ksatgraph.counting.elimination.costs import BYTES_PER_ENTRY, Plan, predicted_seconds
from ksatgraph.counting.elimination.slicing import footprint
from ksatgraph.counting.elimination.tree import Tree, order_children

NO_INDICES = np.zeros(0, np.int32)
HEAVY_RANK = 12
"""A wider core is annealed whatever its price, and a narrower one only if its price repays that."""

# Narrow tables are multiplied as big integers, not once for each prime, which costs about this many runs.
_LIGHT_RUNS = 10


class Part(NamedTuple):
    """Components that run together, once for each value of the sliced indices."""

    roots: np.ndarray
    sliced: np.ndarray


@dataclass(frozen=True)
class Heavy:
    """A component that is costly enough to be annealed and sliced by itself.

    ``nodes`` are its nodes in the greedy tree, and ``names`` the indices that its core's bits stand for. ``sweeps`` is
    the length of its next round of annealing, and ``whole_width`` its width before slicing.
    """

    root: int
    nodes: np.ndarray
    core: CoreTree
    names: np.ndarray
    sweeps: int
    sliced: tuple[int, ...] = ()
    whole_width: int = 0

    @cached_property
    def cost(self) -> Plan:
        """Of one run over all slices, with the width of a slice, and no memory."""
        ranks, bags = measure(self.core)
        slices = 2 ** len(self.sliced)
        operations = float(np.exp2(bags).sum())
        seconds = predicted_seconds(operations, float(np.exp2(ranks).sum()), len(ranks) / 2)
        return Plan(
            width=int(ranks.max()), operations=slices * operations, memory=0, seconds=slices * seconds, slices=slices
        )

    @property
    def width(self) -> int:
        return self.whole_width if self.sliced else self.cost.width


@dataclass(frozen=True)
class Schedule:
    """The greedy forest, with better trees for its ``heavy`` components. ``forest`` is None if it was given up.

    ``light`` is the cost of one run of the other components, which hold ``light_entries`` entries in all. The price is
    for ``runs`` runs, and with ``keep`` every table stays for a backward pass.
    """

    forest: Tree | None
    light_roots: np.ndarray
    light: Plan
    light_entries: float
    heavy: tuple[Heavy, ...]
    runs: float
    keep: bool

    @property
    def seconds(self) -> float:
        """The predicted time of all runs on one core."""
        light_runs = self.runs if self.light.width > HEAVY_RANK else min(self.runs, _LIGHT_RUNS)
        return light_runs * self.light.seconds + self.runs * sum(part.cost.seconds for part in self.heavy)

    @property
    def operations(self) -> float:
        """Of one run."""
        return self.light.operations + sum(part.cost.operations for part in self.heavy)

    @property
    def width(self) -> int:
        return max([self.light.width, *(part.width for part in self.heavy)])

    @cached_property
    def cost(self) -> Plan:
        light_memory = self.light.memory + self.keep * BYTES_PER_ENTRY * self.light_entries
        return Plan(
            width=self.width,
            operations=self.operations,
            memory=max([light_memory, *(BYTES_PER_ENTRY * footprint(part.core, self.keep) for part in self.heavy)]),
            seconds=self.seconds,
            slices=max((part.cost.slices for part in self.heavy), default=1),
            complete=self.light.complete,
        )

    @cached_property
    def parts(self) -> list[Part]:
        """The light components, if any, are the last."""
        parts = [Part(np.array([part.root], np.int32), np.array(part.sliced, np.int32)) for part in self.heavy]
        return parts + [Part(self.light_roots, NO_INDICES)] * bool(len(self.light_roots))

    @cached_property
    def tree(self) -> Tree:
        """The whole forest as it is run."""
        assert self.forest is not None
        changed = ("left", "right", "starts", "ranks", "bags") if self.heavy else ("left", "right")
        tree = self.forest._replace(**{name: getattr(self.forest, name).copy() for name in changed})
        for part in self.heavy:
            tree = tree._replace(scopes=graft_core(tree, part.core, part.nodes, part.names))
        order_children(tree.left, tree.right, tree.ranks, np.arange(len(tree.left), dtype=np.int32))
        return tree
