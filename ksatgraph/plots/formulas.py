"""Drawings of factor graphs: round variables, square clauses, dashed negative edges."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ksatgraph.algorithms.boundary import ExtremalBoundary
from ksatgraph.algorithms.pulp import pulp
from ksatgraph.algorithms.pure import pure_literal_elimination
from ksatgraph.formula.factor_graph import FactorGraph, Literal, as_factor_graph
from ksatgraph.plots.style import BLUE, GREY, ORANGE, YELLOW

MAX_NODES, MAX_LEAVES = 90, 28


def _outward(formula: FactorGraph, centres: list[Hashable]) -> Iterator[Hashable]:
    """The nodes by distance from the centres, and then the other components."""
    seen: set[Hashable] = set()
    for sources in itertools.chain(
        [centres], ([clause] for clause in formula.clause_names), ([name] for name in formula.variable_names)
    ):
        queue = [node for node in dict.fromkeys(sources) if node not in seen]
        seen.update(queue)
        for node in queue:
            yield node
            queue += (fresh := [other for other in formula.adj[node] if other not in seen])
            seen.update(fresh)


def _layout(graph: nx.Graph, root: Hashable) -> dict[Hashable, Any]:
    if root is not None and nx.is_tree(graph):
        depths, leaves = nx.shortest_path_length(graph, root), itertools.count()
        across: dict[Hashable, Any] = {}
        for node in nx.dfs_postorder_nodes(graph, root):
            below = [across[child] for child in graph[node] if depths[child] > depths[node]]
            across[node] = np.mean(below) if below else next(leaves)
        return {node: (across[node], -depths[node]) for node in graph}
    lengths = dict(nx.shortest_path_length(graph))
    apart = 2 + max((length for own in lengths.values() for length in own.values()), default=0) / 2
    return nx.kamada_kawai_layout(
        graph, {one: {other: lengths[one].get(other, apart) for other in graph} for one in graph}
    )


def _draw(
    formula: FactorGraph,
    centres: list[Hashable],
    title: str,
    fill: Callable[[Hashable], Any] = lambda node: "white",
    text: Callable[[Hashable], str] = str,
    key: dict[str, str] | None = None,
    scale: tuple[ScalarMappable, str] | None = None,
    root: Hashable = None,
) -> Figure:
    shown = list(itertools.islice(_outward(formula, centres), MAX_NODES))
    graph = nx.Graph(formula.subgraph(shown))
    while root is not None and sum(degree == 1 for _, degree in graph.degree) > MAX_LEAVES:
        graph.remove_node(shown.pop())
    figure = Figure(figsize=(10, 7), layout="constrained")
    axes: Any = figure.add_subplot()
    where = _layout(graph, root)
    for one, other, sign in graph.edges(data="sign"):
        axes.plot(
            *zip(where[one], where[other], strict=True),
            color=GREY,
            linestyle={1: "-", -1: "--", 0: ":"}[sign],
            linewidth=1,
            zorder=1,
        )
    for node, kind in graph.nodes(data="kind"):
        face = to_rgb(fill(node))
        axes.scatter(
            *where[node], s=330, marker="o" if kind == "variable" else "s", color=face, edgecolors="black", zorder=2
        )
        ink = "white" if np.dot(face, (0.3, 0.6, 0.1)) < 0.5 else "black"
        axes.text(
            *where[node],
            text(node),
            ha="center",
            va="center",
            fontsize=7 if len(text(node)) < 5 else 5,
            color=ink,
            parse_math=False,
        )
    handles = [Line2D([], [], color=GREY, label="positive"), Line2D([], [], color=GREY, ls="--", label="negative")]
    handles += [
        Line2D([], [], marker="o", linestyle="none", markersize=9, color=face, label=name)
        for name, face in (key or {}).items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    if scale:
        figure.colorbar(scale[0], ax=axes, label=scale[1], shrink=0.6)
    if len(shown) < len(formula):
        title += f"\ncut to the {len(shown)} nodes nearest to {shown[0]}, of {len(formula):,}"
    axes.set_title(title, parse_math=False)
    axes.set_axis_off()
    return figure


def draw_formula(formula: nx.Graph, centres: Iterable[Hashable] = ()) -> Figure:
    """A formula, or a large one's neighbourhood of some variables. A tree with a ``root`` attribute hangs from it."""
    formula = as_factor_graph(formula, weights=True, projection=True)
    root = formula.graph.get("root") if formula.graph.get("root") in formula else None
    chosen = [formula.variable_names[formula.position_of_variable(name)] for name in centres]
    return _draw(formula, chosen or [root] * (root is not None), str(formula), root=None if chosen else root)


def draw_marginals(formula: nx.Graph, marginals: Any) -> Figure:
    """Variables coloured by their probability of being true."""
    formula, scale = as_factor_graph(formula, weights=True), ScalarMappable(Normalize(0, 1), "cividis")

    def fill(node: Hashable) -> Any:
        position = formula.variable_names.position(node)
        return (
            "white" if position is None else scale.to_rgba(marginals[node if isinstance(marginals, dict) else position])
        )

    return _draw(formula, [], "Marginals", fill, scale=(scale, "probability of true"))


def draw_rounds(formula: nx.Graph) -> Figure:
    """Clauses coloured by the round in which pure literal elimination removes them."""
    formula = as_factor_graph(formula)
    result = pure_literal_elimination(formula)
    last = max(2, result.last_round)
    scale = ScalarMappable(BoundaryNorm(np.arange(0.5, last + 1), last), colormaps["viridis"].resampled(last))

    def fill(node: Hashable) -> Any:
        if (position := formula.clause_names.position(node)) is None:
            return "white"
        number = result.rounds[node] if isinstance(result.rounds, dict) else result.rounds[position]
        return ORANGE if number == math.inf else scale.to_rgba(number)

    figure = _draw(formula, [], "Pure literal elimination", fill, key={"never removed": ORANGE}, scale=(scale, "round"))
    figure.axes[-1].set_yticks(range(1, last + 1, 1 + last // 12))
    return figure


def _truths(literals: Iterable[Literal | None]) -> dict[Hashable, bool]:
    pairs = (
        literal if isinstance(literal, tuple) else (abs(literal), literal)
        for literal in literals
        if literal is not None
    )
    return {name: sign > 0 for name, sign in pairs}


def draw_closure(formula: nx.Graph, literals: Iterable[Literal]) -> Figure:
    """The variables that PULP sets, and the clauses that made it."""
    formula, start = as_factor_graph(formula), list(literals)
    result = pulp(formula, start)
    truths, reasons = _truths([*start, *(literal for _, literal in result.steps)]), dict(result.steps)

    def fill(node: Hashable) -> str:
        return YELLOW if node in reasons else "white" if node not in truths else BLUE if truths[node] else ORANGE

    outcome = "contradiction" if result.contradiction else f"{result.size} literals"
    title = f"PULP from {', '.join(map(str, start[:8]))}: {outcome}"
    return _draw(
        formula, [*truths, *reasons], title, fill, key={"set true": BLUE, "set false": ORANGE, "clause picked": YELLOW}
    )


def draw_boundary(result: ExtremalBoundary) -> Figure:
    """The tree, each variable with its sign under tau+ and coloured by its marginal under that boundary."""
    truths, marginals, scale = _truths(result.tau_plus), result.marginals, ScalarMappable(Normalize(0, 1), "cividis")
    return _draw(
        result.tree,
        [result.root],
        f"P(root true) is {result.plus:.4f} under the plus boundary, and {result.free:.4f} when free",
        lambda node: scale.to_rgba(marginals[node]) if node in marginals else "white",  # type: ignore[arg-type]
        lambda node: f"{'+' if truths[node] else '-'}{node}" if node in truths else str(node),
        scale=(scale, "probability of true under the plus boundary"),
        root=result.root,
    )
