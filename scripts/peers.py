"""The outside counters that the benchmarks compare with. Needs the benchmark extra and Linux.

Each runs on one core, in a forked child that has already imported it, and is timed by that child's processor time.
"""

import contextlib
import math
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil
import py_d4
import pyganak
import tididi_cnf

import ksatgraph as ks

LIMIT = 60.0
MEMORY = 12e9


def ganak(formula: ks.FactorGraph) -> float:
    counter = pyganak.Counter() if formula.weights is None else pyganak.WeightedCounter()
    counter.new_vars(formula.n)
    counter.add_clauses(formula.to_clauses())
    if formula.projection is not None:
        counter.set_sampling_set(formula.projection)
    if formula.weights is None:
        return counter.count()
    for literal, weight in _weights(formula).items():
        counter.set_lit_weight(literal, weight)
    return math.log(counter.count())


def _weights(formula: ks.FactorGraph) -> dict[int, float]:
    """Of the variables that are shown."""
    shown = range(1, formula.n + 1) if formula.projection is None else formula.projection
    return {sign * x: formula.weights[x - 1, int(sign < 0)].item() for x in shown for sign in (1, -1)}


def tididi(formula: ks.FactorGraph) -> float:
    weights = None if formula.weights is None else _weights(formula)
    options = {"mode": formula.count_type, "num_vars": formula.n, "show": formula.projection, "weights": weights}
    count = tididi_cnf.count(formula.to_clauses(), **options).count
    return count if weights is None else math.log(count.numerator) - math.log(count.denominator)


def d4(formula: ks.FactorGraph) -> int:
    return int(py_d4.Solver(formula.to_clauses(), formula.n).count().getResult())


PEERS: dict[str, Callable[[ks.FactorGraph], float]] = {"d4": d4, "tididi": tididi, "ganak": ganak}
"""Each gives the count, or with weights log Z. d4 is asked only for plain counts."""


class Run(NamedTuple):
    seconds: float
    answer: Any = None
    peer: str = "none"


def run_alone(job: Callable[[], Any], limit: float = LIMIT) -> Run:
    """The time is infinite if the job fails, or passes the limit or `MEMORY`."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def child() -> None:
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        start = time.process_time()
        answer = job()
        theirs.send(Run(time.process_time() - start, answer))

    process = context.Process(target=child)
    process.start()
    with contextlib.suppress(psutil.Error):
        watched = psutil.Process(process.pid)
        while not ours.poll(0.05) and process.is_alive():
            if sum(watched.cpu_times()[:2]) > limit or watched.memory_info().rss > MEMORY:
                break
    run = ours.recv() if ours.poll() else Run(math.inf)
    process.kill()
    process.join()
    return run


def run_peer(name: str, formula: ks.FactorGraph, limit: float = LIMIT) -> Run:
    return run_alone(lambda: PEERS[name](formula), limit)._replace(peer=name)


def fastest_peer(formula: ks.FactorGraph) -> Run:
    """The limit grows until one peer finishes, and a peer is stopped once it is slower than the best so far."""
    best = Run(math.inf)
    for limit in (LIMIT / 16, LIMIT / 4, LIMIT):
        for name in (name for name in PEERS if name != "d4" or formula.count_type == "mc"):
            best = min(best, run_peer(name, formula, min(limit, best.seconds)), key=lambda run: run.seconds)
        if best.seconds < math.inf:
            break
    return best
