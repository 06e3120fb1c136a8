"""A run on disk: ``run.json`` and ``samples.csv``. The format is in docs/formats.md."""

import csv
import errno
import functools
import importlib.metadata
import json
import logging
import os
import platform
import warnings
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ksatgraph._support.errors import InputError, LimitError, whole
from ksatgraph._support.files import RUN_FILES, FilePath, failure, read_bytes, writing
from ksatgraph._support.tables import to_json
from ksatgraph.experiments.experiment import Point
from ksatgraph.experiments.samples import PointSamples

FORMAT = 3
MAX_SAMPLES = 100_000_000
_DESCRIPTION, _SAMPLES, _LOCK = RUN_FILES
_PACKAGES = ("ksatgraph", "numpy", "numba", "scipy")


@functools.cache
def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}


@dataclass
class Description:
    """All that decides the samples, and in ``goals`` how many of each point were last asked for.

    ``versions`` began the run, and ``other_versions`` are any others that measured samples. Format 1 lacks those.
    """

    experiment: str
    points: list[Point]
    options: dict[str, Any]
    seed: int
    goals: list[int]
    columns: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=installed_versions)
    other_versions: list[dict[str, str]] = field(default_factory=list)

    @property
    def header(self) -> list[str]:
        return [*self.points[0], "sample", *self.columns]


def _forget_unused_limits(options: dict[str, Any]) -> None:
    """Format 1 kept limits that `verify` ignored under its method. They are now refused, so it keeps their defaults."""
    if options.get("method", "auto") not in ("auto", "elimination"):
        options["max_operations"] = 1e11
        options["tolerance"] = options["tolerance"] if options["method"] == "bracket" else 1e-5


def read_description(folder: Path) -> Description:
    path = folder / _DESCRIPTION
    try:
        fields = json.loads(read_bytes(path))
        if (version := fields.pop("format")) not in range(1, FORMAT + 1):
            raise InputError(f"{path}: has format {version}, and this version of ksatgraph reads 1 to {FORMAT}")
        description = Description(**fields)
        if version == 1:
            _forget_unused_limits(description.options)
        for goal, point in zip(description.goals, description.points, strict=True):
            whole(f"{path}: a goal", goal, 0, MAX_SAMPLES)
            [float(point[name]) for name in description.points[0]]
        ",".join([description.experiment, *description.header, *description.options.keys()])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{path}: is not the description of a run: {error}") from error
    return description


def _rows(path: Path, header: list[str]) -> Iterator[tuple[int, list[float]]]:
    """Each whole row's line number and numbers in the header's order, also after a spreadsheet has saved the file."""
    order: list[int] | None = None
    separator, width, whole_lines = ",", 0, 0
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            whole_lines += line.endswith("\n") and not line.isspace()
            if not line.endswith("\n"):
                logging.getLogger("ksatgraph").warning(
                    "%s, line %d: has no end, so it may be cut short and is not used", path, number
                )
            elif order is None:
                separator = max(",;\t|", key=line.count)
                names = [name.strip(' "\n').lower() for name in line.split(separator)]
                if all(name.lower() in names for name in header):
                    order = [names.index(name.lower()) for name in header]
                    width = len(names)
            elif line.strip(' \n"' + separator):
                try:
                    cells = next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
                    if len(cells) != width:
                        raise ValueError(f"{len(cells)} cells under a header of {width}")
                    yield (
                        number,
                        [
                            float(cells[column] if separator == "," else cells[column].replace(",", "."))
                            for column in order
                        ],
                    )
                except (ValueError, csv.Error) as error:
                    raise InputError(f"{path}, line {number}: {error}") from error
    if order is None and whole_lines:
        raise InputError(f"{path}: has no header with the columns {', '.join(header)}")


def read_samples(folder: Path, description: Description) -> list[PointSamples]:
    path = folder / _SAMPLES
    parameters = len(description.points[0])
    positions = {tuple(map(float, point.values())): position for position, point in enumerate(description.points)}
    numbers = [array("d") for _ in description.points]
    for line, row in _rows(path, description.header) if path.exists() else ():
        if (
            (position := positions.get(tuple(row[:parameters]))) is None
            or not 0 <= row[parameters] < MAX_SAMPLES
            or row[parameters] % 1
        ):
            raise InputError(f"{path}, line {line}: is no sample of the run that {_DESCRIPTION} describes")
        numbers[position].extend(row[parameters:])
    stores = [PointSamples() for _ in numbers]
    for point, store, flat in zip(description.points, stores, numbers, strict=True):
        if flat:
            table = np.frombuffer(flat).reshape(-1, 1 + len(description.columns))
            store.add(table[:, 0].astype(np.int64), table[:, 1:])
            if np.count_nonzero(store.present) < len(table):
                raise InputError(f"{path}: holds a sample of {point} twice")
    return stores


def _text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


class Store:
    """The one writer of a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.existing = read_description(folder) if (folder / _DESCRIPTION).exists() else None
        self._lacking: dict[str, float] = {}

    def resume(self, wanted: Description, added: dict[str, float]) -> list[PointSamples]:
        """Take over the stored samples, and cut off a torn last row. Raises `InputError` if they are another run's.

        Those of the ``added`` columns that they lack are filled in: here at once, and on disk by `describe`.
        """
        if self.existing is None:
            return [PointSamples() for _ in wanted.points]
        ours = json.loads(to_json(asdict(wanted)))
        theirs = asdict(self.existing)
        for key in ("experiment", "points", "options", "seed"):
            if ours[key] != theirs[key]:
                raise InputError(f"{self.folder}: holds another run, with {key} {theirs[key]}; choose another --out")
        wanted.columns = self.existing.columns
        wanted.versions = self.existing.versions
        wanted.other_versions = self.existing.other_versions
        stores = read_samples(self.folder, wanted)
        path = self.folder / _SAMPLES
        if not any(store.present.any() for store in stores):
            path.unlink(missing_ok=True)
            wanted.columns = []
            return stores
        lacking = {name: added[name] for name in added if name not in wanted.columns}
        old_header = wanted.header
        wanted.columns = [*wanted.columns, *lacking]
        with open(path, "rb+") as file:
            # A run that was killed between its two files has the new header and the old description.
            header = file.readline().decode("utf-8-sig", "replace").rstrip("\r\n").split(",")
            if header not in (old_header, wanted.header):
                raise InputError(f"{path}: was saved in another layout; report reads it, but it cannot be extended")
            start = file.seek(max(0, path.stat().st_size - 2**20))
            file.truncate(start + file.read().rfind(b"\n") + 1)
        self._lacking = {} if header == wanted.header else lacking
        for store in stores if lacking else ():
            store.widen(list(lacking.values()))
        return stores

    def _add_columns(self) -> None:
        """Each line keeps its text, and the file is replaced only once it is whole."""
        path = self.folder / _SAMPLES
        names, cells = (
            "".join(f",{cell}" for cell in own) for own in (self._lacking, map(_text, self._lacking.values()))
        )
        with writing(path) as new, open(path, "rb") as old:
            new.write(next(old).rstrip(b"\r\n") + f"{names}\n".encode())
            for line in old:
                new.write(line.rstrip(b"\r\n") + f"{cells}\n".encode() if line.strip(b' \r\n",') else line)
        self._lacking = {}

    def describe(self, description: Description) -> None:
        if self._lacking:
            self._add_columns()
        with writing(self.folder / _DESCRIPTION) as file:
            file.write(to_json({"format": FORMAT} | asdict(description), indent=1).encode())

    def append(self, description: Description, point: Point, indices: np.ndarray, values: np.ndarray) -> None:
        path = self.folder / _SAMPLES
        prefix = "".join(f"{_text(value)}," for value in point.values())
        if not path.exists():
            self.describe(description)
            with writing(path) as header:
                header.write(",".join(description.header).encode() + b"\n")
        rows = (
            f"{prefix}{index},{','.join(map(_text, row))}\n"
            for index, row in zip(indices.tolist(), values.tolist(), strict=True)
        )
        size = path.stat().st_size
        try:
            with open(path, "ab") as file:
                file.write("".join(rows).encode())
        except OSError as error:
            os.truncate(path, size)
            raise LimitError(
                f"{path}: {error.strerror}; the same command resumes the run once there is room"
            ) from error


def _locked(path: Path) -> filelock.BaseFileLock:
    """The system's lock, which ends with its process; on a file system without ``flock``, the file's existence."""
    lock: filelock.BaseFileLock = filelock.FileLock(path)
    try:
        # Recent versions of filelock fall back by themselves, and warn of it.
        with warnings.catch_warnings(action="ignore"):
            lock.acquire(blocking=False)
    except (NotImplementedError, OSError) as error:
        if getattr(error, "errno", errno.ENOSYS) not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        lock = filelock.SoftFileLock(path.with_suffix(".held"))
        lock.acquire(blocking=False)
    return lock


@contextmanager
def open_store(path: FilePath) -> Iterator[Store]:
    """Lock a folder for one run. Raises `InputError` if it holds other files, or another writer has it."""
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / _DESCRIPTION).exists() and (folder / _SAMPLES).exists():
            raise InputError(f"{folder}: holds a {_SAMPLES} that no {_DESCRIPTION} describes; choose another --out")
        lock = _locked(folder / _LOCK)
    except filelock.Timeout as error:
        raise InputError(
            f"{folder}: another run is writing to it. If none is, the file system lacks flock and a run that was "
            f"killed left its lock behind: delete {error.lock_file}"
        ) from error
    except OSError as error:
        raise failure(folder, error) from error
    try:
        yield Store(folder)
    finally:
        lock.release()
