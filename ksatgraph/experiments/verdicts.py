"""What people see of `verify`: one narrow table, and for each model what its rows show."""

import math
import textwrap

from ksatgraph._support.tables import Row, format_number
from ksatgraph.experiments.experiment import Tables

_WIDTH = 80
_WORDS = {"counting": "exact counts", "bracket": "bounds", "estimate": "estimates"}


def model_of(row: Row) -> tuple[float, float, float]:
    return row["k"], row["d"], row.get("beta", math.inf)


def _one_limit(rows: list[Row]) -> bool:
    return len({(model_of(row), row["bethe"]) for row in rows}) == 1


def tables(rows: list[Row]) -> Tables:
    """A column is left out if it is 0 throughout, or the same in all rows and so told by the `verdict`."""

    def varying(*names: str) -> list[str]:
        return [name for name in names if len({row.get(name) for row in rows}) > 1]

    satisfiable = ["p_unsatisfiable", "satisfiable_mean"] * any(row["unsatisfiable"] for row in rows)
    unfinished = ["unfinished", "half_width"] * any(row["unfinished"] for row in rows)
    limit = ["sigmas_from_first_moment"] if _one_limit(rows) else ["bethe", "regime"]
    measured = "n", "m", "samples", *varying("method"), "mean", "error", *satisfiable, *unfinished
    return ((*varying("k", "d", "beta"), *measured, "sigmas_from_bethe", *limit),)


def _parameters(rows: list[Row]) -> str:
    """Those that all the rows share."""
    shared = (name for name in ("k", "d", "beta") if name in rows[0] and len({row[name] for row in rows}) == 1)
    return ", ".join(f"{name}={rows[0][name]:g}" for name in shared)


def _distances(rows: list[Row]) -> str:
    limit, bound = "the Bethe entropy", "the first moment bound"
    if _one_limit(rows):
        limit += f" {rows[0]['bethe']:.7f} ({rows[0]['regime']})"
        bound += f" {rows[0]['first_moment']:.7f}"
    if not (resolved := [row for row in rows if math.isfinite(row["sigmas_from_bethe"])]):
        return f"no row can be compared with {limit}"
    methods = {row["method"] for row in resolved}
    subject = _WORDS[methods.pop()] if len(methods) == 1 else "the means"
    farthest = math.ceil(10 * max(abs(row["sigmas_from_bethe"]) for row in resolved)) / 10
    below = math.floor(min(-row["sigmas_from_first_moment"] for row in resolved))
    apart = f"and at least {below} below" if below >= 2 else "but not all are told apart from"
    return f"{subject} of log Z / n lie within {farthest:g} errors of {limit}, {apart} {bound}"


def verdict(rows: list[Row], fits: list[Row]) -> str:
    """It states the distances, and leaves it to the reader whether they are small."""
    sentences = [f"{f'At {shared}' if (shared := _parameters(rows)) else 'Here'}, {_distances(rows)}."]
    for fit in fits:
        where = "" if len(set(map(model_of, rows))) == 1 else f" at {_parameters([fit])}"
        value = format_number(fit["B"], fit["B_error"])
        sentences.append(f"The fit B + c/n{where} gives B = {value}, with an error of {fit['B_error']:.1e}.")
    return textwrap.fill(" ".join(sentences), _WIDTH)
