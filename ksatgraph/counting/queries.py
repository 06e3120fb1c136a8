"""The exact questions that can be asked of one formula."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypedDict, Unpack

import networkx as nx
import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, inverse_temperature, whole
from ksatgraph._support.files import FilePath, check_writable, writing
from ksatgraph._support.seeds import Seed, generator, resolve_seed
from ksatgraph.algorithms.residual import Residual, residual_of
from ksatgraph.counting.choice import check_method, choose_engine
from ksatgraph.counting.ddnnf import Ddnnf
from ksatgraph.counting.elimination.engine import Elimination
from ksatgraph.counting.elimination.planner import Plan
from ksatgraph.counting.engine import log_of_count
from ksatgraph.formula.factor_graph import ByNode, FactorGraph, Literal, as_factor_graph

MAX_JOINT_VARIABLES = 12
MAX_SAMPLED_VALUES = 100_000_000


class Options(TypedDict, total=False):
    """The keywords that all exact queries share.

    ``assume`` fixes literals. ``beta`` makes clauses soft, as in (2.28). ``method`` is "auto", "elimination",
    "search", "ddnnf" or "enumeration". ``timeout`` is in seconds. ``memory`` is in bytes or text such as "2G",
    by default half of what is free. ``workers`` is the number of threads, by default all cores.
    """

    assume: Iterable[Literal]
    beta: float | None
    method: str
    timeout: float | None
    memory: float | str | None
    workers: int | None


class _Query:
    """Checked options, and the residual formula, which is None if simplifying already left no model."""

    def __init__(
        self,
        graph: nx.Graph,
        *,
        assume: Iterable[Literal] = (),
        beta: float | None = None,
        method: str = "auto",
        timeout: float | None = None,
        memory: float | str | None = None,
        workers: int | None = None,
    ) -> None:
        self.formula = as_factor_graph(graph)
        self.beta, self.method = inverse_temperature(beta), method
        check_method(method, self.beta)
        self.budget = Budget(timeout, memory, workers)
        self.assumed = self.formula.numbers_of_literals(assume)
        self.residual = residual_of(self.formula, self.assumed, self.beta)

    def no_models(self, wanted: str) -> InputError:
        return InputError(
            f"the formula has no model{' under the assumptions' * bool(len(self.assumed))}, so no {wanted}"
        )


@dataclass(frozen=True)
class Count:
    """The answer of `count`. ``count`` and ``marginals`` are None unless asked for and defined."""

    count: int | None = field(repr=False)
    log_z: float
    satisfiable: bool | None
    method: str
    marginals: ByNode | None = field(default=None, repr=False)


def count(
    formula: nx.Graph,
    *,
    exact: bool = True,
    marginals: bool = False,
    nnf: FilePath | None = None,
    **options: Unpack[Options],
) -> Count:
    """Count models: log Z, the integer if ``exact`` and clauses are hard, and all marginals if asked for.

    ``nnf`` names a file for the compiled circuit in c2d's format, and implies the ddnnf engine. With soft
    clauses ``satisfiable`` is None. See `Options` for the other keywords. Raises `LimitError` for a formula
    that is out of reach or past the limits.

    >>> result = count(FactorGraph.from_clauses([[1, 2]]), marginals=True)
    >>> result.count, result.marginals.round(3).tolist()
    (3, [0.667, 0.667])
    """
    if nnf is not None:
        check_writable(nnf)
        if options.get("method", "auto") not in ("auto", "ddnnf"):
            raise InputError("only the ddnnf engine writes a circuit")
        options["method"] = "ddnnf"
    query = _Query(formula, **options)
    residual, hard = query.residual, query.beta == math.inf
    exact &= hard
    if residual is None:
        _write_circuit(nnf, f"nnf 1 0 {query.formula.n}\nO 0 0\n")
        return Count(0 if exact else None, -math.inf, False, "elimination" if query.method == "auto" else query.method)
    engine = choose_engine(residual, query.method, query.budget, exact=exact, keep=marginals or nnf is not None)
    models = by_variable = None
    if marginals:
        log_z, probabilities = engine.marginals()
        by_variable = query.formula.by_variable(residual.lift_marginals(probabilities)) if log_z > -math.inf else None
    if exact:
        models = engine.count() << residual.free
        log_z = log_of_count(models)
    else:
        log_z = (log_z if marginals else engine.log_partition()) + residual.log_factor
    if nnf is not None and isinstance(engine, Ddnnf):
        _write_circuit(nnf, engine.c2d())
    return Count(models, log_z, log_z > -math.inf if hard else None, engine.name, by_variable)


def _write_circuit(path: FilePath | None, text: str) -> None:
    if path is not None:
        with writing(path) as file:
            file.write(text.encode())


def count_models(formula: nx.Graph, **options: Unpack[Options]) -> int:
    """The exact number of satisfying assignments. Variables in no clause count too.

    >>> count_models(FactorGraph.from_clauses([[1, -2], [2, 3]], n=4), assume=[-1])
    2
    """
    if inverse_temperature(options.get("beta")) < math.inf:
        raise InputError("soft clauses have no whole count; use log_partition")
    return count(formula, **options).count or 0


def log_partition(formula: nx.Graph, **options: Unpack[Options]) -> float:
    """The natural logarithm of Z, or of Z_beta (2.28); ``-inf`` if there is no model."""
    return count(formula, exact=False, **options).log_z


def marginals(formula: nx.Graph, **options: Unpack[Options]) -> ByNode:
    """Each variable's probability of being true: an array if they are ``1, ..., n``, else a dict by name.

    Raises `InputError` if there is no model.
    """
    if (result := count(formula, exact=False, marginals=True, **options).marginals) is None:
        raise InputError("the formula has no model, so no marginals")
    return result


def _log_z(query: _Query, residual: Residual | None) -> float:
    if residual is None:
        return -math.inf
    return choose_engine(residual, query.method, query.budget).log_partition() + residual.log_factor


def joint_marginals(formula: nx.Graph, variables: Sequence[Hashable], **options: Unpack[Options]) -> np.ndarray:
    """The joint law of a few variables, as an array with one axis each, where 0 is false and 1 is true.

    >>> joint_marginals(FactorGraph.from_clauses([[1, 2]]), [1, 2]).round(3).tolist()
    [[0.0, 0.333], [0.333, 0.333]]
    """
    query = _Query(formula, **options)
    whole("the number of variables", len(variables), 0, MAX_JOINT_VARIABLES)
    numbers = np.array([query.formula.position_of_variable(name) + 1 for name in variables], np.int32)
    cases = (
        np.r_[query.assumed, numbers * np.array(signs, np.int32)]
        for signs in itertools.product((-1, 1), repeat=len(numbers))
    )
    log_weights = np.array([_log_z(query, residual_of(query.formula, assumed, query.beta)) for assumed in cases])
    if log_weights.max() == -math.inf:
        raise query.no_models("marginals")
    weights = np.exp(log_weights - log_weights.max())
    return (weights / weights.sum()).reshape((2,) * len(numbers))


@dataclass(frozen=True)
class Samples:
    """The answer of `sample`. ``values[s, i]`` is true if sample ``s`` makes variable ``i + 1`` true."""

    values: np.ndarray = field(repr=False)
    method: str
    seed: int
    formula: FactorGraph = field(repr=False)

    @property
    def models(self) -> list[list[Literal]]:
        """Each sample as a list of literals."""
        numbers = np.arange(1, self.formula.n + 1)
        return [self.formula.literals_of_numbers(np.where(row, numbers, -numbers)) for row in self.values]


def sample(formula: nx.Graph, samples: int = 1, *, seed: Seed = None, **options: Unpack[Options]) -> Samples:
    """Independent uniform models, or with ``beta`` samples of the Gibbs law. Raises `InputError` if there is none.

    >>> sample(FactorGraph.from_clauses([[1], [-1, -2]]), 2, seed=0).models
    [[1, -2], [1, -2]]
    """
    query, seed = _Query(formula, **options), resolve_seed(seed)
    samples = whole("samples", samples, 1, MAX_SAMPLED_VALUES // max(1, query.formula.n))
    if query.residual is None:
        raise query.no_models("samples")
    engine, rng = choose_engine(query.residual, query.method, query.budget, keep=True, repeatable=True), generator(seed)
    if (models := engine.sample(samples, rng)) is None:
        raise query.no_models("samples")
    return Samples(query.residual.lift_models(models, rng), engine.name, seed, query.formula)


def plan(formula: nx.Graph, *, exact: bool = True, marginals: bool = False, **options: Unpack[Options]) -> Plan:
    """What `count` would cost by elimination, without running it."""
    if options.get("method", "auto") not in ("auto", "elimination"):
        raise InputError("only elimination has a plan; the other engines' time cannot be predicted")
    query = _Query(formula, **options)
    if query.residual is None:
        return Plan(width=0, operations=0, memory=0, seconds=0)
    elimination = Elimination(query.residual, query.budget, exact=exact and query.beta == math.inf, keep=marginals)
    return elimination.plan()
