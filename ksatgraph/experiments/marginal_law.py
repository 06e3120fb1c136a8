"""Proposition 2.11: the exact marginals approach the fixed point's law, and become pairwise independent."""

import math
from typing import Unpack

import numpy as np

from ksatgraph._support.estimates import Rare
from ksatgraph._support.tables import Row
from ksatgraph.counting.queries import count, marginals
from ksatgraph.experiments.entropies import needing_exact_counts
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, nearly_same_numbers
from ksatgraph.experiments.formulas import Numbers, countable_sizes, draw, ensemble_points
from ksatgraph.experiments.limits import limit_law
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.laws.law import Law


@needing_exact_counts()
def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    """``dependence`` is the sum in the proposition for two variables, averaged over the second."""
    formula = draw(point, rng)
    if not isinstance(exact := count(formula, exact=False, marginals=True, workers=1).marginals, np.ndarray):
        return {"wasserstein": math.nan, "dependence": math.nan}
    likelier = 1 if exact[0] >= 0.5 else -1
    covariances = max(exact[0], 1 - exact[0]) * (np.asarray(marginals(formula, assume=[likelier], workers=1)) - exact)
    distance = Law.of(exact).wasserstein(limit_law(point["d"], point["k"])[0])
    return {"wasserstein": distance, "dependence": 4 * np.abs(covariances[1:]).mean()}


def _summarise(point: Point, columns: Columns) -> Row:
    """An unsatisfiable formula has no marginals. It is counted, and left out of the means."""
    defined = ~np.isnan(columns["wasserstein"])
    own = {name: values[defined] for name, values in columns.items()}
    # One clause moves k marginals, by about 2^-k each.
    clause = Rare(4 * point["k"] * 2.0 ** -point["k"] / point["n"])
    row = mean_of(own, "wasserstein", clause) | mean_of(own, "dependence", clause)
    half_width = limit_law(point["d"], point["k"])[1] / 2 if defined.any() else 0.0
    row["wasserstein_error"] += half_width
    row |= {"error": row["wasserstein_error"], "half_width": half_width, "unsatisfiable": int(np.sum(~defined))}
    return row | {"note": "fewer than two formulas are satisfiable"} if defined.sum() < min(2, len(defined)) else row


def _agree(stored: Row, again: Row) -> bool:
    """The fixed point's law may differ between versions, within its error."""
    return nearly_same_numbers(stored, again, 1e-3) and nearly_same_numbers({"dependence": stored["dependence"]}, again)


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
EXPERIMENT = Experiment("marginal-law", _measure, _summarise, lambda rows: (_TABLE,), agree=_agree)


def marginal_law(
    *, d: Numbers = 1.3, k: Numbers = 3, n: Numbers | None = None, **options: Unpack[RunOptions]
) -> Report:
    """The Wasserstein distance of the marginals of Phi' from the fixed point, and their pairwise dependence."""
    return run(
        EXPERIMENT, ensemble_points(k, d, countable_sizes(k, d, 4) if n is None else n), {"base": True}, 500, **options
    )
