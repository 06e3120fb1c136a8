"""Belief Propagation for any number of groups, whose sizes and affinities it learns as it goes.

The model: there are about ``counts[r]`` nodes of group ``r``, and a pair from ``r`` and ``s`` has an edge with
probability ``weights[i] weights[j] rates[r, s]``. A node's weight is 1, or with degree correction its degree over the
mean. An edge list omits isolated nodes, so none is ever looked at: the model's own expected number stands for them.

With ``u = rates @ message`` for each message that comes to a node, its belief in ``r`` is proportional to

    counts[r] * likelihood[r] * exp(-weight * field[r]) * product of u[r],

where ``field = rates @ volumes`` stands for all the pairs without an edge, and ``volumes`` are the groups' total
weights. A message that leaves is the belief over the ``u`` that came along the same edge. Learning is expectation
maximisation: the rates become the expected edges between two groups over the product of their volumes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph._support.simd import prefetch
from ksatgraph.ising.communities.half_edges import HalfEdges

# A rate of 0 could never be learnt away, and a product of eight factors must not underflow.
_SMALLEST_RATE, _FACTORS_PER_SCALING, _SMALLEST_BELIEF = 1e-7, 8, 1e-200
_UNROLLED_GROUPS = 4
_AHEAD = 16
# Learning is watched every few steps, and leaps by at most so many of those strides. Tuned on weak, unequal groups.
_STRIDE, _LONGEST_LEAP, _STRAIGHT = 4, 12.0, 0.98


class _Model(NamedTuple):
    """``affinity`` is the rates over ``scale``, so that its entries are of order 1."""

    counts: np.ndarray
    affinity: np.ndarray
    scale: float
    volumes: np.ndarray


class _Nodes(NamedTuple):
    """``likelihoods`` are those of side information, and has no rows if there is none."""

    weights: np.ndarray
    likelihoods: np.ndarray
    beliefs: np.ndarray


class _Snapshot(NamedTuple):
    messages: np.ndarray
    beliefs: np.ndarray
    unseen: np.ndarray
    counts: np.ndarray
    rates: np.ndarray


@helper
def _set_prior(q: int, model: _Model, weight: float, prior: np.ndarray) -> float:
    """``counts * exp(-weight * field)``, over the factor whose logarithm is returned."""
    least = np.inf
    for r in range(q):
        prior[r] = 0.0
        for s in range(q):
            prior[r] += weight * model.scale * model.affinity[r, s] * model.volumes[s]
        least = min(least, prior[r])
    for r in range(q):
        prior[r] = model.counts[r] * max(math.exp(least - prior[r]), _SMALLEST_BELIEF)
    return -least


@helper
def _normalise(q: int, belief: np.ndarray) -> float:
    total = 0.0
    for r in range(q):
        total += belief[r]
    for r in range(q):
        belief[r] = max(belief[r] * (1 / total), _SMALLEST_BELIEF)
    return total


@helper
def _gather(q: int, affinity: np.ndarray, messages: np.ndarray, heard: np.ndarray, belief: np.ndarray) -> None:
    """Keep each message's ``u`` in ``heard``, and multiply the belief by them."""
    for edge in range(len(messages)):
        for r in range(q):
            u = 0.0
            for s in range(q):
                u += affinity[r, s] * messages[edge, s]
            heard[edge, r] = u
            belief[r] *= u
        if edge % _FACTORS_PER_SCALING == _FACTORS_PER_SCALING - 1:
            _normalise(q, belief)


@kernel
def _sweep(
    unrolled: tuple, graph: HalfEdges, model: _Model, nodes: _Nodes, messages: np.ndarray, lag: int
) -> tuple[float, np.ndarray]:
    """Update each node in turn. Return the mean change of a belief, and the expected edges over the affinity.

    The length of ``unrolled``, unless it is 0, is the number of groups as a constant that the compiler sees. The
    volumes follow each update, since a field that lags by a sweep makes the whole graph swing from side to side.
    """
    q = len(unrolled) if len(unrolled) else messages.shape[1]
    heard, pairs = np.empty((int(graph.degrees[-1]), q)), np.zeros((q, q))
    prior, belief, cavity, affinity = np.empty(q), np.empty(q), np.empty(q), model.affinity.copy()
    change, weight, due, flat = 0.0, -1.0, 0, messages.reshape(-1)
    for node in range(graph.isolated, len(graph.rank)):
        if node >= due or nodes.weights[node] != weight:
            weight, due = nodes.weights[node], node + lag
            _set_prior(q, model, weight, prior)
        for r in range(q):
            belief[r] = prior[r] * nodes.likelihoods[node, r] if len(nodes.likelihoods) else prior[r]
        first, last = int64(graph.starts[node]), int64(graph.starts[node + 1])
        _gather(q, affinity, messages[first:last], heard, belief)
        _normalise(q, belief)
        for r in range(q):
            moved = belief[r] - nodes.beliefs[node, r]
            nodes.beliefs[node, r] = belief[r]
            model.volumes[r] += weight * moved
            change += abs(moved)
        for slot in range(first, last):
            prefetch(flat, q * int64(graph.reverse[min(slot + _AHEAD, len(messages) - 1)]))
            total = 0.0
            for r in range(q):
                cavity[r] = belief[r] / heard[slot - first, r]
                total += cavity[r]
            for r in range(q):
                for s in range(q):
                    pairs[r, s] += cavity[r] * messages[np.uint64(slot), s]
            for r in range(q):
                messages[graph.reverse[slot], r] = cavity[r] * (1 / total)
    return change / max(1, len(graph.rank) - graph.isolated), pairs


@kernel
def _bethe_sum(graph: HalfEdges, model: _Model, nodes: _Nodes, messages: np.ndarray) -> float:
    """The logarithms of the nodes' normalisations, less those of the edges'."""
    q = messages.shape[1]
    belief, total = np.empty(q), 0.0
    for node in range(graph.isolated, len(graph.rank)):
        total += _set_prior(q, model, nodes.weights[node], belief)
        for r in range(q if len(nodes.likelihoods) else 0):
            belief[r] *= nodes.likelihoods[node, r]
        for slot in range(graph.starts[node], graph.starts[node + 1]):
            edge = 0.0
            for r in range(q):
                u = 0.0
                for s in range(q):
                    u += model.affinity[r, s] * messages[slot, s]
                belief[r] *= u
                edge += u * messages[graph.reverse[slot], r]
            total += math.log(_normalise(q, belief) / math.sqrt(edge))
    return total + len(messages) / 2 * math.log(model.scale)


def _sharpened(edges: np.ndarray, ratios: Sequence[float]) -> np.ndarray:
    """The edges between groups, with at least the contrast that the spectrum shows.

    Wrong and unsure guesses blur it, often to below the threshold at which BP forgets them and learns nothing.
    """
    scale = np.sqrt(np.outer(edges.sum(axis=0), edges.sum(axis=0))) + 1e-300
    values, vectors = np.linalg.eigh(edges / scale)
    # The last eigenvalue is 1, and says nothing of the groups.
    for position, ratio in zip(np.argsort(-np.abs(values[:-1])), ratios, strict=False):
        values[position] = math.copysign(max(abs(values[position]), min(abs(ratio), 0.9)), values[position])
    return np.maximum(vectors * values @ vectors.T * scale, edges / 10)


class Groups:
    """The state of BP, started from each node's ``beliefs`` with the parameters that those imply.

    ``fixed`` is an affinity matrix that is not to be learnt, and ``equal`` keeps the groups' sizes equal.
    ``ratios`` are those of the graph's `Spectrum`.
    """

    def __init__(
        self,
        graph: HalfEdges,
        corrected: bool,
        beliefs: np.ndarray,
        fixed: np.ndarray | None = None,
        equal: bool = False,
        ratios: Sequence[float] = (),
    ) -> None:
        self.graph, self.corrected, self.fixed, self.equal, self.q = graph, corrected, fixed, equal, beliefs.shape[1]
        weights = graph.degrees / graph.mean_degree if corrected else (graph.degrees > 0).astype(float)
        self.nodes = _Nodes(weights, np.ones((0, self.q)), np.array(beliefs, float, order="C"))
        self.messages = self.nodes.beliefs.astype(np.float32)[graph.neighbours]
        self.unseen = np.zeros(self.q)
        self.rates, self.counts = np.ones((self.q, self.q)), np.ones(self.q)
        self._edges = (self.messages[graph.reverse].T @ self.messages).astype(float)
        self._edges = _sharpened(self._edges, ratios)
        for _ in range(1 if corrected else 8):
            self._maximise()
        self._steps, self._path, self._earlier = 0, list[np.ndarray](), self._snapshot()

    @property
    def sizes(self) -> np.ndarray:
        return self.counts / self.counts.sum()

    @property
    def affinity(self) -> np.ndarray:
        """The number of nodes times the probability of an edge, for nodes of mean weight."""
        return self.rates * self.counts.sum()

    @property
    def mean_degrees(self) -> np.ndarray:
        return self.rates @ self.counts

    def _volumes(self) -> np.ndarray:
        return self.nodes.weights @ self.nodes.beliefs + self.unseen

    def _model(self) -> _Model:
        scale = float(self.rates.mean())
        return _Model(self.counts, np.maximum(self.rates / scale, _SMALLEST_RATE), scale, self._volumes())

    def observe(self, nodes: np.ndarray, likelihoods: np.ndarray) -> None:
        if not len(self.nodes.likelihoods):
            self.nodes = self.nodes._replace(likelihoods=np.ones(self.nodes.beliefs.shape))
        self.nodes.likelihoods[nodes] = likelihoods

    @property
    def if_isolated(self) -> np.ndarray:
        """The belief in a node of which nothing is known but that it has no edge."""
        prior = self.sizes * (1 if self.corrected else np.exp(self.mean_degrees.min() - self.mean_degrees))
        return prior / prior.sum() + _SMALLEST_BELIEF

    def memberships(self, nodes: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        alone = np.s_[: self.graph.isolated]
        own = self.if_isolated * (
            self.nodes.likelihoods[alone] if len(self.nodes.likelihoods) else np.ones((1, self.q))
        )
        self.nodes.beliefs[alone] = own / own.sum(axis=1, keepdims=True)
        return self.nodes.beliefs[nodes]

    def sweep(self) -> float:
        model, unrolled = self._model(), (0,) * (self.q if self.q <= _UNROLLED_GROUPS else 0)
        change, pairs = _sweep(unrolled, self.graph, model, self.nodes, self.messages, self.graph.field_lag)
        self._edges = model.affinity * (pairs + pairs.T) / 2
        return change

    def _maximise(self) -> None:
        seen = self.nodes.beliefs[self.graph.isolated :]
        found = np.ones(len(seen)) @ seen
        # Half a node keeps a group that has emptied from dividing by 0.
        self.counts = np.maximum(found + self.unseen, 0.5)
        self.counts = np.full(self.q, self.counts.mean()) if self.equal else self.counts
        volumes = np.maximum(self._volumes() if self.corrected else found + self.unseen, 0.5)
        self.rates = self._edges / np.outer(volumes, volumes) if self.fixed is None else self.fixed / self.counts.sum()
        self.rates = np.maximum(self.rates, _SMALLEST_RATE * self.rates.mean())
        if not self.corrected:
            self.unseen = np.minimum(self.counts * np.exp(-self.mean_degrees), 3 * found)

    def _snapshot(self) -> _Snapshot:
        return _Snapshot(self.messages.copy(), self.nodes.beliefs.copy(), self.unseen, self.counts, self.rates)

    def _leap(self, strides: float) -> None:
        """Carry everything on along its last stride."""
        earlier = self._earlier
        self.messages += np.float32(strides) * (self.messages - earlier.messages)
        np.maximum(self.messages, 1e-9, out=self.messages)
        self.messages /= self.messages @ np.ones((self.q, 1), np.float32)
        beliefs = self.nodes.beliefs
        np.clip(beliefs + strides * (beliefs - earlier.beliefs), _SMALLEST_BELIEF, 1, out=beliefs)
        self.unseen = np.maximum(self.unseen + strides * (self.unseen - earlier.unseen), 0)
        self.counts = self.counts * (self.counts / earlier.counts) ** strides
        self.rates = self.rates * (self.rates / earlier.rates) ** strides

    def learn(self) -> float:
        """One step of expectation maximisation. Return how far it moved the sizes and the shares of the edges.

        Where the graph says little of a parameter, the steps creep along a line and shrink by a constant factor.
        Once two strides show that, the whole state leaps to where they lead (Aitken's method).
        """
        before = self._parameters()
        self._maximise()
        self._steps, now = self._steps + 1, self._parameters()
        if self._steps % _STRIDE == 0:
            self._path = [*self._path[-2:], now]
            if len(self._path) == 3:
                one, two = np.diff(self._path, axis=0)
                shrinking = float(one @ two) / (float(one @ one) + 1e-300)
                if shrinking > 0.6 and one @ two > _STRAIGHT * np.linalg.norm(one) * np.linalg.norm(two):
                    strides = shrinking / max(1 - shrinking, 1 / _LONGEST_LEAP)
                    # No rate that matters may change by more than a third.
                    change = np.abs(self.rates - self._earlier.rates).max() / self.rates.max()
                    self._leap(min(strides, 0.3 / (change + 1e-300)))
                    self._path = []
            self._earlier = self._snapshot()
        return float(np.abs(now - before).max())

    def _parameters(self) -> np.ndarray:
        edges = self.rates * np.outer(self.counts, self.counts)
        return np.concatenate([self.sizes, edges.ravel() / edges.sum()])

    def evidence(self) -> float:
        """The Bethe estimate of the log-likelihood ratio of these groups against none."""
        model = self._model()
        own = _bethe_sum(self.graph, model, self.nodes, self.messages)
        own += model.volumes @ self.rates @ model.volumes / 2 - (self.counts - self.unseen).sum()
        return float(own - self._without_groups())

    def _without_groups(self) -> float:
        """The same sum for one group, for which it has a closed form."""
        seen, ends = self.graph.n - self.graph.isolated, len(self.messages)
        degree = self.graph.mean_degree if self.corrected else self.graph.poisson_degree
        count = ends / degree
        return seen * (math.log(count) - degree - 1) + ends / 2 * (math.log(degree / count) + 1)
