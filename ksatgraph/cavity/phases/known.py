"""The thresholds of the paper's ensemble without any computation: a table up to k = 10, and asymptotics beyond.

``scripts/reproduce.py`` writes the table with `phases`.
"""

import csv
import functools
import math
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("table.csv")


class Predicted(NamedTuple):
    """In clauses per variable."""

    clustering: float
    clustering_error: float
    condensation: float
    condensation_error: float
    sat: float
    sat_error: float


@functools.cache
def tabulated() -> dict[int, Predicted]:
    with open(TABLE, newline="") as file:
        rows = list(csv.DictReader(file))
    return {int(row["k"]): Predicted(*(float(row[f"alpha_{name}"]) for name in Predicted._fields)) for row in rows}


def asymptotic(k: int) -> Predicted:
    """For k >= 10. The errors are fitted to `phases` for k = 10 to 16, with half as much again to spare.

    Satisfiability is (2.26), and condensation is (2.32) with 3/2 in the place of 2. Clustering nears from below the
    density at which a typical solution has frozen variables, the least of ``x (2^k - 1) / (k (1 - exp(-x))^(k - 1))``.
    """
    x = float(k)
    for _ in range(100):
        x = math.log1p((k - 1) * x)
    frozen = x * (2.0**k - 1) / (k * (-math.expm1(-x)) ** (k - 1))
    leading = 2.0**k * math.log(2)
    error = k**2 / 2.0 ** (k + 1) + leading * 1e-15
    return Predicted(
        clustering=0.96 * frozen,
        clustering_error=0.04 * frozen,
        condensation=leading - 1.5 * math.log(2),
        condensation_error=error,
        sat=leading - (1 + math.log(2)) / 2,
        sat_error=error,
    )
