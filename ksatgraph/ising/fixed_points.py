"""Iterating an operator, to a depth or to its one non-trivial fixed point (Theorem 1), between two bounds."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from ksatgraph._support.errors import one_of, real, refuse_unused, whole
from ksatgraph._support.seeds import Seed, resolve_seed
from ksatgraph._support.threads import worker_count
from ksatgraph.ising.arithmetic import Lattice, Sampled
from ksatgraph.ising.channels import PERFECT, TRIVIAL, Channel, as_channel, bsc
from ksatgraph.ising.degradation import degradation_metric
from ksatgraph.ising.operators import POINTS, DegreeLaw, Operator, TreeOperator
from ksatgraph.laws.population import MAX_ITERATIONS, SIZE, replica_size, replicate

TOLERANCE = 2e-5
_MOST_POINTS, _MAX_STEPS, _MOST_WORK = 2**17, 20_000, 2**28
_START_SHARE = 0.9
_LOOSEST_SHARE = 0.05
_POPULATION_STEPS, _FEWEST_SURVEYED = 2000, 2
_METRIC_PARTS = 150


@dataclass(frozen=True)
class Reconstruction:
    """What is known of the root: the best ``accuracy``, and its ``entropy`` and ``information`` in nats.

    On the lattice, the two pairs of bounds are certain up to rounding, and ``error`` is the larger of their
    widths. If those are a sizeable share of the signal itself, the three values are NaN and only the bounds are known.
    For a population, ``error`` is the larger standard error and there are no bounds.
    """

    accuracy: float
    entropy: float
    information: float
    error: float
    accuracy_bounds: tuple[float, float] | None
    entropy_bounds: tuple[float, float] | None
    growth: float
    iterations: int
    converged: bool
    method: str
    channel: Channel = field(repr=False)
    seed: int | None = field(default=None, repr=False)


def settle(
    operator: Operator, channel: Channel, lattice: Lattice, tolerance: float, max_steps: int
) -> tuple[Channel, int]:
    """Iterate until the changes in information, continued geometrically, add up to less than the tolerance."""
    information, change, calm = channel.chi_square, math.inf, 0
    for steps in range(1, max_steps + 1):
        channel = operator.apply(channel, lattice)
        before, change, information = change, abs(channel.chi_square - information), channel.chi_square
        left = change / max(1 - change / before, 1e-4) if before else 0.0
        calm = calm + 1 if left <= tolerance * math.sqrt(information) else 0
        if calm == 2:
            return channel, steps
    return channel, max_steps


def enclose(operator: Operator, points: int, tolerance: float) -> tuple[Channel, Channel, int]:
    """A degraded and an upgraded version of the fixed point, and the steps that the latter took.

    The upper one starts from perfect leaves. The lower one starts from a binary symmetric channel, and counts
    only if it ends more accurate than that: then that channel is improved by iteration, so it was below.
    """
    most = min(_MAX_STEPS, _MOST_WORK // points)
    upper, steps = settle(operator, PERFECT, Lattice(True, points, operator.anchor), tolerance, most)
    lower = upper
    for _ in range(3):
        start = bsc(0.5 - _START_SHARE * (lower.accuracy - 0.5))
        lower, _ = settle(
            operator, start, Lattice(False, points, operator.anchor), tolerance, min(most, 2 * steps + 20)
        )
        if lower.accuracy >= start.accuracy:
            return lower, upper, steps
    return TRIVIAL, upper, steps


def _to_depth(operator: Operator, leaves: Channel, depth: int, points: int) -> tuple[Channel, Channel, int]:
    ends = []
    for upper in (False, True):
        channel, lattice = leaves, Lattice(upper, points, operator.anchor)
        for _ in range(depth):
            channel = operator.apply(channel, lattice)
        ends.append(channel)
    return ends[0], ends[1], depth


def _between(operator: Operator, lower: Channel, upper: Channel, steps: int, tolerance: float) -> Reconstruction:
    """The upgraded channel gives the values, because splitting errs less than merging."""
    rounding = 0.0 if lower is upper else 1e-10 * (1 + steps / 10)
    accuracies = max(0.5, lower.accuracy - rounding), min(1.0, upper.accuracy + rounding)
    entropies = max(0.0, upper.entropy - rounding), min(math.log(2), lower.entropy + rounding)
    error = max(accuracies[1] - accuracies[0], entropies[1] - entropies[0])
    loose = error > tolerance and accuracies[1] - accuracies[0] > _LOOSEST_SHARE * (accuracies[1] - 0.5)
    values = (math.nan,) * 3 if loose else (upper.accuracy, upper.entropy, upper.capacity)
    return Reconstruction(
        *values, error, accuracies, entropies, operator.growth, steps, error <= tolerance, "lattice", upper
    )


def _surveys_reach(operator: Operator, members: int) -> bool:
    """Below the threshold all information comes from surveys, so a replica must meet some in each step."""
    if not operator.has_survey or operator.growth > 1:
        return True
    fresh = operator(TRIVIAL)
    return bool(members * fresh.weights[fresh.crossovers < 0.5].sum() >= _FEWEST_SURVEYED)


def _by_population(
    operator: Operator, leaves: Channel, steps: int, settled: bool, size: int, seed: int, workers: int | None
) -> Reconstruction:
    crossovers: list[np.ndarray] = []

    def run(members: int, rng: np.random.Generator) -> np.ndarray:
        channel, arithmetic = leaves, Sampled(members, rng)
        for _ in range(steps):
            channel = operator.apply(channel, arithmetic)
        crossovers.append(channel.crossovers)
        return np.array([channel.accuracy, channel.entropy])

    replicas = replicate(lambda members: functools.partial(run, members), size, seed, workers)
    accuracy, entropy = replicas.mean(0, 0.5), replicas.mean(1, math.log(2))
    pooled = Channel.of(np.concatenate([own for own in crossovers if len(own) == replicas.members]), exact_tail=False)
    error = max(accuracy.error, entropy.error) if settled else math.nan
    values = accuracy.value, entropy.value, math.log(2) - entropy.value, error
    return Reconstruction(*values, None, None, operator.growth, steps, settled, "population", pooled, seed)


def reconstruction(
    operator: Operator,
    *,
    leaves: Channel | str = PERFECT,
    depth: int | None = None,
    method: str = "lattice",
    tolerance: float | None = None,
    size: int | None = None,
    seed: Seed = None,
    workers: int | None = None,
) -> Reconstruction:
    """Observe the ``leaves`` at some ``depth``, or in the limit, which is the same for all but trivial ones.

    The "lattice" method refines itself until its bounds are within ``tolerance`` (2e-5), or as far as it can. The
    "population" method is a cross-check, with a ``size`` of a million by default.
    """
    if one_of("method", method, ("lattice", "population")) == "lattice":
        refuse_unused("with the lattice method, only with a population", size=size)
    else:
        refuse_unused("with a population, whose size sets its error", tolerance=tolerance)
    leaves, workers, size = as_channel(leaves), worker_count(workers), SIZE if size is None else size
    tolerance = real("tolerance", TOLERANCE if tolerance is None else tolerance, 1e-9)
    depth = None if depth is None else whole("depth", depth, 0, MAX_ITERATIONS)
    if operator.is_identity or depth == 0:
        return _between(operator, leaves, leaves, 0, tolerance)
    # A quantised upper bound never reaches the trivial channel, so Kesten and Stigum's condition decides.
    if not operator.has_survey and (leaves.is_trivial or (depth is None and operator.growth <= 1 + 1e-15)):
        return _between(operator, TRIVIAL, TRIVIAL, 0, tolerance)
    if method == "population":
        steps = (
            depth or settle(operator, leaves, Lattice(True, POINTS // 4, operator.anchor), 1e-6, _POPULATION_STEPS)[1]
        )
        settled = (depth is not None or steps < _POPULATION_STEPS) and _surveys_reach(operator, replica_size(size)[1])
        return _by_population(operator, leaves, steps, settled, size, resolve_seed(seed), workers)
    points = POINTS if tolerance <= 1e-3 else POINTS // 8
    while True:
        ends = (
            enclose(operator, points, tolerance / 200) if depth is None else _to_depth(operator, leaves, depth, points)
        )
        result = _between(operator, *ends, tolerance)
        wanted = min(_MOST_POINTS, points * 2 ** math.ceil(math.log2(max(1, 1.2 * result.error / tolerance)) / 2))
        if result.converged or wanted == points or wanted * result.iterations > _MOST_WORK // 4:
            return result
        points = wanted


def broadcast(
    degree: DegreeLaw, delta: float, survey: Channel | str | None = None, **options: object
) -> Reconstruction:
    """Broadcasting on a tree, with the keywords of `reconstruction`. The root's own survey counts.

    >>> round(broadcast("regular:3", 0.15).accuracy, 4), broadcast("poisson:3", 0.25).accuracy
    (0.8474, 0.5)
    """
    return reconstruction(TreeOperator(degree, delta, survey), **options)  # type: ignore[arg-type]


def kesten_stigum_threshold(degree: DegreeLaw) -> float:
    """The ``delta`` below which the root can be reconstructed without a survey; 0 if the mean degree is at most 1."""
    return (1 - max(1, TreeOperator(degree, 0).degrees.mean) ** -0.5) / 2


def metric_contraction(operator: Operator, one: Channel | str, other: Channel | str, steps: int) -> np.ndarray:
    """The degradation metric (10) between two orbits after 0 to ``steps`` steps, each upgraded to 150 parts."""
    pair, distances = [as_channel(one), as_channel(other)], []
    for _ in range(whole("steps", steps, 0, 1000) + 1):
        distances.append(math.nan if any(channel.is_trivial for channel in pair) else degradation_metric(*pair))
        pair = [operator.exactly(channel, _METRIC_PARTS) for channel in pair]
    return np.array(distances)
