"""The fluctuations of log Z between formulas."""

import math
from typing import Unpack

import numpy as np

from ksatgraph._support.estimates import sample_mean
from ksatgraph._support.tables import Row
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
from ksatgraph.experiments.runner import RunOptions, run


def _summarise(point: Point, columns: Columns) -> Row:
    """Errors come from each statistic's influence function, and so do not assume a Gaussian."""
    middles, half_widths = entropy_samples(point, columns)
    count, n = len(middles), point["n"]
    deviations = middles - middles.mean()
    variance = sample_mean(deviations**2 * count / max(1, count - 1) / n)
    # Moving each sample within its interval moves the standard deviation by at most their root mean square.
    blur = math.sqrt(np.mean(half_widths**2) / n)
    z = deviations / deviations.std() if deviations.any() else np.full(count, math.nan)
    skewness, kurtosis = float(np.mean(z**3)), float(np.mean(z**4))
    return {
        "variance": variance.value,
        "error": variance.error + blur * (2 * math.sqrt(variance.value) + blur),
        "skewness": skewness,
        "skewness_error": sample_mean(z**3 - 3 * z - 1.5 * skewness * z**2).error,
        "excess_kurtosis": kurtosis - 3,
        "excess_kurtosis_error": sample_mean(z**4 - 4 * skewness * z - 2 * kurtosis * z**2).error,
    } | outcomes(columns)


EXPERIMENT = Experiment("fluctuations", measure_entropy, _summarise)


def fluctuations(
    *,
    d: Numbers = 1.3,
    k: Numbers = 3,
    n: Numbers | None = None,
    beta: Numbers | None = None,
    fixed_m: bool = False,
    **options: Unpack[RunOptions],
) -> Report:
    """The variance of log(max(Z, 1)) divided by ``n``, and its skewness and excess kurtosis."""
    points = counting_points(k, d, n, beta, 4)
    return run(
        EXPERIMENT, points, counting_options(points, "auto", fixed_m, MAX_OPERATIONS, TOLERANCE), 2000, **options
    )
