"""The child process in which Ganak and d4 run. It reads one pickled job and writes its pickled answer."""

import os
import pickle
import sys
from array import array
from itertools import pairwise

from ksatgraph._support.lifetime import follow_parent


def ganak(n: int, clauses: list[list[int]], assumptions: list[list[int]]) -> list[int]:
    """One count for each list of assumed literals."""
    import pyganak

    counts = []
    for assumed in assumptions:
        counter = pyganak.Counter()
        counter.new_vars(n)
        counter.add_clauses(clauses + [[literal] for literal in assumed])
        counts.append(counter.count())
    return counts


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
        pickle.dump((ganak if counter == "Ganak" else d4)(n, clauses, request), answer)
    os._exit(0)


if __name__ == "__main__":
    main()
