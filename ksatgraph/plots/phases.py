"""Figures of the phase diagram: all thresholds against k, and the complexities and the correlation against density."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ksatgraph.cavity.phases.diagram import Phase, phases
from ksatgraph.cavity.thresholds import Thresholds
from ksatgraph.plots.style import GREY, finish, line, panels

_PREDICTED = {"d_sat": "satisfiability", "d_rsb": "condensation", "d_clustering": "clustering"}
_PROVED = {
    "d_pure": "pure literals",
    "d_con": "contraction bound, not condensation",
    "d_ms": "Montanari and Shah",
    "d_giant": "giant component",
}
_MARKS = {"d_clustering": ":", "d_condensation": "--", "d_sat": "-."}


def plot_thresholds(rows: Sequence[Thresholds]) -> Figure:
    """Every threshold against k, from the giant component to unsatisfiability, and the last three close up."""
    figure, (whole, detail) = panels(2)
    widths = [row.k for row in rows]
    for position, (name, meaning) in enumerate((_PREDICTED | _PROVED).items()):
        degrees = np.array([getattr(row, name) for row in rows])
        style = line(position) | {"linestyle": "--" if name in _PREDICTED else "-"}
        whole.plot(widths, degrees, label=f"{name}: {meaning}{' (predicted)' * (name in _PREDICTED)}", **style)
        if name in _PREDICTED:
            detail.plot(widths, degrees / [row.d_sat for row in rows], **style)
    if proved := [(row.k, row.d_uniq_lower, row.d_uniq_upper) for row in rows if row.d_uniq_lower is not None]:
        k, lower, upper = np.array(proved).T
        whole.errorbar(k, (lower + upper) / 2, (upper - lower) / 2, color=GREY, marker="*", label="d_uniq: uniqueness")
    whole.set(xlabel="clause width k", ylabel="mean degree d", yscale="log")
    detail.set(xlabel="clause width k", ylabel="predicted threshold, as a share of d_sat")
    for axes in (whole, detail):
        axes.locator_params(axis="x", integer=True)
    return finish(figure)


def plot_phases(results: Sequence[Phase]) -> Figure:
    """Both complexities, and the point-to-set correlation. The thresholds are marked if there is one ensemble."""
    figure, (complexities, correlations) = panels(2)

    def family(result: Phase) -> tuple[float, str]:
        return result.k, "".join(f", {name} = {value}" for name, value in result.ensemble.settings.items())

    ordered = sorted(results, key=lambda result: (family(result), result.d))
    for position, ((k, settings), group) in enumerate(itertools.groupby(ordered, family)):
        values = [(row.d, row.survey_complexity, row.typical_complexity, row.correlation) for row in group]
        (d, survey, typical, correlation), name = np.array(values).T, f"k = {k:g}{settings}"
        complexities.plot(d, np.where(survey, survey, np.nan), label=f"all clusters, {name}", **line(2 * position))
        style = line(2 * position + 1)
        complexities.plot(d, np.where(typical, typical, np.nan), label=f"of typical solutions, {name}", **style)
        for part in (correlation == 0, correlation != 0):
            correlations.plot(d[part], correlation[part], **style)
    if len(set(map(family, results))) == 1 and results[0].ensemble.is_poisson:
        found = phases(results[0].ensemble)
        for name, dashes in _MARKS.items():
            if ordered[0].d <= getattr(found, name) <= ordered[-1].d:
                complexities.axvline(getattr(found, name), color=GREY, linestyle=dashes, linewidth=1, label=name)
                correlations.axvline(getattr(found, name), color=GREY, linestyle=dashes, linewidth=1)
    complexities.axhline(0, color=GREY, linewidth=1)
    complexities.set(xlabel="mean degree d", ylabel="complexity per variable (predicted)")
    correlations.set(xlabel="mean degree d", ylabel="point-to-set correlation")
    return finish(figure)
