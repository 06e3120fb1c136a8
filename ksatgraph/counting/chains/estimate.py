"""`estimate`: log Z of any formula, with an error, past the reach of counts and bounds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, Interrupted, LimitError, inverse_temperature, real, whole
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.seeds import Seed, generator, resolve_seed
from ksatgraph.algorithms.residual import residual_of
from ksatgraph.counting.chains.coins import LANES
from ksatgraph.counting.chains.judging import ROUNDING
from ksatgraph.counting.chains.rounds import MAX_SWEEPS, Annealing
from ksatgraph.counting.queries import Samples, checked_samples
from ksatgraph.formula.factor_graph import ByNode, FactorGraph, Literal, weighted

TOLERANCE, TIMEOUT, CONFIDENCE = 1e-4, 60.0, 0.95
SAMPLING_METHOD = "annealing (approximate)"
# Of the time left, what a round may take, and what it may if marginals or samples are to follow.
_TIME_SHARE, _TIME_SHARE_BEFORE_READING = 0.9, 0.65


@dataclass(frozen=True)
class Approximation:
    """The answer of `estimate`. ``lower <= log Z`` has at least the chance ``confidence``, whatever the formula.

    Unless the chains have ``converged`` to equilibrium, ``log_z`` and ``error`` are NaN, and there are no marginals or
    samples. ``error`` is that of log Z itself, and covers both noise and finite sweeps. ``stopped`` is "tolerance" if
    that was ``reached``, and otherwise "time", "sweeps" or "interrupt". The last round had so many ``chains``, and
    ``sweeps`` each way. The ``marginals`` have standard errors, and the ``samples`` are only approximately independent
    and of the right law.
    """

    log_z: float
    error: float
    lower: float
    confidence: float
    converged: bool
    reached: bool
    stopped: str
    sweeps: int
    chains: int
    seed: int
    marginals: ByNode | None = field(default=None, repr=False)
    marginal_errors: ByNode | None = field(default=None, repr=False)
    samples: Samples | None = field(default=None, repr=False)

    @property
    def success(self) -> bool:
        """Whether the call did all that was asked: the chains have ``converged``, and the tolerance is ``reached``."""
        return self.converged and self.reached


def _so_far(annealing: Annealing, stopped: str, confidence: float) -> Approximation:
    last = annealing.last
    log_factor = annealing.residual.log_factor
    log_z, error = (last.verdict.value, last.verdict.error) if last and last.converged else (math.nan, math.nan)
    log_z, error = (-math.inf, 0.0) if annealing.refuted else (log_z, error)
    rounding = ROUNDING * annealing.residual.log_terms * (not annealing.refuted)
    return Approximation(
        log_z=log_z + log_factor,
        error=error + rounding,
        lower=float(np.fmin(annealing.lower(confidence), log_z)) + log_factor - rounding,
        confidence=confidence,
        converged=not math.isnan(log_z),
        reached=stopped == "tolerance",
        stopped=stopped,
        sweeps=last.effort.sweeps if last else 0,
        chains=last.effort.blocks * LANES if last else 0,
        seed=annealing.seed,
    )


def _with_readings(
    result: Approximation, annealing: Annealing, formula: FactorGraph, marginals: bool, samples: int
) -> Approximation:
    """The rounds have left time for this, so it is not cut short."""
    assert annealing.last is not None
    population = annealing.last.population
    residual = annealing.residual
    annealing.budget = Budget()
    with annealing.budget.shared():
        if marginals:
            means, own_errors = population.marginals()
            errors = np.zeros(formula.n)
            errors[residual.variables] = own_errors
            lifted = formula.by_variable(residual.lift_marginals(means))
            result = replace(result, marginals=lifted, marginal_errors=formula.by_variable(errors))
        if samples:
            rng = generator(result.seed)
            models = residual.lift_models(population.sample(samples, rng), rng)
            result = replace(
                result, samples=Samples(values=models, method=SAMPLING_METHOD, seed=result.seed, formula=formula)
            )
    return result


def estimate(
    formula: nx.Graph,
    *,
    tolerance: float = TOLERANCE,
    timeout: float | None = TIMEOUT,
    confidence: float = CONFIDENCE,
    max_sweeps: int = MAX_SWEEPS,
    marginals: bool = False,
    samples: int | None = None,
    assume: Iterable[Literal] = (),
    weights: Mapping[Literal, float] | None = None,
    beta: float | None = None,
    seed: Seed = None,
    workers: int | None = None,
) -> Approximation:
    """log Z of a hard, soft or weighted formula, by annealing Markov chains. It does not assume that BP is right.

    Rounds grow until the error is within ``tolerance`` times the number of variables. At ``timeout`` seconds, or after
    a round of ``max_sweeps``, it returns the best so far. A seed repeats the result unless the run takes over a
    quarter of the timeout. Ctrl-C raises `Interrupted`, whose ``partial`` is the best so far. ``weights`` change the
    formula's own, as in `FactorGraph.with_weights`.

    >>> result = estimate(FactorGraph.from_clauses([[1, 2], [2, 3], [-1, -3]]), tolerance=1e-3, seed=1)
    >>> result.converged, result.lower <= math.log(3), abs(result.log_z - math.log(3)) < 3 * result.error
    (True, True, True)
    """
    formula = weighted(formula, weights)
    budget = Budget(timeout, None, workers)
    seed = resolve_seed(seed)
    target = real("tolerance", tolerance, infinite=True) * max(1, formula.n)
    if not 0 < (confidence := real("confidence", confidence)) < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence:g}")
    max_sweeps = whole("max_sweeps", max_sweeps, 100, MAX_SWEEPS)
    samples = 0 if samples is None else checked_samples(samples, formula)
    if (residual := residual_of(formula, formula.numbers_of_literals(assume), inverse_temperature(beta))) is None:
        return Approximation(
            log_z=-math.inf,
            error=0.0,
            lower=-math.inf,
            confidence=confidence,
            converged=True,
            reached=True,
            stopped="tolerance",
            sweeps=0,
            chains=0,
            seed=seed,
        )
    with progress_bar("annealing", None) as bar:

        def show(doing: str) -> None:
            bar.set_description_str(doing, refresh=False)
            bar.update()

        annealing = Annealing(residual, budget, seed, show=show)
        try:
            stopped = annealing.run(
                target, max_sweeps, _TIME_SHARE_BEFORE_READING if marginals or samples else _TIME_SHARE
            )
        except LimitError:
            if budget.seconds_left() >= 0:
                raise
            stopped = "time"
        except KeyboardInterrupt as error:
            raise Interrupted(_so_far(annealing, "interrupt", confidence)) from error
        result = _so_far(annealing, stopped, confidence)
        return _with_readings(result, annealing, formula, marginals, samples) if result.log_z > -math.inf else result
