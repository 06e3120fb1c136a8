"""The one runner: it shares out samples, stores them as they come, and stops at a number or an error."""

import math
from collections import deque
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import nullcontext
from typing import Any, TypedDict

import numpy as np
from tqdm import tqdm

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, LimitError, real, whole
from ksatgraph._support.files import FilePath
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.seeds import Seed, resolve_seed
from ksatgraph._support.tables import Row
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report
from ksatgraph.experiments.samples import Samples
from ksatgraph.experiments.store import MAX_SAMPLES, Description, Store, open_store
from ksatgraph.experiments.workers import BATCH_SECONDS, Batch, Workers, open_workers

_FIRST_CHECK = 200
_MAX_LOSSES = 3
_POLL_SECONDS = 0.2


class RunOptions(TypedDict, total=False):
    """The keywords that all experiments share.

    A point stops at ``samples``, or sooner once its error is within ``target_error``. ``out`` is a folder
    that keeps the samples, and resumes or extends the run that is in it. ``workers`` is the number of local
    processes, by default all cores; ``scheduler`` is a Dask address or client to use instead. Past
    ``timeout`` seconds the run raises `LimitError`. None of these changes a sample; only ``seed`` does.
    """

    samples: int | None
    target_error: float | None
    seed: Seed
    out: FilePath | None
    workers: int | None
    scheduler: Any
    timeout: float | None


def _summary(
    experiment: Experiment, description: Description, position: int, store: Samples, count: int
) -> tuple[Row, Columns]:
    point, columns = description.points[position], store.columns(description.columns, count)
    return point | {"samples": count} | experiment.summarise(point | description.options, columns), columns


def build_report(experiment: Experiment, description: Description, stores: list[Samples]) -> Report:
    counts = [store.leading(goal) for store, goal in zip(stores, description.goals, strict=True)]
    summaries = [
        _summary(experiment, description, position, stores[position], count)
        for position, count in enumerate(counts)
        if count
    ]
    rows, samples = [row for row, _ in summaries], [columns for _, columns in summaries]
    finished = counts == description.goals
    return Report(
        experiment.name, description.seed, finished, rows, experiment.conclude(rows), samples, experiment.tables
    )


class _Collector:
    """Brings every point up to its goal."""

    def __init__(self, experiment: Experiment, description: Description, store: Store | None, budget: Budget) -> None:
        self.experiment, self.description, self.store, self.budget = experiment, description, store, budget
        self.stores = store.resume(description) if store else [Samples() for _ in description.points]
        self.rates = [0.0] * len(self.stores)

    def _accept(self, position: int, indices: range, batch: Batch) -> int:
        names, values, seconds = batch
        description = self.description
        if not description.columns:
            taken = {name.lower() for name in (*description.header, "samples", "error")}
            if not names or any(
                not (isinstance(name, str) and name.isidentifier()) or name.lower() in taken for name in names
            ):
                raise InputError(
                    f"measurements need names that are identifiers other than {sorted(taken)}, not {names}"
                )
            description.columns = names
        if set(names) != set(description.columns):
            raise InputError(f"every sample must have the same measurements, but {names} follows {description.columns}")
        done, values = np.array(indices[: len(values)]), values[:, list(map(names.index, description.columns))]
        if self.store:
            self.store.append(description, description.points[position], done, values)
        self.stores[position].add(done, values)
        self.rates[position] = len(done) / max(seconds, 1e-6)
        return len(done)

    def collect(self, workers: Workers, bar: tqdm) -> None:
        description = self.description
        gaps = [deque(store.missing(goal)) for store, goal in zip(self.stores, description.goals, strict=True)]
        bar.total = sum(description.goals)
        bar.n = bar.initial = bar.last_print_n = bar.total - sum(len(gap) for own in gaps for gap in own)
        flying: dict[Future[Batch], tuple[int, range]] = {}
        losses = 0
        while flying or any(gaps):
            self.budget.check()
            while any(gaps) and len(flying) < (slots := workers.slots()):
                # The point that is furthest behind goes next, so that a partial run has some of each.
                position = min(
                    (p for p in range(len(gaps)) if gaps[p]), key=lambda p: gaps[p][0].start / description.goals[p]
                )
                gap = gaps[position].popleft()
                rate = self.rates[position]
                size = max(1, int(min(rate * BATCH_SECONDS, max(len(gap) / slots, rate * BATCH_SECONDS / 20))))
                gaps[position].extendleft([gap[size:]] * (len(gap) > size))
                point = description.points[position] | description.options
                flying[workers.submit(self.experiment.measure, point, description.seed, gap[:size])] = (
                    position,
                    gap[:size],
                )
            for future in wait(flying, _POLL_SECONDS, FIRST_COMPLETED).done:
                position, indices = flying.pop(future)
                try:
                    done, losses = self._accept(position, indices, future.result()), 0
                except workers.lost as error:
                    done, losses = 0, losses + 1
                    if losses > _MAX_LOSSES * workers.slots():
                        raise LimitError("worker processes keep dying, perhaps for lack of memory") from error
                except CancelledError as error:
                    raise LimitError(
                        "the scheduler dropped the work; with --out, the same command resumes it"
                    ) from error
                gaps[position].extendleft([indices[done:]] * (len(indices) > done))
                bar.update(done)

    def next_goals(self, target: float, most: int) -> list[int]:
        """Goals depend on the samples before them alone, so a run stops at the same place however it went."""
        goals = []
        for position, goal in enumerate(self.description.goals):
            error = _summary(self.experiment, self.description, position, self.stores[position], goal)[0]["error"]
            if not math.isfinite(error):
                raise InputError(f"the error at {self.description.points[position]} is not finite, so it has no target")
            goals.append(goal if error <= target else min(most, math.ceil(goal * min(4, 1.1 * (error / target) ** 2))))
        return goals


def run(
    experiment: Experiment,
    points: list[Point],
    options: dict[str, Any],
    default_samples: int,
    *,
    samples: int | None = None,
    target_error: float | None = None,
    seed: Seed = None,
    out: FilePath | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
) -> Report:
    """Run an experiment at some points, with ``options`` that are the same for all. See `RunOptions`."""
    limit = MAX_SAMPLES // len(points)
    most = whole(
        "samples", (default_samples if target_error is None else limit) if samples is None else samples, 1, limit
    )
    target = None if target_error is None else real("the target error", target_error, 1e-300)
    budget = Budget(timeout, None, workers)
    with (
        open_workers(budget.workers, scheduler) as pool,
        open_store(out) if out is not None else nullcontext() as store,
    ):
        seed = store.existing.seed if seed is None and store and store.existing else resolve_seed(seed)
        goals = [most if target is None else min(most, _FIRST_CHECK)] * len(points)
        description = Description(experiment.name, points, options, seed, [])
        collector = _Collector(experiment, description, store, budget)
        with progress_bar(experiment.name, sum(goals), "sample") as bar:
            while goals != description.goals:
                description.goals = goals
                if store:
                    store.describe(description)
                collector.collect(pool, bar)
                goals = goals if target is None else collector.next_goals(target, most)
    return build_report(experiment, description, collector.stores)
