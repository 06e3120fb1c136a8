"""Propositions 2.5 to 2.7: what the extensions CPL2 and CPL3 do to log Z."""

import itertools
import math
from typing import Unpack

import numpy as np

from ksatgraph._support.errors import whole
from ksatgraph._support.estimates import Rare, controlled_mean
from ksatgraph._support.tables import Row
from ksatgraph.algorithms.pulp import pulp
from ksatgraph.counting.prepared import Prepared, prepare
from ksatgraph.counting.queries import log_partition
from ksatgraph.experiments.entropies import needing_exact_counts
from ksatgraph.experiments.experiment import Columns, Experiment, Point, Report, mean_of, numbered, series
from ksatgraph.experiments.formulas import Numbers, countable_sizes, draw, ensemble_points
from ksatgraph.experiments.limits import bethe_limit
from ksatgraph.experiments.rare import clause_cost, contradiction
from ksatgraph.experiments.runner import RunOptions, run
from ksatgraph.formula.coupling import extend
from ksatgraph.formula.factor_graph import FactorGraph
from ksatgraph.laws.degrees import Poisson

TAIL_POINTS = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1.0, 1.5, 2.0, 3.0)
_SIDES = ("clause", "variable")
_PRONE_SHARE = 1 / 8
# Seven questions to a prepared formula cost about one count. A smaller ratio would lose digits, and could be 0.
_MOST_EXPANDED, _LEAST_RATIO = 3, 0.01


def _log_product(clauses: np.ndarray, marginals: np.ndarray) -> float:
    """The logarithm of the chance that all the clauses hold, if their literals were independent."""
    true = marginals[np.abs(clauses) - 1]
    with np.errstate(divide="ignore"):
        return float(np.log1p(-np.where(clauses > 0, 1 - true, true).prod(axis=1)).sum())


def _approximation(side: str, new: np.ndarray, marginals: np.ndarray) -> float:
    """The ratio by (6.27) or (6.38)."""
    if side == "clause":
        return _log_product(new, marginals)
    sides = [_log_product(new[sign * new[:, -1] > 0, :-1], marginals) for sign in (1, -1)]
    return float(np.logaddexp.reduce(sides))


def _chance_to_hold(prepared: Prepared, log_z: float, clauses: np.ndarray) -> float:
    """That a model of the base formula satisfies some clauses, by inclusion and exclusion."""
    rows = (-clauses).tolist()
    violated = (chosen for size in range(1, len(rows) + 1) for chosen in itertools.combinations(rows, size))
    return 1 + sum(
        (-1) ** len(chosen) * math.exp(prepared.log_partition(assume=itertools.chain(*chosen)) - log_z)
        for chosen in violated
    )


def _extended_log_z(prepared: Prepared, log_z: float, side: str, new: np.ndarray, formula: FactorGraph) -> float:
    """From the prepared base formula, unless that takes many terms or they nearly cancel."""
    cases = [new] if side == "clause" else [new[sign * new[:, -1] > 0, :-1] for sign in (1, -1)]
    if log_z == -math.inf:
        return log_z
    if prepared.has_plan and max(map(len, cases)) <= _MOST_EXPANDED:
        ratio = sum(_chance_to_hold(prepared, log_z, clauses) for clauses in cases)
        if ratio > _LEAST_RATIO:
            return log_z + math.log(ratio)
    return log_partition(formula, workers=1) if len(new) else log_z + math.log(len(cases))


def _pulp_bound(base: FactorGraph, side: str, new: np.ndarray) -> float:
    """Section 6.1: satisfy each new clause by an old literal, and bound the cost by Lemma 2.8."""
    chosen: set[int] = set()
    for clause in (new if side == "clause" else new[:, :-1]).tolist():
        chosen.add(next((literal for literal in clause if -literal not in chosen), clause[0]))
    return max(pulp(base, chosen).size, side == "variable") * math.log(2)


@needing_exact_counts()
def _measure(point: Point, rng: np.random.Generator) -> dict[str, float]:
    """Averages over the extensions of one base formula, which is the independent unit, and the first by itself."""
    base, k = draw(point, rng), point["k"]
    prepared = prepare(base, workers=1)
    counted = prepared.count(exact=False, marginals=True)
    halves = np.full(base.n, 0.5)
    marginals = np.asarray(counted.marginals) if counted.satisfiable else halves
    extensions = [extend(base, point["d"], k, rng) for _ in range(point["extensions"])]
    sample: dict[str, float] = {"unsatisfiable": not counted.satisfiable}
    for side in _SIDES:
        rows = []
        for coupled in extensions:
            formula = coupled.with_clauses if side == "clause" else coupled.with_variable
            new = formula.arrays.literals[len(base.arrays.literals) :].reshape(-1, k)
            log_z = _extended_log_z(prepared, counted.log_z, side, new, formula)
            ratio = max(log_z, 0) - max(counted.log_z, 0)
            approximation = max(counted.log_z + _approximation(side, new, marginals), 0) - max(counted.log_z, 0)
            killed = counted.log_z > log_z == -math.inf
            rows.append((ratio, _approximation(side, new, halves), approximation, _pulp_bound(base, side, new), killed))
        ratios, controls, approximations, bounds, kills = np.array(rows).T
        own = {
            "ratio": ratios.mean(),
            "control": controls.mean(),
            "moment": np.mean(np.abs(ratios) ** 1.5),
            "killed": kills.mean(),
            "over_bound": np.sum(np.abs(ratios) > bounds + 1e-9),
            "product_gap": np.abs(ratios - approximations).mean(),
            "first_ratio": ratios[0],
            "first_bound": bounds[0],
            "first_product": approximations[0],
        } | numbered("tail", (np.mean(np.abs(ratios) > point) for point in TAIL_POINTS))
        sample |= {f"{side}_{name}": value for name, value in own.items()}
    return sample


def _control_means(d: float, k: int) -> tuple[float, float]:
    """The exact means of both ratios' approximations when every marginal is 1/2."""
    weights = Poisson(d / 2).probabilities()
    logarithms = np.arange(len(weights)) * math.log1p(-(2.0 ** (1 - k)))
    return d * (k - 1) / k * math.log1p(-(2.0**-k)), float(
        weights @ np.logaddexp.outer(logarithms, logarithms) @ weights
    )


def _summarise(point: Point, columns: Columns) -> Row:
    limit = bethe_limit(point["d"], point["k"])
    controls = np.column_stack([columns[f"{side}_control"] for side in _SIDES]) - _control_means(point["d"], point["k"])
    corrected = np.column_stack([columns[f"{side}_ratio"] for side in _SIDES]) - controls
    # A rare event strikes one extension, or with a base formula that is prone to it, a good share of them.
    share, refuted = max(1 / point["extensions"], _PRONE_SHARE), contradiction(point)
    kill, overlap = Rare(share * refuted.size, refuted.chance / share), Rare(share * 2 * clause_cost(point))
    large = Rare(share * refuted.size**1.5, kill.chance)
    row: Row = {}
    for side, values, expected in zip(_SIDES, corrected.T, (limit.clause_term, limit.variable_term), strict=True):
        term = controlled_mean(values, controls, kill, overlap)
        row |= {f"{side}_term": term.value, f"{side}_error": term.error, f"{side}_limit": expected}
        row |= mean_of(columns, f"{side}_moment", large, overlap) | mean_of(columns, f"{side}_killed", Rare(share))
        row |= mean_of(columns, f"{side}_product_gap", kill, overlap) | series(columns, f"{side}_tail", Rare(share))
        row |= {f"{side}_over_bound": int(columns[f"{side}_over_bound"].sum())}
    difference = controlled_mean(corrected[:, 1] - corrected[:, 0], controls, kill, overlap)
    row |= {"difference": difference.value, "error": difference.error, "bethe": limit.value, "regime": limit.regime}
    return row | {"tail_points": TAIL_POINTS, "unsatisfiable": int(columns["unsatisfiable"].sum())}


_TABLES = (
    ("k", "d", "n", "samples", "difference", "error", "bethe", "regime", "unsatisfiable"),
    *(
        (
            "k",
            "d",
            "n",
            *(f"{side}_{name}" for name in ("term", "error", "limit", "moment", "killed", "over_bound", "product_gap")),
        )
        for side in _SIDES
    ),
)
EXPERIMENT = Experiment("coupling", _measure, _summarise, lambda rows: _TABLES)


def coupling(
    *, d: Numbers = 1.3, k: Numbers = 3, n: Numbers | None = None, extensions: int = 16, **options: Unpack[RunOptions]
) -> Report:
    """The mean log-ratios beside their limits (2.3) and (2.4), with the diagnostics of sections 2.2 and 6.

    A sample is one base formula with ``extensions`` extensions of each kind, all counted exactly.
    """
    points = ensemble_points(k, d, countable_sizes(k, d, 2)[0] if n is None else n)
    return run(
        EXPERIMENT, points, {"base": True, "extensions": whole("extensions", extensions, 1, 10**5)}, 5000, **options
    )
