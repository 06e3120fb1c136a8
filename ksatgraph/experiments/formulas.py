"""The random formula or tree of a sample."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ksatgraph._support.errors import InputError, real, refuse_unused, whole
from ksatgraph.experiments.experiment import Point, sample_stream, sweep
from ksatgraph.formula.coupling import base_formula
from ksatgraph.formula.ensembles import check_size, galton_watson_tree, random_formula
from ksatgraph.formula.factor_graph import FactorGraph

Numbers = float | Iterable[float]
"""One value of a parameter, or several to sweep."""

_DEMO_EXCESS, _DEMO_SIZE = 64, 400


def ensemble_points(
    k: Numbers, d: Numbers, n: Numbers | None, depth: Numbers | None = None, **more: Any
) -> list[Point]:
    """Checked combinations of parameters, for formulas of size ``n`` or for trees of some ``depth``."""
    points = sweep(k=k, d=d, n=n, depth=depth, **more)
    for point in points:
        point |= {"k": whole("k", point["k"], 2), "d": real("d", point["d"])}
        point |= {name: whole(name, point[name], 1) for name in ("n", "depth") if name in point}
        if "n" in point:
            check_size(point["n"], point["k"], point["d"] * point["n"] / point["k"])
    return points


def countable_sizes(k: Numbers, d: Numbers, count: int, largest: int = _DEMO_SIZE) -> list[int]:
    """Doubling sizes, up to one whose giant component has about as many cycles as at k = 3, d = 1.3, n = 400."""
    for point in (points := ensemble_points(k, d, None)):
        width, degree, giant = point["k"], point["d"], 1.0
        for _ in range(200):
            giant = -math.expm1(-degree * (1 - (1 - giant) ** (width - 1)))
        excess = degree / width * (width - 1) * (1 - (1 - giant) ** width) - giant
        while largest * excess > _DEMO_EXCESS and largest > 24:
            largest = largest * 3 // 4 // 8 * 8
    return sorted({max(largest >> halvings, 2 * max(point["k"] for point in points)) for halvings in range(count)})


def draw(point: Point, rng: np.random.Generator) -> FactorGraph:
    if "n" not in point:
        return galton_watson_tree(point["depth"], point["d"], point["k"], seed=rng)
    if point.get("base"):
        return base_formula(point["n"], point["d"], point["k"], rng, point.get("fixed_m", False))
    return random_formula(point["n"], point["d"], point["k"], fixed_m=point.get("fixed_m", False), seed=rng)


def sampled_formula(
    seed: int,
    sample: int,
    *,
    d: float,
    k: int = 3,
    n: int | None = None,
    depth: int | None = None,
    fixed_m: bool = False,
    base: bool = False,
) -> FactorGraph:
    """The formula or tree that any experiment with this seed and these parameters drew for a sample.

    ``base`` gives the formula Phi' of `coupling`, `marginal_law` and `local_limit`, which also needs its ``depth``.
    """
    if n is None and depth is None:
        raise InputError("give n for a formula, or depth for a tree")
    if n is None:
        refuse_unused("on a tree", fixed_m=fixed_m, base=base)
    elif not base:
        refuse_unused("on a formula that is no base formula", depth=depth)
    (point,) = ensemble_points(k, d, n, depth)
    options = {"fixed_m": fixed_m, "base": base}
    formula = draw(point | options, sample_stream(whole("seed", seed), point, whole("sample", sample)))
    formula.graph |= point | {"seed": seed, "sample": sample} | {name: True for name in options if options[name]}
    return formula
