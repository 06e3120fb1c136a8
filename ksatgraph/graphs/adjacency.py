"""Ragged lists as two flat arrays: row ``r`` is ``entries[starts[r]:starts[r + 1]]``."""

import numpy as np

from ksatgraph._support.jit import kernel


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
def group_by(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: row ``g`` lists the positions at which ``keys`` is ``g``."""
    starts = np.zeros(groups + 2, np.int32)
    for key in keys:
        starts[key + 2] += 1
    for group in range(groups):
        starts[group + 2] += starts[group + 1]
    positions = np.empty(len(keys), np.int32)
    for position, key in enumerate(keys):
        positions[starts[key + 1]] = position
        starts[key + 1] += 1
    return starts[:-1], positions
