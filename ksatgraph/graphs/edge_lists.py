"""Edge lists, and the signs by which a table shows that it is something else."""

import itertools
import re

import numpy as np

from ksatgraph._support.errors import InputError
from ksatgraph.graphs.cells import EMPTY, Rows
from ksatgraph.graphs.names import as_whole, has_lost_digits, is_fraction, is_number, spelt_alike, unguarded
from ksatgraph.graphs.simple import SimpleGraph
from ksatgraph.graphs.tables import Columns, Table, some_lines

_HEADINGS = (
    "source src sourceid sourcenode fromnodeid fromnode from node1 nodea id1 vertex1 v1 u i tail start",
    "target dst dest destination targetid targetnode tonodeid tonode to node2 nodeb id2 vertex2 v2 v j head end",
)
_COMPARED_COLUMNS = 4
_MOSTLY, _FEWEST_LISTED = 0.95, 5
_DEBRIS = re.compile(r"^[(\[{][^)\]}]*$|^[^(\[{]*[)\]}][,;]?$|^(:?--+:?|->|\*\w+)$|^(node|edge)def>")
_LIST, _BRACKETS = re.compile(r"['\s,;|]+"), "[](){}'"
_EXACT = "--exact-names reads every name as it stands"


def _columns_of_nodes(table: Table) -> tuple[list[int], bool]:
    """The two that are taken if none are given, and whether the header says so."""
    if table.header:
        usual = [column for names in _HEADINGS for column in table.header.find(names)[:1]]
        if len(set(usual)) == 2:
            return usual, True
        if table.header.indexed and table.width > 2:
            return [1, 2], table.width == 3
    return [0, 1], table.width <= 2


def _further_columns(table: Table, first: int, most: int) -> list[int]:
    """Those after the two that could hold nodes, as weights with a point cannot."""
    head = table.head
    return [
        column
        for column in range(first, min(table.width, most))
        if not any(
            is_fraction(name) and not as_whole(name) for name in itertools.compress(head.names, head.uses(column))
        )
    ]


def _check_not_matrix(table: Table, rows: Rows) -> None:
    """A matrix is square, but for its names, and has few values or zeros down a diagonal that ends in its corner."""
    if (width := table.width) < 3 or len(rows) < 3:
        return
    last = [table.head.cells(row) for row in range(len(table.head))[-3:]]
    hollow = all(len(cells) == width and _is_zero(cells[place]) for place, cells in enumerate(last, -len(last)))
    square = width - 1 <= len(rows) <= width + 1 and (width > 5 or hollow)
    numeric = all(is_number(cell) or cell.lower() in ("", "true", "false") for cells in last for cell in cells[1:])
    if numeric and (square or (np.count_nonzero(rows.uses(0, 1)) <= 2 and len(rows) > 3)):
        table.fail(rows.lines[0], "may start an adjacency matrix; give --format matrix, or --columns 1,2 for edges")


def _check_columns(table: Table, rows: Rows, columns: list[int]) -> None:
    """The two columns of an edge list share their names. Others that share them as well, or better, are suspect."""
    advice = "name the nodes' two with --columns {},{}, or quote names with spaces, or give --format adjlist for lists"
    used = [rows.uses(place) for place in range(len(columns))]
    shared = {
        (columns[one] + 1, columns[other] + 1): np.count_nonzero(used[one] & used[other])
        / (np.count_nonzero(used[one] | used[other]) or 1)
        for one, other in itertools.combinations(range(len(columns)), 2)
    }
    usual = shared.pop(next(iter(shared)))
    if not shared:
        return
    best = max(shared, key=shared.__getitem__)
    start = [rows.names[code] for code in rows.codes[:100, 0].tolist()]
    numbering = len(start) > 3 and all(map(str.isdecimal, start)) and set(np.diff(np.array(start, float))) == {1}
    keyed = np.count_nonzero(used[0]) == len(rows) > 3 and not (used[0] & used[1]).any()
    constant = len(rows) > 3 and np.count_nonzero(used[1]) == 1 < np.count_nonzero(used[2])
    ragged = (
        len(np.unique(rows.widths[rows.widths > 1])) > 1 and (used[2] & (used[0] | used[1])).any() and not table.header
    )
    apart = not usual and not table.header and not all(map(is_number, itertools.compress(rows.names, used[2])))
    if numbering or keyed:
        table.fail(rows.lines[0], f"its first column may only number the rows; {advice.format(2, 3)}")
    if constant or ragged or apart or (len(rows) > 4 and shared[best] > min(0.6, max(0.2, 2 * usual))):
        table.fail(rows.lines[0], f"more than two of its columns may hold nodes; {advice.format(*best)}")


def _check_not_all_pairs(table: Table, rows: Rows, columns: list[int]) -> None:
    """A matrix that was melted lists the pairs without an edge too, with a 0 in its last column."""
    last, head, n = table.width - 1, table.head, np.count_nonzero(rows.uses(0, 1))
    if not (max(columns[:2]) < last < head.codes.shape[1] and n > 3 and len(rows) >= n * (n - 1) / 2):
        return
    if any(map(_is_zero, itertools.compress(head.names, head.uses(last)))):
        pair = f"--columns {columns[0] + 1},{columns[1] + 1}"
        table.fail(
            rows.lines[0], f"a 0 may mean no edge; {pair},{last + 1} leaves those rows out, and {pair} keeps them"
        )


def _is_zero(name: str) -> bool:
    return (is_number(name) and not float(name.replace(",", "."))) or name.lower() in ("", "false")


def _check_no_counts(table: Table, rows: Rows) -> None:
    """Many programs write the numbers of nodes and edges first."""
    cells = (
        table.head.cells(min(int(table.head.lines.searchsorted(rows.lines[0])), len(table.head) - 1))
        if len(table.head)
        else []
    )
    if len(rows) < 3 or not cells or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return
    numbers, edges = list(map(int, cells)), len(rows) - 1
    used = rows[1:].uses(0, 1)
    nodes = np.count_nonzero(used)
    if len(numbers) == 1:
        counts = bool(numbers[0] >= nodes - 1)
    else:
        roomy = nodes <= min(numbers) <= 2 * nodes and not used[rows.codes[0, 1]] and numbers[1] > 1.1 * numbers[0]
        counts = bool(roomy) or any(
            m in (edges, edges / 2) and n >= nodes for n, m in (numbers[:2], numbers[1::-1], numbers[-2:])
        )
    if counts:
        line = rows.lines[0]
        table.fail(line, f"may give the graph's size; --skip {line} leaves it out, and --skip {line - 1} reads it")


def _check_no_list_of_nodes(table: Table, rows: Rows) -> None:
    """Some formats first give each node a row with its label, and then the edges."""
    first, second = rows.codes[:, 0], rows.codes[:, 1]
    listed = int(np.argmax(np.bincount(rows.codes[:, :2].ravel())[second] > 1))
    if (
        _FEWEST_LISTED <= listed < len(rows)
        and len(np.unique(first[:listed])) == listed
        and np.isin(rows.codes[listed:, :2], first[:listed]).all()
    ):
        line = rows.lines[listed] - 1
        table.fail(rows.lines[0], f"may start a list of nodes; --skip {line} leaves that out, and --skip 0 reads it")


def _check_names(table: Table, rows: Rows, codes: np.ndarray, names: list[str]) -> None:
    """Refuse names that are more likely debris, lists or misspellings than nodes."""

    def fail(name: str, cause: str) -> None:
        row = (rows.codes[:, :2] == codes[names.index(name)]).any(axis=1).argmax()
        table.fail(rows.lines[row], f"{cause}; {_EXACT}")

    text = [name for name in names if not is_number(name)]
    if text and len(text) <= (1 - _MOSTLY) * len(names):
        fail(text[0], f"{text[0]!r} stands among numbers, so it may be a missing value or a remark")
    for name in filter(_DEBRIS.search, text):
        fail(name, f"{name!r} looks like a piece of another format, or of a name that needs quotes")
    known, several = set(names), [name for name in text if _LIST.search(name)]
    lists = [
        name
        for name in several
        if all(part in known or part.isdecimal() for part in _LIST.split(name.strip(_BRACKETS)))
    ]
    if 2 * len(lists) > len(several) and (len(lists) > 1 or len(lists) == len(text)):
        fail(lists[0], f"{lists[0]!r} may be a list of nodes, which --format adjlist reads")
    for name in filter(has_lost_digits, names):
        fail(name, f"{name!r} may be a long number whose last digits a spreadsheet dropped")
    # One pair such as 7 and 007, or a and A, is taken to be meant.
    alike = spelt_alike(names)
    if len(alike) > 1 or (alike and len({name.lower().lstrip("0") for name in alike[0]}) > 1):
        fail(alike[0][1], f"{alike[0][0]!r} and {alike[0][1]!r} may be one node")


def _named(table: Table, rows: Rows, exact: bool) -> tuple[list[str], np.ndarray]:
    """The nodes, and the position among them of each code. Whole numbers are one node however they are written."""
    codes = np.flatnonzero(rows.uses(0, 1))
    names, positions = [rows.names[code] for code in codes.tolist()], np.zeros(len(rows.names), np.int32)
    # The usual file has only digits, which is quick to see.
    if (joined := "\n".join(["", *names])).replace("\n", "").isdecimal() and not re.search(r"\n0\d", joined):
        positions[codes] = np.arange(len(codes))
        return names, positions
    names = list(map(unguarded, names))
    if not exact:
        wholes = list(itertools.takewhile(bool, map(as_whole, names)))
        names = wholes if len(wholes) == len(names) else names  # type: ignore[assignment]
    distinct = dict(zip(names, codes.tolist(), strict=True))
    if not exact:
        _check_names(table, rows, np.array(list(distinct.values())), list(distinct))
    position = {name: place for place, name in enumerate(distinct)}
    positions[codes] = list(map(position.__getitem__, names))
    return list(distinct), positions


def _rows_of_edges(table: Table, columns: Columns | None) -> tuple[Rows, np.ndarray]:
    """The rows, with the nodes in their first two places, and which of them are edges."""
    if chosen := table.chosen(_HEADINGS, columns, 3):
        places, sure = chosen, True
    else:
        places, sure = _columns_of_nodes(table)
        places += [] if sure else _further_columns(table, places[1] + 1, places[0] + _COMPARED_COLUMNS)
    rows = table.without_preamble(table.read(places), 2)
    if chosen is None and (not sure or table.width > 5):
        _check_not_matrix(table, rows)
    if len(rows) and not (table.header or table.trusted):
        _check_no_counts(table, rows)
    if len(rows) and not table.trusted:
        _check_no_list_of_nodes(table, rows)
    table.check_widths(rows, ", or give --format adjlist for lists of neighbours")
    if chosen is None:
        _check_not_all_pairs(table, rows, places)
    if not sure and len(rows):
        _check_columns(table, rows, places)
    paired = rows.codes[:, 1] != EMPTY
    if chosen and len(chosen) == 3:
        absent = np.fromiter(map(_is_zero, rows.names), bool, len(rows.names))[rows.codes[:, 2]]
        table.skipped += some_lines(rows.lines[absent & paired], "a weight of 0")
        paired &= ~absent
    if len(nameless := np.flatnonzero(rows.codes[:, 0] == EMPTY)):
        table.fail(rows.lines[nameless[0]], "the first node's name is missing")
    if len(halves := np.flatnonzero((rows.codes[:, 1] == EMPTY) & (rows.widths > 1 + max(places[:2])))):
        table.fail(rows.lines[halves[0]], "the second node's name is missing; a row of totals is no edge")
    return rows, paired


def read_edge_list(
    text: str, columns: Columns | None, skip: int | None, exact_names: bool, two_mode: bool
) -> SimpleGraph:
    """A row with one name is an isolated node. With ``two_mode``, each column names nodes of its own."""
    table = Table(text, skip)
    rows, paired = _rows_of_edges(table, columns)
    if not len(rows):
        raise InputError("holds no nodes or edges")
    names, positions = _named(table, rows, exact_names)
    ends = positions[rows.codes[:, :2]]
    if two_mode:
        ends[:, 1] = np.where(rows.codes[:, 1] != EMPTY, ends[:, 1] + len(names), ends[:, 0])
        present, ends = np.unique(ends, return_inverse=True)
        names = [f"{'right' if node >= len(names) else 'left'}_{names[node % len(names)]}" for node in present.tolist()]
    graph = SimpleGraph.of(names, ends if paired.all() else ends[paired])
    return graph.skipping(table.skipped)
