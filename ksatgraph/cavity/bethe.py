"""The Bethe entropy (1.4) at the fixed point (1.5), and that fixed point's law."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from ksatgraph._support.errors import InputError, LimitError, known_keywords, one_of, real, refuse_unused, whole
from ksatgraph._support.estimates import Estimate, sample_mean
from ksatgraph._support.seeds import Seed, resolve_seed
from ksatgraph._support.threads import worker_count
from ksatgraph.cavity import population
from ksatgraph.cavity.first_moment import first_moment_bound
from ksatgraph.cavity.model import Model
from ksatgraph.cavity.operators import Operators, max_half, positive_operators, usual_extent
from ksatgraph.cavity.regime import regime_of
from ksatgraph.cavity.thresholds import second_moment_bound
from ksatgraph.formula.ensemble import Choice, Ensemble
from ksatgraph.laws.fixed_point import Evaluation, iterate, refine
from ksatgraph.laws.grid import Grid, GridLaw
from ksatgraph.laws.law import Law
from ksatgraph.laws.population import MAX_ITERATIONS, SIZE, Replicas

METHODS = ("grid", "population")
TOLERANCE, FINEST_TOLERANCE = 1e-10, 1e-12
# What rounding does to a value, and the mass that it leaves in a law's tails, however small d is.
_ROUNDING, _DUST = 1e-13, 1e-13
# A grid that misses its tolerance still counts as converged with an error up to this.
_USABLE = 1e-6
# Each transform leaves rounding dust all over the grid, and a variable adds up that of d clauses. These are a few
# times what comparison with the series in d / 4^k shows, for k from 12 to 64.
_DUST_PER_CLAUSE, _ROUNDING_PER_CLAUSE, _DUSTY_EXTENT = 1e-15, 3e-17, 100.0
# On each grid. More of either helps only near a threshold, and costs time wherever the law runs away.
_MAX_STEPS, _MEMORY = 300, 8
# Tried in turn, each from the start, until the population no longer drifts.
_POPULATION_ITERATIONS = (25, 45, 100, 400)
# The loosest at which the errors cover in scripts/calibrate.py.
_UNSETTLED, _TAIL_MEMBERS, _DRIFT_ERRORS = 27, 0.2, 5.5


@dataclass(frozen=True)
class BetheEntropy:
    """The limit of log Z / n that (1.6) gives. ``regime`` says how far it can be trusted.

    ``value`` is ``variable_term`` (2.4) less ``clause_term`` (2.3), and ``variance`` is that of a marginal.
    The errors are standard errors for a population, and bounds for the grid. If ``converged`` is false, a population
    gives the value of its last iterate with errors of NaN, and the grid its best value, or NaN if the law runs away.
    """

    ensemble: Ensemble
    beta: float
    value: float
    error: float
    variable_term: float
    variable_error: float
    clause_term: float
    clause_error: float
    variance: float
    method: str
    iterations: int
    converged: bool
    seed: int | None = field(default=None, repr=False)

    @property
    def success(self) -> bool:
        """Whether the call did all that was asked: the law converged."""
        return self.converged

    @property
    def k(self) -> float:
        return self.ensemble.k

    @property
    def d(self) -> float:
        return self.ensemble.d

    @cached_property
    def first_moment(self) -> float:
        return first_moment_bound(self.ensemble, beta=self.beta)

    @property
    def second_moment(self) -> float:
        return (
            second_moment_bound(self.d, self.ensemble.k)
            if self.beta == math.inf and self.ensemble.is_papers
            else math.nan
        )

    @cached_property
    def regime(self) -> str:
        """One of "proved", "certified", "unique by numerics", "predicted" and "upper bound".

        In any ensemble but the paper's it is "predicted", or "unknown" if the value is negative or missing.
        """
        if self.ensemble.is_papers:
            return regime_of(Model(self.ensemble, self.beta))
        return "predicted" if self.converged and (self.value >= 0 or self.beta < math.inf) else "unknown"

    @cached_property
    def law(self) -> Law:
        """The law of a marginal at the fixed point, as `fixed_point_law` gives it."""
        return fixed_point_law(self.ensemble, beta=self.beta)[0]


def _fixed_point(operators: Operators, start: GridLaw, tolerance: float, memory: int) -> tuple[GridLaw, float, int]:
    grid = operators.grid

    def step(weights: np.ndarray) -> np.ndarray:
        return operators.belief_propagation(grid.law(weights / weights.sum())).weights

    outcome = iterate(step, grid.place(start).clamped().weights, tolerance, _MAX_STEPS, memory)
    return grid.law(outcome.point), outcome.residual, outcome.steps


class _Reached(NamedTuple):
    """The law on one grid, and the steps taken on all grids so far."""

    law: GridLaw
    steps: int


def _evaluation(values: list[float], law: GridLaw, d: float, residual: float = 0.0, steps: int = 0) -> Evaluation:
    """The terms grow linearly in the log-odds, so mass that is cut off costs about its distance."""
    extent = law.grid.extent
    dust = _DUST_PER_CLAUSE * d
    rounding = _ROUNDING + dust * extent + _ROUNDING_PER_CLAUSE * d * min(extent, _DUSTY_EXTENT) ** 2
    truncation = max(0.0, law.tail_mass() - _DUST - dust) * extent
    slack = 100 * residual + rounding + _DUST * extent
    return Evaluation(np.array(values), slack=slack, truncation=truncation, detail=_Reached(law, steps))


def _on_grid(model: Model, tolerance: float) -> tuple[Evaluation, float]:
    """The values are the entropy, both terms and the variance; the detail is a `_Reached`."""
    start = Grid(1.0, 1, 2).atom(0)
    total_steps = 0

    def evaluate(grid: Grid) -> Evaluation:
        nonlocal start, total_steps
        operators = Operators(model, grid)
        law, residual, steps = _fixed_point(operators, start, max(tolerance / 3000, 1e-15 * (1 + model.d)), _MEMORY)
        variable, clause = operators.bethe_terms(law)
        values = [variable - clause, variable, clause, operators.root(law).expect(lambda x: (expit(x) - 0.5) ** 2)]
        start = law
        total_steps += steps
        return _evaluation(values, law, model.d, residual, total_steps)

    spreads_for_ever = model.ensemble.is_papers and model.k == 2 and model.d >= 2 and model.beta == math.inf
    return refine(evaluate, tolerance, usual_extent(model), 0 if spreads_for_ever else max_half(model))


def _by_grid(model: Model, tolerance: float) -> BetheEntropy:
    evaluation, error = _on_grid(model, tolerance)
    converged = error <= max(tolerance, _USABLE)
    value, variable, clause, variance = evaluation.values.tolist() if error < math.inf else [math.nan] * 4
    # Rounding must not carry a value past what is possible, and moving it back only brings it nearer the truth.
    value = min(value, first_moment_bound(model.ensemble, beta=model.beta))
    variance = max(variance, 0.0)
    return BetheEntropy(
        ensemble=model.ensemble,
        beta=model.beta,
        value=value,
        error=error,
        variable_term=variable,
        variable_error=error,
        clause_term=clause,
        clause_error=error,
        variance=variance,
        method="grid",
        iterations=evaluation.detail.steps,
        converged=converged,
    )


def _of_replicas(model: Model, replicas: Replicas, size: int, iterations: int, seed: int) -> BetheEntropy:
    drift = sample_mean(replicas.rows[:, population.DRIFT], gaussian=True)
    # In hard 2-SAT the tail settles by only d / 2 a step, long after the variance has, and few members carry it.
    pairs = dict(model.ensemble.edge_shares).get(2, 0) * model.ensemble.literal_degrees.mean
    rate = 1 - pairs if pairs and model.beta == math.inf and model.ensemble.is_poisson else math.inf
    slow = math.sqrt(size) * math.exp(-2 * iterations * rate) > _UNSETTLED or replicas.members * rate**2 < _TAIL_MEMBERS
    converged = (
        abs(drift.value) <= _DRIFT_ERRORS * drift.error + _ROUNDING
        and not replicas.rows[:, population.FROZEN].any()
        and not slow
    )
    # At a small d no member may have a clause. The control variates leave the fourth power of such a clause's message.
    unseen = math.log1p(-model.strength * 2.0 ** (1 - model.k)) ** 4 * (1 / 50 + model.d * model.k**2 / 16)
    unseen = unseen if model.ensemble.is_papers else -math.log1p(-model.strength / 2)
    entropy, variable, clause = (
        replicas.mean(term, unseen) for term in (population.ENTROPY, population.VARIABLE_TERM, population.CLAUSE_TERM)
    )
    # What is left of a drift that hardly shows is about as many errors of the terms.
    widening = max(1.0, min(abs(drift.value) / (drift.error or math.inf), _DRIFT_ERRORS) / 1.5)
    rounding = _ROUNDING / 10 + _DUST_PER_CLAUSE * model.d if converged else math.nan
    return BetheEntropy(
        ensemble=model.ensemble,
        beta=model.beta,
        value=min(entropy.value, first_moment_bound(model.ensemble, beta=model.beta)),
        error=widening * entropy.error + rounding,
        variable_term=variable.value,
        variable_error=widening * variable.error + rounding,
        clause_term=clause.value,
        clause_error=widening * clause.error + rounding,
        variance=float(replicas.rows[:, population.VARIANCE].mean()),
        method="population",
        iterations=iterations,
        converged=bool(converged),
        seed=seed,
    )


@known_keywords
def bethe_entropy(
    d: float | Ensemble | None = None,
    k: int | None = None,
    *,
    beta: float | None = None,
    method: str = "grid",
    tolerance: float | None = None,
    size: int | None = None,
    iterations: int | None = None,
    seed: Seed = None,
    workers: int | None = None,
    **choice: Unpack[Choice],
) -> BetheEntropy:
    """The Bethe entropy of random k-SAT at mean degree ``d``, or of any `Ensemble`; ``beta`` makes clauses soft.

    The "grid" method is deterministic and refines itself to ``tolerance`` (1e-10). The "population" method takes
    ``size`` (a million) and ``iterations``, which by default are 25, or more if it still drifts.

    >>> round(bethe_entropy(d=1.3, k=3).value, 9)
    0.635097635
    """
    model = Model.checked(d, k, beta, **choice)
    if one_of("method", method, METHODS) == "grid":
        refuse_unused("with the grid method, only with a population", size=size, iterations=iterations)
        worker_count(workers)
        return _by_grid(model, real("tolerance", TOLERANCE if tolerance is None else tolerance, FINEST_TOLERANCE))
    refuse_unused("with a population, whose size sets its error", tolerance=tolerance)
    seed = resolve_seed(seed)
    size = SIZE if size is None else size
    counts = _POPULATION_ITERATIONS if iterations is None else (whole("iterations", iterations, 1, MAX_ITERATIONS),)
    for count in counts:
        replicas = population.bethe_by_population(model, size, count, seed, workers)
        # Marginals that have run off to 0 or 1 spoil the value, and more iterations would spoil it further.
        frozen = replicas.rows[:, population.FROZEN].any()
        if count == counts[0] or not frozen:
            result = _of_replicas(model, replicas, size, count, seed)
        if frozen or result.converged:
            break
    return result


@known_keywords
def fixed_point_law(
    d: float | Ensemble | None = None,
    k: int | None = None,
    beta: float | None = None,
    *,
    tolerance: float = 1e-3,
    **choice: Unpack[Choice],
) -> tuple[Law, float]:
    """The law (1.5) of a marginal, with positive weights, and an estimate of its Wasserstein error.

    The grid is refined until that error is within ``tolerance``, or to about 1e-4. Raises `LimitError` where
    the iteration has no finite limit.
    """
    model = Model.checked(d, k, beta, **choice)
    tolerance = real("tolerance", tolerance)
    evaluation, error = _on_grid(model, 1e-6)
    if not error < 1e-3:
        raise LimitError(f"Belief Propagation reaches no fixed point at k = {model.k}, d = {model.d:g}")
    law, previous = evaluation.detail.law, None
    outside = 2 * np.cumsum(law.symmetrised().weights[::-1])[::-1]
    extent = max(law.points[np.abs(outside) > 1e-7][-1], 1.0) + model.ensemble.widest * math.log(2) + 1
    for half in (200, 400, 800, 1600):
        operators = positive_operators(model, extent, half)
        law = _fixed_point(operators, operators.grid.atom(0) if previous is None else law, 1e-6, 0)[0]
        marginals = Law.of(expit(law.points), np.maximum(operators.root(law).weights, 0))
        if previous is not None and (error := 2 * marginals.wasserstein(previous)) <= tolerance:
            break
        previous = marginals
    return marginals, error


def interpolation_bound(
    trial: Law | ArrayLike, d: float, k: int = 3, beta: float | None = None, *, tolerance: float = TOLERANCE
) -> Estimate:
    """The upper bound (5.2) on E log Z_beta / n, which holds at every n, for a trial law of marginals.

    The trial law is a `Law` on [0, 1] or a list of marginals. It is averaged with its mirror image, because
    the bound needs a symmetric one. With hard clauses it may have no mass at 0 or 1.

    >>> round(interpolation_bound([0.5], d=3, beta=1).value, 6)
    0.610717
    """
    model = Model.checked(real("d", d), k, beta)
    law = trial if isinstance(trial, Law) else Law.of(trial)
    law = Law.of(law.points[law.weights > 0], law.weights[law.weights > 0])
    if not 0 <= law.points[0] <= law.points[-1] <= 1:
        raise InputError("a trial law is a law of marginals, which lie in [0, 1]")
    log_odds = law.transformed(logit)
    if model.beta == math.inf and np.isinf(log_odds.points).any():
        raise InputError("with hard clauses, a trial law with mass at 0 or 1 has no Bethe entropy")

    def evaluate(grid: Grid) -> Evaluation:
        operators = Operators(model, grid)
        symmetric = grid.place(log_odds).symmetrised()
        variable, clause = operators.bethe_terms(symmetric)
        return _evaluation([variable - clause], operators.belief_propagation(symmetric), model.d)

    evaluation, error = refine(
        evaluate, real("tolerance", tolerance, FINEST_TOLERANCE), usual_extent(model), max_half(model)
    )
    return Estimate(float(evaluation.values[0]), error)
