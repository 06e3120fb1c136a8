import math

import numpy as np
import pytest
from scipy.special import expit

import ksatgraph as ks
from ksatgraph.cavity.phases import known
from ksatgraph.cavity.phases.grids import COARSE, reconstruction_of, single_grid, surveys_of
from ksatgraph.cavity.phases.stability import growth
from tests import reference

# With a law of degrees, the correlation of 10,000 members still scatters by 0.01.
MEMBERS = 60_000
ENSEMBLES = [
    ks.Ensemble(alpha=4.2),
    ks.Ensemble(alpha=7, widths="3:0.3,4:0.7"),
    ks.Ensemble(alpha=3.6, widths="2:0.1,3:0.9"),
    ks.Ensemble(degrees="finite:3=0.4,8=0.6"),
    ks.Ensemble(36, 4, degrees="regular"),
]


def sums(rng, terms, degrees):
    """Of a random number of random rows, for each member."""
    counts = degrees.sample(rng, MEMBERS)
    members, chosen = np.repeat(np.arange(MEMBERS), counts), terms[rng.integers(MEMBERS, size=counts.sum())]
    return np.array([np.bincount(members, column, MEMBERS) for column in chosen.T])


def inputs(rng, ensemble):
    """For each clause the members that are its other literals, and which of the places are used."""
    widths, shares = zip(*ensemble.edge_shares, strict=True)
    used = np.arange(1, ensemble.widest) < rng.choice(widths, (MEMBERS, 1), p=shares)
    return rng.integers(MEMBERS, size=used.shape), used


def survey_population(ensemble, rng):
    """The mean chance that a literal is forced to be false."""
    forced, degrees, means = rng.random(MEMBERS), ensemble.literal_degrees, []
    for _ in range(60):
        members, used = inputs(rng, ensemble)
        silences = np.log(1 - np.where(used, forced[members], 1).prod(axis=1) + 1e-15)[:, None]
        own, negation = (np.exp(sums(rng, silences, law)[0]) for law in (degrees.excess, degrees))
        forced = own * (1 - negation) / (own + negation - own * negation)
        means.append(forced.mean())
    return np.mean(means[30:])


def triple_population(ensemble, rng):
    """The point-to-set correlation. A member is a literal's chance: a priori, seen if it is true, and seen if false."""
    triples, degrees, correlations = np.tile([0.5, 1.0, 0.0], (MEMBERS, 1)), ensemble.literal_degrees, []
    for _ in range(50):
        members, used = inputs(rng, ensemble)
        prior, if_true, if_false = np.moveaxis(triples[members], 2, 0) * used
        free = rng.random(used.shape) < prior
        # Given that one is true: choose the first true one, and leave the later ones free.
        first_true = np.cumsum(prior * np.cumprod(np.c_[np.ones(MEMBERS), 1 - prior[:, :-1]], axis=1), axis=1)
        first = (first_true < rng.random((MEMBERS, 1)) * first_true[:, -1:]).sum(axis=1, keepdims=True)
        needed = np.where(np.arange(used.shape[1]) > first, free, np.arange(used.shape[1]) == first)
        chances = prior, np.where(free, if_true, if_false), np.where(needed, if_true, if_false)
        pushes = -np.log(np.maximum(1 - np.prod(1 - np.array(chances), axis=2), 1e-300)).T
        full, other, excess = (sums(rng, pushes, law) for law in (degrees, degrees, degrees.excess))
        triples = expit(excess - other[[0, 2, 1]]).T
        root = expit(full - other[[0, 2, 1]])
        spins = (2 * root - 1) ** 2
        correlations.append(np.mean(root[0] * spins[1] + (1 - root[0]) * spins[2] - spins[0]))
    return np.mean(correlations[25:])


@pytest.mark.parametrize(
    "ensemble", [ENSEMBLES[0], *(pytest.param(own, marks=pytest.mark.slow) for own in ENSEMBLES[1:])], ids=repr
)
def test_the_grids_agree_with_populations(ensemble):
    rng, surveys, operator = np.random.default_rng(0), surveys_of(ensemble, COARSE), reconstruction_of(ensemble, COARSE)
    unforced = surveys.grid.atom(0.0)
    for _ in range(45):
        unforced = surveys.step(ensemble, unforced)
    assert unforced.expect(lambda x: expit(-x)) == pytest.approx(survey_population(ensemble, rng), abs=0.004)
    found = operator.clustering(ensemble, operator.fixed_point(ensemble).point)
    assert found.correlation > 0.1
    assert found.correlation == pytest.approx(triple_population(ensemble, rng), abs=0.008)


@pytest.mark.parametrize(("k", "clustering", "condensation", "sat"), reference.PHASES)
def test_the_table_has_the_published_thresholds(k, clustering, condensation, sat):
    found = ks.thresholds(k)
    for degree, (alpha, error) in (found.d_clustering, clustering), (found.d_rsb, condensation), (found.d_sat, sat):
        assert degree / k == pytest.approx(alpha, abs=error)


@pytest.mark.parametrize("k", [2, 3, 4, pytest.param(7, marks=pytest.mark.slow)])
def test_the_table_is_what_phases_computes(k):
    found, row = ks.phases(k), known.tabulated()[k]
    for name in ("clustering", "condensation", "sat"):
        assert abs(getattr(found, f"alpha_{name}") - getattr(row, name)) <= getattr(found, f"alpha_{name}_error")
    assert (found.transition, found.status) == ("jump" if k > 3 else "continuous", "prediction" if k > 2 else "theorem")
    assert found.alpha_sat_error < 1e-6


def test_the_asymptotics_cover_the_table_and_serve_any_k():
    computed, guessed = np.reshape(known.tabulated()[10], (3, 2)), np.reshape(known.asymptotic(10), (3, 2))
    assert (np.abs(computed - guessed)[:, 0] < guessed[:, 1]).all()
    assert ks.phases(30).status == ks.thresholds(11).d_sat_source == "asymptotic prediction"
    assert ks.phases(30).d_sat == ks.thresholds(30).d_sat


def test_in_2_sat_chains_of_implications_make_the_variance_grow_by_the_density():
    ensemble = ks.Ensemble(0.01, 2)
    assert growth(ensemble, single_grid(ensemble, COARSE)) == pytest.approx(ensemble.alpha, rel=0.01)


@pytest.mark.slow
def test_for_k_3_the_correlation_rises_in_a_line_from_the_kesten_stigum_threshold_and_the_complexity_in_a_cube():
    threshold = ks.phases(3).alpha_clustering
    below, near, far = (ks.phase_at(alpha=threshold + step) for step in (-0.001, 0.002, 0.004))
    assert (below.correlation, below.phase, near.phase) == (0, "unclustered", "condensed")
    assert far.correlation / near.correlation == pytest.approx(2, rel=0.03)
    assert far.typical_complexity / near.typical_complexity == pytest.approx(8, rel=0.15)


@pytest.mark.slow
def test_each_complexity_vanishes_at_its_threshold():
    found = ks.phases(4)
    assert ks.phase_at(found.d_condensation, 4).typical_complexity == pytest.approx(0, abs=1e-6)
    assert ks.phase_at(found.d_sat, 4).survey_complexity == pytest.approx(0, abs=1e-9)


def test_a_large_formula_has_the_trees_complexity():
    results = [
        ks.survey_propagation(ks.random_formula(30_000, alpha=4.1, fixed_m=True, seed=seed), tolerance=1e-3, seed=0)
        for seed in range(8)
    ]
    assert all(result.converged and not result.trivial for result in results)
    mean = np.mean([result.complexity for result in results]) / 30_000
    assert mean == pytest.approx(ks.phase_at(alpha=4.1).survey_complexity, abs=8e-4)


@pytest.mark.slow
def test_a_few_3_clauses_leave_the_threshold_of_the_2_clauses_and_more_lower_it():
    few, more = ks.phases(widths="2:0.7,3:0.3"), ks.phases(widths="2:0.4,3:0.6")
    assert few.alpha_sat == pytest.approx(1 / 0.7)
    assert more.alpha_clustering < more.alpha_sat < 1 / 0.4 - 0.1


@pytest.mark.slow
def test_a_regular_threshold_is_the_first_even_degree_of_its_phase():
    found = ks.phases(5, degrees="regular")
    phases = [ks.phase_at(d, 5, degrees="regular").phase for d in (found.d_clustering - 2, found.d_clustering)]
    assert phases == ["unclustered", "clustered"]
    assert math.isclose(found.d_sat % 2, 0) and found.d_sat < ks.thresholds(5).d_sat


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ks.phases(ks.Ensemble(3, planted=True)), "planted"),
        (lambda: ks.phases(degrees="finite:1=0.5,2=0.5"), "fixes the density"),
        (lambda: ks.phases(1), "at least 2"),
        (lambda: ks.phases([3, 4]), "whole number"),
        (lambda: ks.phase_at(k=2, degrees="finite:0=0.4995,2=0.5005"), "proved to be unsatisfiable"),
        (lambda: ks.phases(widths="3:0.5,20:0.5"), "limit of 16"),
        (lambda: ks.phase_at(alpha=6), "proved to be unsatisfiable"),
    ],
)
def test_what_does_not_carry_over_is_refused(call, cause):
    with pytest.raises(ks.InputError, match=cause):
        call()
