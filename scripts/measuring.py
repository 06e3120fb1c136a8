"""What the benchmark scripts share: clocks, tables, and where results go."""

import csv
import math
import os
import statistics
import subprocess
import sys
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


def _cell(value: Any, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else "" if value is None else str(value)


def show(row: dict[str, Any]) -> dict[str, Any]:
    print("  ".join(f"{key}={_cell(value)}" for key, value in row.items()), flush=True)
    return row


def save(name: str, rows: list[dict[str, Any]], digits: int = 4, folder: Path = DATA) -> None:
    """Write rows to ``NAME.csv``."""
    with open(folder / f"{name}.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: _cell(value, digits) for key, value in row.items()} for row in rows)


def run_measured(command: list[str], **keywords: Any) -> tuple[float, float, int, str]:
    """The seconds, peak megabytes, status and last output of a command. The peak is its largest process's."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **keywords) as process:
        assert process.stdout is not None
        output = ""
        while chunk := process.stdout.read(2**16):
            output = (output + chunk)[-2000:]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return time.perf_counter() - start, usage.ru_maxrss / 1000, process.returncode, output


def peak_megabytes(code: str) -> float:
    """Of a fresh interpreter that runs some code. Linux only."""
    report = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    return int(subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"], text=True).split()[-1]) / 1000


def race(
    job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], repeats: int = 5
) -> dict[str, Any]:
    """One row of a comparison. Ours runs once beforehand, to load its kernels."""
    ours()
    own, other = seconds(ours, repeats), seconds(theirs, 3 if repeats > 1 else 1)
    return {"job": job, "seconds": own, "peer": peer, "peer_seconds": other, "ratio": other / own}
