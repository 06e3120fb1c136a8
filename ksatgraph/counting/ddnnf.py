"""The ``ddnnf`` engine: d4 compiles the formula to a circuit."""

import importlib.util
import math

import gmpy2
import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, LimitError
from ksatgraph._support.memory import address_space_limit, format_size
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.circuit import Circuit, c2d_text, circuit_marginals, draw_models, parse_circuit
from ksatgraph.counting.engine import Engine
from ksatgraph.counting.outside import run_outside
from ksatgraph.graphs.adjacency import group_by

# d4 1.0 reserves this much for the smallest formula, and crashes without it.
_ADDRESS_SPACE = 6.5e9


def is_installed() -> bool:
    return importlib.util.find_spec("py_d4") is not None


def can_run() -> bool:
    return is_installed() and address_space_limit() >= _ADDRESS_SPACE


def require() -> None:
    if not is_installed():
        raise InputError("the ddnnf engine needs d4: run  pip install d4solver  (it has builds for x86-64 only)")
    if not can_run():
        raise LimitError(
            f"d4 reserves address space in pages of 4 GB and needs {format_size(_ADDRESS_SPACE)} of it, "
            f"but ulimit -v allows {format_size(address_space_limit())}"
        )


class Ddnnf(Engine):
    """``keep`` says whether the circuit will be needed, or only the count."""

    name = "ddnnf"

    def __init__(self, residual: Residual, budget: Budget, *, keep: bool) -> None:
        super().__init__(residual, budget)
        require()
        self.keep = keep
        # d4 kills its process on a formula without variables.
        self._answer: tuple[str, str] | None = None if residual.clauses.n else ("1", "t 1 0")

    def attempt(self, allowance: float) -> bool:
        """Compile for at most this many seconds, and say whether that was enough."""
        self._answer = self._answer or run_outside("d4", self.residual.clauses, self.keep, self.budget, allowance)
        return self._answer is not None

    def _compiled(self) -> tuple[str, str]:
        self.attempt(math.inf)
        assert self._answer is not None
        return self._answer

    def _circuit(self) -> Circuit:
        return parse_circuit(self._compiled()[1])

    def count(self) -> int:
        return int(gmpy2.mpz(self._compiled()[0]))

    def marginals(self) -> tuple[float, np.ndarray]:
        return self.log_partition(), circuit_marginals(self._circuit(), self.residual.clauses.n)

    def sample(self, samples: int, rng: np.random.Generator) -> np.ndarray | None:
        if not self.count():
            return None
        circuit, models = self._circuit(), rng.integers(0, 2, (samples, self.residual.clauses.n), bool)
        below = group_by(circuit.rows[circuit.starts[circuit.edges]], len(circuit.kinds))
        self.budget.watch(draw_models, circuit, below, rng, models)
        return models

    def c2d(self) -> str:
        """The circuit of the original formula, in c2d's ``.nnf`` format."""
        values = self.residual.values
        fixed = (np.arange(1, len(values) + 1) * values)[values != 0]
        return c2d_text(self._circuit(), (self.residual.variables + 1).tolist(), fixed.tolist(), len(values))
