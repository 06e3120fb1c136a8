import math

import numpy as np
import pytest
from scipy import stats

import ksatgraph as ks


def literal_step(marginals, d, k, beta, rng):
    """(1.2) and (1.3), one member at a time."""

    def product():
        inputs = rng.choice(marginals, (rng.poisson(d / 2), k - 1))
        return np.prod(1 + math.expm1(-beta) * inputs.prod(axis=1))

    pairs = np.array([(product(), product()) for _ in range(15_000)])
    return pairs[:, 0] / pairs.sum(axis=1)


@pytest.mark.parametrize(("d", "k", "beta"), [(4, 3, math.inf), (1.5, 2, 1.0)])
def test_a_step_of_a_law_or_a_population_is_1_2(d, k, beta):
    rng, operator, start = np.random.default_rng(0), ks.BPOperator(d, k, beta), [0.1, 0.7, 0.9]
    expected, law = ks.Law.of(literal_step(start, d, k, beta, rng)), operator(ks.Law.of(start))
    assert law.wasserstein(expected) < 5e-3
    assert law.wasserstein(ks.Law.of(operator(np.repeat(start, 200_000), seed=1))) < 1.5e-3


@pytest.mark.parametrize("d", [1.3, 9])
def test_the_first_iterate_is_the_known_discrete_law_and_the_last_the_fixed_point(d):
    operator, excess = ks.BPOperator(d), np.arange(-40, 41)
    exact = ks.Law.of(1 / (1 + 0.75**excess), stats.skellam.pmf(excess, d / 2, d / 2))
    assert operator.iterate(0).mass_at(0.5) == 1
    assert operator.iterate(1).wasserstein(exact) < 1e-3
    assert operator.iterate(25).wasserstein(ks.fixed_point_law(d, tolerance=2e-4)[0]) < 1e-3
    assert ks.Law.of(operator.iterate(1).sample(200_000, seed=1)).wasserstein(exact) < 2e-3


def test_the_log_ratios_have_the_means_2_3_and_2_4():
    operator, limit = ks.BPOperator(6, beta=3), ks.bethe_entropy(6, beta=3)
    ratios = operator.log_ratios(operator(np.full(400_000, 0.5), steps=15, seed=1), seed=2)
    assert [own.mean() for own in ratios] == pytest.approx([limit.clause_term, limit.variable_term], abs=4e-3)


@pytest.mark.parametrize("marginals", [[], [1.5], [math.nan], [[0.5]], "half", ks.Law.of([-1.0])])
def test_what_is_no_population_is_refused(marginals):
    with pytest.raises(ks.InputError, match="marginals"):
        ks.BPOperator(1)(marginals)
