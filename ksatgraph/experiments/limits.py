"""The limits as n grows that experiments are compared with, each computed once in a process."""

import functools

from ksatgraph.cavity.bethe import BetheEntropy, bethe_entropy, fixed_point_law
from ksatgraph.laws.law import Law


@functools.lru_cache(maxsize=1024)
def bethe_limit(d: float, k: int, beta: float | None = None) -> BetheEntropy:
    return bethe_entropy(d, k, beta=beta)


@functools.lru_cache(maxsize=64)
def limit_law(d: float, k: int) -> tuple[Law, float]:
    return fixed_point_law(d, k)
