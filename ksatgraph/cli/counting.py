"""``count``, ``sample``, ``bracket`` and ``estimate``."""

import dataclasses
import decimal
import math
from typing import Any

import click

import ksatgraph as ks
from ksatgraph._support.errors import InputError, Interrupted, refuse_unused
from ksatgraph.cli import options
from ksatgraph.cli.options import INTEGER, given
from ksatgraph.cli.output import draw, fields_of, marginal_lines, note, show, write

_engine = options.together(
    options.assume,
    options.beta,
    click.option(
        "--method",
        type=click.Choice(["auto", "elimination", "branching", "search", "ddnnf", "enumeration"]),
        default="auto",
    ),
    options.timeout,
    click.option("--memory", metavar="SIZE", help="Such as 2G.  [default: half of what is free]"),
    options.workers,
    options.as_json,
)


def _count_line(fields: dict[str, Any]) -> str:
    """Without the integer, the digits that log Z vouches for. The format calls that exact if there is no integer."""
    if "count" in fields or not fields["satisfiable"]:
        return f"c s exact arb int {fields.get('count', 0)}"
    digits = max(1, 12 - len(str(int(abs(fields["log_z"])))))
    with decimal.localcontext(prec=20, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN):
        kind = "exact" if "w" in fields["type"] else "approx"
        return f"c s {kind} double prec-sci {decimal.Decimal(fields['log_z']).exp():.{digits}e}"


def _plan_line(field: tuple[str, Any]) -> str:
    name, value = field
    return f"c o {name} {value if isinstance(value, str) else format(value, '.4g')}"


def _competition_lines(fields: dict[str, Any]) -> list[str]:
    """What the Model Counting Competition's tools read. Soft clauses have no count, so no such lines."""
    lines = [
        f"c o method {fields['method']}",
        f"c o log_z {fields['log_z']:.15g}",
        *marginal_lines(fields.get("marginals"), "c o "),
    ]
    if fields["satisfiable"] is not None:
        lines += [
            f"s {'' if fields['satisfiable'] else 'UN'}SATISFIABLE",
            f"c s type {fields['type']}",
            f"c s log10-estimate {fields['log_z'] / math.log(10):.15g}",
            _count_line(fields),
        ]
    return lines


@options.command("count f.cnf --log --marginals")
@options.reads_formula
@click.option("--log", is_flag=True, help="Only log Z, which is several times quicker than the integer.")
@click.option("--marginals", is_flag=True, help="Each variable's probability of being true.")
@options.collection("--joint", metavar="VARIABLES", help="The joint law of a few variables.")
@click.option("--plan", is_flag=True, help="Show what elimination or branching would cost, and stop.")
@click.option("--nnf", metavar="FILE", help="Write the d-DNNF circuit in c2d's format.")
@options.together(_engine, options.plot)
def count(
    formula: "ks.FactorGraph",
    log: bool,
    marginals: bool,
    joint: list[int] | None,
    plan: bool,
    nnf: str | None,
    as_json: bool,
    plot: str | None,
    **engine: Any,
) -> None:
    """Count the models of a DIMACS file exactly, with its weights and projection."""
    from gmpy2 import mpz

    engine = given(**engine)
    marginals = marginals or plot is not None
    if nnf == "-" and as_json:
        raise InputError("with --json, the circuit needs a file")
    if plan:
        refuse_unused("with --plan, which counts nothing", **{"--joint": joint, "--nnf": nnf, "--plot": plot})
        fields = dataclasses.asdict(ks.plan(formula, exact=not log, marginals=marginals, **engine))
        show(fields, as_json, lambda: "\n".join(map(_plan_line, fields.items())))
        return
    if joint:
        formula.question.refuse(weights=False, projection=True)
    result = ks.count(formula, exact=not log, marginals=marginals, nnf=nnf, **engine)
    fields = {} if result.count is None else {"count": mpz(result.count).digits()}
    fields |= fields_of(result, "type", "log_z", "satisfiable", "method", *["marginals"] * marginals)
    more = []
    if joint and result.log_z == -math.inf:
        fields["joint"] = None
    elif joint:
        law = fields["joint"] = ks.joint_marginals(formula, joint, **engine)
        more = [f"c o joint {entry:0{len(joint)}b} {value:.12g}" for entry, value in enumerate(law.ravel().tolist())]
    show(fields, as_json, lambda: "\n".join(more + _competition_lines(fields)))
    draw(
        plot,
        lambda: ks.draw_formula(formula) if result.marginals is None else ks.draw_marginals(formula, result.marginals),
    )


@options.command("sample f.cnf --samples 10 --seed 1")
@options.reads_formula
@click.option("--samples", type=INTEGER, default=1)
@options.together(options.seed, _engine)
def sample(formula: "ks.FactorGraph", samples: int, seed: int | None, as_json: bool, **engine: Any) -> None:
    """Draw independent models, uniform or by their weights, one a line."""
    from ksatgraph.cli import bulk

    result = ks.sample(formula, samples, seed=seed, **given(**engine))
    if as_json:
        show({"models": bulk.models(result.values, as_json)} | fields_of(result, "method", "seed"), as_json)
    else:
        write(bulk.models(result.values, as_json))


def _show_bracket(result: "ks.Bracket", as_json: bool) -> None:
    fields = fields_of(result, "lower", "upper", "width", "reached", "stopped")
    # Bounds are printed in full, since rounding one to the nearest could move it past the truth.
    exact = {"lower": repr(result.lower), "upper": repr(result.upper)} | {
        f"marginal {name}": str(list(pair)) for name, pair in result.marginals.items()
    }
    show(fields | ({"marginals": result.marginals} if as_json else exact), as_json)


@options.command("bracket f.cnf --tolerance 1e-6 --variables 1,7")
@options.reads_formula
@click.option("--tolerance", type=float, help="The width per variable to stop at.  [default: 1e-5]")
@click.option("--timeout", type=float, help="Seconds, after which the best so far is printed.  [default: 60]")
@click.option("--max-work", type=float, help="A limit that repeats exactly; about 3e7 is a second of one core.")
@options.collection("--variables", help="Also enclose the marginals of these.")
@options.together(options.assume, options.beta, options.workers, options.as_json)
def bracket(formula: "ks.FactorGraph", as_json: bool, **settings: Any) -> None:
    """Enclose log Z of any formula in a certain interval."""
    try:
        _show_bracket(ks.bracket(formula, **given(**settings)), as_json)
    except Interrupted as stop:
        _show_bracket(stop.partial, as_json)
        raise


def _estimate_lines(result: "ks.Approximation") -> list[str]:
    from ksatgraph._support.tables import format_number, format_value

    fields = (
        {"log_z": format_number(result.log_z, result.error), "error": f"{result.error:.2g}"} if result.converged else {}
    )
    fields["lower"] = f"{result.lower!r}, with confidence {result.confidence:.12g}"
    fields |= {name: format_value(getattr(result, name)) for name in ("converged", "stopped", "sweeps", "chains")}
    lines = [f"{name:9}  {value}" for name, value in fields.items()]
    if result.marginals is not None:
        pairs = enumerate(zip(result.marginals, result.marginal_errors, strict=True), 1)  # type: ignore[arg-type]
        lines += [
            f"approximate marginal {variable} {value:.6f} error {error:.1e}" for variable, (value, error) in pairs
        ]
    return lines


def _show_estimate(result: "ks.Approximation", as_json: bool, marginals: bool, samples: int | None) -> None:
    from ksatgraph.cli import bulk

    fields = fields_of(result, "log_z", "error", "lower", "confidence", "converged", "reached", "stopped")
    fields |= fields_of(result, "sweeps", "chains", "seed", *("marginals", "marginal_errors") * marginals)
    if samples and as_json:
        fields["approximate_samples"] = result.samples and bulk.models(result.samples.values, as_json)
    show(fields, as_json, lambda: "\n".join(_estimate_lines(result)))
    if result.samples and not as_json:
        write(bulk.models(result.samples.values, as_json, label=b"approximate sample "))
    if not result.converged:
        note("the chains are not in equilibrium, so only the lower bound holds; a longer --timeout may help")
    elif result.log_z == -math.inf:
        note("the formula has no model")


@options.command("estimate f.cnf --tolerance 1e-3 --seed 1")
@options.reads_formula
@click.option("--tolerance", type=float, help="The error per variable to stop at.  [default: 1e-4]")
@click.option("--timeout", type=float, help="Seconds, after which the best so far is printed.  [default: 60]")
@click.option("--max-sweeps", type=INTEGER, help="The longest round: a limit that repeats exactly.")
@click.option("--confidence", type=float, help="The chance that the lower bound holds.  [default: 0.95]")
@click.option("--marginals", is_flag=True, help="Each variable's approximate probability of being true.")
@click.option("--samples", type=INTEGER, help="Draw so many approximate samples from the chains.")
@options.together(options.assume, options.beta, options.seed, options.workers, options.as_json)
def estimate(formula: "ks.FactorGraph", as_json: bool, **settings: Any) -> None:
    """Estimate log Z of a large formula by annealing, with an error and a lower bound."""
    wanted = settings["marginals"], settings["samples"]
    try:
        _show_estimate(ks.estimate(formula, **given(**settings)), as_json, *wanted)
    except Interrupted as stop:
        _show_estimate(stop.partial, as_json, *wanted)
        raise
