"""What every counting engine answers about a residual formula."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph.algorithms.residual import Residual


def log_of_count(count: int) -> float:
    return math.log(count) if count else -math.inf


class Engine(ABC):
    name: str

    def __init__(self, residual: Residual, budget: Budget) -> None:
        self.residual, self.budget = residual, budget

    @abstractmethod
    def count(self) -> int:
        """The number of models."""

    def log_partition(self) -> float:
        return log_of_count(self.count())

    @abstractmethod
    def marginals(self) -> tuple[float, np.ndarray]:
        """log Z, and each variable's probability of being true, which means nothing if Z is 0."""

    @abstractmethod
    def sample(self, samples: int, rng: np.random.Generator) -> np.ndarray | None:
        """Independent uniform models as rows of truth values; None if there is none."""
