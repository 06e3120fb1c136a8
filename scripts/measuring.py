"""What the benchmark scripts share: clocks, tables, and where results go."""

import csv
import math
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "data"
FIGURES = ROOT / "docs" / "figures"


def seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.fmean(map(math.log, values)))


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)


def show(row: dict[str, Any]) -> dict[str, Any]:
    print("  ".join(f"{key}={_cell(value)}" for key, value in row.items()), flush=True)
    return row


def save(name: str, rows: list[dict[str, Any]]) -> None:
    """Write rows to ``data/NAME.csv``."""
    with open(DATA / f"{name}.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
