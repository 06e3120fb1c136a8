"""Means with standard errors."""

import math
from dataclasses import dataclass

import numpy as np

_FOLDS = 10
_SAMPLES_PER_CONTROL = 50


@dataclass(frozen=True)
class Estimate:
    """A value and its error: one standard error if it is random, an estimated bound if it is not."""

    value: float
    error: float

    def distance(self, other: "Estimate") -> float:
        """How far this lies above an independent estimate, in standard errors of the difference."""
        error = math.hypot(self.error, other.error)
        return (self.value - other.value) / error if error > 0 else math.nan


def sample_mean(values: np.ndarray) -> Estimate:
    """The mean of independent samples. One sample has no error, which is NaN."""
    error = float(np.std(values, ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Estimate(float(np.mean(values)), error)


def controlled_mean(values: np.ndarray, controls: np.ndarray) -> Estimate:
    """The mean of independent samples, less what the columns of ``controls``, each of mean zero, explain.

    Each sample is corrected with coefficients fitted on other samples, so the estimate has no bias. With
    too few samples for a stable fit, the controls are left unused.
    """
    if len(values) < _SAMPLES_PER_CONTROL * (controls.shape[1] + 1):
        return sample_mean(values)
    design = np.column_stack([np.ones(len(values)), controls])
    folds = [slice(fold, None, _FOLDS) for fold in range(_FOLDS)]
    gram, moments = design.T @ design, design.T @ values
    corrected = np.array(values, dtype=float)
    for fold in folds:
        own = design[fold]
        coefficients = np.linalg.lstsq(gram - own.T @ own, moments - own.T @ values[fold])[0]
        corrected[fold] -= controls[fold] @ coefficients[1:]
    return sample_mean(corrected)


def fit_line(x: np.ndarray, points: list[Estimate]) -> tuple[Estimate, Estimate, float]:
    """Weighted least squares through independent points: the intercept, the slope and chi-square."""
    y, errors = np.array([(point.value, point.error) for point in points]).T
    design = np.column_stack([np.ones(len(x)), x]) / errors[:, None]
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ (y / errors)
    intercept, slope = map(Estimate, coefficients.tolist(), np.linalg.norm(inverse, axis=1).tolist())
    return intercept, slope, float(np.sum((design @ coefficients - y / errors) ** 2))
