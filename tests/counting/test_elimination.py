import math

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksatgraph as ks
from ksatgraph.counting import search
from ksatgraph.counting.elimination import contraction
from tests.oracles import brute_count, brute_force, mixed_formula

ELIMINATE = {"method": "elimination"}


@given(
    st.lists(st.sampled_from(["ca", "cb", "ab", "cab"]), min_size=1, max_size=17),
    st.sampled_from([0.0, -1.0, 16699993.0]),
    st.integers(0, 99),
)
def test_a_step_is_the_sum_of_products_that_einsum_gives(members, modulus, seed):
    rng = np.random.default_rng(seed)
    axes = [[bit for bit, owners in reversed(list(enumerate(members))) if name in owners] for name in "cab"]
    high = int(modulus // 2) if modulus > 0 else 9
    one, other = (rng.integers(-high * (modulus > 0), high, (2,) * len(own)) for own in axes[1:])
    expected = np.einsum(one, axes[1], other, axes[2], axes[0]).ravel()
    offsets = np.array([0, len(expected), len(expected) + one.size])
    tables = np.r_[np.full(len(expected), np.nan), one.ravel(), other.ravel()]
    with np.errstate(divide="ignore"):
        tables = np.log(tables) if modulus < 0 else tables
    scratch = np.zeros(contraction.SCRATCH_ENTRIES), np.zeros(contraction.OFFSETS_SHAPE, np.int64)
    step = np.array([0, 1, 2, *(sum(1 << bit for bit in own) for own in axes)])
    extremes = contraction.contract(
        contraction.Workspace(tables, offsets, np.ones((3, 4)), modulus, *scratch), step, step[4] | step[5], 0
    )
    found = tables[: len(expected)]
    if modulus > 0:
        assert not ((found.astype(np.int64) - expected) % int(modulus)).any()
    else:
        assert np.allclose(np.exp(found) if modulus < 0 else found, expected, rtol=1e-11)
    assert modulus or (extremes[0] == expected.max() and extremes[1] <= np.where(expected > 0, expected, np.inf).min())


@pytest.mark.parametrize("seed", range(12))
def test_wide_tables_agree_with_brute_force_whole_and_sliced(seed):
    formula = ks.random_formula(17, [8, 10, 25, 50][seed % 4], [3, 3, 4, 5][seed % 4], seed=seed)
    (log_z, marginals), count = brute_force(formula), brute_count(formula)
    for memory in (None, "100k"):
        result = ks.count(formula, marginals=True, memory=memory, **ELIMINATE)
        assert result.count == count
        assert result.marginals == (pytest.approx(marginals, abs=1e-12) if count else None)
        assert ks.log_partition(formula, memory=memory, **ELIMINATE) == pytest.approx(log_z, rel=1e-12)
    assert ks.plan(formula, marginals=True, memory="100k").slices > 1
    assert ks.log_partition(formula, beta=700) == pytest.approx(brute_force(formula, beta=700)[0], rel=1e-12, abs=1e-12)


@pytest.mark.skipif(not search.is_installed(), reason="no pyganak")
@pytest.mark.parametrize(("k", "d", "n"), [(3, 1.3, 300), (2, 1.6, 500), (4, 1, 250), (5, 1, 150), (3, 4.5, 45)])
def test_integers_of_many_primes_equal_ganaks(k, d, n):
    formula = ks.random_formula(n, d, k, seed=1)
    assert ks.count_models(formula, **ELIMINATE) == ks.count_models(formula, method="search")


def test_memory_and_threads_change_nothing_but_rounding():
    formula = ks.random_formula(600, 1.3, fixed_m=True, seed=0)
    first = ks.count(formula, marginals=True, workers=1)
    assert ks.plan(formula, memory="300k").memory <= 3e5 < ks.plan(formula).memory
    for options in ({"workers": 3}, {"memory": "1M"}):
        other = ks.count(formula, marginals=True, **options)
        assert (other.count, other.marginals) == (first.count, pytest.approx(first.marginals, abs=1e-12))
        assert ks.log_partition(formula, **options) == pytest.approx(first.log_z, rel=1e-13)
    assert first.marginals[7] == pytest.approx(ks.count_models(formula, assume=[8]) / first.count, abs=1e-12)


def test_sliced_samples_have_the_right_marginals():
    formula = ks.random_formula(45, 5, seed=1)
    assert ks.plan(formula, exact=False, marginals=True, memory="100k").slices > 1
    values, marginals = ks.sample(formula, 20_000, seed=0, memory="100k", **ELIMINATE).values, ks.marginals(formula)
    assert np.abs(values.mean(axis=0) - marginals).max() < 4.5 * 0.5 / math.sqrt(20_000)
    assert all(
        (values[:, np.abs(clause) - 1] == (np.array(clause) > 0)).any(axis=1).all() for clause in formula.to_clauses()
    )


def test_too_little_memory_is_a_limit_error():
    for query in (ks.count, ks.marginals, ks.sample):
        with pytest.raises(ks.LimitError, match="out of memory"):
            query(ks.random_formula(60, 4.5, seed=1), memory=100, **ELIMINATE)


def test_log_z_is_exact_near_the_threshold_with_one_model_or_none():
    counts = set()
    for seed in range(60):
        formula = ks.random_formula(20, m=86, seed=seed)
        counts.add(count := ks.count_models(formula, method="enumeration"))
        assert ks.log_partition(formula, **ELIMINATE) == (math.log(count) if count else -math.inf)
    assert {0, 1} < counts


def test_a_tiny_share_of_the_weight_is_told_from_none():
    """Variable 1 is 2^3000 times likelier true, but four clauses force it false, and four more leave nothing."""
    pressure = [[1, other] for other in range(4, 3004)]
    forcing = [[-1, one, two] for one in (2, -2) for two in (3, -3)]
    formula = ks.FactorGraph.from_clauses(pressure + forcing)
    assert (ks.count_models(formula), ks.log_partition(formula)) == (4, math.log(4))
    assert ks.marginals(formula)[:5] == pytest.approx([0, 0.5, 0.5, 1, 1])
    assert ks.sample(formula, seed=0).models[0][3:] == list(range(4, 3004))
    assert (
        ks.log_partition(ks.FactorGraph.from_clauses(pressure + forcing + [[1, *rest] for _, *rest in forcing]))
        == -math.inf
    )


def test_long_paths_wide_clauses_and_many_components_have_their_known_counts():
    n = 200_000
    path = ks.FactorGraph.from_clauses([[x, x + 1] for x in range(1, n)])
    assert ks.count_models(path) == gmpy2.fib(n + 2)
    assert ks.log_partition(path) == pytest.approx(math.log(int(gmpy2.fib(n + 2))), rel=1e-13)
    assert ks.count_models(ks.FactorGraph.from_clauses([range(1, 5001)])) == 2**5000 - 1
    assert ks.count_models(ks.FactorGraph.from_clauses(np.arange(1, 30_001).reshape(-1, 3))) == 7**10_000


def test_the_count_of_a_union_is_the_product():
    parts = [
        ks.random_formula(40, 4.5, seed=1),
        ks.galton_watson_tree(7, 1.5, seed=4),
        ks.random_formula(250, 1.3, seed=2),
        ks.random_formula(42, 4.5, seed=3),
    ]
    shifts = np.cumsum([0, *(part.n for part in parts)])
    clauses = [
        np.array(clause) + np.sign(clause) * shift
        for part, shift in zip(parts, shifts, strict=False)
        for clause in part.to_clauses()
    ]
    result = ks.count(ks.FactorGraph.from_clauses(clauses, shifts[-1]), marginals=True, memory="3M")
    assert result.count == math.prod(map(ks.count_models, parts))
    assert result.marginals == pytest.approx(np.concatenate(list(map(ks.marginals, parts))), abs=1e-12)


def test_floats_and_integers_agree_on_mixed_widths():
    rng = np.random.default_rng(0)
    for _ in range(150):
        formula = mixed_formula(rng, rng.integers(20, 90), rng.uniform(0.2, 0.7))
        assert ks.log_partition(formula, **ELIMINATE) == pytest.approx(ks.count(formula, **ELIMINATE).log_z, rel=1e-12)


def test_a_plan_repeats():
    formula = ks.random_formula(700, 1.3, fixed_m=True, seed=0)
    assert ks.plan(formula, exact=False, workers=1) == ks.plan(formula, exact=False, workers=2)
