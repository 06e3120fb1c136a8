"""Drawing the two-community block model in time linear in its edges."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np

from ksatgraph._support.errors import InputError, real, whole
from ksatgraph._support.files import FilePath
from ksatgraph._support.seeds import Seed, generator, resolve_seed
from ksatgraph.graphs.files import write_pairs
from ksatgraph.graphs.simple import MAX_EDGES, MAX_NODES, SimpleGraph
from ksatgraph.ising.arithmetic import sample_ratios
from ksatgraph.ising.channels import Channel, as_channel


@dataclass(frozen=True)
class BlockModel:
    """A graph on the nodes 0 to n - 1, their hidden ``labels``, and each one's ``side`` log-odds of label 1, if any."""

    graph: SimpleGraph
    labels: np.ndarray = field(repr=False)
    side: np.ndarray | None = field(repr=False)
    seed: int

    def write(self, edges: FilePath, labels: FilePath | None = None, side: FilePath | None = None) -> None:
        """Write ``u v`` lines and ``node label`` lines. The side file leaves out erased labels."""
        nodes = np.arange(self.graph.n)
        if side is not None:
            if self.side is None or len(np.unique(np.abs(self.side[self.side != 0]))) > 1:
                raise InputError("a file of side information needs a bec or bsc survey")
            write_pairs(side, np.column_stack([nodes, self.side > 0])[self.side != 0])
        write_pairs(edges, self.graph.edges)
        if labels is not None:
            write_pairs(labels, np.column_stack([nodes, self.labels]))

    def to_networkx(self) -> nx.Graph:
        """With the node attribute ``label``."""
        graph = nx.Graph()
        graph.add_nodes_from((node, {"label": label}) for node, label in enumerate(self.labels.tolist()))
        graph.add_edges_from(self.graph.edges.tolist())
        return graph


def check_block_model(n: int, a: float, b: float) -> None:
    if max(real("a", a), real("b", b)) > whole("n", n, 1, MAX_NODES):
        raise InputError(f"a / n and b / n are probabilities, so n = {n} is too small")
    if n * (a + b) / 4 > MAX_EDGES:
        raise InputError(f"{n * (a + b) / 4:.3g} edges are past the limit of {MAX_EDGES:,}")


def _successes(trials: int, probability: float, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(trials, rng.binomial(trials, probability), replace=False, shuffle=False)


def _pairs_within(members: np.ndarray, probability: float, rng: np.random.Generator) -> np.ndarray:
    """Pair number ``t`` joins member ``t mod size`` to the one ``1 + t // size`` further round a circle."""
    size = len(members)
    steps, first = np.divmod(_successes(size * (size - 1) // 2, probability, rng), max(size, 1))
    return members[np.column_stack([first, (first + steps + 1) % max(size, 1)])]


def sbm_generate(n: int, a: float, b: float, survey: Channel | str | None = None, *, seed: Seed = None) -> BlockModel:
    """Fair labels, and each pair joined with probability ``a / n`` if its labels agree and ``b / n`` if not."""
    check_block_model(n, a, b)
    n, channel, seed = int(n), as_channel(survey), resolve_seed(seed)
    rng = generator(seed)
    labels = rng.integers(0, 2, n, np.int8)
    zeros, ones = (np.flatnonzero(labels == label).astype(np.int32) for label in (0, 1))
    rows, columns = np.divmod(_successes(len(zeros) * len(ones), b / n, rng), max(len(ones), 1))
    pairs = [
        _pairs_within(zeros, a / n, rng),
        _pairs_within(ones, a / n, rng),
        np.column_stack([zeros[rows], ones[columns]]),
    ]
    side = None if survey is None else sample_ratios(channel, n, rng) * (2 * labels - 1)
    return BlockModel(SimpleGraph.of(range(n), np.concatenate(pairs)), labels, side, seed)
