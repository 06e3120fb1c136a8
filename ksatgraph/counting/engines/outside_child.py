"""The child process in which Ganak and d4 run. It reads one pickled job and writes its pickled answer."""

import math
import os
import pickle
import sys
from array import array
from itertools import pairwise
from typing import Any

from ksatgraph._support.lifetime import follow_parent

# Ganak returns a weighted count as a double. One that underflows is asked again with the weights raised by this much.
_LOG_RAISE, _SMALLEST = 1300.0, 1e-290


def _loaded(counter: Any, n: int, clauses: list[list[int]], shown: list[int] | None) -> Any:
    counter.new_vars(n)
    counter.add_clauses(clauses)
    if shown is not None:
        counter.set_sampling_set(shown)
    return counter


def _log_weight(n: int, clauses: list[list[int]], logs: list[list[float]], shown: list[int] | None) -> float:
    """Ganak would multiply in the weights of hidden variables, so it gets none for them."""
    import pyganak
    from pysat.solvers import Glucose4

    variables = range(1, n + 1) if shown is None else shown
    raised = 0.0
    while True:
        counter = _loaded(pyganak.WeightedCounter(), n, clauses, shown)
        for variable in variables:
            for literal, log in zip((variable, -variable), logs[variable - 1], strict=True):
                counter.set_lit_weight(literal, math.exp(log + raised / len(variables)))
        if (weight := counter.count()) > _SMALLEST:
            return math.log(weight) - raised
        if not raised and not weight and not Glucose4(bootstrap_with=clauses).solve():
            return -math.inf
        raised += min(_LOG_RAISE, 300 * len(variables))


def ganak(
    n: int, clauses: list[list[int]], request: tuple[list[list[int]], list[list[float]] | None, list[int] | None]
) -> list[float]:
    """For each list of assumed literals, the count; or, given the logarithms of weights, log Z."""
    import pyganak

    assumptions, logs, shown = request
    formulas = (clauses + [[literal] for literal in assumed] for assumed in assumptions)
    if logs is not None:
        return [_log_weight(n, formula, logs, shown) for formula in formulas]
    return [_loaded(pyganak.Counter(), n, formula, shown).count() for formula in formulas]


def d4(n: int, clauses: list[list[int]], circuit: bool) -> tuple[str, str]:
    """The count in decimal, and if asked for the circuit in d4's format."""
    import py_d4

    solver = py_d4.Solver(clauses, n)
    if not circuit:
        return solver.count().getResult(), ""
    compiled = solver.compile()
    return compiled.count([]), compiled.getNNFString()


def main() -> None:
    follow_parent(int(sys.argv[1]))
    # Ganak hands its count over as decimal text.
    sys.set_int_max_str_digits(0)
    # Both counters print, so the answer gets a descriptor of its own.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        counter, n, starts, literal_bytes, request = pickle.load(sys.stdin.buffer)
        literals = array("i", literal_bytes).tolist()
        clauses = [literals[start:end] for start, end in pairwise(array("i", starts))]
        pickle.dump(ganak(n, clauses, request) if counter == "Ganak" else d4(n, clauses, request), answer)
    os._exit(0)


if __name__ == "__main__":
    main()
