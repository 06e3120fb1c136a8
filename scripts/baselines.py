"""What a researcher would write with NumPy or networkx: the baselines where no library does the job."""

import heapq
import math
from collections.abc import Hashable

import networkx as nx
import numpy as np


def numpy_bethe_entropy(d: float, k: int, size: int = 10**6, iterations: int = 25) -> tuple[float, float]:
    """Plain population dynamics for (1.4), and its standard error."""
    rng, population = np.random.default_rng(0), np.full(size, 0.5)

    def clause_logarithms(inputs: int, clauses: int) -> np.ndarray:
        return np.log1p(-np.prod(population[rng.integers(size, size=(inputs, clauses))], axis=0))

    def side() -> np.ndarray:
        owners = np.repeat(np.arange(size), rng.poisson(d / 2, size))
        return np.bincount(owners, clause_logarithms(k - 1, len(owners)), size)

    for _ in range(iterations):
        population = 1 / (1 + np.exp(side() - side()))
    samples = np.logaddexp(side(), side()) - d * (k - 1) / k * clause_logarithms(k, size)
    return samples.mean(), samples.std() / math.sqrt(size)


def numpy_broadcast(mean: float, delta: float, iterations: int, poisson: bool, size: int = 10**6) -> float:
    """Plain population dynamics for Q, and the accuracy."""
    rng, ratios = np.random.default_rng(0), np.full(size, 30.0)
    for _ in range(iterations):
        messages = 2 * np.arctanh((1 - 2 * delta) * np.tanh(ratios / 2))
        owners = np.repeat(np.arange(size), rng.poisson(mean, size) if poisson else int(mean))
        drawn = messages[rng.integers(size, size=len(owners))]
        ratios = np.bincount(owners, np.where(rng.random(len(owners)) < delta, -drawn, drawn), size)
    return float(np.mean(1 + np.sign(ratios)) / 2)


def numpy_bp_sweep(
    rows: np.ndarray, owners: np.ndarray, messages: np.ndarray, literals: int
) -> tuple[np.ndarray, float]:
    """The usual sweep over flat arrays of edges, for any widths: the next messages, and their change."""
    logarithms = np.log(messages)
    totals = np.bincount(rows, logarithms, literals)
    log_false = -np.log1p(np.exp(totals[rows ^ 1] - totals[rows] + logarithms))
    new = -np.expm1(np.bincount(owners, log_false)[owners] - log_false)
    return new, np.abs(new - messages).max()


def tuned_numpy_bp_sweep(rows: np.ndarray, messages: np.ndarray, literals: int) -> tuple[np.ndarray, float]:
    """The next messages of clauses of equal width, and their change.

    ``rows`` and ``rows ^ 1`` are a literal and its negation.
    """
    totals = np.bincount(rows.ravel(), np.log(messages).ravel(), literals)
    odds = np.exp(totals.reshape(-1, 2)[:, ::-1].ravel() - totals)
    false = 1 / (1 + odds[rows] * messages)
    new = 1 - false.prod(axis=0) / false
    return new, np.abs(new - messages).max()


class DictAlgorithms:
    """ksatgraph's algorithms over a plain networkx graph. A literal is a pair of a variable and a sign."""

    def __init__(self, graph: nx.Graph) -> None:
        self.adj, self.kinds = graph._adj, dict(graph.nodes(data="kind"))
        self.variables = [node for node, kind in self.kinds.items() if kind == "variable"]
        self.heights: dict[tuple[int, int], float] = {}
        self.eliminate()

    def holders(self, variable: int, sign: int) -> list[Hashable]:
        return [clause for clause, edge in self.adj[variable].items() if edge["sign"] == sign]

    def eliminate(self) -> None:
        left = {(x, s): len(self.holders(x, s)) for x in self.variables for s in (1, -1)}
        self.rounds = {node: math.inf for node, kind in self.kinds.items() if kind == "clause"}
        fresh, number = [(x, -s) for (x, s), count in left.items() if not count], 0
        self.pure_after = dict.fromkeys(left, math.inf) | dict.fromkeys(fresh, 0)
        while fresh:
            number, removed, fresh = (
                number + 1,
                {a for literal in fresh for a in self.holders(*literal) if self.rounds[a] == math.inf},
                [],
            )
            for clause in removed:
                self.rounds[clause] = number
                for x, edge in self.adj[clause].items():
                    left[x, edge["sign"]] -= 1
                    if not left[x, edge["sign"]]:
                        self.pure_after[x, -edge["sign"]] = number
                        fresh.append((x, -edge["sign"]))

    def height(self, variable: int, sign: int) -> float:
        if (variable, sign) in self.heights or not self.pure_after[variable, sign]:
            return self.heights.get((variable, sign), 0)
        rounds, pure, queue = {}, {}, [(0, 0, (variable, sign)), (0, 0, (variable, -sign))]

        def state(clause: Hashable) -> tuple[float, float]:
            row, now = self.adj[clause], rounds.get(clause, self.rounds[clause])
            if variable in row and row[variable]["sign"] == sign:
                return 0, now
            others = ((x, edge["sign"]) for x, edge in row.items() if x != variable)
            return 1 + min((pure.get(other, self.pure_after[other]) for other in others), default=math.inf), now

        while queue and queue[0][0] <= pure.get((variable, sign), self.pure_after[variable, sign]):
            key, is_clause, item = heapq.heappop(queue)
            for clause in () if is_clause else self.holders(*item):
                if (pair := state(clause))[0] != pair[1]:
                    heapq.heappush(queue, (min(pair), 1, clause))
            if is_clause and (pair := state(item))[0] != pair[1] and min(pair) == key:
                rounds[item] = pair[0] if pair[0] < pair[1] else math.inf
                if pair[1] < pair[0] < math.inf:
                    heapq.heappush(queue, (pair[0], 1, item))
                for x, edge in self.adj[item].items():
                    before = pure.get(negation := (x, -edge["sign"]), self.pure_after[negation])
                    after = pure[negation] = max(rounds.get(a, self.rounds[a]) for a in self.holders(x, edge["sign"]))
                    if after != before and x != variable:
                        heapq.heappush(queue, (min(before, after) + 1, 0, negation))
        return self.heights.setdefault((variable, sign), pure.get((variable, sign), self.pure_after[variable, sign]))

    def closure_size(self, start: int) -> int:
        outward, frontiers, radii = {start: 0}, [[start], []], [0, 0]

        def distance(clause: Hashable, best: int) -> int:
            seen, frontiers[1], radii[1] = (outward, dict.fromkeys(self.adj[clause], 0)), list(self.adj[clause]), 0
            best = min([best, *(outward[x] for x in frontiers[1] if x in outward)])
            while sum(radii) < best - 1:
                side = int(len(frontiers[0]) > 2 * len(frontiers[1]))
                radii[side] += 1
                frontiers[side] = {
                    y for x in frontiers[side] for a in self.adj[x] for y in self.adj[a] if y not in seen[side]
                }
                seen[side].update(dict.fromkeys(frontiers[side], radii[side]))
                best = min([best, *(radii[side] + seen[1 - side][y] for y in frontiers[side] if y in seen[1 - side])])
            return best

        def violated(clause: Hashable) -> bool:
            return all(values.get(x) != edge["sign"] for x, edge in self.adj[clause].items())

        values = {start: 1}
        queue = sorted((0, int(clause[1:]), clause) for clause in self.holders(start, -1))
        while queue:
            reach, _, clause = heapq.heappop(queue)
            if violated(clause):
                if not (
                    free := [
                        (self.height(x, edge["sign"]), x, edge["sign"])
                        for x, edge in self.adj[clause].items()
                        if x not in values
                    ]
                ):
                    return 2 * len(self.variables)
                _, x, values[x] = min(free)
                for other in filter(violated, self.holders(x, -values[x])):
                    heapq.heappush(queue, (distance(other, reach + 1), int(other[1:]), other))
        return len(values)

    def start_bp(self) -> None:
        self.weights = {(x, s): 1.0 for x in self.variables for s in (1, -1)}
        self.messages = {clause: [1.0] * len(self.adj[clause]) for clause in self.rounds}

    def bp_sweep(self) -> None:
        for clause, messages in self.messages.items():
            literals = [(x, edge["sign"]) for x, edge in self.adj[clause].items()]
            false = [
                1 / (1 + old * self.weights[x, -s] / self.weights[x, s])
                for (x, s), old in zip(literals, messages, strict=True)
            ]
            product = math.prod(false)
            for place, literal in enumerate(literals):
                new = 1 - product / false[place]
                self.weights[literal] *= new / messages[place]
                messages[place] = new
