"""Independent events in log-odds, where the laws of messages are smooth."""

import functools

import numpy as np

from ksatgraph.laws.grid import Combination, Grid


def softplus(log_odds: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the chance that the event fails."""
    return np.logaddexp(0, log_odds)


def both(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The log-odds that two independent events both happen."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        against_x, against_y = np.exp(-x), np.exp(-y)
        return np.where(np.minimum(x, y) == -np.inf, -np.inf, -np.log(against_x + against_y + against_x * against_y))


def either(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The log-odds that at least one of them does."""
    return -both(-x, -y)


@functools.lru_cache(maxsize=6)
def conjunction(grid: Grid) -> Combination:
    return Combination(grid, both)
