"""The width of `bracket` against time, beside the weighted mini-bucket bound of pyGMs. About ten minutes."""

import math
import multiprocessing
import time

import numpy as np
import pygms
import pygms.wmb
from baselines import numpy_bethe_entropy
from measuring import peak_megabytes, save, seconds, show

import ksatgraph as ks

LIMITS, PEER_LIMIT, I_BOUND = (0.1, 1, 10), 60, 10


def mini_buckets(formula: ks.FactorGraph) -> tuple[float, float, float]:
    """The lower and upper bound, and the seconds for both."""
    start, variables, factors = time.perf_counter(), [pygms.Var(x, 2) for x in range(formula.n)], []
    for clause in (sorted(clause, key=abs) for clause in formula.to_clauses()):
        table = np.ones((2,) * len(clause))
        table[tuple(int(literal < 0) for literal in clause)] = 0
        factors.append(pygms.Factor([variables[abs(literal) - 1] for literal in clause], table))
    model = pygms.GraphModel(factors + [pygms.Factor([variable], 1.0) for variable in variables])
    order = pygms.eliminationOrder(model, "minfill")[0]
    with np.errstate(all="ignore"):
        trees = (pygms.wmb.WMB(model, order, iBound=I_BOUND, weights=side) for side in ("sum-", "sum+"))
        lower, upper = (
            np.nan_to_num(tree.msgForward(0, 0), nan=sign * math.inf, neginf=-math.inf)
            for tree, sign in zip(trees, (-1, 1), strict=True)
        )
    return lower, upper, time.perf_counter() - start


def peer_row(formula: ks.FactorGraph) -> dict:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            lower, upper, elapsed = pool.apply_async(mini_buckets, [formula]).get(PEER_LIMIT)
        except multiprocessing.TimeoutError:
            return {"method": "pyGMs", "seconds": math.inf}
    return {
        "method": "pyGMs",
        "seconds": elapsed,
        "lower": lower / formula.n,
        "upper": upper / formula.n,
        "width": (upper - lower) / formula.n,
    }


def own_row(formula: ks.FactorGraph, **limits: float) -> dict:
    start, result = time.perf_counter(), ks.bracket(formula, **limits)
    bounds = {"lower": result.lower / formula.n, "upper": result.upper / formula.n, "width": result.width}
    return {"method": "bracket", "seconds": time.perf_counter() - start} | bounds


def main() -> None:
    ks.bracket(ks.random_formula(5000, 1.3, seed=0)), ks.bracket(ks.random_formula(300, 1.3, seed=0))
    unit, targets = seconds(lambda: numpy_bethe_entropy(1.3, 3)), []
    for n, d, tolerance in ((10**5, 1.3, 1e-5), (10**6, 1.3, 1e-5), (10**5, 2, 1e-3)):
        row = {"n": n, "d": d} | own_row(ks.random_formula(n, d, seed=1), tolerance=tolerance, timeout=600)
        call = f"import ksatgraph as ks; ks.bracket(ks.random_formula({n}, {d}, seed=1), timeout=2)"
        targets.append(show(row | {"numpy_runs": row["seconds"] / unit, "megabytes": peak_megabytes(call)}))
    save("benchmark_bounds_targets", targets)
    rows = []
    for n in (1000, 10**5):
        for d in (1, 1.3, 2, 3):
            formula, case = ks.random_formula(n, d, seed=1), {"n": n, "d": d}
            rows += [show(case | {"limit": limit} | own_row(formula, tolerance=0, timeout=limit)) for limit in LIMITS]
            if n == 1000 or d == 1:
                rows.append(show(case | peer_row(formula)))
    save("benchmark_bounds", rows)


if __name__ == "__main__":
    main()
