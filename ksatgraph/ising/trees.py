"""Actual broadcast trees as networkx graphs, and the reconstruction of their roots."""

from collections.abc import Hashable

import networkx as nx
import numpy as np
from scipy.special import expit

from ksatgraph._support.errors import InputError, whole
from ksatgraph._support.seeds import Seed, generator
from ksatgraph.graphs.branching import sample_offspring
from ksatgraph.ising.arithmetic import sample_ratios
from ksatgraph.ising.channels import PERFECT, Channel, as_channel
from ksatgraph.ising.elements import children_first, edge_message
from ksatgraph.ising.operators import DegreeLaw, TreeOperator

# A node of a networkx graph takes several hundred bytes.
MAX_NODES = 2_000_000


def broadcast_tree(
    degree: DegreeLaw,
    delta: float,
    depth: int,
    survey: Channel | str | None = None,
    *,
    leaves: Channel | str = PERFECT,
    seed: Seed = None,
) -> nx.Graph:
    """Draw a tree with root 0, broadcast a fair bit down it, and observe it.

    Nodes have ``depth``, the hidden ``bit``, and an ``observation``: the log-likelihood ratio of bit 0 from
    ``leaves`` at the last depth, and from ``survey`` above. Edges have ``delta``.
    """
    model = TreeOperator(degree, delta, survey)
    depth = whole("depth", depth)
    rng = generator(seed)
    children = sample_offspring(lambda size: model.degrees.sample(rng, size), model.degrees.mean, depth, MAX_NODES)
    parents = np.repeat(np.arange(len(children)), children).tolist()
    bits, depths = [int(rng.integers(2))], [0]
    for parent, flipped in zip(parents, (rng.random(len(parents)) < model.delta).tolist(), strict=True):
        bits.append(bits[parent] ^ flipped)
        depths.append(depths[parent] + 1)
    ratios = np.r_[
        sample_ratios(model.survey, len(children), rng),
        sample_ratios(as_channel(leaves), len(bits) - len(children), rng),
    ]
    observations = np.where(bits, -ratios, ratios).tolist()
    tree = nx.Graph(root=0)
    tree.add_nodes_from(
        (node, {"depth": depths[node], "bit": bit, "observation": observations[node]}) for node, bit in enumerate(bits)
    )
    tree.add_edges_from(((parent, child) for child, parent in enumerate(parents, 1)), delta=model.delta)
    return tree


def reconstruct_root(tree: nx.Graph) -> float:
    """The probability that the root's bit is 1, given every node's ``observation``, by exact BP.

    >>> reconstruct_root(broadcast_tree("regular:2", 0, depth=3, seed=1)) in (0, 1)
    True
    """
    ratios: dict[Hashable, float] = {}
    for node, children in children_first(tree):
        ratio = tree.nodes[node].get("observation", 0.0) + sum(
            edge_message(ratios.pop(child), delta) for child, delta in children
        )
        if ratio != ratio:
            raise InputError(f"the observations below node {node!r} contradict each other")
        ratios[node] = ratio
    return float(expit(-ratio))
