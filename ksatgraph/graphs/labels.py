"""Labels of nodes: reading them, and checking that they are those of a graph's nodes."""

import contextlib
import itertools
import unicodedata
from collections.abc import Collection, Hashable

import numpy as np

from ksatgraph._support.errors import InputError
from ksatgraph._support.files import FilePath, naming, read_text
from ksatgraph.graphs.cells import EMPTY
from ksatgraph.graphs.names import as_whole, is_fraction, plain_spelling, unguarded
from ksatgraph.graphs.simple import SimpleGraph
from ksatgraph.graphs.tables import Columns, Table, some_lines

_HEADINGS = (
    "node nodes nodeid id vertex name",
    "label labels group class community block value cluster side truth membership modularityclass",
)
_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"}
_FEW_NODES, _FEW_SHARE = 5, 0.1


class Labels(dict[str, str]):
    """A label for each name. ``skipped`` says which rows of the file gave none."""

    skipped: tuple[str, ...] = ()


def _columns_of_labels(table: Table) -> list[int]:
    head, header = table.head, table.header

    def distinct(column: int) -> int:
        return int(np.count_nonzero(head.uses(column)))

    if table.width <= 2 and not (header and header.find(_HEADINGS[0])[:1] == [1]):
        return [0, 1]
    if header:
        # Gephi's column Label holds each node's name.
        groups = [column for column in header.find(_HEADINGS[1]) if distinct(column) < len(head) or len(head) < 4]
        nodes = header.find(_HEADINGS[0]) or [0] * header.indexed
        if len(groups) == 1 and nodes:
            return [nodes[0], groups[0]]
        if header.indexed and table.width == 3 and distinct(1) == len(head):
            return [1, 2]
    further = (
        name
        for column in range(2, min(table.width, head.codes.shape[1]))
        for name in itertools.compress(head[1:].names, head[1:].uses(column))
    )
    if len(head) and (header or not all(map(is_fraction, further))):
        table.fail(
            head.lines[0],
            f"has {table.width} columns; name the node's and the label's, as in --columns 1,2, "
            "or quote a name or label that has a space",
        )
    return [0, 1]


def _plain_label(label: str) -> str:
    """Case, a full stop and the form of a letter or number mean nothing. Empty if the label is unknown."""
    plain = unicodedata.normalize("NFKC", unguarded(label)).lower().removesuffix(".")
    with contextlib.suppress(ValueError):
        plain = f"{float(plain.replace(',', '.')):.15g}"
    return "" if plain in _UNKNOWN else plain


def read_labels(path: FilePath, *, columns: Columns | None = None, skip: int | None = None) -> Labels:
    """Read ``node label`` rows, by the rules and with the options of an edge list in `read_graph`.

    A label that is empty, ``?`` or ``NA`` is unknown, and its row is left out.
    """
    with naming(path):
        table = Table(read_text(path), skip, "--label-")
        rows = table.read(table.chosen(_HEADINGS, columns, 2) or _columns_of_labels(table))
        rows = table.without_preamble(rows, 1)
        table.check_widths(rows)
        if len(nameless := np.flatnonzero(rows.codes[:, 0] == EMPTY)):
            table.fail(rows.lines[nameless[0]], "the node's name is missing")
        spellings = {code: _plain_label(rows.names[code]) for code in np.unique(rows.codes[:, 1]).tolist()}
        nodes = [unguarded(rows.names[code]) for code in rows.codes[:, 0].tolist()]
        wholes = list(itertools.takewhile(bool, map(as_whole, nodes)))
        labels, unknown = Labels(), []
        for line, node, code in zip(
            rows.lines.tolist(), wholes if len(wholes) == len(nodes) else nodes, rows.codes[:, 1].tolist(), strict=True
        ):
            if not (label := spellings[code]):
                unknown.append(line)
            elif labels.setdefault(node, label) != label:  # type: ignore[arg-type]
                table.fail(line, f"node {node!r} has both the labels {labels[node]!r} and {label!r}")  # type: ignore[index]
    labels.skipped = (*table.skipped, *some_lines(np.array(unknown), "unknown labels"))
    return labels


def _numbers(names: Collection[Hashable]) -> set[int] | None:
    texts = list(map(str, names))
    return set(map(int, texts)) if all(text.isdecimal() and len(text) < 19 for text in texts) else None


def _check_numbering(nodes: Collection[Hashable], named: Collection[Hashable], what: str) -> None:
    """Labels that are off by one name nearly the right nodes, and every one wrongly."""
    ours, theirs = _numbers(nodes), _numbers(named)
    if ours is None or theirs is None:
        return
    gapless = max(ours) - min(ours) + 1 == len(ours)
    for shift, beyond, lacking in ((1, max(ours) + 1, min(ours)), (-1, min(ours) - 1, max(ours))):
        by_the_ends = gapless and theirs - ours == {beyond} and lacking not in theirs and min(ours) == (shift < 0)
        if by_the_ends or all(node + shift in theirs for node in ours):
            raise InputError(
                f"{what} numbers its nodes from {min(theirs)} to {max(theirs)}, and the graph from {min(ours)} to "
                f"{max(ours)}: they seem to be off by one, so number both from the same start"
            )


def nodes_beyond(graph: SimpleGraph, named: Collection[Hashable], what: str) -> list[Hashable]:
    """The labelled nodes that the graph lacks. Raises `InputError` unless they can be isolated nodes.

    They can if all of the graph's nodes have labels, or if they are about as few as its degrees suggest.
    """
    known = set(graph.nodes)
    further = [node for node in named if node not in known]
    if not further or len(named) - len(further) == graph.n:
        return further
    unlabelled = {plain_spelling(node): node for node in graph.nodes if node not in named}
    for node in further:
        if (twin := unlabelled.get(plain_spelling(node))) is not None:
            raise InputError(f"{what} names the node {node!r}, which the graph spells {twin!r}; spell both alike")
    _check_numbering(graph.nodes, named, what)
    # Of Poisson degrees, the zeros are the ones squared over twice the twos.
    zeros, ones, twos = np.bincount(np.bincount(graph.edges.ravel(), minlength=graph.n), minlength=3)[:3].tolist()
    missing = 0 if zeros else min(ones**2 / (2 * twos + 1), 3 * graph.n)
    share = min(0.9, _FEW_SHARE + 1.5 * missing / (graph.n + missing))
    if len(further) == len(named) or len(further) > _FEW_NODES + share * len(named):
        raise InputError(
            f"{what} names {len(further):,} nodes such as {further[0]!r} that the graph lacks, and the graph has "
            f"{len(unlabelled):,} such as {next(iter(unlabelled.values()))!r} without a label"
        )
    return further
