"""Corollary 3.7: the ball around a variable approaches the Galton-Watson tree.

Signs are fair coins in both, so only shapes are compared. A variable's shape is the sorted tuple of its child
clauses, and a clause's that of its child variables.
"""

import functools
import math
from collections import Counter
from collections.abc import Hashable
from typing import Any, Unpack

import numpy as np

from ksatgraph._support.errors import whole
from ksatgraph._support.estimates import Rare
from ksatgraph._support.tables import Row
from ksatgraph.algorithms.balls import ball
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, numbered, series
from ksatgraph.experiments.formulas import Numbers, draw, ensemble_points
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.formula.factor_graph import FactorGraph

Shape = tuple[Any, ...]

_SHAPES, _ROOTS, _MAX_DEPTH = 8, 20, 6
# Eight Gaussians are all within 2.77 errors as often as one is within 2.
_FOR_ALL_SHAPES = 2.77 / 2


def shape_of(tree: FactorGraph, node: Hashable, parent: Hashable = None) -> Shape:
    return tuple(sorted(shape_of(tree, child, node) for child in tree.adj[node] if child != parent))


def _ways(children: Shape) -> float:
    return 1 / math.prod(map(math.factorial, Counter(children).values()))


def shape_probability(shape: Shape, d: float, k: int, depth: int) -> float:
    """The chance that the tree to this depth has this shape."""
    if depth == 0:
        return 1.0
    clauses = (
        math.factorial(k - 1) * _ways(clause) * math.prod(shape_probability(child, d, k, depth - 1) for child in clause)
        for clause in shape
    )
    return math.exp(-d) * d ** len(shape) * _ways(shape) * math.prod(clauses)


@functools.cache
def common_shapes(d: float, k: int, depth: int) -> list[Shape]:
    """Some of the likeliest shapes, by a beam search over the children of the root."""
    if depth == 0:
        return [()]

    def grow(beam: list[Shape], children: list[Shape], as_tree: Any) -> list[Shape]:
        grown = sorted({tuple(sorted((*shape, child))) for shape in beam for child in children})
        return sorted(grown, key=lambda shape: -shape_probability(as_tree(shape), d, k, depth))[:_SHAPES]

    clauses: list[Shape] = [()]
    for _ in range(k - 1):
        clauses = grow(clauses, common_shapes(d, k, depth - 1), lambda clause: (clause,))
    layers: list[list[Shape]] = [[()]]
    for _ in range(_SHAPES + min(int(d), 20)):
        layers.append(grow(layers[-1], clauses, lambda shape: shape))
    return sorted(
        (shape for layer in layers for shape in layer), key=lambda shape: -shape_probability(shape, d, k, depth)
    )[:_SHAPES]


def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    formula = draw(point, rng)
    balls = {root: ball(formula, [root], point["depth"]) for root in range(1, min(_ROOTS, formula.n) + 1)}
    found = Counter(shape_of(own.formula, root) if own.excess == -1 else None for root, own in balls.items())
    shares = (found[shape] / len(balls) for shape in common_shapes(point["d"], point["k"], point["depth"]))
    return {"cyclic": found[None] / len(balls)} | numbered("shape", shares)


def _summarise(point: Point, columns: Columns) -> Row:
    model = point["d"], point["k"], point["depth"]
    # One cycle or component is in the balls of all the roots near it, which in a small formula are many.
    shared = Rare(min(1.0, 2 / _ROOTS + 2 * point["k"] * point["depth"] / point["n"]))
    row = mean_of(columns, "cyclic", shared) | series(columns, "shape", shared)
    row["shape_law"] = [shape_probability(shape, *model) for shape in common_shapes(*model)]
    return row | {
        "largest_difference": float(np.abs(np.subtract(row["shape"], row["shape_law"])).max()),
        "error": _FOR_ALL_SHAPES * float(np.max(row["shape_errors"])),
    }


_TABLE = ("k", "d", "n", "depth", "samples", "cyclic", "cyclic_error", "largest_difference", "error")
EXPERIMENT = Experiment("local-limit", _measure, _summarise, lambda rows: (_TABLE,))


def local_limit(
    *,
    d: Numbers = 1.3,
    k: Numbers = 3,
    n: Numbers = (30, 100, 300, 1000, 3000),
    depth: Numbers = 2,
    **options: Unpack[RunOptions],
) -> Report:
    """How often a ball of Phi' has a cycle, and how often each of eight common shapes, beside the tree's exact law."""
    points = ensemble_points(k, d, n, depth)
    whole("depth", max(point["depth"] for point in points), 1, _MAX_DEPTH)
    return run(EXPERIMENT, points, {"base": True}, 300, **options)
