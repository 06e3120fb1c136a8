"""The coupling CPL1-CPL3 of section 2.2."""

from dataclasses import dataclass

import numpy as np

from ksatgraph._support.errors import real
from ksatgraph._support.seeds import Seed, generator
from ksatgraph.formula.ensembles import check_size, random_formula, uniform_width
from ksatgraph.formula.factor_graph import FactorGraph


@dataclass(frozen=True)
class Coupled:
    """Phi', Phi'' with more clauses, and Phi''' with a new variable. New clauses come last, and so does it in them."""

    base: FactorGraph
    with_clauses: FactorGraph
    with_variable: FactorGraph


def base_formula(n: int, d: float, k: int, seed: Seed) -> FactorGraph:
    """CPL1: a Poisson number of clauses with mean ``d (n - k + 1) / k``."""
    check_size(n, k, real("d", d) * n / max(k, 1))
    return random_formula(n, d * (n - k + 1) / n, k, seed=seed)


def extend(base: FactorGraph, d: float, k: int, rng: np.random.Generator) -> Coupled:
    """CPL2 and CPL3."""
    n, old = base.n, base.arrays.literals
    clauses = random_formula(n, k=k, m=rng.poisson(d * (k - 1) / k), seed=rng).arrays.literals
    others = random_formula(n, k=k - 1, m=rng.poisson(d), seed=rng).arrays.literals.reshape(-1, k - 1)
    around = np.column_stack([others, np.where(rng.random(len(others)) < 0.5, n + 1, -n - 1).astype(np.int32)])
    with_clauses = FactorGraph(uniform_width(n, k, np.concatenate([old, clauses])))
    return Coupled(base, with_clauses, FactorGraph(uniform_width(n + 1, k, np.concatenate([old, around.ravel()]))))


def coupled_formulas(n: int, d: float, k: int = 3, *, seed: Seed = None) -> Coupled:
    """Draw the three formulas. The second has the law of ``n`` variables, the third of ``n + 1`` (Fact 2.4)."""
    rng = generator(seed)
    return extend(base_formula(n, d, k, rng), d, k, rng)
