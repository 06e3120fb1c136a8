"""Decision-DNNF circuits as d4 writes them: reading, marginals, samples, and export in the c2d format."""

import functools
import math
import operator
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


class _C2dLines:
    """The nodes of a circuit in c2d's format, each with the variables below it as the bits of an integer."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scopes: list[int] = []
        self.arcs = 0
        self._known: dict[str, int] = {}

    def _add(self, line: str, scope: int, arcs: int) -> int:
        if self._known.setdefault(line, len(self.lines)) == len(self.lines):
            self.lines.append(line)
            self.scopes.append(scope)
            self.arcs += arcs
        return self._known[line]

    def _scope(self, nodes: list[int]) -> int:
        return functools.reduce(operator.or_, map(self.scopes.__getitem__, nodes), 0)

    def _gate(self, head: str, children: list[int]) -> int:
        return self._add(" ".join(map(str, [head, len(children), *children])), self._scope(children), len(children))

    def literal(self, literal: int) -> int:
        return self._add(f"L {literal}", 1 << abs(literal), 0)

    def conjunction(self, children: list[int]) -> int:
        return children[0] if len(children) == 1 else self._gate("A", children)

    def widened(self, node: int, scope: int) -> int:
        """The node, and ``x or not x`` for each variable of the scope that it lacks."""
        lacking = np.frombuffer(f"{scope & ~self.scopes[node]:b}".encode()[::-1], np.uint8) == ord("1")
        free = (self._gate(f"O {x}", [self.literal(x), self.literal(-x)]) for x in np.flatnonzero(lacking).tolist())
        return self.conjunction([node, *free])

    def disjunction(self, decided: int, children: list[int]) -> int:
        """A smooth one: all its children have the same variables."""
        scope = self._scope(children)
        return self._gate(f"O {decided}", [self.widened(child, scope) for child in children])


def c2d_text(circuit: Circuit, variables: list[int], fixed: list[int], n: int) -> str:
    """A smooth circuit over all ``n`` variables in c2d's format.

    Variable ``i`` is renamed ``variables[i - 1]``, and the fixed literals are added.
    """
    output = _C2dLines()
    finished: dict[int, int] = {}
    branches: dict[int, list[tuple[int, list[int]]]] = {}

    def finish(node: int) -> int:
        if node not in finished:
            own = branches.pop(node, [])
            children = [child for child, _ in own]
            decided = [abs(literal) for literal in own[0][1] if -literal in own[1][1]] if len(own) == 2 else []
            is_or = circuit.kinds[node] == FALSE or (circuit.kinds[node] == OR and len(own) != 1)
            finished[node] = (
                output.disjunction(decided[0] if decided else 0, children) if is_or else output.conjunction(children)
            )
        return finished[node]

    def along(child: int, literals: list[int]) -> int:
        return output.conjunction([*map(output.literal, literals), finish(child)])

    starts, rows = circuit.starts.tolist(), circuit.rows.tolist()
    for edge in circuit.edges.tolist():
        parent, child, *local = rows[starts[edge] : starts[edge + 1]]
        literals = [variables[literal - 1] if literal > 0 else -variables[-literal - 1] for literal in local]
        branches.setdefault(parent, []).append((along(child, literals), literals))
    root = output.widened(along(ROOT, fixed), 2 ** (n + 1) - 2)
    # The format takes its last line for the root.
    last = [f"A 1 {root}"] * (root < len(output.lines) - 1)
    return "\n".join([f"nnf {len(output.lines) + len(last)} {output.arcs + len(last)} {n}", *output.lines, *last, ""])
