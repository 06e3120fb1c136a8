import networkx as nx
import pytest

import ksatgraph as ks


def test_a_drawing_has_round_variables_square_clauses_and_dashed_negative_edges():
    (axes,) = ks.draw_formula(ks.FactorGraph.from_clauses([[1, -2, -3]])).axes
    assert sorted(line.get_linestyle() for line in axes.lines) == ["-", "--", "--"]
    assert sum(len(markers.get_paths()[0].vertices) == 5 for markers in axes.collections) == 1


def test_a_large_formula_is_cut_and_says_so():
    assert (
        "cut to the 90 nodes nearest to 7"
        in ks.draw_closure(ks.random_formula(10**5, 3, seed=0), [7]).axes[0].get_title()
    )


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_any_names_and_empty_formulas_are_drawn(tmp_path, suffix):
    named = nx.relabel_nodes(ks.FactorGraph.from_clauses([[1, 2], []]).copy(), {1: r"$\x$"})
    for figure in (
        ks.draw_rounds(named),
        ks.draw_marginals(named, {2: 0.5, r"$\x$": 1}),
        ks.draw_formula(ks.FactorGraph.from_clauses([])),
    ):
        ks.save_figure(figure, tmp_path / f"f.{suffix}")
        assert suffix.encode() in (tmp_path / f"f.{suffix}").read_bytes()[:400].lower()


def test_every_axis_is_labelled():
    figures = [
        ks.plot_fixed_points([ks.bethe_entropy(1.3)]),
        ks.plot_uniqueness([ks.uniqueness_threshold(3, beta) for beta in (1, 2)]),
        ks.plot_broadcast(ks.TreeOperator(3, 0.15)),
        ks.plot_report(ks.verify(n=20, d=(1, 2), samples=5, seed=0, workers=1)),
        ks.plot_report(ks.run_experiment(len, d=1, depth=(1, 2), samples=5, seed=0, workers=1)),
    ]
    assert all(axes.get_xlabel() and axes.get_ylabel() for figure in figures for axes in figure.axes)


def test_theory_has_its_own_grid_and_stays_at_chance_below_the_threshold():
    report = ks.sbm_accuracy(a=(3.5, 7), n=100, samples=2, seed=0, workers=1)
    (line,) = (line for line in ks.plot_report(report).axes[0].lines if line.get_label() == "theory")
    a, accuracy = line.get_data()
    assert set(accuracy[a < 2 + 5**0.5]) == {0.5}
    assert a[accuracy == 0.5].max() > 4.22
