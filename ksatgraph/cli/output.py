"""The one way to print a result, and to draw it."""

import logging
from collections.abc import Callable
from typing import Any

import ksatgraph as ks
from ksatgraph._support.files import writing

_SHOWN = 40


def note(message: str) -> None:
    logging.getLogger("ksatgraph").info(message)


def echo(text: str) -> None:
    with writing("-") as output:
        output.write(text.encode())
        output.write(b"\n")


def fields_of(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def show(
    fields: dict[str, Any], as_json: bool, text: Callable[[], str] | None = None, columns: tuple[str, ...] | None = None
) -> None:
    """Print JSON; or for people the given text, the table of ``rows``, or a line for each field."""
    from ksatgraph._support.tables import format_table, format_value, to_json

    if as_json:
        echo(to_json(fields))
    elif text:
        echo(text())
    elif "rows" in fields:
        echo(format_table(fields["rows"], columns))
    else:
        width = max(map(len, fields))
        echo("\n".join(f"{name:{width}}  {format_value(value, _SHOWN)}" for name, value in fields.items()))


def marginal_lines(marginals: Any, prefix: str = "") -> list[str]:
    return (
        []
        if marginals is None
        else [f"{prefix}marginal {variable} {value:.12g}" for variable, value in enumerate(marginals.tolist(), 1)]
    )


def draw(path: str | None, figure: Callable[[], Any]) -> None:
    if path is not None:
        ks.save_figure(figure(), path)
