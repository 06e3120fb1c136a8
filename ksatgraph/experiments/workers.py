"""Where batches of samples run: in this process, on local worker processes, or on a Dask cluster."""

import logging
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from typing import Any

import loky
import numpy as np

from ksatgraph._support.errors import InputError
from ksatgraph._support.lifetime import follow_parent
from ksatgraph.experiments.experiment import Point, sample_stream

BATCH_SECONDS = 0.5
_CONNECT_SECONDS, _IDLE_SECONDS = 4, 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Batch = tuple[list[str], np.ndarray, float]
"""The names of the columns, a row for each sample that was done, and the seconds that they took."""


def run_batch(measure: Callable[..., dict[str, float]], point: Point, seed: int, indices: range) -> Batch:
    """Measure samples in order, and hand the rest back once the batch has taken twice its time."""
    names: list[str] = []
    rows, start = [], time.perf_counter()
    for index in indices:
        try:
            sample = measure(point, sample_stream(seed, point, index))
            names = names or list(sample)
            if len(sample) != len(names) or any(name not in sample for name in names):
                raise InputError(f"every sample must have the same measurements, but {list(sample)} follows {names}")
            rows.append([float(sample[name]) for name in names])
        except Exception as error:
            error.add_note(f"in sample {index} of {point} with seed {seed}")
            raise
        if time.perf_counter() - start > 2 * BATCH_SECONDS:
            break
    return names, np.array(rows), time.perf_counter() - start


class Workers:
    """Runs each batch at once in this process. The subclasses run them elsewhere."""

    lost: tuple[type[BaseException], ...] = ()
    """The errors which mean that a worker died, and that its batch can be run again."""

    def slots(self) -> int:
        """How many batches to keep in flight."""
        return 1

    def submit(self, *arguments: Any) -> Future[Batch]:
        future: Future[Batch] = Future()
        future.set_result(run_batch(*arguments))
        return future

    def stop(self) -> None:
        """Drop the batches in flight."""


def _start_worker(parent: int) -> None:
    """Only the first worker says that it is compiling."""
    follow_parent(parent)
    logging.getLogger("ksatgraph").disabled = not multiprocessing.current_process().name.endswith("-1")


class _Processes(Workers):
    lost = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self.count, self.executor = count, None

    def slots(self) -> int:
        return 2 * self.count

    def submit(self, *arguments: Any) -> Future[Batch]:
        # The pool is kept between runs, and replaced here once a worker's death has broken it.
        while True:
            self.executor = executor = loky.get_reusable_executor(
                self.count, timeout=_IDLE_SECONDS, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            with suppress(BrokenExecutor):
                return executor.submit(run_batch, *arguments)

    def stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)


class _Cluster(Workers):
    """Dask itself runs a dead worker's batches again."""

    def __init__(self, client: Any) -> None:
        self.client, self.executor = client, client.get_executor(pure=False)
        self.threads, self.counted = 0, -math.inf

    def slots(self) -> int:
        if time.monotonic() > self.counted + 2:
            self.threads, self.counted = sum(self.client.nthreads().values()), time.monotonic()
        return 2 * max(1, self.threads)

    def submit(self, *arguments: Any) -> Future[Batch]:
        return self.executor.submit(run_batch, *arguments)

    def stop(self) -> None:
        with suppress(OSError, RuntimeError):
            self.executor.shutdown(wait=False)


@contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: run  pip install distributed") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        yield client


@contextmanager
def open_workers(count: int, scheduler: Any) -> Iterator[Workers]:
    """``scheduler`` is None, an address or a Dask client. An error or Ctrl-C stops the workers."""
    with _client(scheduler) as client:
        workers = _Cluster(client) if client is not None else _Processes(count) if count > 1 else Workers()
        try:
            yield workers
        except BaseException:
            workers.stop()
            raise
