"""Exact counting against Ganak, d4 and TiDiDi. Needs the benchmark extra, Linux and about half an hour.

    python scripts/benchmark_counting.py [families] [throughput] [dense] [reach] [--files FOLDER ...]

Each peer runs on one core, in a forked child that has already imported it, and is timed inside that child.
"""

import argparse
import csv
import itertools
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import py_d4
import pyganak
import tididi_cnf
from matplotlib.figure import Figure
from measuring import DATA, FIGURES, geometric_mean, save, seconds, show

import ksatgraph as ks

LIMIT = 60.0
FIRST_SEED = 2027
# k, d, and a size that the peers count in about a second.
FAMILIES = [(3, 1, 900), (3, 1.3, 400), (3, 2, 150), (3, 3, 90), (3, 4.5, 65), (2, 1.8, 850), (4, 1, 400), (5, 1, 310)]
CORES = sorted(os.sched_getaffinity(0))


def ganak(clauses: list[list[int]], n: int) -> int:
    counter = pyganak.Counter()
    counter.new_vars(n)
    counter.add_clauses(clauses)
    return counter.count()


PEERS: dict[str, Callable[[list[list[int]], int], int]] = {
    "tididi": lambda clauses, n: tididi_cnf.count(clauses, num_vars=n).count,
    "d4": lambda clauses, n: int(py_d4.Solver(clauses, n).count().getResult()),
    "ganak": ganak,
}


def run_peers(
    names: list[str], formulas: list[ks.FactorGraph], limit: float, cores: list[int] = CORES
) -> tuple[str, float, list[int]]:
    """Race some peers, a core each. Return the first to count all the formulas, its time and its counts."""
    context, inputs = multiprocessing.get_context("fork"), [(formula.to_clauses(), formula.n) for formula in formulas]
    ours, theirs = context.Pipe()

    def child(name: str, core: int) -> None:
        os.sched_setaffinity(0, {core})
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        start = time.perf_counter()
        counts = [PEERS[name](*arguments) for arguments in inputs]
        theirs.send((name, time.perf_counter() - start, counts))

    processes = [context.Process(target=child, args=pair) for pair in zip(names, cores[: len(names)], strict=True)]
    for process in processes:
        process.start()
    result = ours.recv() if ours.poll(limit + 0.1) else ("none", math.inf, [])
    for process in processes:
        process.kill()
        process.join()
    return result


def fastest_peer(formula: ks.FactorGraph) -> tuple[str, float, list[int]]:
    """A peer is stopped once it is slower than the best so far."""
    best = run_peers(["ganak", "tididi"], [formula], LIMIT)
    return min(best, run_peers(["d4"], [formula], min(LIMIT, best[1])), key=lambda entry: entry[1])


def compare(label: str, formula: ks.FactorGraph) -> dict[str, Any]:
    peer, elapsed, counts = fastest_peer(formula)
    row: dict[str, Any] = {"formula": label, "peer": peer, "peer_s": elapsed}
    if elapsed >= 1:
        assert counts in ([], [ks.count_models(formula)])
        for (name, function), workers in itertools.product(
            (("log", ks.log_partition), ("exact", ks.count_models)), (1, 2)
        ):
            row[f"{name}_{workers}_s"] = seconds(lambda: function(formula, workers=workers))  # noqa: B023
        show(row)
    return row


def families(files: list[Path]) -> None:
    """In each family, grow n until three formulas have taken the fastest peer 1 to 60 s."""
    rows = []
    for k, d, n in FAMILIES:
        wanted, seeds = len(rows) + 3, itertools.count(FIRST_SEED)
        while len(rows) < wanted:
            row = compare(f"k={k} d={d} n={n}", ks.random_formula(n, d, k, fixed_m=True, seed=next(seeds)))
            if 1 <= row["peer_s"] <= LIMIT:
                rows.append(row)
            n = round(n * (1.05 if row["peer_s"] < 4 else 0.97))
    sparse = [
        (path.name, formula)
        for path in files
        if (formula := read(path)).m < 2 * formula.n and path.name.startswith("k")
    ]
    stored = [row for name, formula in sparse if (row := compare(name, formula))["peer_s"] >= 1]
    for group in (rows, [row for row in stored if row["peer_s"] <= LIMIT]):
        if group:
            columns = [column for column in group[0] if column.endswith(("1_s", "2_s"))]
            show({column: geometric_mean(row["peer_s"] / row[column] for row in group) for column in columns})
    save("benchmark_counting_families", rows + stored)


def throughput(_: list[Path]) -> None:
    rows = []
    for n in (50, 100, 200):
        formulas = [ks.random_formula(n, 1.3, seed=FIRST_SEED + seed) for seed in range(50)]
        row: dict[str, Any] = {"n": n} | {name: len(formulas) / run_peers([name], formulas, LIMIT)[1] for name in PEERS}
        for name, function in (("log", ks.log_partition), ("exact", ks.count_models)):
            row[name] = len(formulas) / seconds(lambda: [function(formula, workers=1) for formula in formulas])  # noqa: B023
        rows.append(show(row))
    save("benchmark_counting_throughput", rows)


def read(path: Path) -> ks.FactorGraph:
    return ks.read_dimacs(path, plain=True, ignore_header=True)


def dense(files: list[Path]) -> None:
    """``auto`` against Ganak alone."""
    sizes = ((9, 50), (9, 70), (9, 90), (12, 80), (12, 110), (12, 130))
    cases = [(f"k=3 d={d} n={n}", ks.random_formula(n, d, seed=FIRST_SEED)) for d, n in sizes]
    cases += [
        (path.name, formula)
        for path in files
        if (formula := read(path)).m >= 2 * formula.n or not path.name.startswith("k")
    ]
    rows = []
    for label, formula in cases:
        alone, start = run_peers(["ganak"], [formula], LIMIT)[1], time.perf_counter()
        method, auto = ks.count(formula).method, time.perf_counter() - start
        rows.append(
            show(
                {
                    "formula": label,
                    "ganak_s": alone,
                    "auto_s": auto,
                    "method": method,
                    "within": auto <= 1.5 * alone + 0.3,
                }
            )
        )
    save("benchmark_counting_dense", rows)


def own_time(formula: ks.FactorGraph) -> float:
    try:
        if ks.plan(formula, exact=False).seconds > 4 * LIMIT:
            return math.inf
        return seconds(lambda: ks.log_partition(formula, timeout=LIMIT), 1)
    except ks.LimitError:
        return math.inf


def ladder(name: str, measure: Callable[[ks.FactorGraph], float]) -> list[dict[str, Any]]:
    """The median over five seeds at each n, with the number of clauses fixed, until it passes the limit."""
    rows = []
    for n in itertools.chain((100, 200, 300), itertools.count(400, 50)):
        times: list[float] = []
        while len(times) < 5 and times.count(math.inf) < 3:
            times.append(measure(ks.random_formula(n, 1.3, fixed_m=True, seed=FIRST_SEED + len(times))))
        median = statistics.median(times + [math.inf] * (5 - len(times)))
        rows.append(show({"counter": name, "n": n, "median_s": median}))
        if median > LIMIT:
            break
    return rows


def reach(_: list[Path]) -> None:
    free = list(CORES)

    def peer_ladder(name: str) -> list[dict[str, Any]]:
        core = free.pop()
        rows = ladder(name, lambda formula: run_peers([name], [formula], LIMIT, [core])[1])
        free.append(core)
        return rows

    with ThreadPoolExecutor(len(CORES)) as pool:
        rows = [row for own in pool.map(peer_ladder, PEERS) for row in own]
    save("benchmark_counting_reach", rows + ladder("ksatgraph", own_time))
    plot([])


def plot(_: list[Path]) -> None:
    with open(DATA / "benchmark_counting_reach.csv") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    styles = zip(("ksatgraph", *PEERS), "os^D", ("#0072B2", "#D55E00", "#009E73", "#CC79A7"), strict=True)
    for name, marker, colour in styles:
        points = [(int(row["n"]), float(row["median_s"])) for row in rows if row["counter"] == name]
        axes.semilogy(*zip(*points, strict=True), marker=marker, color=colour, label=name)
    axes.axhline(LIMIT, color="grey", linestyle=":", label="limit of 60 s")
    axes.set(xlabel="variables n", ylabel="median time over five seeds (s)", title="Exact counting at k = 3, d = 1.3")
    axes.legend()
    figure.savefig(FIGURES / "counting_reach.png", dpi=110)


def main() -> None:
    parts = {part.__name__: part for part in (families, throughput, dense, reach, plot)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1])
    parser.add_argument("--files", nargs="*", type=Path, default=[], help="folders of more DIMACS files")
    options = parser.parse_args()
    ks.count(ks.random_formula(500, 1.3, seed=0))
    ks.count(ks.random_formula(60, 12, seed=0), assume=[1])
    for name in options.parts:
        parts[name]([path for folder in options.files for path in sorted(folder.glob("*.cnf"))])


if __name__ == "__main__":
    main()
