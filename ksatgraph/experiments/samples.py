"""The samples of a run in memory."""

import numpy as np

from ksatgraph.experiments.experiment import Columns


class PointSamples:
    """One point's samples, which arrive in any order."""

    def __init__(self) -> None:
        self.values = np.empty((0, 0))
        self.present = np.zeros(0, bool)

    def reserve(self, count: int) -> None:
        if count > len(self.present):
            self.present = np.r_[self.present, np.zeros(count - len(self.present), bool)]

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        self.reserve(int(indices.max()) + 1)
        if len(self.values) < len(self.present):
            grown = np.empty((len(self.present), values.shape[1]))
            if len(self.values):
                grown[: len(self.values)] = self.values
            self.values = grown
        self.values[indices], self.present[indices] = values, True

    def widen(self, cells: list[float]) -> None:
        """Give every sample further columns with these values."""
        self.values = np.hstack([self.values, np.tile(cells, (len(self.values), 1))])

    def missing(self, count: int) -> list[range]:
        """The runs of absent indices below ``count``."""
        self.reserve(count)
        edges = np.flatnonzero(np.diff(self.present[:count], prepend=True, append=True))
        return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]

    def leading(self) -> int:
        """How many of the first samples are there without a gap. Those after a gap are the quick ones, a biased set."""
        return len(self.present) if self.present.all() else int(self.present.argmin())

    def telling(self, most: int) -> list[int]:
        """Some samples that would show a change of measurement: each column's extremes, then an even spread."""
        indices = np.flatnonzero(self.present)
        if not len(indices):
            return []
        columns = (self.values[indices, column] for column in range(self.values.shape[1]))
        extremes = [end for column in columns for end in (column.argmax(), column.argmin())]
        spread = np.linspace(0, len(indices) - 1, most).astype(int)
        return list(dict.fromkeys(indices[np.r_[extremes, spread]].tolist()))[:most]

    def columns(self, names: list[str], count: int) -> Columns:
        return {name: self.values[:count, position] for position, name in enumerate(names)}
