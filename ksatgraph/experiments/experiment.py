"""What an experiment is, how its samples are seeded, and what a run of it returns."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ksatgraph._support.errors import InputError, whole
from ksatgraph._support.estimates import sample_mean
from ksatgraph._support.seeds import generator
from ksatgraph._support.tables import Row, format_table

Point = dict[str, Any]
"""One combination of the swept parameters, together with the options that are the same for all."""

Columns = dict[str, np.ndarray]
"""The measurements of one point, by name, in the order of the samples."""

MAX_POINTS = 10_000
_SEEDING_PARAMETERS = ("k", "d", "n", "depth", "a", "b")


@dataclass(frozen=True)
class Experiment:
    """``measure`` turns a random stream into one sample's numbers, and ``summarise`` a point's samples into a row.

    The row's ``error`` is what a target error is compared with. ``tables`` lists the columns of each table
    that is shown to people, and ``conclude`` derives further rows, such as fits, from all of them.
    """

    name: str
    measure: Callable[[Point, np.random.Generator], dict[str, float]]
    summarise: Callable[[Point, Columns], Row]
    tables: tuple[tuple[str, ...], ...] = ()
    conclude: Callable[[list[Row]], list[Row]] = lambda rows: []


@dataclass(frozen=True, repr=False)
class Report:
    """One row for each point that has samples, the rows derived from them, and the samples themselves."""

    experiment: str
    seed: int
    finished: bool
    rows: list[Row]
    fits: list[Row]
    samples: list[Columns]
    _tables: tuple[tuple[str, ...], ...] = field(default=())

    def __repr__(self) -> str:
        tables = (
            [format_table(self.rows, columns) for columns in self._tables or (None,)]
            if self.rows
            else ["no samples yet"]
        )
        return "\n\n".join(tables + [format_table(self.fits)] * bool(self.fits))


def sample_stream(seed: int, point: Point, index: int) -> np.random.Generator:
    """A sample's randomness, which depends on the seed, the ensemble's parameters and its index alone."""
    label = ",".join(f"{name}={float(point[name])!r}" for name in _SEEDING_PARAMETERS if name in point)
    return generator(seed, int.from_bytes(hashlib.sha256(label.encode()).digest()[:8]), index)


def sweep(**values: Any) -> list[Point]:
    """Every combination of some parameters, each one value or several. Those that are None are left out."""
    lists = {
        name: list(dict.fromkeys(value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        for name, value in values.items()
        if value is not None
    }
    if not whole("the number of combinations", math.prod(map(len, lists.values())), 0, MAX_POINTS):
        raise InputError("a swept parameter has no values")
    return [dict(zip(lists, combination, strict=True)) for combination in itertools.product(*lists.values())]


def means(columns: Columns, *names: str) -> Row:
    """The mean and standard error of some columns, as ``NAME`` and ``NAME_error``."""
    row: Row = {}
    for name in names:
        estimate = sample_mean(columns[name])
        row |= {name: estimate.value, f"{name}_error": estimate.error}
    return row


def series(columns: Columns, name: str) -> Row:
    """The means and errors of the columns ``NAME_1``, ``NAME_2``, ..., as two lists."""
    numbered = [sample_mean(values) for key, values in columns.items() if key.rstrip("0123456789") == f"{name}_"]
    return {
        name: [estimate.value for estimate in numbered],
        f"{name}_errors": [estimate.error for estimate in numbered],
    }


def numbered(name: str, values: Iterable[Any]) -> dict[str, float]:
    """The columns that `series` reads."""
    return {f"{name}_{position}": value for position, value in enumerate(values, 1)}
