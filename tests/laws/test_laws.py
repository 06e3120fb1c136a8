import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ksatgraph as ks
from ksatgraph.laws.degrees import Poisson, degree_law
from ksatgraph.laws.grid import Combination, Grid
from ksatgraph.laws.population import compound_sums

values = st.lists(st.floats(-3, 3), min_size=1, max_size=6)


@given(values, values)
def test_the_wasserstein_distance_is_scipys(one, other):
    assert ks.Law.of(one).wasserstein(ks.Law.of(other)) == pytest.approx(
        stats.wasserstein_distance(one, other), abs=1e-12
    )


def test_different_masses_at_infinity_are_infinitely_far_apart():
    assert ks.Law.of([0, math.inf]).wasserstein(ks.Law.of([1, math.inf])) == 0.5
    assert ks.Law.of([0, math.inf]).wasserstein(ks.Law.of([0])) == math.inf


@given(values, values)
def test_grid_operations_agree_with_sums_over_pairs(one, other):
    grid = Grid.covering(9, 0.2, 12)
    x, y = grid.place(ks.Law.of(one)), grid.place(ks.Law.of(other))
    for law, function in ((x + y, np.add), (x - y, np.subtract), (Combination(grid, np.logaddexp)(x, y), np.logaddexp)):
        assert law.expect(np.tanh) == pytest.approx(np.tanh(function.outer(one, other)).mean(), abs=2e-5)


@pytest.mark.parametrize("degrees", ["poisson:2.5", "regular:3", "finite:0=0.2,1=0.3,5=0.5"])
def test_compound_sums_agree_with_repeated_convolution(degrees):
    """What passes the grid's end joins the atom at infinity, and never wraps around."""
    grid, degrees = Grid(1.0, 8, 2), degree_law(degrees)
    found = grid.place(ks.Law.of([0, 1, 3, math.inf], [0.3, 0.4, 0.2, 0.1])).compound(degrees)
    expected, power = np.zeros(9), np.eye(9)[0]
    for probability in degrees.probabilities():
        expected, power = expected + probability * power, np.convolve(power, [0.3, 0.4, 0, 0.2])[:9]
    assert found.weights[9:] == pytest.approx([*expected, 1 - expected.sum()], abs=1e-12)
    sums = compound_sums(np.tile([0.0, 1.0], 50_000), degrees, np.random.default_rng(0))
    assert sums.mean() == pytest.approx(degrees.mean / 2, abs=0.02)


@pytest.mark.parametrize("mean", [0, 0.01, 3, 900])
def test_poisson_probabilities_are_scipys(mean):
    found = Poisson(mean).probabilities()
    assert found == pytest.approx(stats.poisson.pmf(np.arange(len(found)), mean), abs=1e-13)
