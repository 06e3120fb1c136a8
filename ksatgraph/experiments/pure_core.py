"""The core that pure literal elimination leaves, across the threshold (1.7)."""

from typing import Unpack

import numpy as np

from ksatgraph._support.estimates import Rare
from ksatgraph._support.tables import Row
from ksatgraph.algorithms.pure import pure_literal_elimination
from ksatgraph.cavity.thresholds import pure_literal_core, thresholds
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, sweep
from ksatgraph.experiments.formulas import Numbers, draw, ensemble_points
from ksatgraph.experiments.rare import core_flip
from ksatgraph.experiments.runner import RunOptions, run


def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    formula = draw(point, rng)
    result = pure_literal_elimination(formula)
    variables = np.count_nonzero(np.bincount(np.abs(result.core.arrays.literals)))
    return {
        "variables": variables / formula.n,
        "clauses": result.core.m / max(1, formula.m),
        "rounds": result.last_round,
    }


def _summarise(point: Point, columns: Columns) -> Row:
    k, n, flip = point["k"], point["n"], core_flip(point)
    variables, clauses = pure_literal_core(point["d"], k)
    # The smallest core is two clauses that hold the same variables with opposite signs.
    row = mean_of(columns, "variables", flip, Rare(2 * k / n))
    row |= mean_of(columns, "clauses", flip, Rare(min(1.0, 4 * k / (point["d"] * n or 1))))
    row |= mean_of(columns, "rounds", Rare(float(columns["rounds"].mean()), flip.chance), Rare(1))
    return row | {
        "error": row["clauses_error"],
        "variables_limit": variables,
        "clauses_limit": clauses,
        "d_pure": thresholds(point["k"]).d_pure,
    }


_TABLE = (
    "k",
    "d",
    "n",
    "samples",
    "variables",
    "variables_error",
    "variables_limit",
    "clauses",
    "clauses_error",
    "clauses_limit",
    "rounds",
)
EXPERIMENT = Experiment("pure-core", _measure, _summarise, lambda rows: (_TABLE,))


def pure_core(
    *, d: Numbers | None = None, k: Numbers = 3, n: Numbers = 10_000, **options: Unpack[RunOptions]
) -> Report:
    """The shares of variables and clauses in the core, beside their limits. By default ``d`` crosses d_pure."""
    if d is None:
        d = (thresholds(sweep(k=k)[0]["k"]).d_pure * np.linspace(0.88, 1.2, 17)).round(2).tolist()
    return run(EXPERIMENT, ensemble_points(k, d, n), {}, 100, **options)
