"""Belief Propagation for two communities.

Beliefs are magnetisations, ``P(label 1) - P(label 0)``, and ``correlation`` is ``(a - b) / (a + b)``.
"""

import math

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph.graphs.adjacency import group_by, row_of_entry
from ksatgraph.graphs.simple import SimpleGraph

MAX_CORRELATION = 1 - 1e-6
_RUN = 16


@helper
def _evidence(incoming: np.ndarray, first: int, last: int, correlation: float) -> tuple[float, float]:
    one = zero = 1.0
    for slot in range(first, last):
        message = correlation * incoming[np.uint64(slot)]
        one, zero = one * (1 + message), zero * (1 - message)
    return one, zero


@kernel
def _sweep(
    starts: np.ndarray,
    reverse: np.ndarray,
    priors: np.ndarray,
    weights: np.ndarray,
    correlation: float,
    incoming: np.ndarray,
    outgoing: np.ndarray,
    beliefs: np.ndarray,
) -> float:
    """Update each node's belief and messages in turn, and return the mean change of a belief.

    The pairs without an edge act as a field against the majority, in proportion to a node's weight. It follows
    each update, since a field that lags makes the whole graph swing from side to side.
    """
    volume = balance = change = 0.0
    for node, weight in enumerate(weights):
        volume, balance = volume + weight, balance + weight * beliefs[node]
    pull = 2 * correlation / volume if volume else 0.0
    for node, weight in enumerate(weights):
        first, last, log_odds = int64(starts[node]), int64(starts[node + 1]), -pull * weight * balance
        # A hub's product would overflow, so all but its last run of neighbours go through logarithms.
        while last - first > _RUN:
            one, zero = _evidence(incoming, first, first + _RUN, correlation)
            log_odds, first = log_odds + math.log(one) - math.log(zero), first + _RUN
        one, zero = _evidence(incoming, first, last, correlation)
        field = (
            1 + log_odds * (1 + log_odds * (0.5 + log_odds / 6))
            if abs(log_odds) < 1e-3
            else math.exp(min(max(log_odds, -200.0), 200.0))
        )
        one, zero = one * field * priors[node], zero * (1 - priors[node])
        belief = (one - zero) / (one + zero)
        change, balance = change + abs(belief - beliefs[node]), balance + weight * (belief - beliefs[node])
        beliefs[node] = belief
        for slot in range(starts[node], last):
            message = correlation * incoming[np.uint64(slot)]
            outgoing[reverse[np.uint64(slot)]] = (belief - message) / (1 - belief * message)
    return change / max(1, len(weights))


@kernel
def _newton_step(reverse: np.ndarray, messages: np.ndarray, correlation: float) -> float:
    """Towards the correlation that makes the edges likeliest, given the beliefs of their ends without them."""
    slope = curvature = 0.0
    for slot, other in enumerate(reverse):
        agreement = messages[slot] * messages[other]
        term = agreement / (1 + correlation * agreement)
        slope, curvature = slope + term, curvature + term * term
    return slope / curvature if curvature > 1e-12 else 0.0


class BlockMessages:
    """The state of BP. Nodes are numbered by degree, so that the kernel's loops have predictable lengths."""

    def __init__(self, graph: SimpleGraph) -> None:
        ends = graph.edges.ravel()
        self.rank = np.empty(graph.n, np.int32)
        self.rank[np.argsort(np.bincount(ends, minlength=graph.n), kind="stable")] = np.arange(graph.n)
        self.starts, half_edges = group_by(self.rank[ends], graph.n)
        slots = np.empty(len(ends), np.uint32)
        slots[half_edges] = np.arange(len(ends))
        self.neighbours, self.reverse = self.rank[ends[half_edges ^ 1]], slots[half_edges ^ 1]
        self.degrees = np.diff(self.starts).astype(float)
        self.priors, self.correlation = np.full(graph.n, 0.5), 0.0
        self.weights: np.ndarray = np.zeros(graph.n)
        self.start(np.zeros(graph.n))

    def start(self, beliefs: np.ndarray) -> None:
        self.beliefs, self.messages = beliefs, beliefs[self.neighbours]

    def sweep(self, synchronous: bool = False) -> float:
        """A synchronous sweep carries information exactly one edge further."""
        incoming = self.messages.copy() if synchronous else self.messages
        correlation = min(max(self.correlation, -MAX_CORRELATION), MAX_CORRELATION)
        return _sweep(
            self.starts, self.reverse, self.priors, self.weights, correlation, incoming, self.messages, self.beliefs
        )

    def learn(self) -> float:
        """Move the correlation half of a Newton step, staying inside (-1, 1). Return how far."""
        room = (MAX_CORRELATION - abs(self.correlation)) / 2
        step = _newton_step(self.reverse, self.messages, self.correlation) / 2
        step = math.copysign(min(abs(step), 0.05, room if step * self.correlation > 0 else 1), step)
        self.correlation += step
        return abs(step)

    def evidence(self) -> float:
        """The Bethe estimate of the log-likelihood ratio of two communities against none."""
        weighted, balance = self.correlation * self.messages, float(self.weights @ self.beliefs)
        pull = self.correlation * balance / (self.weights.sum() or 1)
        owners = row_of_entry(self.starts)
        sides = (
            np.bincount(owners, np.log1p(sign * weighted), len(self.weights)) - sign * pull * self.weights
            for sign in (1, -1)
        )
        nodes = np.sum(np.logaddexp(*sides) - math.log(2))
        return float(nodes - np.log1p(weighted * self.messages[self.reverse]).sum() / 2 + pull * balance / 2)
