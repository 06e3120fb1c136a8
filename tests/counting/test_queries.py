import csv
import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ksatgraph as ks
from ksatgraph.counting import ddnnf, outside, search
from tests.oracles import brute_count, brute_force, formulas, literals_of, log_weights

SEARCH = pytest.param("search", marks=pytest.mark.skipif(not search.is_installed(), reason="no pyganak"))
needs_d4 = pytest.mark.skipif(not ddnnf.is_installed(), reason="no d4solver")
OUTSIDE = [SEARCH, pytest.param("ddnnf", marks=needs_d4)]


def check_against_brute_force(formula, assume, method):
    result, (log_z, marginals) = (
        ks.count(formula, marginals=True, assume=assume, method=method),
        brute_force(formula, assume),
    )
    assert result.count == brute_count(formula, assume)
    assert result.satisfiable == (result.count > 0)
    assert result.marginals == (None if marginals is None else pytest.approx(marginals, abs=1e-12))
    assert ks.log_partition(formula, assume=assume, method=method) == pytest.approx(log_z, rel=1e-12, abs=0)


@pytest.mark.parametrize("method", ["auto", "elimination", "enumeration"])
@given(formulas(max_n=11, max_m=25), st.data())
def test_engines_agree_with_brute_force(method, formula, data):
    check_against_brute_force(formula, data.draw(literals_of(formula)), method)


@pytest.mark.parametrize("method", OUTSIDE)
@settings(max_examples=25)
@given(formulas(), st.data())
def test_outside_engines_agree_with_brute_force(method, formula, data):
    check_against_brute_force(formula, data.draw(literals_of(formula, 1)), method)


@given(formulas(max_m=30), st.sampled_from([0, 0.3, 2, 40, 300, 5000]), st.data())
def test_soft_clauses_agree_with_brute_force_at_any_temperature(formula, beta, data):
    assume = data.draw(literals_of(formula))
    result, (log_z, marginals) = (
        ks.count(formula, marginals=True, assume=assume, beta=beta),
        brute_force(formula, assume, beta),
    )
    assert result.count is None
    assert result.log_z == pytest.approx(log_z, rel=1e-12, abs=1e-12)
    assert result.marginals == (None if marginals is None else pytest.approx(marginals, abs=1e-10))


@given(formulas(min_width=2), st.data())
def test_joint_marginals_agree_with_brute_force(formula, data):
    variables = data.draw(st.lists(st.integers(1, formula.n), min_size=1, max_size=3))
    rows, weights = log_weights(formula, beta=1.5)
    expected = np.zeros((2,) * len(variables))
    np.add.at(expected, tuple(rows[:, np.array(variables) - 1].T.astype(int)), np.exp(weights))
    assert ks.joint_marginals(formula, variables, beta=1.5) == pytest.approx(expected / expected.sum(), abs=1e-12)


def assert_follows_the_gibbs_law(formula, values, beta=None):
    weights = np.exp(log_weights(formula, beta=beta)[1])
    found = np.bincount(values @ (1 << np.arange(formula.n)), minlength=len(weights))
    assert not found[weights == 0].any()
    assert stats.chisquare(found[weights > 0], weights[weights > 0] / weights.sum() * len(values)).pvalue > 1e-3


@pytest.mark.parametrize("method", ["elimination", "enumeration", *OUTSIDE])
def test_samples_are_uniform(method):
    formula = ks.FactorGraph.from_clauses([*ks.random_formula(8, 5, seed=2).to_clauses(), [9], [1, -2, 3, 4, -10]], 11)
    assert_follows_the_gibbs_law(formula, ks.sample(formula, 40_000, seed=0, method=method).values)


@pytest.mark.skipif(not search.is_installed(), reason="no pyganak")
def test_samples_split_by_exact_counts_are_uniform(monkeypatch):
    monkeypatch.setattr(search, "_QUICK_SECONDS", 2e-6)
    formula = ks.random_formula(8, 7, seed=1)
    assert_follows_the_gibbs_law(formula, ks.sample(formula, 20_000, seed=0, method="search").values)


def test_soft_samples_follow_the_gibbs_law():
    formula = ks.random_formula(6, 6, seed=1)
    assert_follows_the_gibbs_law(formula, ks.sample(formula, 50_000, seed=0, beta=0.7).values, 0.7)


def test_samples_do_not_depend_on_the_workers():
    formula = ks.random_formula(65, 4.5, seed=4)
    assert ks.sample(formula, 20, seed=0, workers=1).models == ks.sample(formula, 20, seed=0, workers=2).models


def test_no_model_is_an_error_where_one_is_needed():
    formula = ks.FactorGraph.from_clauses([[1, 2], [1, -2], [-1, 2], [-1, -2]])
    for query in (ks.marginals, ks.sample, lambda f: ks.joint_marginals(f, [1])):
        with pytest.raises(ks.InputError, match="no model"):
            query(formula)


def count_as_if_smooth(lines):
    """As readers do that take a literal for one model, and only multiply and add."""
    counts = []
    for kind, *numbers in (line.split() for line in lines):
        children = [counts[int(child)] for child in numbers[1 + (kind == "O") :]]
        counts.append(sum(children) if kind == "O" else math.prod(children))
    return counts[-1]


def satisfies_circuit(lines, row):
    values = []
    for kind, *numbers in (line.split() for line in lines):
        numbers = list(map(int, numbers))
        children = [] if kind == "L" else [values[child] for child in numbers[1 + (kind == "O") :]]
        assert kind != "O" or sum(children) <= 1
        values.append(
            row[abs(numbers[0]) - 1] == (numbers[0] > 0)
            if kind == "L"
            else all(children)
            if kind == "A"
            else any(children)
        )
    return values[-1]


@needs_d4
@settings(max_examples=20)
@given(formulas(max_n=7))
def test_the_exported_circuit_has_the_formulas_models(tmp_path_factory, formula):
    path = tmp_path_factory.getbasetemp() / "f.nnf"
    ks.count(formula, nnf=path)
    header, *lines = path.read_text().splitlines()
    arcs = sum(len(line.split()) - 2 - line.startswith("O") for line in lines)
    assert header == f"nnf {len(lines)} {arcs} {formula.n}"
    rows, weights = log_weights(formula)
    assert [satisfies_circuit(lines, row) for row in rows.tolist()] == (weights == 0).tolist()
    assert count_as_if_smooth(lines) == brute_count(formula)


@pytest.mark.skipif(not search.is_installed(), reason="no pyganak")
def test_without_d4_its_engine_says_how_to_get_it_and_dense_formulas_still_work(monkeypatch):
    monkeypatch.setattr(ddnnf, "is_installed", lambda: False)
    formula = ks.random_formula(50, m=185, seed=1)
    with pytest.raises(ks.InputError, match="pip install d4solver"):
        ks.count(formula, method="ddnnf")
    assert ks.marginals(formula) == pytest.approx(ks.marginals(formula, method="enumeration"))
    assert all(
        set(model) & set(clause) for model in ks.sample(formula, 3, seed=0).models for clause in formula.to_clauses()
    )


def test_auto_eliminates_sparse_formulas_and_refutes_dense_ones():
    assert ks.count(ks.random_formula(500, 1.3, seed=1)).method == "elimination"
    assert ks.count(ks.random_formula(100, 20, seed=1)) == ks.Count(0, -math.inf, False, "enumeration")


@pytest.mark.parametrize(("n", "cause"), [(1300, "would take about"), (5000, "too wide")])
def test_a_formula_out_of_reach_is_refused_and_pointed_to_bracket(n, cause):
    with pytest.raises(ks.LimitError, match=f"{cause}.*bracket"):
        ks.count(ks.random_formula(n, 1.3, fixed_m=True, seed=1))


def test_stored_sparse_formulas_give_their_expected_counts(inputs):
    for row in csv.DictReader((inputs / "sparse" / "expected.csv").read_text().splitlines()):
        formula = ks.read_dimacs(inputs / "sparse" / row["file"])
        if formula.m < (3.5 if search.is_installed() else 1.6) * formula.n:
            assert ks.log_partition(formula) == pytest.approx(float(row["log_z"]), abs=1e-9)
            assert ks.count_models(formula) % 2147483647 == int(row["count_mod_2147483647"])


def test_the_models_of_a_sample_are_lists_of_literals():
    found = Counter(map(tuple, ks.sample(ks.FactorGraph.from_clauses([[1, 2]]), 50, seed=0).models))
    assert set(found) == {(1, 2), (1, -2), (-1, 2)}


def test_wide_formulas_with_few_models_are_counted():
    rng, gates = np.random.default_rng(0), []
    for gate in range(13, 513):
        a, b = (rng.choice(gate - 1, 2, replace=False) + 1).tolist()
        gates += [[-a, -b, -gate], [a, b, -gate], [a, -b, gate], [-a, b, gate]]
    at_most_one = itertools.combinations(range(-100, 0), 2)
    assert [ks.count_models(ks.FactorGraph.from_clauses(clauses)) for clauses in (gates, at_most_one)] == [4096, 101]


@pytest.mark.skipif(not search.is_installed(), reason="no pyganak")
def test_search_gives_a_count_of_any_length_and_says_that_it_is_trying(monkeypatch, caplog):
    monkeypatch.setattr(outside, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("PYTHONINTMAXSTRDIGITS", "640")
    formula = ks.FactorGraph.from_clauses(np.arange(1, 2501).reshape(-1, 10).tolist())
    with caplog.at_level("INFO", "ksatgraph"):
        assert ks.count_models(formula, method="search", timeout=600) == 1023**250
    assert "trying Ganak for up to 10 minutes" in caplog.text


@needs_d4
def test_d4_under_a_limit_on_addresses_names_it(monkeypatch):
    monkeypatch.setattr(ddnnf, "address_space_limit", lambda: 6e9)
    with pytest.raises(ks.LimitError, match="ulimit -v allows 6 GB"):
        ks.count(ks.FactorGraph.from_clauses([[1, 2]]), method="ddnnf")


def test_the_type_of_a_result_follows_the_names_alone():
    formula = ks.FactorGraph.from_clauses([[1, 2], [2, -3]])
    assert ks.marginals(ks.assign(formula, [])).tolist() == ks.marginals(formula).tolist()
    assert ks.marginals(ks.assign(formula, [-3])).tolist() == pytest.approx([2 / 3, 2 / 3])
    assert ks.marginals(ks.assign(formula, [2])) == {1: 0.5, 3: 0.5}
