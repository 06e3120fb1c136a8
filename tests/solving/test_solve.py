import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ksatgraph as ks
from ksatgraph._support.budget import Budget
from ksatgraph.solving import solve as solving
from ksatgraph.solving import walk

LITERALS = st.integers(-6, 6).filter(bool)


def satisfies(model, clauses):
    true = set(model)
    return all(true.intersection(clause) for clause in clauses)


@settings(max_examples=150)
@given(
    st.lists(st.lists(LITERALS, max_size=4), max_size=24),
    st.lists(LITERALS, max_size=2),
    st.sampled_from(solving.METHODS),
)
def test_every_method_agrees_with_brute_force_or_gives_up(clauses, assumed, method):
    attempts = None if method == "cdcl" else 1
    result = ks.solve(ks.FactorGraph.from_clauses(clauses, 6), assume=assumed, method=method, attempts=attempts, seed=0)
    clauses = clauses + [[literal] for literal in assumed]
    truth = any(satisfies(model, clauses) for model in itertools.product(*((x, -x) for x in range(1, 7))))
    assert result.satisfiable is truth or (result.satisfiable is None and method not in ("auto", "cdcl"))
    assert result.success == (result.satisfiable is not None)
    assert satisfies(result.model, clauses) if result.satisfiable else result.model is None


@pytest.mark.parametrize(
    ("method", "ensemble"),
    [
        ("surveys", ks.Ensemble(alpha=4.18)),
        ("surveys", ks.Ensemble(alpha=9.4, k=4)),
        ("beliefs", ks.Ensemble(alpha=4)),
        ("walk", ks.Ensemble(alpha=3.9)),
        ("walk", ks.Ensemble(alpha=15, k=5)),
    ],
)
def test_large_random_formulas_are_solved(method, ensemble):
    formula = ks.random_formula(10_000, ensemble, fixed_m=True, seed=1)
    result = ks.solve(formula, method=method, attempts=1, seed=1)
    assert result.method == method and satisfies(result.model, formula.to_clauses())


def test_local_search_keeps_its_counts_right():
    clauses = ks.random_formula(200, alpha=6, widths="2:0.2,3:0.5,5:0.3", seed=0).arrays
    search, rng = walk.Walk(clauses, np.random.default_rng(0)), np.random.default_rng(1)
    assert search.flip(5000, rng) == 5000
    true = set(np.where(search.truths(), 1, -1) * np.arange(1, 201))
    supports = [true.intersection(clause) for clause in clauses.as_lists()]
    assert sorted(search.state.violated[: search.count]) == [a for a, own in enumerate(supports) if not own]
    alone = [abs(*own) - 1 for own in supports if len(own) == 1]
    assert search.state.breaks.tolist() == np.bincount(alone, minlength=200).tolist()


def test_auto_takes_surveys_for_large_random_formulas_and_cdcl_for_small_or_structured_ones():
    large = ks.random_formula(5000, alpha=4, seed=0)
    chain = ks.FactorGraph.from_clauses([[-x, -x - 1, x + 2] for x in range(1, 5000)])
    assert [ks.solve(formula, seed=0).method for formula in (large, chain)] == ["surveys", "cdcl"]
    assert ks.solve(ks.random_formula(170, alpha=4.8, seed=0), seed=0).satisfiable is False
    assert ks.solve(large, seed=3).model == ks.solve(large, seed=3).model != ks.solve(large, seed=4).model


@pytest.mark.parametrize(
    ("limits", "stopped"),
    [({"attempts": 1}, "attempts"), ({"timeout": 0.05}, "time"), ({"timeout": 0.05, "method": "cdcl"}, "time")],
)
def test_giving_up_is_not_unsatisfiable(limits, stopped):
    result = ks.solve(ks.random_formula(1000, alpha=4.8, seed=0), seed=0, **limits)
    assert (result.satisfiable, result.model, result.stopped) == (None, None, stopped)


def test_the_timeout_of_an_enclosing_job_is_not_taken_for_giving_up():
    with Budget(timeout=0).enclosing(), pytest.raises(ks.LimitError):
        ks.solve(ks.random_formula(50, alpha=3, seed=0), seed=0)


def test_a_wrong_model_never_leaves(monkeypatch):
    monkeypatch.setattr(solving, "local_search", lambda clauses, *_: np.zeros(clauses.n, bool))
    with pytest.raises(RuntimeError, match="no model"):
        ks.solve(ks.FactorGraph.from_clauses([[1, 2]]), method="walk", seed=0)


def test_a_model_has_the_graphs_names():
    graph = nx.relabel_nodes(ks.FactorGraph.from_clauses([[1, 2], [-1]]).copy(), {1: "a", 2: "b"})
    assert ks.solve(graph, seed=0).model == [("a", -1), ("b", 1)]


def test_the_share_solved_is_that_of_satisfiable_formulas_where_they_are_small(tmp_path):
    report = ks.solvability(alpha=(3, 4.5, 7), n=20, samples=30, seed=1, workers=1, out=tmp_path)
    for row in report.rows:
        counts = [ks.count_models(ks.sampled_formula(1, sample, d=row["d"], n=20)) for sample in range(30)]
        assert (row["solved"], row["refuted"], row["gave_up"]) == pytest.approx(
            (np.mean(np.array(counts) > 0), np.mean(np.array(counts) == 0), 0)
        )
    assert ks.report(tmp_path).rows == report.rows
