"""Iterating an operator to its fixed point, and refining a grid until the answer stops moving."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ksatgraph.laws.grid import Grid

_ORDER, _LONGEST_LEAP, _RUNAWAY = 16, 0.3, 1e-4
# Anderson's method needs 10 to 25 steps in the phase diagram wherever it succeeds, and gains nothing from more memory.
_HANDOVERS, _PLAIN_STEPS, _QUICK_STEPS, _MEMORY = (3e-3, 1e-4, 1e-6), 200, 60, 12
_FIRST_SPACING, _FINER, _WIDER, _MUCH_WIDER = 0.36, 0.75, 1.12, 1.5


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


def settle(step: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tolerance: float) -> Iteration:
    """The fixed point that plain iteration leads to, where there are several.

    Anderson's method takes over only once the steps are small, since from afar it may find another. If it finds none,
    the small steps were a bottleneck, and plain iteration goes on.
    """
    plain = Iteration(start, math.inf, 0)
    for handover in _HANDOVERS:
        plain = iterate(step, plain.point, handover, _PLAIN_STEPS)
        if (quick := iterate(step, plain.point, tolerance, _QUICK_STEPS, _MEMORY)).residual <= tolerance:
            return quick
    return plain


@dataclass(frozen=True)
class Evaluation:
    """Numbers computed on one grid.

    ``truncation`` bounds the error from the grid's ends, and ``slack`` that which is not the grid's, such as the
    iteration's and rounding.
    """

    values: np.ndarray
    slack: float = 0.0
    truncation: float = 0.0
    detail: Any = None

    def distance(self, other: "Evaluation") -> float:
        return float(np.abs(self.values - other.values).max())


def _rest_of_series(moves: list[float]) -> float:
    """A bound on all further moves, if the last ones shrink as they do where the error goes as 1 / extent or faster."""
    shrinking = len(moves) > 2 and moves[-1] < 0.75 * moves[-2] < 0.75**2 * moves[-3]
    return 5 * moves[-1] if shrinking else math.inf


def refine(
    evaluate: Callable[[Grid], Evaluation], tolerance: float, extent: float, max_half: int
) -> tuple[Evaluation, float]:
    """Widen the grid until its ends do not matter, then refine it until two grids agree, or only the slack is left.

    Return the best evaluation and a bound on its error. The bound is the difference from the grid before, whose
    own error is some fifty times larger. It is infinite if the values still run away on the widest grid.
    """
    spacing, moves, cut_off = _FIRST_SPACING, list[float](), math.inf
    current = evaluate(Grid.covering(extent, spacing, _ORDER))
    while current.truncation > tolerance / 2:
        if _MUCH_WIDER * extent / spacing > max_half:
            cut_off = _rest_of_series(moves)
            if cut_off == math.inf and current.truncation > _RUNAWAY:
                return current, math.inf
            break
        extent *= _MUCH_WIDER
        previous, current = current, evaluate(Grid.covering(extent, spacing, _ORDER))
        moves.append(current.distance(previous))
    best = current, math.inf
    while True:
        spacing, extent = spacing * _FINER, extent * _WIDER
        previous, current = current, evaluate(Grid.covering(extent, spacing, _ORDER))
        difference, floor = current.distance(previous), current.slack + min(cut_off, current.truncation)
        best = min(best, (current, difference + floor), key=lambda pair: pair[1])
        if best[1] <= tolerance or difference < floor or extent / spacing > max_half:
            return best
