"""Laws as populations of samples.

A population is cut into independent replicas. Each fits a core's cache, and their scatter gives a standard
error that includes the noise which the iterations pass on.
"""

from collections.abc import Callable

import numpy as np

from ksatgraph._support.errors import whole
from ksatgraph._support.estimates import Estimate, Rare, sample_mean
from ksatgraph._support.progress import progress_bar
from ksatgraph._support.seeds import generator
from ksatgraph._support.threads import thread_map, worker_count
from ksatgraph.laws.degrees import Degrees

SIZE, MIN_SIZE, MAX_SIZE, MAX_ITERATIONS = 10**6, 1000, 10**9, 100_000
_FEWEST_REPLICAS, _MOST_REPLICAS, _REPLICA_SIZE = 20, 64, 2000


def replica_size(size: int) -> tuple[int, int]:
    """How many replicas a population of about this size has, and how large each is."""
    replicas = min(_MOST_REPLICAS, max(_FEWEST_REPLICAS, whole("size", size, MIN_SIZE, MAX_SIZE) // _REPLICA_SIZE))
    return replicas, -(-int(size) // replicas)


def replicate(
    run: Callable[[np.random.Generator], np.ndarray], replicas: int, seed: int, workers: int | None
) -> np.ndarray:
    """One row of statistics from each replica. The rows do not depend on the number of workers."""
    with progress_bar("population dynamics", replicas) as bar:

        def one(replica: int) -> np.ndarray:
            row = run(generator(seed, replica))
            bar.update()
            return row

        return np.array(thread_map(one, range(replicas), worker_count(workers)))


def column_means(rows: np.ndarray, size: int) -> list[Estimate]:
    """Of the replicas' averages of numbers from 0 to 1/2, which may be other than 0 for very few members."""
    return [sample_mean(column, Rare(0.5 / replica_size(size)[1]), gaussian=True) for column in rows.T]


def staircases(degrees: Degrees, size: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw a degree for each member, largest first. Entry ``j`` of a row counts the members with more than ``j``."""
    counts = rng.multinomial(size, degrees.probabilities(), shape)
    return size - np.cumsum(counts, axis=-1)


def compound_sums(terms: np.ndarray, degrees: Degrees, rng: np.random.Generator) -> np.ndarray:
    """As many sums as there are terms, each of a random number of random terms."""
    sums = np.zeros(len(terms))
    for members in np.trim_zeros(staircases(degrees, len(terms), (), rng), "b"):
        sums[:members] += terms[rng.integers(len(terms), size=members)]
    return sums
