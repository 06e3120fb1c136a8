"""The parameters of random k-SAT."""

import math
from dataclasses import dataclass

from ksatgraph._support.errors import inverse_temperature, real, whole

MAX_K, MAX_D = 64, 1e6


def check_k(k: int) -> int:
    return whole("k", k, 2, MAX_K)


@dataclass(frozen=True)
class Model:
    """Clauses of width ``k`` at mean degree ``d``; a violated one costs a factor ``exp(-beta)``."""

    k: int
    d: float
    beta: float = math.inf

    @staticmethod
    def checked(d: float, k: int, beta: float | None = None) -> "Model":
        return Model(check_k(k), real("d", d, 0, MAX_D), inverse_temperature(beta))

    @property
    def strength(self) -> float:
        """The share of its weight that an assignment loses to a violated clause."""
        return -math.expm1(-self.beta)
