import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksatgraph as ks
from tests import oracles
from tests.oracles import brute_count, formulas, literals_of


@given(formulas(proper=True))
def test_rounds_are_those_of_the_definition_and_the_core_keeps_satisfiability(formula):
    result, expected = ks.pure_literal_elimination(formula), oracles.rounds(dict(enumerate(formula.to_clauses())))
    assert result.rounds.tolist() == list(expected.values())
    assert list(result.core.clause_names) == [f"c{a + 1}" for a in expected if expected[a] == math.inf]
    assert (brute_count(result.core) > 0) == (brute_count(formula) > 0)


@pytest.mark.parametrize(("k", "d"), [(2, 1.9), (3, 4.8), (3, 5.1)])
def test_rounds_are_those_of_the_definition_when_there_are_many(k, d):
    formula = ks.random_formula(2000, d, k, seed=1)
    expected = oracles.rounds(dict(enumerate(formula.to_clauses())))
    assert ks.pure_literal_elimination(formula).rounds.tolist() == list(expected.values())


def test_a_tautology_keeps_its_place_and_blocks_nothing():
    formula = ks.FactorGraph.from_clauses([[1, -1], [1, 2], [-2, 2], [-2, -3], [3, 2], [3, -3]])
    assert ks.pure_literal_elimination(formula).rounds.tolist() == [0, 1, 0, math.inf, math.inf, 0]
    assert ks.pulp(formula, [-1]).steps[0] == ("c2", 2)


@given(formulas(), st.data())
def test_assigning_keeps_the_count_under_those_literals(formula, data):
    literals = list({abs(literal): literal for literal in data.draw(literals_of(formula))}.values())
    rest = ks.assign(formula, literals)
    assert brute_count(rest) == brute_count(formula, literals)
    assert set(rest.variable_names) == set(range(1, formula.n + 1)) - set(map(abs, literals))


def check_heights(formula):
    clauses = formula.to_clauses()
    expected = [[oracles.height(clauses, x), oracles.height(clauses, -x)] for x in range(1, formula.n + 1)]
    assert ks.height(formula, -formula.n) == expected[-1][1]
    assert ks.heights(formula).tolist() == expected


@given(formulas(proper=True))
def test_heights_are_those_of_the_definition(formula):
    check_heights(formula)


@pytest.mark.parametrize(("k", "d"), [(2, 1.5), (2, 2.2), (3, 3), (3, 4.7), (3, 5.3), (4, 6)])
def test_heights_and_closures_are_those_of_the_definition_across_the_threshold(k, d):
    for seed in range(8):
        formula = ks.random_formula(40, d, k, seed=seed)
        check_heights(formula)
        for start in ([1], [-2], [3, -4], [5, 6, -7]):
            assert ks.pulp(formula, start).closure == oracles.pulp(formula, start)


@given(formulas(proper=True), st.data())
def test_closures_are_those_of_algorithm_1_and_obey_lemma_2_8(formula, data):
    for _ in range(3):
        start = data.draw(literals_of(formula))
        result = ks.pulp(formula, start)
        assert result.closure == oracles.pulp(formula, start)
        assert ks.closure_sizes(formula, [start]).tolist() == [result.size]
        if result.contradiction:
            assert result.size == 2 * formula.n
        else:
            assert ks.is_closed(formula, result.closure)
            assert ks.is_closed(formula, start) == (not result.steps)
            assert brute_count(formula) <= 2**result.size * brute_count(formula, start)


def test_heights_do_not_depend_on_the_workers():
    one, two = (ks.heights(ks.random_formula(30_000, 3, seed=1), workers=workers) for workers in (1, 2))
    assert np.array_equal(one, two)


@given(formulas(proper=True), st.integers(0, 3), st.data())
def test_a_ball_is_the_union_of_ego_graphs(formula, depth, data):
    centres = data.draw(st.sets(st.integers(1, formula.n), min_size=1, max_size=2))
    expected = nx.Graph(
        formula.subgraph(node for centre in centres for node in nx.ego_graph(formula, centre, 2 * depth))
    )
    found = ks.ball(formula, centres, depth)
    assert nx.utils.graphs_equal(found.formula.copy(), expected)
    assert found.excess == expected.number_of_edges() - len(expected)
