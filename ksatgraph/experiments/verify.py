"""Theorem 1.1: the mean of log Z / n over random formulas, beside the Bethe entropy."""

import itertools
import math
from typing import Unpack

import numpy as np

from ksatgraph._support.estimates import Estimate, controlled_mean, fit_line
from ksatgraph._support.tables import Row
from ksatgraph.cavity.model import Model
from ksatgraph.cavity.thresholds import thresholds
from ksatgraph.counting.bounds.bracket import TOLERANCE
from ksatgraph.experiments.entropies import (
    MAX_OPERATIONS,
    counting_options,
    counting_points,
    entropy_samples,
    measure_entropy,
    outcomes,
)
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report
from ksatgraph.experiments.formulas import Numbers
from ksatgraph.experiments.limits import bethe_limit
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.formula.ensembles import rounded_clauses

_DEFAULT_SAMPLES, _DEFAULT_VARIABLES = 12_000, 4_800_000


def _summarise(point: Point, columns: Columns) -> Row:
    """The controls start from their coefficients in the cluster expansion, where it holds, so short runs gain."""
    k, d, n, beta = point["k"], point["d"], point["n"], point.get("beta")
    # Rounding m moves the density by more than the errors here, so compare at the density that was sampled.
    sampled_d = k * rounded_clauses(n, d, k) / n if point["fixed_m"] else d
    middles, half_widths = entropy_samples(point, columns)
    loss = Model.checked(d, k, beta).strength * 2.0**-k
    controls = np.column_stack([columns["clauses"] - sampled_d * n / k, columns["imbalance"]]).round(9)
    expansion = [math.log1p(-loss), math.atanh((loss / (1 - loss)) ** 2) / 2]
    values = middles - (controls @ expansion if beta is not None or d < thresholds(k).d_sat else 0)
    estimate = controlled_mean(values / n, controls)
    half_width = float(half_widths.mean()) / n
    mean, limit = Estimate(estimate.value, estimate.error + half_width), bethe_limit(sampled_d, k, beta)
    return {
        "mean": mean.value,
        "error": mean.error,
        "half_width": half_width,
        "bethe": limit.value,
        "bethe_error": limit.error,
        "sigmas_from_bethe": mean.distance(Estimate(limit.value, limit.error)),
        "first_moment": limit.first_moment,
        "sigmas_from_first_moment": mean.distance(Estimate(limit.first_moment, 0)),
        **outcomes(columns),
        "regime": limit.regime,
    } | ({"m": rounded_clauses(n, d, k)} if point["fixed_m"] else {})


def _fits(rows: list[Row]) -> list[Row]:
    """The fit B + c/n for each model with several sizes."""

    def model(row: Row) -> tuple[int, float, float]:
        return row["k"], row["d"], row.get("beta", math.inf)

    fits = []
    for (k, d, beta), group in itertools.groupby(sorted((row for row in rows if row["error"] > 0), key=model), model):
        own, limit = list(group), bethe_limit(d, k, beta)
        if len(own) > 1:
            shifts = [np.nan_to_num(limit.value - row["bethe"]) for row in own]
            points = [Estimate(row["mean"] + shift, row["error"]) for row, shift in zip(own, shifts, strict=True)]
            intercept, slope, chi_square = fit_line(np.array([1 / row["n"] for row in own]), points)
            # The intervals' widths may all err the same way, so they do not average out.
            error = intercept.error + max(row["half_width"] for row in own)
            fits.append(
                {name: own[0][name] for name in ("k", "d", "beta") if name in own[0]}
                | {"B": intercept.value, "B_error": error, "c": slope.value, "c_error": slope.error}
                | {"bethe": limit.value}
                | {"sigmas_from_bethe": Estimate(intercept.value, error).distance(Estimate(limit.value, limit.error))}
                | {"chi_square": chi_square, "degrees_of_freedom": len(own) - 2}
            )
    return fits


_PARAMETERS = ("k", "d", "beta", "n")
_TABLES = (
    (*_PARAMETERS, "m", "samples", "mean", "error", "bethe", "sigmas_from_bethe", "regime"),
    (*_PARAMETERS, "first_moment", "sigmas_from_first_moment", "unsatisfiable", "unfinished", "half_width"),
)
EXPERIMENT = Experiment("verify", measure_entropy, _summarise, _TABLES, _fits)


def verify(
    *,
    d: Numbers = 1.3,
    k: Numbers = 3,
    n: Numbers | None = None,
    beta: Numbers | None = None,
    fixed_m: bool = False,
    method: str = "auto",
    max_operations: float = MAX_OPERATIONS,
    tolerance: float = TOLERANCE,
    **options: Unpack[RunOptions],
) -> Report:
    """Count random formulas, and compare the mean of log(max(Z, 1)) / n with the Bethe entropy.

    A formula that elimination cannot do in ``max_operations`` is ``unfinished``: it is bracketed, and half
    the interval's width goes into the error. ``method="bracket"`` brackets all, to ``tolerance``. By default
    ``n`` takes four sizes that are quick to count. See `RunOptions` for the other keywords.
    """
    points = counting_points(k, d, n, beta, 4)
    for point in points:
        Model.checked(point["d"], point["k"])
    samples = min(_DEFAULT_SAMPLES, max(10, _DEFAULT_VARIABLES // max(point["n"] for point in points)))
    return run(
        EXPERIMENT, points, counting_options(points, method, fixed_m, max_operations, tolerance), samples, **options
    )
