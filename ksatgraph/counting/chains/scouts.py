"""Looking for a part of Z that no chain has seen.

Chains may all miss a wide well with a narrow entrance, and then agree with each other on too small a value. So a SAT
solver finds some models, above all ones with a literal that hardly any chain has, and chains go up from there. Their
estimate exceeds log Z by the logarithm of the well's share of Z over its share of the chains, and the latter is known
to be small. It is a guard and no proof: the solver may miss the well too.
"""

import math

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.chains.block import Block
from ksatgraph.counting.chains.coins import LANES
from ksatgraph.counting.chains.judging import Verdict
from ksatgraph.counting.chains.population import Population
from ksatgraph.counting.chains.schedule import Steps
from ksatgraph.counting.engines.enumeration import Enumeration
from ksatgraph.formula.structure import looks_random

# The models share one block, so more of them get fewer chains each. The first few need no unseen literal.
_MODELS, _UNGUIDED = 8, 2
# Past these no scouts are sent: loading the solver costs too much, or `unseen_share` has nothing to find.
_MOST_CLAUSES, _MOST_RANDOM_VARIABLES = 50_000, 500
# So many chains might have been expected in a well where none is.
_MISSED_CHAINS = 2
# The median of a model's chains scatters by 0.44 times the root of the dissipation, and this is four times that.
_SCATTER = 1.8


def _models(
    residual: Residual, unseen: np.ndarray, seconds: float, budget: Budget, rng: np.random.Generator
) -> list[np.ndarray]:
    solver = Enumeration(residual, budget)
    numbers = np.arange(1, residual.clauses.n + 1)
    models = list[np.ndarray]()
    while len(models) < (_MODELS if len(unseen) else _UNGUIDED):
        phases = numbers * rng.choice([-1, 1], len(numbers))
        model = solver.another(seconds / _MODELS, phases, unseen if len(models) >= _UNGUIDED else None)
        if model is None:
            break
        models.append(model)
        unseen = unseen[model[np.abs(unseen) - 1] != (unseen > 0)]
    return models


def unseen_share(
    residual: Residual,
    population: Population,
    verdict: Verdict,
    up: Steps,
    seconds: float,
    budget: Budget,
    rng: np.random.Generator,
) -> float:
    """By how much log Z may exceed the verdict, judging by what a solver finds in about so many seconds.

    A large random formula has no such wells, and a solver's models of it are far from typical.
    """
    clauses = residual.clauses
    if not 0 < clauses.m <= _MOST_CLAUSES or (clauses.n > _MOST_RANDOM_VARIABLES and looks_random(clauses)):
        return 0.0
    unseen = population.unseen_literals()
    if not (models := _models(residual, unseen, seconds, budget, rng)):
        return 0.0
    starts = np.array(models)[np.arange(_MODELS) % len(models)]
    estimates = Block(population.machine, rng).up_from(np.repeat(starts, LANES // _MODELS, axis=0).T, up)
    # Any chain's estimate is high by the dissipation. Where a mean is trusted, a place that no chain has seen is not
    # given that benefit: the dissipation there may be far less.
    strange = (starts[:, np.abs(unseen) - 1] == (unseen > 0)).any(axis=1) & verdict.averaged
    dissipation = max(verdict.dissipation, 0) * ~strange
    excess = np.median(estimates.reshape(_MODELS, -1), axis=1) - dissipation - _SCATTER * np.sqrt(dissipation)
    return float(np.logaddexp(0, excess.max() - verdict.value + math.log(_MISSED_CHAINS / verdict.shares.size)))
