"""Measure how often each error covers the truth: every row to ``data/calibration.csv``, and a table to the screen.

python scripts/calibrate.py [COMMAND ...]
"""

import itertools
import math
import sys
import time

import numpy as np
from calibration import experiments, limits
from calibration.case import coverage, falls_short
from measuring import save, show


def table(rows: list[dict]) -> str:
    """The one in docs/errors.md."""
    lines = ["| Function | Errors | Settings | Covered, worst | Covered, mean | Typical miss |", "|---" * 6 + "|"]
    for command, group in itertools.groupby(sorted(rows, key=lambda row: row["command"]), lambda row: row["command"]):
        own = [row for row in group if not math.isnan(row["covered"])]
        covered, miss = [row["covered"] for row in own], np.median([row["miss_in_errors"] for row in own])
        settings = len(own) if own[0]["random"] else sum(row["runs"] - row["withheld"] for row in own)
        kind = "random" if own[0]["random"] else "deterministic"
        lines.append(
            f"| `{command}` | {kind} | {settings:,} | {min(covered):.1%} | {np.mean(covered):.1%} | {miss:.2f} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    rows = []
    for case in (*limits.CASES, *experiments.CASES):
        if len(sys.argv) == 1 or case.command in sys.argv[1:]:
            start = time.perf_counter()
            rows += (own := list(coverage(case)))
            worst = min((row["covered"] for row in own if row["covered"] >= 0), default=math.nan)
            print(f"{case.command} {case.parameters}: {worst:.1%} in {time.perf_counter() - start:.0f} s", flush=True)
            for row in filter(falls_short, own):
                show(row)
    if len(sys.argv) == 1:
        save("calibration", rows)
    print(table(rows))
    sys.exit(any(map(falls_short, rows)))
