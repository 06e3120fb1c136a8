"""Experiments in other ensembles, and with the user's own generator."""

import math

import numpy as np
import pandas as pd
import pytest

import ksatgraph as ks
from ksatgraph.cavity.model import Model
from ksatgraph.experiments import controls
from tests.oracles import within

RUN = {"seed": 1, "workers": 1}
MIXED, LAW = "2:0.4,3:0.6", {0: 0.2, 1: 0.3, 2: 0.5}


@pytest.mark.parametrize(
    ("choice", "sizes"),
    [
        ({"d": 4, "degrees": "regular"}, (18, 36)),
        ({"d": 1.5, "widths": MIXED}, (40, 80)),
        ({"d": 5, "planted": True}, (24, 48)),
    ],
)
def test_the_fit_of_exact_counts_meets_its_own_limit_and_not_the_poisson_one(choice, sizes):
    (fit,) = ks.verify(**choice, n=sizes, samples=500, **RUN).fits
    assert fit["bethe"] == ks.bethe_entropy(**choice).value
    assert abs(fit["sigmas_from_bethe"]) < 3 < 5 < abs(fit["B"] - ks.bethe_entropy(choice["d"]).value) / fit["B_error"]


@pytest.mark.parametrize(
    "choice", [{"d": 4, "widths": "2:0.7,3:0.3", "planted": True}, {"degrees": LAW, "widths": MIXED}]
)
def test_each_ensembles_controls_have_their_known_means(choice):
    model, rng = Model(ks.Ensemble(**choice)), np.random.default_rng(0)
    values = np.array(
        [controls.statistics_of(model, ks.random_formula(12, model.ensemble, seed=rng)) for _ in range(4000)]
    )
    misses = values.mean(axis=0) - [controls.mean_clauses(model, 12, False), 0]
    assert np.all(np.abs(misses) < 3.5 * values.std(axis=0) / math.sqrt(4000))


@pytest.mark.parametrize("choice", [{"degrees": LAW}, {"d": 1.8, "widths": MIXED, "planted": True}])
def test_the_other_experiments_meet_the_ensembles_own_theory(choice):
    (heights,), (balls,) = (
        ks.closures(**choice, n=3000, samples=8, **RUN).rows,
        ks.local_limit(**choice, n=900, samples=50, **RUN).rows,
    )
    assert heights["height_tail"] == pytest.approx(heights["height_law"], abs=0.015)
    assert balls["largest_difference"] < 2 * balls["error"]
    assert sum(balls["shape_law"]) > 0.05
    small, large = ks.marginal_law(**choice, n=(15, 45), samples=40, **RUN).rows
    assert large["wasserstein"] < 0.8 * small["wasserstein"]


@pytest.mark.parametrize(
    "experiment", ["verify", "fluctuations", "closures", "pure_core", "local_limit", "marginal_law"]
)
def test_a_regular_run_is_stored_with_its_ensemble_and_drawn(experiment, tmp_path):
    given = {"d": (2, 4), "degrees": "regular", "n": 12, "samples": 3, "out": tmp_path} | RUN
    report = getattr(ks, experiment)(**given)
    assert str(ks.report(tmp_path)) == str(report)
    assert (str(report).startswith("degrees = regular"), report.rows[0]["degrees"]) == (True, "regular")
    assert ks.plot_report(report).axes
    with pytest.raises(ks.InputError, match="another run"):
        getattr(ks, experiment)(**given | {"degrees": "poisson"})


def test_a_sample_of_another_ensemble_is_drawn_again_and_alpha_sweeps():
    report = ks.verify(alpha=(0.5, 1), planted=True, n=20, samples=2, **RUN)
    assert [row["d"] for row in report.rows] == [1.5, 3]
    assert ks.log_partition(ks.sampled_formula(1, 1, d=3, n=20, planted=True)) == report.samples[1]["lower"][1]
    with pytest.raises(ks.InputError, match="the paper's ensemble"):
        ks.coupling(planted=True)


def biased(rng, n, bias):
    return ((rng.random((2 * n, n)).argsort()[:, :3] + 1) * np.where(rng.random((2 * n, 3)) < bias, 1, -1)).tolist()


def test_a_generator_and_parameters_are_swept_stored_and_put_into_pandas(tmp_path):
    def measure(formula, scale):
        signs = formula.arrays.literals.reshape(-1, 3) > 0
        return {"share": scale * signs.mean(), "pairs": signs.T @ (1.0 * signs) / formula.m}

    given = {"generator": biased, "n": 10, "parameters": {"bias": [0.2, 0.9], "scale": 2}, "out": tmp_path}
    ks.run_experiment(measure, **given, samples=20, **RUN)
    report = ks.run_experiment(measure, **given, samples=60, workers=2)
    assert ks.report(tmp_path).rows == report.rows
    for row in report.rows:
        assert within(row["share"], row["share_error"], 2 * row["bias"])
        assert within(row["pairs"][0][2], row["pairs_errors"][0][2], row["bias"] ** 2)
    table = pd.DataFrame(report.samples)
    assert (len(table), list(table)[:6]) == (120, ["n", "bias", "scale", "sample", "share", "pairs__0__0"])
    assert table.groupby("bias")["share"].mean().tolist() == pytest.approx([row["share"] for row in report.rows])
    assert ks.plot_report(report).axes[0].get_xlabel() == "bias"
    with pytest.raises(ks.InputError, match="another run"):
        ks.run_experiment(measure, **given | {"parameters": {"bias": [0.2, 0.8], "scale": 2}}, workers=1)


def test_a_functions_own_parameter_sees_the_same_formulas():
    given = {"ensemble": ks.Ensemble(2, planted=True), "n": 20, "parameters": {"beta": (0, 1, 2)}, "samples": 4}
    samples = ks.run_experiment(lambda formula, beta: formula.m + beta, **given, **RUN).samples
    assert (samples[2]["value"] - samples[0]["value"]).tolist() == [2] * 4


@pytest.mark.parametrize("options", [{"samples": 30}, {"target_error": 0.3}])
def test_samples_that_are_nan_or_hit_a_limit_are_counted_and_end_nothing(tmp_path, options):
    def measure(formula):
        if formula.n == 5 or formula.m % 3 == 0:
            ks.count(ks.random_formula(300, 1.3, seed=1), method="enumeration", timeout=0)
        return math.nan if formula.m % 3 == 1 else formula.m

    report = ks.run_experiment(measure, d=3, n=(5, 20), out=tmp_path, **options, **RUN)
    hopeless, row = report.rows
    clauses = np.array([ks.sampled_formula(1, sample, d=3, n=20).m for sample in range(row["samples"])])
    assert (report.finished, hopeless["hit_limit"], math.isnan(hopeless["value"])) == (True, hopeless["samples"], True)
    assert (row["hit_limit"], row["missing"]) == (np.sum(clauses % 3 == 0), np.sum(clauses % 3 < 2))
    assert row["value"] == pytest.approx(clauses[clauses % 3 == 2].mean())
    assert ("hit a limit" in str(report), "is NaN in" in str(report)) == (True, True)
    assert str(ks.run_experiment(measure, d=3, n=(5, 20), out=tmp_path, **options, **RUN)) == str(report)


def test_a_run_whose_every_sample_hits_a_limit_says_so_and_stores_nothing(tmp_path):
    def measure(formula):
        raise ks.LimitError("no")

    (row,) = ks.run_experiment(measure, d=1, n=9, samples=3, out=tmp_path, name="one", **RUN).rows
    assert row["hit_limit"] == 3
    assert ks.run_experiment(len, d=1, n=9, samples=3, out=tmp_path, name="one", **RUN).rows[0]["hit_limit"] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"d": 1, "n": 9, "parameters": {"x": 1}}, "x has no effect"),
        ({"d": 1, "n": 9, "parameters": {"sample": 1}}, "cannot name"),
        ({"generator": biased, "n": 9, "parameters": {"bias": "high"}}, "must be a finite number"),
        ({"generator": lambda n: [[1]], "n": 9}, "parameter rng"),
        ({"generator": biased, "n": 9, "planted": True}, "no effect"),
    ],
)
def test_a_wrong_sweep_is_named(options, cause):
    with pytest.raises(ks.InputError, match=cause):
        ks.run_experiment(lambda formula: 1, **options, **RUN)


def test_closures_grow_linearly_with_the_starting_literals():
    report = ks.closures(n=20_000, literals=(1, 4, 16), samples=3, **RUN)
    one, four, sixteen = report.rows
    assert sixteen["size"] == pytest.approx(16 * one["size"], rel=0.15)
    assert sixteen["moment_ratio"] < four["moment_ratio"] < one["moment_ratio"] < 4
    assert ks.plot_report(report).axes


def test_the_dependence_of_larger_sets_is_the_sum_of_proposition_2_11_and_falls_with_n():
    from tests.oracles import log_weights

    rows, logs = log_weights(ks.sampled_formula(1, 0, d=3, n=5, base=True))
    models = rows[logs == 0][:, :4]
    patterns = (np.arange(16)[:, None] >> np.arange(4) & 1).astype(bool)
    terms = [(models == own).all(axis=1).mean() - (models == own).mean(axis=0).prod() for own in patterns]
    assert ks.marginal_law(d=3, n=5, variables=4, samples=1, **RUN).rows[0]["dependence"] == pytest.approx(
        np.abs(terms).sum()
    )
    three, five, larger, _ = ks.marginal_law(n=(20, 100), variables=(3, 5), samples=60, **RUN).rows
    assert larger["dependence"] < three["dependence"] / 2 < five["dependence"] / 2
