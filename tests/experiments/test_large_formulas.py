"""The experiments past the reach of counting, and BP as a control."""

import math

import numpy as np
import pytest

import ksatgraph as ks
from ksatgraph.experiments.stored import EXPERIMENTS
from tests.oracles import within

RUN = {"seed": 1, "workers": 1}


def test_each_row_takes_the_method_that_suits_it_and_agrees_with_the_bethe_entropy():
    rows = ks.verify(d=(1.1, 5), n=(30, 3500), samples=4, tolerance=3e-4, max_operations=1e6, **RUN).rows
    assert [row["method"] for row in rows] == ["counting", "bracket", "counting", "estimate"]
    assert [(row["bracketed"], row["estimated"], row["bp_control"]) for row in rows[1::2]] == [
        (4, 0, True),
        (0, 4, True),
    ]
    for row in rows[1::2]:
        assert 0 < row["half_width"] < row["error"] < (row["first_moment"] - row["bethe"]) / 3 + 2e-4
        assert within(row["mean"], row["error"], row["bethe"], 3)
        assert within(row["over_bp"], row["over_bp_error"], 0, 3)


def test_estimated_samples_are_near_their_counts_and_bp_is_that_of_the_same_formula():
    given = {"d": 7, "n": 40, "samples": 5} | RUN
    counted, estimated = ks.verify(**given).samples, ks.verify(**given, method="estimate", tolerance=1e-2).samples
    assert np.all(np.abs(estimated["lower"] - counted["lower"]) < 4 * estimated["noise"])
    beliefs = [ks.belief_propagation(ks.sampled_formula(1, sample, d=7, n=40)) for sample in range(5)]
    assert counted["bp"] == pytest.approx([own.log_z for own in beliefs], abs=1e-6)


def test_chains_that_do_not_converge_resolve_nothing(monkeypatch):
    for module in ("entropies", "ratios"):
        monkeypatch.setattr(f"ksatgraph.experiments.{module}.MOST_SWEEPS", 100)
    (row,) = ks.verify(d=12.3, n=1500, samples=2, **RUN).rows
    assert (row["resolved"], row["unfinished"], row["method"]) == (False, 2, "estimate")
    report = ks.coupling(d=12.3, n=1500, samples=2, extensions=3, **RUN)
    assert math.isnan(report.rows[0]["difference"])
    assert "have not converged" in str(report)
    assert ks.plot_report(report).axes


@pytest.mark.parametrize(("experiment", "field"), [("verify", "mean"), ("fluctuations", "variance")])
def test_the_bp_control_cuts_the_error_and_leaves_no_bias_even_if_bp_is_wrong(experiment, field, monkeypatch):
    given, function = {"d": 3, "n": 24, "fixed_m": True}, getattr(ks, experiment)
    (plain,) = function(**given, samples=4000, seed=2, workers=1).rows
    monkeypatch.setattr("ksatgraph.experiments.companions._companions", lambda point: 8)
    report = function(**given, samples=500, **RUN)
    (row,), columns, point = report.rows, report.samples[0], given | {"k": 3} | report.options
    alone = EXPERIMENTS[experiment].summarise(point, columns | {"companions": np.zeros(500)})
    assert (row["bp_control"], alone["bp_control"]) == (True, False)
    assert row["error"] < alone["error"] * (1.0 if experiment == "verify" else 0.8)
    wrong = columns | {name: 1.2 * columns[name] + 5 for name in ("bp", "companion_bp")}
    wrong["companion_variance"] = 1.44 * columns["companion_variance"]
    for own in (row, EXPERIMENTS[experiment].summarise(point, wrong)):
        assert within(own[field], math.hypot(own["error"], plain["error"]), plain[field], 3)


@pytest.mark.parametrize("model", [{}, {"beta": 1.5, "fixed_m": True}])
def test_the_couplings_ratios_by_chains_are_those_by_counting_which_are_those_of_the_formulas(model):
    given = {"d": 5, "n": 14, "samples": 3, "extensions": 30} | model | RUN
    exact, chained = ks.coupling(**given).samples, ks.coupling(**given, method="estimate", tolerance=1e-2).samples
    assert (exact["estimated"].sum(), chained["estimated"].sum()) == (0, 3)
    for name in ("clause_ratio", "variable_ratio", "clause_first_ratio", "variable_first_product"):
        assert chained[name] == pytest.approx(exact[name], abs=0.03)
    assert not exact["clause_over_bound"].any()
    if model:
        assert ks.sampled_formula(1, 0, d=5, n=14, base=True, fixed_m=True).m == 20


def test_soft_ratios_by_inclusion_and_exclusion_are_those_of_the_extended_formulas():
    from ksatgraph.experiments.ratios import by_counting
    from ksatgraph.formula.coupling import draw_extension, extended

    base, rng = ks.random_formula(30, 2, seed=1), np.random.default_rng(0)
    extensions = [draw_extension(30, 3, 3, rng) for _ in range(20)]
    expected = [
        [ks.log_partition(extended(base, own[row], 30 + row), beta=0.8) for own in extensions] for row in (0, 1)
    ]
    assert by_counting(base, extensions, 0.8).extended == pytest.approx(np.array(expected))


def test_the_coupling_of_large_formulas_has_the_terms_and_laws_of_population_dynamics():
    (row,) = ks.coupling(d=4, n=3000, samples=5, extensions=400, tolerance=1e-3, **RUN).rows
    assert row["method"] == "estimate"
    for side in ("clause", "variable"):
        assert row[f"{side}_error"] < 0.015
        assert within(row[f"{side}_term"], row[f"{side}_error"], row[f"{side}_population"], 3)
        assert within(row[f"{side}_population"], row[f"{side}_population_error"], row[f"{side}_limit"])
        assert np.abs(np.cumsum(row[f"{side}_law"]) - np.cumsum(row[f"{side}_population_law"])).max() < 0.05


def test_a_stored_run_of_estimates_resumes(tmp_path):
    given = {"d": 6, "n": 1200, "tolerance": 1e-2, "out": tmp_path} | RUN
    first = ks.verify(**given, samples=2).samples[0]["lower"]
    assert ks.verify(**given, samples=3).samples[0]["lower"][:2].tolist() == first.tolist()
