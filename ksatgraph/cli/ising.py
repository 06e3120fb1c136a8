"""``broadcast`` and ``sbm``."""

import functools
import math
from typing import Any

import click

import ksatgraph as ks
from ksatgraph._support.errors import InputError
from ksatgraph._support.files import check_outputs
from ksatgraph.cli import options
from ksatgraph.cli.experiments import run_and_show, running
from ksatgraph.cli.options import INTEGER, INTEGERS, NUMBERS, given
from ksatgraph.cli.output import draw, fields_of, note, show

_survey = click.option(
    "--survey", metavar="CHANNEL", help="Side information: bec:ERASED, bsc:FLIPPED or gaussian:VARIANCE."
)
_WITHIN, _BETWEEN = (
    "n times the probability of an edge within a group.",
    "n times the probability of an edge between the groups.",
)


def _show_rows(fields: dict[str, Any], as_json: bool, columns: tuple[str, ...]) -> None:
    """With the bounds on the accuracy, where they are all that is known."""
    loose = any(math.isnan(row["accuracy"]) for row in fields["rows"])
    if loose and not as_json:
        rows = [row | dict(zip(("at_least", "at_most"), row["accuracy_bounds"], strict=True)) for row in fields["rows"]]
        fields, columns = {"rows": rows}, (*columns, "at_least", "at_most")
    show(fields, as_json, columns=columns)
    if loose:
        note("so near the threshold the iteration does not settle, and only bounds on the accuracy are known")
    if any(math.isnan(row["error"]) for row in fields["rows"]):
        note("where converged is no, the population reached no fixed point, and its values have no error")


@options.command("broadcast --degree poisson:3 --delta 0.05:0.25:0.05 --survey bec:0.9")
@click.option("--degree", required=True, metavar="LAW", help="poisson:MEAN, regular:DEGREE or finite:1=0.5,4=0.5.")
@click.option("--delta", type=NUMBERS, required=True, help="The probability that an edge flips the bit.")
@_survey
@click.option("--leaves", metavar="CHANNEL", help="Through which the leaves are seen.  [default: bsc:0]")
@click.option("--depth", type=INTEGER, help="Of the tree.  [default: the limit]")
@click.option("--method", type=click.Choice(["lattice", "population"]), default="lattice")
@click.option("--tolerance", type=float, help="The width of the bounds.  [default: 2e-5]")
@options.together(options.population, options.plot, options.as_json)
def broadcast(
    degree: str, delta: list[float], survey: str | None, plot: str | None, as_json: bool, **settings: Any
) -> None:
    """Broadcasting on a tree: how well the root can be told from afar."""
    settings, rows = options.seeded(settings), []
    for flip in delta:
        result = ks.broadcast(degree, flip, survey, **settings)
        names = (
            "accuracy",
            "error",
            "entropy",
            "information",
            "growth",
            "converged",
            "accuracy_bounds",
            "entropy_bounds",
            "iterations",
        )
        rows.append({"delta": flip} | fields_of(result, *names) | {"threshold": ks.kesten_stigum_threshold(degree)})
    columns = "delta", "accuracy", "error", "entropy", "information", "growth", "threshold", "converged"
    _show_rows({"degree": degree, "survey": survey, "rows": rows} | given(seed=result.seed), as_json, columns)

    where = given(leaves=settings.get("leaves"), depth=settings.get("depth"))
    curve = functools.partial(ks.broadcast, degree, survey=survey, tolerance=2e-3, **where)
    draw(
        plot,
        lambda: (
            ks.plot_sweep(rows, ("delta",), curve)
            if len(rows) > 1
            else ks.plot_broadcast(ks.TreeOperator(degree, delta[0], survey))
        ),
    )


@click.group(epilog="\b\nExample:\n  ksatgraph sbm theory -a 5 -b 1")
def sbm() -> None:
    """The block model with two communities."""


@options.command("sbm theory -a 5 -b 1", group=sbm)
@click.option("-a", type=NUMBERS, required=True, help=_WITHIN)
@click.option("-b", type=NUMBERS, required=True, help=_BETWEEN)
@options.together(_survey, options.workers, options.plot, options.as_json)
def theory(
    a: list[float], b: list[float], survey: str | None, workers: int | None, plot: str | None, as_json: bool
) -> None:
    """The best possible accuracy, the entropy and the information."""
    results = [ks.sbm_theory(within, between, survey, workers=workers) for within in a for between in b]
    rows = [given(**vars(result)) for result in results]
    _show_rows({"rows": rows}, as_json, ("a", "b", "signal", "accuracy", "entropy", "information", "error"))
    draw(
        plot, lambda: ks.plot_sweep(rows, ("a", "b"), functools.partial(ks.sbm_optimum, survey=survey, tolerance=2e-3))
    )


@options.command("sbm generate -a 5 -b 1 -n 10000 -o g.edges --labels g.labels", "generate", sbm)
@click.option("-a", type=float, required=True, help=_WITHIN)
@click.option("-b", type=float, required=True, help=_BETWEEN)
@click.option("-n", type=INTEGER, required=True, help="Nodes, which are numbered from 0.")
@click.option("-o", "--output", default="-", metavar="FILE", help="Where to write the edges.")
@click.option("--labels", metavar="FILE", help="Where to write the hidden labels.")
@_survey
@click.option("--side", metavar="FILE", help="Where to write the labels as the survey sees them.")
@options.together(options.seed, options.as_json)
def generate_graph(
    a: float,
    b: float,
    n: int,
    output: str,
    labels: str | None,
    survey: str | None,
    side: str | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """Draw a graph with hidden labels."""
    if (survey is None) != (side is None):
        raise InputError("--survey and --side go together")
    if as_json and "-" in (output, labels, side):
        raise InputError("with --json, the graph needs -o FILE")
    check_outputs([output, labels, side])
    model = ks.sbm_generate(n, a, b, survey, seed=seed)
    model.write(output, labels, side)
    if as_json:
        show({"n": n, "edges": len(model.graph.edges), "seed": model.seed}, as_json)


@options.command("sbm recover g.edges --truth g.labels -o found.csv", group=sbm)
@click.argument("graph")
@click.option("-a", type=float, help=f"{_WITHIN}  [default: learnt]")
@click.option("-b", type=float, help=f"{_BETWEEN}  [default: learnt]")
@click.option("--side", metavar="FILE", help="Labels of some nodes, seen through --survey.")
@_survey
@click.option("--truth", metavar="FILE", help="The true labels, to measure the accuracy.")
@click.option(
    "--local", type=INTEGER, metavar="T", help="Use only the nodes at distance below T; needs --side, -a and -b."
)
@click.option(
    "--degree-correction/--no-degree-correction",
    "degree_corrected",
    default=None,
    help="[default: if degrees are uneven]",
)
@click.option("--iterations", "max_iterations", type=INTEGER, help="At most this many sweeps.  [default: 1000]")
@click.option("--ids", is_flag=True, help="Name the nodes of a GML file by id, not by label.")
@click.option("-o", "--output", metavar="FILE", help="Write each node's label and posterior as CSV.")
@options.together(options.seed, options.plot, options.as_json)
def recover(
    graph: str,
    side: str | None,
    truth: str | None,
    ids: bool,
    output: str | None,
    plot: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the two communities of an edge list, GML or GraphML file."""
    check_outputs([output], [graph, side, truth])
    if as_json and output == "-":
        raise InputError("with --json, -o needs a file")
    labels = {name: ks.read_labels(path) for name, path in given(side=side, truth=truth).items()}
    result = ks.sbm_recover(ks.read_graph(graph, ids=ids), **labels, **given(**settings))  # type: ignore[arg-type]
    if output is not None:
        result.write(output)
    if output != "-":
        fields = fields_of(
            result, "a", "b", "converged", "accuracy", "detectable", "degree_corrected", "iterations", "seed"
        )
        show(fields | {"nodes": len(result.nodes)}, as_json)
    if not result.detectable:
        note("there is nothing to find: the signal is below the Kesten-Stigum threshold, so every posterior is 1/2")
    draw(plot, lambda: ks.plot_posteriors(result))


@options.command("sbm accuracy -a 3:8 -b 1 -n 10000 --samples 5", group=sbm)
@click.option("-a", type=NUMBERS, help=_WITHIN)
@click.option("-b", type=NUMBERS, help=_BETWEEN)
@click.option("-n", type=INTEGERS, help="Nodes.")
@click.option("--learn", is_flag=True, help="Hide a and b from the algorithm.")
@options.together(_survey, running)
def accuracy(**settings: Any) -> None:
    """An experiment: measured accuracy against the optimum, across the threshold."""
    run_and_show(ks.sbm_accuracy, **settings)
