"""The limits as n grows that experiments are compared with, each computed once in a process."""

import functools

from ksatgraph.cavity.bethe import BetheEntropy, bethe_entropy


@functools.lru_cache(maxsize=1024)
def bethe_limit(d: float, k: int, beta: float | None = None) -> BetheEntropy:
    return bethe_entropy(d, k, beta=beta)
