"""Each ensemble's two control variates, whose means are known exactly, and their weights in log Z.

``clauses`` counts the clauses, each by what it costs beside one of the narrowest. ``imbalance`` adds up, over the
variables, the squared difference between positive and negative occurrences, less its mean. With given degrees both come
from the degrees as first drawn, which are independent. In a regular formula both are constant, and log Z itself
scatters by a bounded amount.
"""

import math

import numpy as np

from ksatgraph.cavity.model import Model
from ksatgraph.formula.factor_graph import FactorGraph
from ksatgraph.formula.generators import fixed_counts, rounded_clauses


def _costs(model: Model) -> np.ndarray:
    """What a clause of each width takes from log Z on average."""
    return np.array([-math.log1p(-model.strength * 2.0**-k) for k, _ in model.ensemble.widths])


def _relative(values: np.ndarray) -> np.ndarray:
    return values / values[0] if values[0] else np.ones(len(values))


def _mean_of(shares: tuple[tuple[int, float], ...], values: np.ndarray) -> float:
    return float(np.dot([share for _, share in shares], values))


def _of_degrees(model: Model, formula: FactorGraph) -> tuple[float, float]:
    ensemble = model.ensemble
    costs = _costs(model)
    (total, squares) = formula.graph["first_draw"]
    chances = ensemble.literal_degrees.probabilities()
    variance = float(chances @ (np.arange(len(chances)) - ensemble.d / 2) ** 2)
    pull = _mean_of(ensemble.edge_shares, _relative(np.expm1(costs)))
    return total / ensemble.k * _mean_of(ensemble.widths, _relative(costs)), pull**2 * (
        squares - 2 * formula.n * variance
    )


def statistics_of(model: Model, formula: FactorGraph) -> tuple[float, float]:
    """``clauses`` and ``imbalance``."""
    ensemble = model.ensemble
    (n, starts, literals) = formula.arrays
    if ensemble.is_papers:
        bias = np.bincount(np.abs(literals), np.sign(literals))
        return formula.m, float(bias @ bias) - len(literals)
    if not ensemble.is_poisson:
        return _of_degrees(model, formula)
    widths = np.diff(starts)
    costs = _costs(model)
    kinds = np.searchsorted([k for k, _ in ensemble.widths], widths)
    pulls = _relative(np.expm1(costs))[kinds]
    bias = np.bincount(np.abs(literals), np.sign(literals) * np.repeat(pulls, widths))
    # A planted clause leans to the hidden model, so two that share a variable tend to agree on it.
    leans = ensemble.planted * pulls * widths / (2.0**widths - 1)
    expected = pulls**2 @ widths + (leans.sum() ** 2 - leans @ leans) / n
    return float(_relative(costs)[kinds].sum()), float(bias @ bias - expected)


def mean_clauses(model: Model, n: int, fixed_m: bool) -> float:
    ensemble = model.ensemble
    if fixed_m:
        return float(_relative(_costs(model)) @ fixed_counts(ensemble, rounded_clauses(n, ensemble.d, ensemble.k)))
    return ensemble.d * n / ensemble.k * _mean_of(ensemble.widths, _relative(_costs(model)))


def coefficients(model: Model) -> list[float]:
    """The first terms of the cluster expansion."""
    cost = float(_costs(model)[0])
    return [-cost, math.atanh(math.expm1(cost) ** 2) / 2]
