"""The largest n that each counter finishes in 60 s on half of all seeds, at each density. About two hours.

    python scripts/benchmark_reach.py [COUNTER ...]

The rows of the counters that are not named stay as they are. With ``plot``, only the figure is drawn.
"""

import csv
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

from measuring import DATA, save, show
from peers import LIMIT, PEERS, run_alone, run_peer

import ksatgraph as ks

NAME = "benchmark_reach"
FIRST_SEED = 7000
# k, d, and a size that the peers count in about a second.
FAMILIES = [(3, 4.5, 62), (3, 6, 60), (3, 7.5, 66), (3, 9, 78), (3, 10.5, 110), (3, 12, 170)]
FAMILIES += [(4, 12, 36), (4, 20, 42), (4, 36, 68)]
FAILURES = 2


def ladder(name: str, k: int, d: float, n: int, measure: Callable[[ks.FactorGraph], float]) -> list[dict[str, Any]]:
    """A fresh formula at each step: a larger one after a success, and a smaller one after a failure."""
    rows: list[dict[str, Any]] = []
    for seed in itertools.count(FIRST_SEED):
        elapsed = measure(ks.random_formula(n, d, k, fixed_m=True, seed=seed))
        rows.append(show({"counter": name, "k": k, "d": d, "n": n, "seed": seed, "seconds": elapsed}))
        if sum(row["seconds"] > LIMIT for row in rows) >= FAILURES:
            return rows
        n = round(n * (0.95 if elapsed > LIMIT else 1.08 if elapsed < LIMIT / 20 else 1.04))
    return rows


if __name__ == "__main__":
    rows = []
    for k, d, n in FAMILIES:
        for name in PEERS:
            rows += ladder(name, k, d, n, lambda formula: run_peer(name, formula).seconds)
            save(NAME, rows)
