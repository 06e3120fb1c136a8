"""The figure of each experiment's report."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ksatgraph._support.errors import InputError
from ksatgraph._support.tables import Row
from ksatgraph.cavity.thresholds import pure_literal_core
from ksatgraph.cavity.uniqueness import boundary_gap
from ksatgraph.experiments.custom import measurements_of
from ksatgraph.experiments.entropies import entropy_samples
from ksatgraph.experiments.experiment import Report, parameters_of
from ksatgraph.experiments.formulas import ensemble_at
from ksatgraph.experiments.limits import bethe_limit
from ksatgraph.formula.generators import rounded_clauses
from ksatgraph.ising.block_theory import sbm_optimum
from ksatgraph.plots.cavity import shade_regimes
from ksatgraph.plots.curves import traced
from ksatgraph.plots.style import GREY, colour, finish, label, panels, points

_AXES = {
    "n": "variables n",
    "d": "mean degree d",
    "depth": "depth",
    "k": "clause width k",
    "beta": "inverse temperature β",
    "a": "a",
    "b": "b",
    "literals": "starting literals",
    "variables": "variables in the set",
}
_SCATTERED = 3000


def _swept(rows: list[Row], preferred: str) -> str:
    """The parameter to put on the horizontal axis."""
    names = [name for name in (preferred, *_AXES, *parameters_of(rows[0])) if name in parameters_of(rows[0])] or [
        "samples"
    ]
    return next((name for name in names if len({row[name] for row in rows}) > 1), names[0])


def _series(rows: list[Row], swept: str = "") -> Iterator[tuple[int, str, list[Row]]]:
    """The rows that differ only in the swept parameter, in its order, with a number and a name for each group."""
    groups: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.get(swept, 0)):
        groups.setdefault(label(row, tuple(name for name in parameters_of(row) if name != swept)), []).append(row)
    return ((position, name, own) for position, (name, own) in enumerate(groups.items()))


def _column(rows: list[Row], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def _theory(axes: Any, rows: list[Row], swept: str, limit: Callable[[Row], float], **style: Any) -> None:
    """A limit along the swept parameter: a level, a value for each whole number, or a curve."""
    x = _column(rows, swept)
    if swept == "n" or len(x) == 1:
        levels = list(map(limit, rows))
        if np.ptp(levels) > 0:
            axes.hlines(levels, x / 1.1, x * 1.1, linewidth=1, **style)
        else:
            axes.axhline(levels[0], linewidth=1, **style)
    elif swept in ("k", "depth"):
        whole = range(int(x.min()), int(x.max()) + 1)
        axes.plot(whole, [limit(rows[0] | {swept: value}) for value in whole], linewidth=1, **style)
    elif "degrees" in rows[0]:
        axes.plot(x, list(map(limit, rows)), linewidth=1, **style)
    else:
        axes.plot(*traced(lambda value: limit(rows[0] | {swept: value}), x), linewidth=1, **style)


def _bethe(name: str) -> Callable[[Row], float]:
    """At the density that is really sampled, which a fixed number of clauses rounds."""

    def limit(row: Row) -> float:
        d = row["k"] * rounded_clauses(row["n"], row["d"], row["k"]) / row["n"] if "m" in row else row["d"]
        return getattr(bethe_limit(ensemble_at(row).at(d), row.get("beta")), name)

    return limit


def _against(
    axes: Any,
    rows: list[Row],
    preferred: str,
    value: str,
    ylabel: str,
    limit: Callable[[Row], float] | None = None,
    error: str = "",
) -> None:
    """A column with its error bars against the swept parameter, and its limit as a line."""
    swept = _swept(rows, preferred)
    for position, name, own in _series(rows, swept):
        errors = np.nan_to_num(_column(own, error or f"{value}_error"), posinf=0)
        axes.errorbar(_column(own, swept), _column(own, value), errors, label=name, **points(position))
        if limit:
            _theory(axes, own, swept, limit, color=colour(position), label=None if position else "theory")
    axes.set(xlabel=_AXES.get(swept, swept), ylabel=ylabel, xscale="log" if swept == "n" else "linear")
    if swept == "n" and (sizes := sorted({row["n"] for row in rows}))[-1] <= 100 * sizes[0] and len(sizes) < 8:
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)


def _lists(axes: Any, rows: list[Row], x: Any, value: str, limit: str = "", suffix: str = "", first: int = 0) -> None:
    """A list-valued column on a logarithmic axis, without its zeros."""
    for position, name, (row,) in _series(rows):
        at, y = np.array(x)[: len(row[value])], np.array(row[value])
        axes.errorbar(
            at[y > 0],
            y[y > 0],
            np.array(row[f"{value}_errors"])[y > 0],
            label=name + suffix,
            **points(first + position),
        )
        if limit:
            law = np.where(np.array(row[limit]) > 1e-8, row[limit], np.nan)
            axes.plot(at, law, color=colour(position), linewidth=1, label=None if position else "theory")
    axes.set_yscale("log")


def _verify(report: Report) -> Figure:
    figure, (whole, detail) = panels(2)
    rows, swept = report.rows, _swept(report.rows, "n")
    among = " over satisfiable formulas" * any(row["unsatisfiable"] for row in rows)
    _against(whole, rows, "n", "satisfiable_mean", f"mean of log Z / n{among}")
    differences = [row | {"difference": row["satisfiable_mean"] - row["bethe"]} for row in rows]
    _against(detail, differences, "n", "difference", "mean less the Bethe entropy", error="satisfiable_mean_error")
    for position, _, own in _series(rows, swept):
        for name, style, text in (("value", "-", "Bethe entropy"), ("first_moment", "--", "first moment bound")):
            _theory(whole, own, swept, _bethe(name), linestyle=style, color=GREY, label=None if position else text)
    if swept == "n":
        sizes = np.geomspace(_column(rows, "n").min(), _column(rows, "n").max(), 50)
        for position, fit in enumerate(report.fits):
            detail.plot(
                sizes,
                fit["B"] - fit["bethe"] + fit["c"] / sizes,
                color=colour(position),
                linewidth=1,
                label=None if position else "fit B + c/n",
            )
    if (
        swept == "d"
        and len({row["k"] for row in rows}) == 1
        and "beta" not in rows[0]
        and ensemble_at(rows[0]).is_papers
    ):
        if rows[0]["k"] > 2:
            _theory(whole, rows, swept, _bethe("second_moment"), linestyle=":", color=GREY, label="second moment bound")
        for axes in (whole, detail):
            shade_regimes(axes, rows[0]["k"], axes is whole)
    detail.axhline(0, color=GREY)
    whole.ticklabel_format(axis="y", useOffset=False)
    detail.ticklabel_format(axis="y", scilimits=(-3, 3), useMathText=True)
    figure.suptitle("Random formulas against the Bethe entropy; bars are one error")
    return figure


def _ratio_law(axes: Any, row: Row, side: str, name: str) -> None:
    edges, shares, errors = (np.array(row[f"{side}_{part}"]) for part in ("edges", "law", "law_errors"))
    axes.stairs(row[f"{side}_population_law"], edges, color=GREY, label="population dynamics")
    middles, seen = (edges[1:] + edges[:-1]) / 2, shares > 0
    text = label(row, ("k", "d", "beta", "n"))
    axes.errorbar(middles[seen], shares[seen], np.nan_to_num(errors[seen]), label=text, **points(0))
    axes.set(xlabel=f"log-ratio of {name}", ylabel="share in the bin, or beyond an outer one", yscale="log")


def _coupling(report: Report) -> Figure:
    figure, (*upper, tails, bounds, products, moments) = panels(8, 4)
    last, columns, swept = report.rows[-1], report.samples[-1], _swept(report.rows, "n")
    for position, (side, name) in enumerate((("clause", "CPL2"), ("variable", "CPL3"))):
        term, law = upper[2 * position : 2 * position + 2]
        _against(
            term, report.rows, "n", f"{side}_term", f"mean log-ratio of {name}", _bethe(f"{side}_term"), f"{side}_error"
        )
        values, errors = (_column(report.rows, f"{side}_population{ending}") for ending in ("", "_error"))
        style = points(0) | {"color": GREY, "marker": "x", "label": "population dynamics"}
        term.errorbar(_column(report.rows, swept), values, np.nan_to_num(errors), **style)
        _ratio_law(law, last, side, name)
        _lists(tails, [last], last["tail_points"], f"{side}_tail", suffix=f", {name}", first=position)
        ratio, bound, product = (columns[f"{side}_first_{part}"][:_SCATTERED] for part in ("ratio", "bound", "product"))
        style = {"color": colour(position), "marker": points(position)["marker"], "s": 8, "alpha": 0.4, "label": name}
        bounds.scatter(bound, np.abs(ratio), **style)
        products.scatter(product, ratio, **style)
        for offset, (part, text) in enumerate(
            (("moment", "3/2-moment (2.5)"), ("killed", "share that kills every model"))
        ):
            values, errors = (_column(report.rows, f"{side}_{part}{ending}") for ending in ("", "_error"))
            moments.errorbar(
                _column(report.rows, swept), values, errors, label=f"{text}, {name}", **points(position + 2 * offset)
            )
    for axes in (bounds, products):
        axes.axline((0, 0), slope=1, color=GREY, linewidth=1, label="equality")
    tails.set(xlabel="t", ylabel="probability that |log-ratio| > t")
    bounds.set(xlabel="PULP's bound", ylabel="|log-ratio|")
    products.set(xlabel="by the product of marginals", ylabel="log-ratio")
    moments.set(xlabel=_AXES[swept], ylabel="mean")
    return figure


def _marginal_law(report: Report) -> Figure:
    figure, (distance, dependence) = panels(2)
    _against(distance, report.rows, "n", "wasserstein", "Wasserstein distance from the fixed point")
    among = "the variables" if "variables" in report.rows[0] else "two variables"
    _against(dependence, report.rows, "n", "dependence", f"dependence of {among}")
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    return figure


def _closures(report: Report) -> Figure:
    if "literals" in report.rows[0]:
        figure, (sizes, ratios) = panels(2)
        _against(sizes, report.rows, "literals", "size", "mean size of the closure")
        _against(ratios, report.rows, "literals", "moment_ratio", "E size^(3/2) / literals^(3/2), Lemma 2.10")
        ratios.set_ylim(bottom=0)
        return figure
    figure, (heights, sizes) = panels(2)
    _lists(heights, report.rows, np.arange(1, 100), "height_tail", "height_law")
    _lists(sizes, report.rows, report.rows[0]["size_points"], "size_tail")
    heights.set(xlabel="h", ylabel="probability of a height of at least h")
    sizes.set(xlabel="t", ylabel="probability of a closure larger than t", xscale="log")
    return figure


def _pure_core(report: Report) -> Figure:
    figure, axes = panels(2)
    limits = {
        "variables": lambda row: pure_literal_core(ensemble_at(row))[0],
        "clauses": lambda row: pure_literal_core(ensemble_at(row))[1],
    }
    for own, (name, limit) in zip(axes, limits.items(), strict=True):
        _against(own, report.rows, "d", name, f"share of the {name} in the core", limit)
        if _swept(report.rows, "d") == "d" and ensemble_at(report.rows[0]).is_papers:
            own.axvline(report.rows[0]["d_pure"], color=GREY, linestyle="-.", linewidth=1, label=r"$d_\mathrm{pure}$")
    return figure


def _solvability(report: Report) -> Figure:
    figure, (axes,) = panels(1)
    _against(axes, report.rows, "d", "solved", "share of formulas solved")
    if _swept(report.rows, "d") == "d":
        for d_sat in {row["k"] * row["alpha_sat"] for row in report.rows if row["alpha_sat"] > 0}:
            axes.axvline(d_sat, color=GREY, linestyle="-.", linewidth=1, label=r"$d_\mathrm{sat}$ (predicted)")
    return figure


def _local_limit(report: Report) -> Figure:
    figure, (cycles, shapes) = panels(2)
    _against(cycles, report.rows, "n", "cyclic", "share of balls with a cycle")
    _lists(shapes, report.rows, np.arange(1, 100), "shape", "shape_law")
    shapes.set(xlabel="shape, by its probability in the tree", ylabel="share of balls with that shape")
    return figure


def _tree_gap(report: Report) -> Figure:
    figure, (axes,) = panels(1)

    def limit(row: Row) -> float:
        return boundary_gap(ensemble_at(row), depth=row["depth"]).gap[-1]

    _against(axes, report.rows, "depth", "gap", "boundary gap (2.11)", limit, "error")
    axes.set_yscale("log")
    return figure


def _fluctuations(report: Report) -> Figure:
    figure, (variance, shape) = panels(2)
    _against(variance, report.rows, "n", "variance", "variance of log Z, over n", error="error")
    middles, _, satisfiable = entropy_samples(report.rows[-1], report.samples[-1])
    values = middles[satisfiable] if satisfiable.any() else np.zeros(1)
    counts, edges = np.histogram((values - values.mean()) / (values.std() or 1), 25, (-4, 4))
    middles, scale = (edges[1:] + edges[:-1]) / 2, len(values) * (edges[1] - edges[0])
    shape.errorbar(
        middles, counts / scale, np.sqrt(counts) / scale, label=label(report.rows[-1], ("k", "d", "n")), **points(0)
    )
    z = np.linspace(-4, 4, 200)
    shape.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), color=GREY, linewidth=1, label="Gaussian")
    shape.set(xlabel="log Z, standardised", ylabel="density")
    return figure


def _sbm_accuracy(report: Report) -> Figure:
    figure, (axes,) = panels(1)

    def limit(row: Row) -> float:
        return sbm_optimum(row["a"], row["b"], report.options["survey"], tolerance=2e-3).accuracy

    _against(axes, report.rows, "a", "accuracy", "share of nodes labelled rightly", limit, "error")
    if _swept(report.rows, "a") == "a":
        b = report.rows[0]["b"]
        axes.axvline(
            b + 1 + np.sqrt(4 * b + 1),
            color=GREY,
            linestyle="--",
            linewidth=1,
            label=f"Kesten-Stigum threshold at b = {b:g}",
        )
    return figure


def _custom(report: Report) -> Figure:
    """An array is drawn along its entries."""
    if not (names := measurements_of(report)):
        raise InputError("every sample hit a limit, so there is nothing to plot")
    figure, axes = panels(len(names))
    for own, name in zip(axes, names, strict=True):
        if not isinstance(report.rows[0][name], list):
            _against(own, report.rows, "n", name, f"mean of {name}")
            continue
        for position, text, (row,) in _series(report.rows):
            means, errors = np.ravel(row[name]), np.nan_to_num(np.ravel(row[f"{name}_errors"]))
            own.errorbar(np.arange(len(means)), means, errors, label=text, **points(position))
        own.set(xlabel="entry", ylabel=f"mean of {name}")
    return figure


_FIGURES: dict[str, Callable[[Report], Figure]] = {
    draw.__name__[1:].replace("_", "-"): draw
    for draw in (
        _verify,
        _coupling,
        _marginal_law,
        _closures,
        _pure_core,
        _solvability,
        _local_limit,
        _tree_gap,
        _fluctuations,
        _sbm_accuracy,
        _custom,
    )
}


def plot_report(report: Report) -> Figure:
    """The figure of any experiment."""
    if not report.rows:
        raise InputError("the run has no samples yet, so there is nothing to plot")
    return finish(_FIGURES[report.experiment](report))
