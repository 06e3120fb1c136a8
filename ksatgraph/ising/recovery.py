"""Finding the two communities of a graph."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import expit, logit

from ksatgraph._support.errors import InputError, real, whole
from ksatgraph._support.files import FilePath
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.seeds import Seed, generator, resolve_seed
from ksatgraph.graphs.records import write_table
from ksatgraph.graphs.simple import SimpleGraph
from ksatgraph.ising.block_bp import BlockMessages
from ksatgraph.ising.channels import Channel, as_channel
from ksatgraph.ising.spectral import second_eigenvector

Labels = Mapping[Any, Hashable]

_TOLERANCE, _WARM_SWEEPS = 1e-6, 10
_UNEVEN = 1.1
_SMALL = 500
# Graphs without communities pass this log-likelihood ratio one or two times in a hundred, at any size.
_CONVINCING = 2.0
_FAINT = 0.02


@dataclass(frozen=True)
class Recovery:
    """``posteriors[i]`` is the probability that ``nodes[i]`` has the second of the two ``groups``.

    If ``detectable`` is false there is nothing to find: all posteriors are 1/2, and ``a`` and ``b`` are NaN
    unless they were given. ``accuracy`` is None unless the truth was given.
    """

    a: float
    b: float
    converged: bool
    accuracy: float | None
    detectable: bool
    degree_corrected: bool
    iterations: int
    seed: int
    groups: tuple[Hashable, Hashable] = field(repr=False)
    nodes: Sequence[Hashable] = field(repr=False)
    posteriors: np.ndarray = field(repr=False)

    @property
    def labels(self) -> dict[Hashable, Hashable]:
        """The likelier group of each node."""
        return {
            node: self.groups[second] for node, second in zip(self.nodes, (self.posteriors > 0.5).tolist(), strict=True)
        }

    def write(self, path: FilePath) -> None:
        """A CSV file with the columns node, label and posterior, which is that of the label shown."""
        sureness = np.maximum(self.posteriors, 1 - self.posteriors).round(9).tolist()
        write_table(path, ("node", "label", "posterior"), zip(self.nodes, self.labels.values(), sureness, strict=True))


def _groups(*labellings: Labels | np.ndarray | None) -> tuple[Hashable, Hashable]:
    """The two names that the labels use, in order."""
    names = {label for labels in labellings if isinstance(labels, Mapping) for label in labels.values()}
    for usual in ((0, 1), ("0", "1")):
        if names <= set(usual):
            return usual
    ordered = sorted(names, key=str)
    if len(ordered) > 2:
        raise InputError(
            f"two communities need two labels, but there are {len(ordered)}: {', '.join(map(repr, ordered[:5]))}"
        )
    return ordered[0], ordered[1] if len(ordered) > 1 else "other"


def _signs(graph: SimpleGraph, labels: Labels, groups: tuple[Hashable, Hashable]) -> np.ndarray:
    """+1 for the second group, -1 for the first, 0 for a node without a label."""
    sign = {groups[0]: -1, groups[1]: 1}
    return np.fromiter((sign.get(labels.get(node), 0) for node in graph.nodes), np.int8, graph.n)


def _by_position(values: Any, graph: SimpleGraph, what: str) -> np.ndarray:
    array = np.asarray(values, float)
    if array.shape != (graph.n,) or np.isnan(array).any():
        raise InputError(f"{what} must be a dict of labels, or an array with a number for each of the {graph.n} nodes")
    return array


def _label_strength(survey: Channel | str | None) -> float:
    """The log-odds that one reported label carries."""
    channel = as_channel("bec:0" if survey is None else survey)
    if len(informative := channel.crossovers[channel.crossovers < 0.5]) > 1:
        raise InputError("labels as side information need a bec or bsc survey; for another, pass the log-odds")
    if isinstance(survey, str) and survey.lower().startswith("bsc:") and float(survey[4:]) > 0.5:
        raise InputError("labels that are wrong more often than not: swap them, and give a crossover below 1/2")
    return -float(logit(informative[0])) if len(informative) else 0.0


def _accuracy(posteriors: np.ndarray, truth: np.ndarray, may_flip: bool) -> float:
    """(37), or with side information (38). A node with posterior 1/2 counts as a guess."""
    overlap = float(np.sign(posteriors - 0.5) @ truth) / max(1, int(np.count_nonzero(truth)))
    return (1 + (abs(overlap) if may_flip else overlap)) / 2


def _converge(state: BlockMessages, learn: bool, max_iterations: int) -> tuple[bool, int]:
    with progress_bar("belief propagation", max_iterations, "sweep") as bar:
        for iteration in range(1, max_iterations + 1):
            change = state.sweep()
            if learn:
                change = max(change, state.learn() if iteration > _WARM_SWEEPS else math.inf)
            if change < _TOLERANCE:
                return True, iteration
            bar.update()
    return False, max_iterations


def _start(state: BlockMessages, learn: bool, corrected: bool, rng: np.random.Generator) -> bool:
    """Start from the spectral split, turned to agree with any side information. Say whether there was one."""
    spectrum, noise = (
        second_eigenvector(state.starts, state.neighbours, corrected or len(state.priors) < _SMALL, rng),
        rng.normal(0, 0.01, len(state.priors)),
    )
    if spectrum is None:
        state.start(noise * (state.priors == 0.5).all())
        return False
    ratio, vector = spectrum
    state.correlation = float(np.clip(ratio, -0.9, 0.9)) if learn else state.correlation
    vector = np.tanh(vector / np.sqrt(np.mean(vector**2)) / 2)
    state.start(np.clip((vector if vector @ (state.priors - 0.5) >= 0 else -vector) + noise, -1, 1))
    return True


def sbm_recover(
    graph: nx.Graph | SimpleGraph,
    a: float | None = None,
    b: float | None = None,
    *,
    side: Labels | np.ndarray | None = None,
    survey: Channel | str | None = None,
    truth: Labels | np.ndarray | None = None,
    local: int | None = None,
    degree_corrected: bool | None = None,
    max_iterations: int = 1000,
    seed: Seed = None,
) -> Recovery:
    """Belief Propagation from a spectral start, which learns ``a`` and ``b`` if they are not given.

    ``side`` is a dict of labels seen through ``survey``, by default without error, or an array of log-odds of
    label 1. ``truth`` is a dict of labels or an array of 0 and 1, and only scores the result. ``local=t`` uses
    only nodes at distance below t (Theorem 39). By default degrees are corrected for if they are more uneven
    than Poisson. Directions, repeated edges and self-loops are ignored.

    >>> club = nx.karate_club_graph()
    >>> sbm_recover(club, truth=dict(club.nodes(data="club")), seed=0).accuracy > 0.9
    True
    """
    if isinstance(truth, Mapping) and not truth:
        raise InputError("the truth holds no labels")
    if (a is None) != (b is None):
        raise InputError("give both a and b, or neither")
    if (survey is not None or local is not None) and side is None:
        raise InputError("a survey, or the local algorithm, needs side information")
    if local is not None and a is None:
        raise InputError("the local algorithm needs a and b, since learning them looks at the whole graph")
    seed, groups, strength = (
        resolve_seed(seed),
        _groups(side, truth),
        _label_strength(survey) if isinstance(side, Mapping) else 0.0,
    )
    simple = SimpleGraph.from_networkx(graph).including(
        labels for labels in (side, truth) if isinstance(labels, Mapping)
    )
    state = BlockMessages(simple)
    if isinstance(side, Mapping):
        state.priors[state.rank] = np.array([0.5, expit(strength), expit(-strength)])[_signs(simple, side, groups)]
    elif side is not None:
        state.priors[state.rank] = expit(_by_position(side, simple, "side"))
    informed, volume = bool((state.priors != 0.5).any()), max(1.0, float(state.degrees.sum()))
    # An edge list omits isolated nodes. The mean number of further neighbours does not notice.
    branching, mean = (
        float(state.degrees @ state.degrees) / volume - 1,
        volume / max(1, int(np.count_nonzero(state.degrees))),
    )
    corrected = branching > _UNEVEN * mean if degree_corrected is None else degree_corrected
    signal = 0.0
    if a is not None and b is not None:
        state.correlation = (real("a", a) - real("b", b)) / (a + b or 1)
        signal = state.correlation**2 * (branching if corrected else (a + b) / 2)
    converged, iterations, detectable = True, 0, informed
    if local is not None:
        for _ in range(iterations := whole("local", local, 1, 10**5)):
            state.sweep(synchronous=True)
    elif informed or a is None or signal > 1:
        state.weights = state.degrees if corrected else mean * (state.degrees > 0)
        if _start(state, a is None, corrected, generator(seed)) or informed or a is not None:
            converged, iterations = _converge(state, a is None, whole("max_iterations", max_iterations, 1))
            strong = a is not None or informed or state.evidence() > _CONVINCING
            detectable = informed or (strong and np.abs(state.beliefs).mean() > _FAINT)
    posteriors = (1 + state.beliefs[state.rank]) / 2 if detectable else np.full(simple.n, 0.5)
    if a is None or b is None:
        degree = volume / simple.n if corrected or not state.degrees.all() else _untruncated_mean(mean)
        a, b = (degree * (1 + sign * state.correlation) if detectable else math.nan for sign in (1, -1))
    accuracy = None
    if truth is not None:
        signs = (
            _signs(simple, truth, groups)
            if isinstance(truth, Mapping)
            else 2 * _by_position(truth, simple, "truth") - 1
        )
        accuracy = _accuracy(posteriors, signs, not informed)
        if not informed and np.sign(posteriors - 0.5) @ signs < 0:
            posteriors = 1 - posteriors
    return Recovery(
        a, b, converged, accuracy, bool(detectable), corrected, iterations, seed, groups, simple.nodes, posteriors
    )


def _untruncated_mean(mean: float) -> float:
    """The mean of a Poisson law whose mean without the zeros is given."""
    degree = mean
    for _ in range(100):
        degree = mean * -math.expm1(-degree)
    return degree
