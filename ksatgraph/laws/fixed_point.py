"""Iterating an operator to its fixed point, and refining a grid until the answer stops moving."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ksatgraph.laws.grid import Grid

_ORDER, _LONGEST_LEAP = 16, 0.3
_FIRST_SPACING, _FINER, _WIDER = 0.36, 0.75, 1.12


@dataclass(frozen=True)
class Iteration:
    """The last iterate, and the sum of the absolute changes that one more step made."""

    point: np.ndarray
    residual: float
    steps: int


def iterate(
    step: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tolerance: float, max_steps: int, memory: int = 0
) -> Iteration:
    """Apply ``step`` until it changes less than the tolerance.

    With ``memory``, each iterate is the combination of that many earlier images whose residuals cancel best
    (Anderson's method), which removes slow modes but does not keep weights positive.
    """
    images: list[np.ndarray] = []
    residuals: list[np.ndarray] = []
    point, count = start, 0
    while True:
        image, count = step(point), count + 1
        size = float(np.abs(image - point).sum())
        if not size > tolerance or count == max_steps:
            return Iteration(image, size, count)
        if memory:
            images, residuals = [*images[-memory:], image], [*residuals[-memory:], image - point]
        point = image
        if len(images) > 1:
            mix = np.linalg.lstsq(np.diff(residuals, axis=0).T, residuals[-1], rcond=1e-10)[0]
            point = image - mix @ np.diff(images, axis=0)
            if np.abs(point - image).sum() > _LONGEST_LEAP * np.abs(image).sum():
                point, images, residuals = image, [], []


@dataclass(frozen=True)
class Evaluation:
    """Numbers computed on one grid. ``slack`` bounds the error that is not the grid's, such as the iteration's."""

    values: np.ndarray
    slack: float = 0.0
    too_narrow: bool = False
    detail: Any = None


def refine(
    evaluate: Callable[[Grid], Evaluation], tolerance: float, extent: float, max_half: int
) -> tuple[Evaluation, float]:
    """Evaluate on finer and wider grids until two agree, or only the slack is left.

    Return the last evaluation and a bound on its error. The bound is the difference from the grid before, whose
    own error is some fifty times larger. It is infinite if no two grids within ``max_half`` were wide enough.
    """
    spacing, error = _FIRST_SPACING, math.inf
    previous = None
    while True:
        current = evaluate(Grid.covering(extent, spacing, _ORDER))
        if current.too_narrow:
            extent *= 1.5
        else:
            if previous is not None:
                difference = float(np.abs(current.values - previous.values).max())
                error = difference + current.slack
                if difference < current.slack:
                    return current, error
            spacing, extent, previous = spacing * _FINER, extent * _WIDER, current
        if error <= tolerance or extent / spacing > max_half:
            return current, math.inf if current.too_narrow else error
