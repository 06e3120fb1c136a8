"""Graphs and node labels in files: edge lists, GML and GraphML."""

import contextlib
import io
import re
import warnings
from array import array
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np

from ksatgraph._support.errors import InputError, whole
from ksatgraph._support.files import FilePath, display_name, read_bytes, writing
from ksatgraph.graphs.records import read_records
from ksatgraph.graphs.simple import MAX_EDGES, MAX_NODES, SimpleGraph

MAX_MARKUP_BYTES = 100_000_000
_ROWS_PER_WRITE = 2**16
_EDGE_HEADINGS = (
    {
        "source",
        "src",
        "from",
        "u",
        "i",
        "node1",
        "nodea",
        "id1",
        "fromnodeid",
        "sourceid",
        "vertex1",
        "v1",
        "tail",
        "start",
    },
    {
        "target",
        "dst",
        "dest",
        "destination",
        "to",
        "v",
        "j",
        "node2",
        "nodeb",
        "id2",
        "tonodeid",
        "targetid",
        "vertex2",
        "v2",
        "head",
        "end",
    },
)
_LABEL_HEADINGS = (
    {"node", "nodes", "id", "nodeid", "name", "vertex"},
    {"label", "labels", "group", "class", "community", "block", "value", "cluster", "side", "truth"},
)
_UNKNOWN_LABELS = {"", "?", "na", "n/a", "nan", "null"}


def _read_edge_list(path: FilePath) -> SimpleGraph:
    positions: defaultdict[str, int] = defaultdict()
    positions.default_factory = positions.__len__
    ends = array("i")
    for line, one, other in read_records(path, _EDGE_HEADINGS):
        ends.append(positions[one])
        ends.append(positions[other or one])
        if line % _ROWS_PER_WRITE == 0:
            whole(f"{display_name(path)}: the number of edges", len(ends) // 2, 0, MAX_EDGES)
            whole(f"{display_name(path)}: the number of nodes", len(positions), 0, MAX_NODES)
    positions.default_factory = None
    return SimpleGraph.of(list(positions), np.frombuffer(ends, np.int32).reshape(-1, 2))


def _read_markup(path: FilePath, is_gml: bool, ids: bool) -> SimpleGraph:
    contents = read_bytes(path, MAX_MARKUP_BYTES)
    try:
        if is_gml:
            text = contents.decode("utf-8-sig", "replace").encode("ascii", "xmlcharrefreplace").decode()
            # networkx refuses repeated edges unless the file declares them.
            graph = nx.parse_gml(re.sub(r"(?m)(^|\s)graph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label=None)
        else:
            with warnings.catch_warnings(action="ignore"):
                graph = nx.read_graphml(io.BytesIO(contents.strip()))
    except (nx.NetworkXError, ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{display_name(path)}: is not valid {'GML' if is_gml else 'GraphML'}: {error}") from error
    simple, labels = (
        SimpleGraph.from_networkx(graph),
        [str(label) for _, label in graph.nodes(data="label") if label is not None],
    )
    by_label = is_gml and not ids and len(set(labels)) == simple.n
    return SimpleGraph(labels if by_label else list(map(str, graph)), simple.edges)


def read_graph(path: FilePath, *, ids: bool = False) -> SimpleGraph:
    """Read GML (``.gml``), GraphML (``.graphml``, ``.xml``) or else an edge list, perhaps compressed. Names are text.

    GML nodes are named by their labels if those are distinct, and otherwise, or with ``ids``, by their ids.
    """
    suffixes = {suffix.lower() for suffix in Path(path).suffixes[-2:]}
    graph = (
        _read_markup(path, ".gml" in suffixes, ids)
        if suffixes & {".gml", ".graphml", ".xml"}
        else _read_edge_list(path)
    )
    if not graph.n:
        raise InputError(f"{display_name(path)}: holds no nodes or edges")
    return graph


def read_labels(path: FilePath) -> dict[str, str]:
    """Read ``node label`` rows. A label that is empty, ``?`` or ``NA`` is unknown, and its row is left out."""
    labels: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, node, label in read_records(path, _LABEL_HEADINGS):
        if label not in spellings:
            plain = label.lower()
            with contextlib.suppress(ValueError):
                plain = f"{float(plain.replace(',', '.')):.15g}"
            spellings[label] = "" if plain in _UNKNOWN_LABELS else spellings.setdefault(plain, plain)
        if (known := spellings[label]) and labels.setdefault(node, known) != known:
            raise InputError(
                f"{display_name(path)}, line {line}: node {node!r} has both the labels {labels[node]!r} and {known!r}"
            )
    return labels


def write_pairs(path: FilePath, pairs: np.ndarray) -> None:
    """Write one line for each row of two whole numbers."""
    with writing(path) as file:
        for first in range(0, len(pairs), _ROWS_PER_WRITE):
            numbers = pairs[first : first + _ROWS_PER_WRITE].ravel().tolist()
            file.write(b"%d %d\n" * (len(numbers) // 2) % tuple(numbers))
