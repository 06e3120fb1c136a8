"""The experiments' errors.

Samples are independent, so the blocks of one long run are as good as runs with other seeds. The long run's own
summary, which is 15 or more times as precise, is the truth. A fit's truth is the Bethe entropy.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np

import ksatgraph as ks
from ksatgraph.experiments.experiment import parameters_of
from ksatgraph.experiments.stored import EXPERIMENTS

from .case import FEWEST_RUNS, Case, Trial, in_words

_MOST_RUNS = 1000
_HEADLINES = {
    "verify": "mean",
    "fluctuations": "variance",
    "coupling": "difference",
    "local-limit": "largest_difference",
    "tree-gap": "gap",
    "solvability": "solved",
    "sbm-accuracy": "accuracy",
}


def _numbers(experiment: str, row: dict[str, Any], truth: dict[str, Any], setting: str) -> Iterator[Trial]:
    """Every number of a row that has an error, found by the error's name."""
    for key, error in row.items():
        stem = key.rpartition("_")[0]
        name = _HEADLINES.get(experiment) if key == "error" else stem if stem in row else f"{stem}_term"
        if (
            key.endswith("error")
            and name
            and name != "bethe"
            and "population" not in name
            and not math.isnan(truth.get(name, math.nan))
        ):
            yield Trial(name, row[name], error, truth[name], setting)
        elif key.endswith("_errors"):
            for position, numbers in enumerate(zip(row[stem], error, truth[stem], strict=True)):
                yield Trial(stem, *numbers, f"{setting} entry={position + 1}")


def _blocks(run: Callable[..., ks.Report], pool: int, counts: tuple[int, ...], effort: float) -> Iterator[Trial]:
    pool = int(pool * effort)
    report = run(samples=pool, seed=1, workers=None if effort == 1 else 1)
    experiment = EXPERIMENTS[report.experiment]
    for count in (count for count in counts if pool // count >= 2 * FEWEST_RUNS):
        for first in range(0, min(pool // count, int(_MOST_RUNS * max(effort, 0.3))) * count, count):
            rows = []
            for position, whole in enumerate(report.rows):
                point = {name: whole[name] for name in parameters_of(whole)}
                block = {name: values[first : first + count] for name, values in report.samples[position].items()}
                rows.append(point | report.options | experiment.summarise(point | report.options, block))
                setting = f"samples={count}" + f" at n={point.get('n')}" * (len(report.rows) > 1)
                yield from _numbers(report.experiment, rows[-1], whole, setting)
            for fit in experiment.conclude(rows):
                yield Trial("B", fit["B"], fit["B_error"], fit["bethe"], f"samples={count}")
                yield Trial("c", fit["c"], fit["c_error"], report.fits[0]["c"], f"samples={count}")


def _case(function: Callable[..., Any], pool: int, counts: tuple[int, ...], quick: bool = False, **given: Any) -> Case:
    trials = functools.partial(_blocks, functools.partial(function, **given), pool, counts)
    return Case(function.__name__, in_words(given), True, trials, quick)


def _targeted(target: float, quick: bool = False, **given: Any) -> Case:
    """Real runs that stop by their own error."""

    def trials(effort: float) -> Iterator[Trial]:
        (truth,) = ks.verify(**given, samples=int(400_000 * effort), seed=0, workers=None if effort == 1 else 1).rows
        for seed in range(1, 1 + max(FEWEST_RUNS, int(100 * effort))):
            (row,) = ks.verify(**given, target_error=target, seed=seed, workers=1).rows
            yield from _numbers("verify", row, truth, "")

    return Case("verify", in_words(given | {"target_error": target}), True, trials, quick)


def _long_fit(samples: int, **given: Any) -> Case:
    """Runs so long that what B + c/n leaves out shows."""

    def trials(effort: float) -> Iterator[Trial]:
        for seed in range(FEWEST_RUNS):
            (fit,) = ks.verify(**given, samples=samples, seed=seed).fits
            yield Trial("B", fit["B"], fit["B_error"], fit["bethe"])

    return Case("verify", in_words(given | {"samples": samples}), True, trials)


def _exhaustive(k: int, n: int, m: int) -> Case:
    """Against the mean over every formula of a tiny ensemble, each counted by brute force."""

    def trials(effort: float) -> Iterator[Trial]:
        rows = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
        variables = [[x for x in range(n) if mask >> x & 1] for mask in range(2**n) if mask.bit_count() == k]
        holds = np.array([(rows[:, own] != rows[signs, :k]).any(axis=1) for own in variables for signs in range(2**k)])
        models = functools.reduce(lambda left, _: (left[:, None] & holds).reshape(-1, 2**n), range(m - 1), holds)
        counts = models.sum(axis=1)
        logarithms = np.log(counts[counts > 0])
        truth = {"mean": logarithms.sum() / len(counts) / n, "satisfiable_mean": logarithms.mean() / n}
        truth["p_unsatisfiable"] = np.mean(counts == 0)
        for samples in (5, 40):
            for seed in range(max(100, int(500 * effort))):
                (row,) = ks.verify(k=k, n=n, d=k * m / n, fixed_m=True, samples=samples, seed=seed, workers=1).rows
                yield from _numbers("verify", row, truth, f"samples={samples}")

    return Case("verify", f"k={k} n={n} m={m}", True, trials, quick=True)


def _against_counts(**given: Any) -> Case:
    """The coupling by chains, against the exact ratios of the same formulas and extensions."""

    def trials(effort: float) -> Iterator[Trial]:
        exact, chained = (
            ks.coupling(**given, **method, samples=500, extensions=40, seed=1)
            for method in ({"method": "counting"}, {"method": "estimate", "tolerance": 1e-2})
        )
        for first in range(0, 500, 5):
            block = {name: values[first : first + 5] for name, values in chained.samples[0].items()}
            row = EXPERIMENTS["coupling"].summarise(given | {"k": 3} | chained.options, block)
            yield from _numbers("coupling", row, exact.rows[0], "samples=5")

    return Case("coupling", in_words(given | {"method": "estimate"}), True, trials)


def _own_measurements(formula: ks.FactorGraph) -> dict[str, float]:
    largest = max(map(len, nx.connected_components(formula)))
    return {"clauses": formula.m, "crowded": formula.m > 15, "largest": largest / formula.n, "skewed": 1.25**formula.m}


def run_experiment(**options: Any) -> ks.Report:
    return ks.run_experiment(_own_measurements, **options)


FEW = (2, 3, 5, 10, 30)
CASES = [
    _exhaustive(k=2, n=3, m=5),
    _case(ks.verify, 60_000, (*FEW, 200), True, d=1.3, n=(25, 50, 100)),
    _case(ks.verify, 200_000, (*FEW, 200, 800), True, k=2, d=1.4, n=100),
    _case(ks.verify, 60_000, (5, 30, 200), k=2, d=1.95, n=(25, 50, 100)),
    _case(ks.verify, 200_000, (5, 200, 800), k=2, d=0.5, n=30, fixed_m=True),
    _case(ks.verify, 100_000, (*FEW, 400), k=2, d=1.6, n=40, beta=30),
    _case(ks.verify, 200_000, (*FEW, 800), d=0.01, n=50),
    _case(ks.verify, 60_000, (*FEW, 200), d=9, n=(12, 16, 24)),
    _case(ks.verify, 60_000, (*FEW, 200), d=13, n=16),
    _case(ks.verify, 60_000, (*FEW, 200), d=25, n=10),
    _case(ks.verify, 20_000, FEW, d=200, n=10, beta=2),
    _case(ks.verify, 30_000, (*FEW, 100), d=4.5, n=(12, 24), beta=1),
    _case(ks.verify, 30_000, (*FEW, 100), k=6, d=2, n=24, fixed_m=True),
    _case(ks.verify, 2000, (2, 5), d=1.3, n=3500, method="bracket", tolerance=1e-4),
    _case(ks.verify, 4000, (2, 5, 10), d=6, n=60, beta=3, method="estimate", tolerance=1e-2),
    _case(ks.verify, 4000, (2, 5, 20), d=7.5, n=70),
    _case(ks.verify, 12_000, (*FEW, 100), True, d=4, degrees="regular", n=(12, 24)),
    _case(ks.verify, 20_000, (*FEW, 200), d=2.2, widths="2:0.4,3:0.6", n=(25, 50)),
    _case(ks.verify, 20_000, (*FEW, 200), d=9, planted=True, n=(16, 32)),
    _case(ks.verify, 20_000, (*FEW, 200), degrees="finite:0=0.2,1=0.3,3=0.5", n=30),
    _targeted(6e-4, k=2, d=1.4, n=100),
    _targeted(1e-4, d=1.3, n=30),
    _long_fit(3000, k=2, d=1.8, n=(25, 50, 100, 200)),
    _long_fit(5000, d=4.5, n=(8, 16)),
    _case(ks.fluctuations, 150_000, (10, 30, 100, 500), True, d=1.3, n=50),
    _case(ks.fluctuations, 150_000, (10, 30, 100, 500), k=2, d=1.5, n=100, fixed_m=True),
    _case(ks.fluctuations, 150_000, (10, 30, 100, 500), d=0.3, n=30, fixed_m=True),
    _case(ks.fluctuations, 150_000, (10, 100, 500), d=0.01, n=30),
    _case(ks.fluctuations, 100_000, (10, 100, 400), k=2, d=1.6, n=40, beta=30),
    _case(ks.fluctuations, 50_000, (30, 200), d=11, n=16),
    _case(ks.fluctuations, 4000, (10, 30), d=7.5, n=70, fixed_m=True),
    _case(ks.coupling, 4000, (2, 5, 30), d=3, n=16, extensions=4, beta=2, fixed_m=True),
    _against_counts(d=6, n=30),
    _case(ks.coupling, 50_000, (5, 30, 200), k=2, d=1.4, n=60, extensions=4),
    _case(ks.coupling, 10_000, (2, 5, 30), True, d=1.3, n=24, extensions=2),
    _case(ks.coupling, 6000, (2, 5, 20), k=2, d=1.9, n=30, extensions=32),
    _case(ks.coupling, 20_000, (2, 10, 80), d=0.02, n=20, extensions=4),
    _case(ks.coupling, 10_000, (3, 10, 40), d=10, n=12, extensions=4),
    _case(ks.marginal_law, 20_000, (*FEW, 80), True, d=1.3, n=40),
    _case(ks.marginal_law, 30_000, (*FEW, 100), k=2, d=1.8, n=60),
    _case(ks.marginal_law, 30_000, (*FEW, 100), d=0.05, n=40),
    _case(ks.marginal_law, 4000, (*FEW,), d=1.3, n=40, variables=4),
    _case(ks.closures, 10_000, (2, 5, 30, 100), d=1.3, n=200, literals=8),
    _case(ks.pure_core, 10_000, (2, 5, 30, 100), d=3.4, widths="2:0.4,3:0.6", n=1000),
    _case(ks.closures, 30_000, (2, 5, 30, 100), True, d=1.3, n=100),
    _case(ks.closures, 30_000, (2, 5, 30, 100), d=3, n=100),
    _case(ks.closures, 3000, (2, 5, 12), d=4.3, n=600),
    _case(ks.closures, 30_000, (2, 5, 30, 100), k=2, d=0.5, n=300),
    _case(ks.closures, 15_000, (2, 5, 50), k=2, d=1.8, n=300),
    _case(ks.closures, 60_000, (*FEW, 200), d=2, depth=4),
    _case(ks.closures, 60_000, (*FEW, 200), d=0.05, depth=3),
    *(_case(ks.pure_core, 25_000, (2, 5, 30, 100), d == 4.4, d=d, n=1000) for d in (2, 4.1, 4.4, 4.9, 5.3, 7)),
    *(_case(ks.pure_core, 25_000, (2, 5, 30, 100), k=2, d=d, n=1000) for d in (1, 1.9)),
    *(_case(ks.solvability, 20_000, (2, 5, 20, 100), alpha=alpha, n=30) for alpha in (3.4, 4.4, 6)),
    _case(ks.local_limit, 8000, (2, 5, 30), d=1.3, n=30),
    _case(ks.local_limit, 8000, (2, 5, 30), True, d=1.3, n=1000),
    _case(ks.local_limit, 8000, (2, 5, 30), d=0.05, n=100),
    _case(ks.tree_gap, 100_000, (30, 100, 400), True, d=1.3, depth=4),
    _case(ks.tree_gap, 400_000, (30, 400, 1600), d=0.4, depth=5),
    _case(ks.tree_gap, 100_000, (30, 100, 400), k=2, d=1.5, depth=10),
    *(_case(ks.sbm_accuracy, 2500, (2, 5, 10), a == 7, a=a, n=1000) for a in (4.3, 5, 7)),
    *(_case(ks.sbm_accuracy, 2500, (2, 5, 10), a=a, n=1000, learn=True) for a in (2, 4.5, 6)),
    _case(ks.sbm_accuracy, 2500, (2, 5, 10), a=40, n=300, survey="bec:0.9"),
    _case(run_experiment, 60_000, (*FEW, 200), True, d=1.3, n=20),
]
