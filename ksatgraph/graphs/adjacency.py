"""Ragged lists as two flat arrays: row ``r`` is ``entries[starts[r]:starts[r + 1]]``."""

import numpy as np

from ksatgraph._support.jit import kernel
from ksatgraph._support.simd import prefetch

_AHEAD = 24


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """The row boundaries of rows with these lengths."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    return starts


def row_of_entry(starts: np.ndarray) -> np.ndarray:
    """The row that holds each entry."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def entries_of(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row boundaries of a selection of rows, and the positions of their entries."""
    lengths = starts[rows + 1] - starts[rows]
    selected = starts_of(lengths)
    return selected, np.repeat(starts[rows] - selected[:-1], lengths) + np.arange(selected[-1], dtype=np.int32)


@kernel
def _counting_sort(keys: np.ndarray, starts: np.ndarray, positions: np.ndarray) -> None:
    for key in keys:
        starts[key + 2] += 1
    for group in range(len(starts) - 2):
        starts[group + 2] += starts[group + 1]
    last = len(keys) - 1
    for position, key in enumerate(keys):
        prefetch(starts, keys[min(position + 2 * _AHEAD, last)])
        prefetch(positions, starts[keys[min(position + _AHEAD, last)] + 1])
        positions[starts[key + 1]] = position
        starts[key + 1] += 1


def group_by(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Row ``g`` lists the positions at which ``keys`` is ``g``, in order."""
    # NumPy asks for huge pages and Numba does not, which matters to arrays that are written at random.
    starts, positions = np.zeros(groups + 2, np.int32), np.empty(len(keys), np.int32)
    _counting_sort(keys, starts, positions)
    return starts[:-1], positions
