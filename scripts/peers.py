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


def ganak(clauses: list[list[int]], n: int) -> int:
    counter = pyganak.Counter()
    counter.new_vars(n)
    counter.add_clauses(clauses)
    return counter.count()


PEERS: dict[str, Callable[[list[list[int]], int], int]] = {
    "d4": lambda clauses, n: int(py_d4.Solver(clauses, n).count().getResult()),
    "tididi": lambda clauses, n: tididi_cnf.count(clauses, num_vars=n).count,
    "ganak": ganak,
}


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
    clauses = formula.to_clauses()
    return run_alone(lambda: PEERS[name](clauses, formula.n), limit)._replace(peer=name)


def fastest(jobs: dict[str, Callable[[], Any]]) -> Run:
    """The limit grows until one job finishes, and a job is stopped once it is slower than the best so far."""
    for limit in (LIMIT / 16, LIMIT / 4, LIMIT):
        best = Run(math.inf)
        for name, job in jobs.items():
            if (run := run_alone(job, min(limit, best.seconds))).seconds < best.seconds:
                best = run._replace(peer=name)
        if best.seconds < math.inf:
            break
    return best


def fastest_peer(formula: ks.FactorGraph) -> Run:
    clauses = formula.to_clauses()
    return fastest({name: lambda count=count: count(clauses, formula.n) for name, count in PEERS.items()})
