"""The limits as n grows that experiments are compared with, each computed once in a process."""

import functools
from typing import NamedTuple

import numpy as np

from ksatgraph._support.estimates import Estimate
from ksatgraph.cavity.bethe import BetheEntropy, bethe_entropy, fixed_point_law
from ksatgraph.cavity.bp_operator import BPOperator
from ksatgraph.cavity.first_moment import first_moment_bound
from ksatgraph.formula.ensemble import Ensemble
from ksatgraph.laws.law import Law

_MEMBERS = 100_000


@functools.lru_cache(maxsize=1024)
def bethe_limit(ensemble: Ensemble, beta: float | None = None) -> BetheEntropy:
    return bethe_entropy(ensemble, beta=beta)


@functools.lru_cache(maxsize=1024)
def first_moment(ensemble: Ensemble) -> float:
    return first_moment_bound(ensemble)


@functools.lru_cache(maxsize=64)
def limit_law(ensemble: Ensemble) -> tuple[Law, float]:
    return fixed_point_law(ensemble)


class PopulationLimit(NamedTuple):
    """For the coupling's sides, "clause" and "variable": the term, and draws of what it is the mean of."""

    terms: dict[str, Estimate]
    log_ratios: dict[str, np.ndarray]


@functools.lru_cache(maxsize=64)
def population_limit(d: float, k: int, beta: float | None) -> PopulationLimit:
    """By population dynamics, with a fixed seed."""
    found = bethe_entropy(d, k, beta=beta, method="population", seed=0, workers=1)
    operator = BPOperator(d, k, beta)
    rng = np.random.default_rng(0)
    clause, variable = operator.log_ratios(operator(np.full(_MEMBERS, 0.5), steps=found.iterations, seed=rng), seed=rng)
    return PopulationLimit(
        {
            "clause": Estimate(found.clause_term, found.clause_error),
            "variable": Estimate(found.variable_term, found.variable_error),
        },
        {"clause": clause, "variable": variable},
    )
