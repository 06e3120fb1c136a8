"""An undirected graph without repeated edges or self-loops, as an array of edges."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from ksatgraph._support.errors import InputError, whole

MAX_NODES, MAX_EDGES = 20_000_000, 50_000_000


@dataclass(frozen=True, repr=False)
class SimpleGraph:
    """Each row of ``edges`` has the positions of two ``nodes``, the smaller first."""

    nodes: Sequence[Hashable]
    edges: np.ndarray

    def __repr__(self) -> str:
        return f"SimpleGraph with {self.n:,} nodes and {len(self.edges):,} edges"

    @property
    def n(self) -> int:
        return len(self.nodes)

    @staticmethod
    def of(nodes: Sequence[Hashable], pairs: np.ndarray) -> "SimpleGraph":
        """Drop directions, repeats and self-loops. The edges are sorted, so their order tells nothing."""
        n = max(1, whole("the number of nodes", len(nodes), 0, MAX_NODES))
        one, other = pairs[pairs[:, 0] != pairs[:, 1]].T
        keys = np.sort(np.minimum(one, other).astype(np.int64) * n + np.maximum(one, other))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return SimpleGraph(nodes, np.column_stack(np.divmod(keys, n)).astype(np.int32))

    @staticmethod
    def from_networkx(graph: "nx.Graph | SimpleGraph") -> "SimpleGraph":
        if isinstance(graph, SimpleGraph):
            return graph
        if not isinstance(graph, nx.Graph):
            raise InputError(f"expected a networkx graph, not a {type(graph).__name__}; read_graph reads a file")
        position = {node: number for number, node in enumerate(graph)}
        ends = np.fromiter(map(position.__getitem__, itertools.chain.from_iterable(graph.edges())), np.int32)
        return SimpleGraph.of(list(position), ends.reshape(-1, 2))

    def including(self, collections: Iterable[Iterable[Hashable]]) -> "SimpleGraph":
        """With any further nodes that these collections name, as isolated ones."""
        nodes = self.nodes
        for named in collections:
            known = set(nodes)
            further = [node for node in named if node not in known]
            if further and known and len(self.edges) and known.isdisjoint(named):
                raise InputError(
                    f"the labels name nodes such as {further[0]!r}, but the graph only such as {nodes[0]!r}"
                )
            nodes = [*nodes, *further] if further else nodes
        return SimpleGraph(nodes, self.edges)
