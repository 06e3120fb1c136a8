"""Figures of the limit: the Bethe entropy, its fixed point, and the boundary gap."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import PchipInterpolator

from ksatgraph.cavity.bethe import BetheEntropy, bethe_entropy
from ksatgraph.cavity.regime import regime_ends
from ksatgraph.cavity.thresholds import thresholds
from ksatgraph.cavity.uniqueness import BoundaryGap, UniquenessThreshold, boundary_gap, uniqueness_threshold
from ksatgraph.laws.law import Law
from ksatgraph.plots.curves import traced
from ksatgraph.plots.style import BLUE, GREEN, GREY, PINK, YELLOW, colour, finish, label, line, panels, points

_MARKS = (
    ("d_ms", r"$d_\mathrm{MS}$", ":"),
    ("d_con", r"$d_\mathrm{con}$ (contraction)", "--"),
    ("d_pure", r"$d_\mathrm{pure}$", "-."),
)
_MOST_BRANCHES = 4
_SHADES = {"proved": GREEN, "certified": BLUE, "unique by numerics": PINK, "predicted": YELLOW, "upper bound": GREY}


def draw_law(axes: Any, law: Law, edges: np.ndarray, position: int, name: str | None = None) -> None:
    """A law as the mass in each bin, on a logarithmic axis so that its atoms do not hide the rest."""
    masses, _ = np.histogram(np.clip(law.points, edges[0], edges[-1]), edges, weights=law.weights)
    axes.stairs(np.maximum(masses, 1e-12), edges, color=colour(position), label=name)
    axes.set(yscale="log", ylim=(1e-6, 1), ylabel=f"probability of a bin of width {edges[1] - edges[0]:.2g}")


def shade_regimes(axes: Any, k: int, named: bool) -> None:
    """Behind what is drawn against d, for hard clauses."""
    (left, right), start = axes.get_xlim(), 0.0
    for name, end in regime_ends(k).items():
        if start < right and end > left:
            style = {"color": _SHADES[name], "alpha": 0.14, "linewidth": 0, "label": name if named else None}
            axes.axvspan(max(start, left), min(end, right), zorder=0, **style)
        start = end
    axes.set_xlim(left, right)


def plot_fixed_points(results: Sequence[BetheEntropy]) -> Figure:
    """The law of a marginal at each fixed point."""
    figure, (masses, cumulative) = panels(2)
    for position, result in enumerate(results):
        name, grid = (
            label({"k": result.k, "d": result.d, "beta": result.beta}, ("k", "d", "beta")),
            np.linspace(0, 1, 2001),
        )
        draw_law(masses, result.law, np.linspace(0, 1, 102), position, name)
        cumulative.plot(grid, result.law.cdf(grid), color=colour(position))
    masses.set(xlabel="marginal μ", title="The fixed point of Belief Propagation")
    cumulative.set(xlabel="marginal μ", ylabel="probability of at most μ")
    return finish(figure)


def _entropies(result: BetheEntropy) -> list[float]:
    return [result.value, result.first_moment, result.second_moment]


def _entropy_curves(results: list[BetheEntropy]) -> tuple[np.ndarray, np.ndarray]:
    """Given degrees exist only at their own densities."""
    ensemble, beta, degrees = results[0].ensemble, results[0].beta, [result.d for result in results]
    if not ensemble.is_poisson:
        return np.array(degrees), np.array(list(map(_entropies, results)))
    return traced(lambda d: _entropies(bethe_entropy(ensemble.at(d), beta=beta)), degrees)


def plot_entropies(results: Sequence[BetheEntropy]) -> Figure:
    """The entropy against d between the moment bounds, and its distance from the first.

    The curves come from the grid, across the span of the results. A population's results are points beside them.
    """
    figure, (whole, detail) = panels(2)

    def model(result: BetheEntropy) -> tuple[float, float, str]:
        return result.k, result.beta, "".join(f", {name} = {value}" for name, value in result.ensemble.settings.items())

    ordered = sorted(results, key=lambda result: (model(result), result.d))
    for position, ((k, beta, settings), group) in enumerate(itertools.groupby(ordered, model)):
        d, curves = _entropy_curves(own := list(group))
        (value, first, second), shade = curves.T, colour(position)
        name = f"Bethe entropy, {label({'k': k, 'beta': beta}, ('k', 'beta'))}{settings}"
        whole.plot(d, value, color=shade, label=name)
        whole.plot(d, first, "--", color=GREY, label=None if position else "first moment bound (1.12)")
        whole.plot(d, second, ":", color=GREY, label=None if position else "second moment bound (1.13)")
        detail.plot(d[d > 0], (first - value)[d > 0], color=shade, label=name)
        if sampled := [(r.d, r.value, r.error, r.first_moment) for r in own if r.method == "population" and r.d]:
            d, value, error, first = np.array(sampled).T
            whole.errorbar(d, value, error, **points(position))
            detail.errorbar(d, first - value, error, **points(position))
    whole.set(xlabel="mean degree d", ylabel="log Z / n")
    detail.set(xlabel="mean degree d", ylabel="first moment bound less log Z / n", yscale="log")
    return finish(figure)


def _draw_gaps(axes: Any, results: Sequence[BoundaryGap]) -> None:
    for position, result in enumerate(results):
        resolved = result.gap > result.error
        style = points(position) | {"linestyle": "-", "markersize": 3}
        noise = result.error[resolved] if result.method == "population" else None
        axes.errorbar(
            np.flatnonzero(resolved) + 1,
            result.gap[resolved],
            noise,
            label=label(vars(result), ("k", "d", "beta")),
            **style,
        )
    axes.set(xlabel="depth", ylabel="boundary gap (2.11)", yscale="log")


def plot_gaps(results: Sequence[BoundaryGap]) -> Figure:
    """The gap against depth."""
    figure, (axes,) = panels(1)
    _draw_gaps(axes, results)
    return finish(figure)


def _draw_branch(axes: Any, result: UniquenessThreshold, position: int) -> None:
    gaps = np.linspace(0, result.branch[-1, 1], 300)
    degrees, stable = PchipInterpolator(*result.branch.T[::-1])(gaps), gaps >= result.jump
    name = f"{label(vars(result), ('k', 'beta'))}: threshold {result.threshold:.3f}"
    axes.plot(
        np.r_[0, result.threshold, degrees[stable]],
        np.r_[0, 0, gaps[stable]],
        color=colour(position),
        linewidth=2,
        label=name,
    )
    axes.plot(degrees[~stable], gaps[~stable], ":", color=colour(position))


def _widths(result: UniquenessThreshold) -> dict[str, Any]:
    return {"widths": result.widths} if result.widths else {"k": result.k}


def plot_uniqueness(results: Sequence[UniquenessThreshold]) -> Figure:
    """The gap against d, and against depth or, for several temperatures, the boundary in (d, beta)."""
    figure, (limits, other) = panels(2)
    first = results[0]
    drawn = results[:: -(-len(results) // _MOST_BRANCHES)]
    for position, result in enumerate(drawn):
        _draw_branch(limits, result, position)
    for name, symbol, style in () if first.widths else _MARKS:
        limits.axvline(
            getattr(thresholds(first.k), name),
            color=GREY,
            linestyle=style,
            linewidth=1,
            label=f"{symbol} for k = {first.k}",
        )
    widest = max(max(1.15 * result.threshold, 1.05 * thresholds(round(result.k)).d_pure) for result in drawn)
    limits.set(
        xlabel="mean degree d",
        ylabel="limit of the boundary gap",
        xlim=(0, widest),
        title="Numerical, not proved; dotted is unstable",
    )
    if len({result.beta for result in results}) == 1:
        around = (round(share * first.threshold, 2) for share in (0.4, 0.8, 0.95, 1.0, 1.05))
        _draw_gaps(
            other, [boundary_gap(d, depth=50, beta=first.beta, tolerance=1e-7, **_widths(first)) for d in around]
        )
        return finish(figure)
    for position, k in enumerate(sorted({result.k for result in results})):
        asked = sorted(result.beta for result in results if result.k == k and result.beta < math.inf)
        # The boundary has no corner, and each point of it costs a search, so a dozen more are enough.
        betas = sorted({*asked, *np.geomspace(asked[0], asked[-1], 12)[1:-1].tolist()}) if asked else []
        degrees = [
            uniqueness_threshold(beta=beta, **_widths(first) if first.widths else {"k": k}).threshold for beta in betas
        ]
        other.plot(degrees, betas, label=f"k = {k}", markevery=list(map(betas.index, asked)), **line(position))
    other.set(xlabel="mean degree d", ylabel="inverse temperature β", title="Unique to the left of the line")
    return finish(figure)
