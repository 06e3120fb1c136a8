"""Generating, reading, the Bethe entropy and the uniqueness threshold against their peers. About three minutes.

    python scripts/benchmark_basics.py [FILE]

FILE may define another baseline for population dynamics, as ``bethe_entropy(d, k) -> (value, error)``.
"""

import functools
import runpy
import sys
import tempfile

import cnfgen
from baselines import numpy_bethe_entropy
from measuring import peak_megabytes, race, save, seconds, show
from pysat.formula import CNF

import ksatgraph as ks
from ksatgraph.cavity import odds, uniqueness

MODELS = [(2, 1), (3, 0.4), (3, 1), (3, 1.3), (3, 3), (3, 4.5), (3, 9), (4, 1.2), (4, 6), (5, 7), (3, 4.5, 1)]
N = 10**6

baseline = runpy.run_path(sys.argv[1])["bethe_entropy"] if len(sys.argv) > 1 else numpy_bethe_entropy


def files() -> list[dict]:
    with tempfile.NamedTemporaryFile(suffix=".cnf") as file:
        ks.write_dimacs(ks.random_formula(N, 3, seed=1), file.name)
        loaded = peak_megabytes("import ksatgraph as ks; ks.FactorGraph.from_clauses([[1]]); ks.random_formula(9, 1)")
        generate = race(
            "generate n=1e6 d=3", lambda: ks.random_formula(N, 3), "cnfgen", lambda: cnfgen.RandomKCNF(3, N, N)
        )
        read = race("read n=1e6 d=3", lambda: ks.read_dimacs(file.name), "pysat", lambda: CNF(from_file=file.name))
        for row, call in ((generate, f"random_formula({N}, 3)"), (read, f"read_dimacs({file.name!r})")):
            peak = peak_megabytes(f"import ksatgraph as ks; ks.{call}")
            row |= {"megabytes_above_bare": peak - peak_megabytes("pass"), "megabytes_above_loaded": peak - loaded}
    return [show(generate), show(read)]


def ensembles() -> list[dict]:
    """At d = 4, against the paper's ensemble, and the planted one against CNFgen too."""
    others = {"regular": {"d": 4, "degrees": "regular"}, "degree law": {"degrees": {1: 0.5, 3: 0.5}}}
    others |= {"mixed": {"d": 4, "widths": {2: 0.4, 3: 0.6}}, "planted": {"d": 4, "planted": True}}
    n, m = N + 2, (N + 2) * 4 // 3
    draws = {name: functools.partial(ks.random_formula, n, **choice) for name, choice in others.items()}
    rows = [race(f"generate {name}", draw, "Poisson", lambda: ks.random_formula(n, 4)) for name, draw in draws.items()]
    hidden = {x if x % 2 else -x for x in range(1, n + 1)}
    theirs = functools.partial(cnfgen.RandomKCNF, 3, n, m, planted_assignments=[hidden])
    return list(map(show, [*rows, race("generate planted", draws["planted"], "cnfgen", theirs, 1)]))


@functools.cache
def baseline_run(d: float, k: int) -> tuple[float, float]:
    errors = []
    return seconds(lambda: errors.append(baseline(d, k)[1])), errors[0]


def against_baseline(job: str, own: float, other: float) -> dict:
    return {"job": job, "seconds": own, "peer": "NumPy population", "peer_seconds": other, "ratio": other / own}


def from_cold(function: object, *arguments: float, **keywords: object) -> float:
    """The time with every table built anew."""

    def call() -> None:
        odds.conjunction.cache_clear()
        uniqueness._threshold.cache_clear()
        function(*arguments, **keywords)

    call()
    return seconds(call)


def entropies() -> list[dict]:
    rows = []
    for d in (1.3, 4.5):
        call = functools.partial(ks.bethe_entropy, d, method="population", size=N, iterations=25, seed=1)
        error, (other, other_error) = call().error, baseline_run(d, 3)
        rows.append(
            show(against_baseline(f"population d={d}", seconds(call, 7), other) | {"error_ratio": other_error / error})
        )
    for k, d, *beta in MODELS:
        own = from_cold(ks.bethe_entropy, d, k, beta=beta[0] if beta else None)
        rows.append(
            show(against_baseline(f"grid k={k} d={d}" + " beta=1" * len(beta), own, baseline_run(max(d, 1.3), k)[0]))
        )
    thresholds = ((k, from_cold(ks.uniqueness_threshold, k)) for k in range(2, 11))
    return rows + [show(against_baseline(f"uniqueness k={k}", own, baseline_run(1.3, 3)[0])) for k, own in thresholds]


if __name__ == "__main__":
    save("benchmark_basics", files() + entropies())
    save("benchmark_ensembles", ensembles())
