"""Proposition 2.11: the exact marginals approach the fixed point's law, and become pairwise independent."""

import math
from typing import Unpack

import numpy as np

from ksatgraph._support.tables import Row
from ksatgraph.counting.queries import count, marginals
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, means
from ksatgraph.experiments.formulas import Numbers, countable_sizes, draw, ensemble_points
from ksatgraph.experiments.limits import bethe_limit
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.laws.law import Law


def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    """``dependence`` is the sum in the proposition for two variables, averaged over the second."""
    formula = draw(point, rng)
    if (exact := count(formula, exact=False, marginals=True, workers=1).marginals) is None:
        return {"wasserstein": math.nan, "dependence": math.nan}
    likelier = 1 if exact[0] >= 0.5 else -1
    covariances = max(exact[0], 1 - exact[0]) * (marginals(formula, assume=[likelier], workers=1) - exact)
    distance = Law.of(exact).wasserstein(bethe_limit(point["d"], point["k"]).law)
    return {"wasserstein": distance, "dependence": 4 * np.abs(covariances[1:]).mean()}


def _summarise(point: Point, columns: Columns) -> Row:
    """An unsatisfiable formula has no marginals. It is counted, and left out of the means."""
    defined = ~np.isnan(columns["wasserstein"])
    row = means({name: values[defined] if defined.any() else values for name, values in columns.items()}, *columns)
    return row | {"error": row["wasserstein_error"], "unsatisfiable": int(np.sum(~defined))}


_TABLE = (
    "k",
    "d",
    "n",
    "samples",
    "wasserstein",
    "wasserstein_error",
    "dependence",
    "dependence_error",
    "unsatisfiable",
)
EXPERIMENT = Experiment("marginal-law", _measure, _summarise, (_TABLE,))


def marginal_law(
    *, d: Numbers = 1.3, k: Numbers = 3, n: Numbers | None = None, **options: Unpack[RunOptions]
) -> Report:
    """The Wasserstein distance of the marginals of Phi' from the fixed point, and their pairwise dependence."""
    return run(
        EXPERIMENT, ensemble_points(k, d, countable_sizes(k, d, 4) if n is None else n), {"base": True}, 500, **options
    )
