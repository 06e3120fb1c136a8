"""What all figures share: colours that survive colour blindness, their size, and saving."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ksatgraph._support.files import FilePath, figure_format, writing

# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#555555",
)
_COLOURS = (BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, "#000000")
_MARKERS = "os^DvPX"


def panels(count: int, columns: int = 3) -> tuple[Figure, Any]:
    """A figure with this many axes, in a flat list."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(6.4 if count == 1 else 4.9 * columns, 4 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    for own in axes:
        own.grid(alpha=0.25)
        own.spines[["top", "right"]].set_visible(False)
    return figure, axes


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def points(position: int) -> dict[str, Any]:
    """The keywords of one series of points with error bars. Shape as well as colour tells series apart."""
    return {
        "color": colour(position),
        "marker": _MARKERS[position % len(_MARKERS)],
        "linestyle": "none",
        "markersize": 4.5,
        "capsize": 2.5,
    }


def line(position: int) -> dict[str, Any]:
    """The keywords of one series of points that a line joins."""
    return {"color": colour(position), "marker": points(position)["marker"], "markersize": 4}


def label(values: dict[str, Any], names: tuple[str, ...]) -> str:
    return ", ".join(
        f"{'β' if name == 'beta' else name} = {values[name]:g}"
        for name in names
        if values.get(name, float("inf")) != float("inf")
    )


def finish(figure: Figure) -> Figure:
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
    return figure


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure as PNG, PDF or SVG, by the suffix."""
    suffix = figure_format(path)
    with writing(Path(path)) as file:
        figure.savefig(file, format=suffix, dpi=110)
