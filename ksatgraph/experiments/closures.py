"""Lemmas 2.10 and 3.1 and Corollary 3.3: the heights of literals, and the sizes of PULP's closures."""

from typing import Unpack

import numpy as np

from ksatgraph._support.errors import InputError
from ksatgraph._support.estimates import Rare
from ksatgraph._support.tables import Row
from ksatgraph.algorithms.pulp import closure_sizes, height, heights
from ksatgraph.cavity.thresholds import height_law
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, numbered, series
from ksatgraph.experiments.formulas import Numbers, draw, ensemble_points
from ksatgraph.experiments.rare import core_flip
from ksatgraph.experiments.runner import RunOptions, run

HEIGHTS = 10
SIZE_POINTS = (1, 2, 4, 8, 16, 32, 64, 128)


def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    """Averages over all literals of a formula, or over the two of a tree's root."""
    formula = draw(point, rng)
    variables = np.arange(1, point.get("n", 1) + 1)
    own = np.ravel(heights(formula, workers=1) if "n" in point else [height(formula, 1), height(formula, -1)])  # type: ignore[arg-type]
    sizes = closure_sizes(formula, np.r_[variables, -variables])
    sample = {
        "size": sizes.mean(),
        "size_moment": np.mean(sizes**1.5),
        "contradictions": np.mean(sizes == 2 * formula.n),
    }
    sample |= numbered("height_tail", (np.mean(own >= least) for least in range(1, HEIGHTS + 1)))
    return sample | numbered("size_tail", (np.mean(sizes > size) for size in SIZE_POINTS))


def _failures(point: Point, typical_size: float) -> list[Rare]:
    """By the share of literals that end in a contradiction: a few by short cycles, or many in a core."""
    if "n" not in point:
        return []
    k, literals = point["k"], 2 * point["n"]
    # A closure must come back to one clause k - 1 times. The factor is three to ten times what simulation shows.
    cycles = literals * (typical_size * point["d"] / literals) ** (k - 1) / (4 if k == 2 else 50)
    return [Rare(2 / literals, min(1.0, cycles)), core_flip(point)]


def _summarise(point: Point, columns: Columns) -> Row:
    law = height_law(point["d"], point["k"], HEIGHTS)[1:]
    law[point.get("depth", HEIGHTS) :] = 0
    literals, typical = 2 * point.get("n", 1), float(np.median(columns["size"]))
    failures, few = _failures(point, typical), Rare(min(1.0, (2 + 2 * typical) / literals))
    row: Row = {}
    for name, power in (("size", 1), ("size_moment", 1.5), ("contradictions", 0)):
        failed = (Rare(event.size * literals**power, event.chance) for event in failures)
        row |= mean_of(columns, name, Rare(few.size * (2 * typical) ** power), *failed)
    row |= series(columns, "height_tail", few, *failures) | series(columns, "size_tail", few, *failures)
    return row | {"error": row["size_error"], "height_law": law.tolist(), "size_points": SIZE_POINTS}


_PARAMETERS = ("k", "d", "n", "depth")
_TABLES = (
    (*_PARAMETERS, "samples", "size", "size_error", "size_moment", "size_moment_error", "contradictions"),
    (*_PARAMETERS, "height_tail"),
    (*_PARAMETERS, "height_law"),
)
EXPERIMENT = Experiment("closures", _measure, _summarise, lambda rows: _TABLES)


def closures(
    *,
    d: Numbers = 1.3,
    k: Numbers = 3,
    n: Numbers | None = None,
    depth: Numbers | None = None,
    **options: Unpack[RunOptions],
) -> Report:
    """P(height >= h) beside (3.2), and the mean, 3/2-moment and tail of the size of a literal's closure.

    On formulas of size ``n``, by default 10,000, or at the root of trees of some ``depth``.
    """
    if n is not None and depth is not None:
        raise InputError("give n for formulas or depth for trees, not both")
    points = ensemble_points(k, d, 10_000 if n is None and depth is None else n, depth)
    return run(EXPERIMENT, points, {}, 100 if depth is None else 10_000, **options)
