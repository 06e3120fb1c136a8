"""Decision-DNNF circuits as d4 writes them: reading, marginals, samples, and export in the c2d format."""

import math
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import kernel
from ksatgraph.formula.dimacs_bytes import scan_numbers, split_at_zeros

OR, AND, TRUE, FALSE = -1, -2, -3, -4
ROOT = 1


class Circuit(NamedTuple):
    """Row ``r`` is ``rows[starts[r]:starts[r + 1]]``: a kind and a node, or a parent, a child and some literals.

    The literals hold along that edge. An edge comes after all the edges below its child. The circuit is not
    smooth, so nodes are valued by the share of assignments that satisfy them, which needs no smoothing.
    """

    starts: np.ndarray
    rows: np.ndarray
    kinds: np.ndarray
    edges: np.ndarray


def parse_circuit(text: str) -> Circuit:
    data = text.encode()
    for letter, kind in ((b"o", OR), (b"a", AND), (b"t", TRUE), (b"f", FALSE)):
        data = data.replace(letter, b"%d" % kind)
    numbers = np.empty(len(data) // 2 + 1, np.int32)
    *_, count = scan_numbers(np.frombuffer(bytearray(data), np.uint8), 0, 2**31 - 2, numbers, 0)
    starts, rows = split_at_zeros(numbers[:count])
    first, second = rows[starts[:-1]], rows[starts[:-1] + 1]
    kinds = np.zeros(second.max() + 1, np.int8)
    kinds[second[first < 0]] = first[first < 0]
    return Circuit(starts, rows, kinds, np.flatnonzero(first > 0))


@kernel
def _branch_probabilities(circuit: Circuit) -> np.ndarray:
    """For each edge, the probability that a uniform model of its parent takes it."""
    starts, rows, kinds, edges = circuit
    log_share = np.where((kinds == OR) | (kinds == FALSE), -np.inf, 0.0)
    probabilities = np.empty(len(edges))
    for position, edge in enumerate(edges):
        parent, child = rows[starts[edge]], rows[starts[edge] + 1]
        value = probabilities[position] = log_share[child] - (starts[edge + 1] - starts[edge] - 2) * math.log(2)
        log_share[parent] = np.logaddexp(log_share[parent], value) if kinds[parent] == OR else log_share[parent] + value
    for position, edge in enumerate(edges):
        parent = rows[starts[edge]]
        if kinds[parent] == AND:
            probabilities[position] = 1.0
        elif probabilities[position] > -np.inf:
            probabilities[position] = math.exp(probabilities[position] - log_share[parent])
        else:
            probabilities[position] = 0.0
    return probabilities


@kernel
def circuit_marginals(circuit: Circuit, n: int) -> np.ndarray:
    """One backward pass. A variable that a model's path never sets is true half of the time."""
    starts, rows, kinds, edges = circuit
    probabilities = _branch_probabilities(circuit)
    reached, marginals = np.zeros(len(kinds)), np.full(n, 0.5)
    reached[ROOT] = 1.0
    for position in range(len(edges) - 1, -1, -1):
        row = rows[starts[edges[position]] : starts[edges[position] + 1]]
        flow = reached[row[0]] * probabilities[position]
        reached[row[1]] += flow
        for literal in row[2:]:
            marginals[abs(literal) - 1] += flow / 2 if literal > 0 else -flow / 2
    return np.minimum(np.maximum(marginals, 0.0), 1.0)


@kernel
def draw_models(
    circuit: Circuit, below: tuple[np.ndarray, np.ndarray], rng: np.random.Generator, models: np.ndarray
) -> None:
    """Overwrite the variables that each sample's path sets. ``below`` lists the edges of each parent."""
    starts, rows, kinds, edges = circuit
    probabilities = _branch_probabilities(circuit)
    for model in models:
        pending = [np.int32(ROOT)]
        while pending:
            node = pending.pop()
            options = below[1][below[0][node] : below[0][node + 1]]
            if kinds[node] == OR:
                cumulative = np.cumsum(probabilities[options])
                options = options[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right") :][:1]
            for position in options:
                row = rows[starts[edges[position]] : starts[edges[position] + 1]]
                pending.append(row[1])
                for literal in row[2:]:
                    model[abs(literal) - 1] = literal > 0


def c2d_text(circuit: Circuit, variables: list[int], fixed: list[int], n: int) -> str:
    """The circuit in c2d's format, with variable ``i`` renamed ``variables[i - 1]`` and the fixed literals added."""
    lines: list[str] = []
    arcs = 0
    literal_lines: dict[int, int] = {}
    node_lines: dict[int, int] = {}
    branches: dict[int, list[tuple[int, list[int]]]] = {}

    def emit(head: str, children: list[int]) -> int:
        nonlocal arcs
        arcs += len(children)
        lines.append(" ".join(map(str, [head, len(children), *children])))
        return len(lines) - 1

    def conjunction(child: int, literals: list[int]) -> int:
        for literal in literals:
            if literal_lines.setdefault(literal, len(lines)) == len(lines):
                lines.append(f"L {literal}")
        return emit("A", [*map(literal_lines.__getitem__, literals), child]) if literals else child

    def finish(node: int) -> int:
        if node not in node_lines:
            own = branches.pop(node, [])
            decided = [abs(literal) for literal in own[0][1] if -literal in own[1][1]] if len(own) == 2 else []
            is_or = circuit.kinds[node] == FALSE or (circuit.kinds[node] == OR and len(own) != 1)
            node_lines[node] = emit(f"O {decided[0] if decided else 0}" if is_or else "A", [line for line, _ in own])
        return node_lines[node]

    starts, rows = circuit.starts.tolist(), circuit.rows.tolist()
    for edge in circuit.edges.tolist():
        parent, child, *local = rows[starts[edge] : starts[edge + 1]]
        literals = [variables[literal - 1] if literal > 0 else -variables[-literal - 1] for literal in local]
        branches.setdefault(parent, []).append((conjunction(finish(child), literals), literals))
    conjunction(finish(ROOT), fixed)
    return "\n".join([f"nnf {len(lines)} {arcs} {n}", *lines, ""])
