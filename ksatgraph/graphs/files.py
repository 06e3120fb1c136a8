"""Reading a graph: telling its format, and handing it to the reader of that."""

import re
from pathlib import Path

from ksatgraph._support.errors import InputError, one_of, refuse_unused
from ksatgraph._support.files import MAX_FILE_BYTES, FilePath, naming, read_bytes, read_text
from ksatgraph.graphs import formats
from ksatgraph.graphs.edge_lists import read_edge_list
from ksatgraph.graphs.simple import SimpleGraph
from ksatgraph.graphs.tables import Columns

# networkx holds such a file as Python objects, which take many times its size.
MAX_MARKUP_BYTES = 100_000_000
FORMATS = {
    "edgelist": "an edge list",
    "bipartite": "a two-mode edge list",
    "adjlist": "an adjacency list",
    "matrix": "an adjacency matrix",
    "mtx": "Matrix Market",
    "pajek": "Pajek",
    "gml": "GML",
    "graphml": "GraphML",
    "gexf": "GEXF",
}
_SUFFIXES = {"xml": "graphml", "net": "pajek", "paj": "pajek", "mm": "mtx"} | {
    name: name for name in ("adjlist", "mtx", "pajek", "gml", "graphml", "gexf")
}
# How each format starts, for a file whose suffix says nothing.
_OPENINGS = {
    "mtx": r"\A\s*%%MatrixMarket",
    "pajek": r"^\*vertices\s+\d",
    "gexf": r"<gexf[\s>]",
    "graphml": r"<graphml[\s>]",
    "gml": r"^\s*graph\s*\[",
    "bipartite": r"\A%\s*bip\b",
    "adjlist": r"\A#.*\n# GMT ",
}
# Room for the comments and declarations that come before an opening.
_OPENING_CHARACTERS = 4096


def _format_of(path: FilePath, given: str | None) -> str | None:
    if given is not None:
        return one_of("format", _SUFFIXES.get(given.lower(), given.lower()), tuple(FORMATS))
    suffixes = [suffix.lower()[1:] for suffix in Path(path).suffixes[-2:]]
    packed = suffixes[-1:] in (["gz"], ["xz"], ["bz2"])
    return _SUFFIXES.get("".join(suffixes[: len(suffixes) - packed][-1:]))


def _opening(text: str) -> str | None:
    start = text[:_OPENING_CHARACTERS]
    flags = re.IGNORECASE | re.MULTILINE
    return next((name for name, pattern in _OPENINGS.items() if re.search(pattern, start, flags)), None)


def _by_library(path: FilePath, format: str, ids: bool) -> SimpleGraph:
    limit = MAX_FILE_BYTES if format == "mtx" else MAX_MARKUP_BYTES
    try:
        if format in ("graphml", "gexf"):
            data = bytes(read_bytes(path, limit))
            is_gexf = format == "gexf" or b"<gexf" in data[:_OPENING_CHARACTERS]
            return formats.read_gexf(data, ids) if is_gexf else formats.read_graphml(data)
        text = read_text(path, limit)
        if format in ("gml", "pajek"):
            return formats.read_gml(text, ids) if format == "gml" else formats.read_pajek(text, ids)
        plain = {"mtx": formats.read_matrix_market, "matrix": formats.read_adjacency_matrix}
        return plain.get(format, formats.read_adjacency_list)(text)
    except InputError:
        raise
    except formats.LIBRARY_ERRORS as error:
        raise InputError(f"is not valid {FORMATS[format].removeprefix('an ')}: {error}") from error


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    columns: Columns | None = None,
    skip: int | None = None,
    exact_names: bool = False,
    ids: bool = False,
) -> SimpleGraph:
    """Read a graph, perhaps compressed. Names are text, and ``skipped`` says which rows gave no node or edge.

    ``format`` is one of `FORMATS`; by default the suffix says, and any other file is an edge list. Of an edge list,
    ``columns`` are the two that hold the nodes, by name or number from 1, and perhaps a third whose 0 means no edge;
    ``skip`` lines are left out at the top; and ``exact_names`` takes names that look mistaken as they stand.
    GML, GEXF and Pajek nodes are named by their labels if those differ, and otherwise, or with ``ids``, by their ids.
    Raises `InputError`, with the line and the option that settles it, for a file that could mean two graphs.
    """
    format = _format_of(path, format)
    kind = f"on {FORMATS[format or 'edgelist']}"
    if format not in ("gml", "gexf", "pajek"):
        refuse_unused(kind, ids=ids)
    with naming(path):
        if format in (None, "edgelist", "bipartite"):
            text = read_text(path)
            format = format or _opening(text)
            if format not in (None, "edgelist", "bipartite"):
                raise InputError(f"starts like {FORMATS[format]}; give --format {format}, or else --format edgelist")
            graph = read_edge_list(text, columns, skip, exact_names, format == "bipartite")
        else:
            refuse_unused(kind, columns=columns, skip=skip, exact_names=exact_names)
            graph = _by_library(path, format, ids)
        if not graph.n:
            raise InputError("holds no nodes or edges")
    return graph
