"""Writing a smooth circuit in c2d's format, which lists literals, conjunctions and disjunctions, the root last."""

from typing import IO

import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph.counting.circuits.circuit import FREE, LITERAL, NODE, TAG, TAG_BITS, Circuit
from ksatgraph.formula.dimacs_bytes import put_number

_L, _A, _O, _LINE_FEED, _SPACE = b"LAO\n "
# The text of so many takes up to 50 MB, and the budget is checked between writes.
_NUMBERS_PER_WRITE = 2**22
_UNUSED = -1
# What a cursor counts.
_NUMBERS, _LINES, _ARCS = range(3)


def extended(circuit: Circuit, variables: np.ndarray, values: np.ndarray) -> Circuit:
    """The circuit of a residual, over the original's variables: a new root adds the fixed and the free ones."""
    kinds, subjects = circuit.items & TAG, circuit.items >> TAG_BITS
    subjects[kinds == FREE] = variables[subjects[kinds == FREE]]
    subjects[kinds == LITERAL] = 2 * variables[subjects[kinds == LITERAL] >> 1] + (subjects[kinds == LITERAL] & 1)
    others = np.delete(np.arange(len(values)), variables)
    fixed = (2 * others + (values[others] < 0)) << TAG_BITS | LITERAL
    root = np.r_[
        np.where(values[others] == 0, others << TAG_BITS | FREE, fixed), len(circuit.nodes) - 2 << TAG_BITS | NODE
    ]
    items = np.r_[subjects << TAG_BITS | kinds, root].astype(np.int32)
    nodes, branches = np.r_[circuit.nodes, circuit.nodes[-1] + 1], np.r_[circuit.branches, len(items)]
    return Circuit(nodes.astype(np.int32), branches.astype(np.int32), items)


@kernel
def _living(circuit: Circuit) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that the root needs, and the branches that have a model."""
    nodes, branches, items = circuit
    true = np.zeros(len(nodes) - 1, np.bool_)
    alive = np.ones(len(branches) - 1, np.bool_)
    for node in range(len(true)):
        for branch in range(nodes[node], nodes[node + 1]):
            for item in items[branches[branch] : branches[branch + 1]]:
                alive[branch] &= item & TAG != NODE or true[item >> TAG_BITS]
            true[node] |= alive[branch]
    needed = np.zeros(len(true), np.bool_)
    needed[-1] = True
    for node in range(len(true) - 1, -1, -1):
        for branch in range(nodes[node], nodes[node + 1]):
            for item in items[branches[branch] : branches[branch + 1]]:
                if item & TAG == NODE and needed[node] and alive[branch]:
                    needed[item >> TAG_BITS] = True
    return needed, alive


@helper
def _emit(numbers: np.ndarray, cursor: np.ndarray, letter: int, head: int, children: np.ndarray) -> int:
    """Add a line as minus its letter, a head unless it is a conjunction, and its children. Return its number."""
    at = cursor[_NUMBERS]
    numbers[at] = -letter
    numbers[at + 1] = head
    at += 1 + (letter != _A)
    if letter != _L:
        numbers[at] = len(children)
        for position, child in enumerate(children):
            numbers[at + 1 + position] = child
        at += 1 + len(children)
    cursor[_NUMBERS] = at
    cursor[_LINES] += 1
    cursor[_ARCS] += len(children)
    return cursor[_LINES] - 1


@kernel
def _lines(circuit: Circuit, n: int, needed: np.ndarray, alive: np.ndarray) -> tuple[np.ndarray, int, int]:
    """All lines as numbers, a literal as its row; and how many lines and arcs there are.

    Each node becomes a disjunction of conjunctions, unless it has only one of either. A literal or a free variable gets
    its line at first use, and the ``of_`` arrays remember it. The format asks which variable a disjunction decides: it
    is one whose two literals were both ``seen_in`` the node.
    """
    nodes, branches, items = circuit
    numbers = np.empty(len(items) + 3 * len(branches) + 3 * len(nodes) + 9 * n + 4, np.int32)
    cursor = np.zeros(3, np.int64)
    of_literal = np.full(2 * n, _UNUSED)
    of_free = np.full(n, _UNUSED)
    of_node = np.empty(len(nodes), np.int64)
    children = np.empty(np.diff(branches).max() + 1, np.int64)
    options = np.empty(np.diff(nodes).max(), np.int64)
    seen_in = np.full(2 * n, _UNUSED)
    for node in np.flatnonzero(needed):
        count = decided = 0
        for branch in range(nodes[node], nodes[node + 1]):
            own = items[branches[branch] : branches[branch + 1] if alive[branch] else 0]
            for position, item in enumerate(own):
                kind, subject = item & TAG, item >> TAG_BITS
                first, last = (
                    (subject, subject + 1) if kind == LITERAL else (2 * subject, 2 * subject + 2 * (kind == FREE))
                )
                for literal in range(first, last):
                    if of_literal[literal] == _UNUSED:
                        of_literal[literal] = _emit(numbers, cursor, int64(_L), literal, children[:0])
                if kind == FREE and of_free[subject] == _UNUSED:
                    of_free[subject] = _emit(numbers, cursor, int64(_O), subject + 1, of_literal[first:last])
                if kind == LITERAL:
                    decided = (subject >> 1) + 1 if seen_in[subject ^ 1] == node else decided
                    seen_in[subject] = node
                children[position] = (of_literal if kind == LITERAL else of_free if kind == FREE else of_node)[subject]
            if alive[branch]:
                is_alias = len(own) == 1 and node < len(needed) - 1
                options[count] = (
                    children[0] if is_alias else _emit(numbers, cursor, int64(_A), int64(0), children[: len(own)])
                )
                count += 1
        of_node[node] = (
            options[0] if count == 1 else _emit(numbers, cursor, int64(_O), decided * (count == 2), options[:count])
        )
    return numbers[: cursor[_NUMBERS]], cursor[_LINES], cursor[_ARCS]


@kernel
def _text(numbers: np.ndarray, first: int, last: int) -> np.ndarray:
    """Some of the numbers, with each line's end before its letter. It is filled from the end, as digits come."""
    text = np.empty(12 * (last - first), np.uint8)
    position = len(text)
    for entry in range(last - 1, first - 1, -1):
        number = int64(numbers[entry])
        if number < 0:
            text[position - 2] = _LINE_FEED
            text[position - 1] = -number
            position -= 2
        else:
            is_literal = numbers[entry - 1] == -_L
            position = (
                put_number(text, position, ((number >> 1) + 1) * (1 - 2 * (number & 1)) if is_literal else number) - 1
            )
            text[position] = _SPACE
    return text[position:]


def write_c2d(circuit: Circuit, n: int, file: IO[bytes], budget: Budget) -> None:
    numbers, lines, arcs = _lines(circuit, n, *_living(circuit))
    file.write(f"nnf {lines} {arcs} {n}".encode())
    for first in range(0, len(numbers), _NUMBERS_PER_WRITE):
        budget.check()
        file.write(_text(numbers, first, min(first + _NUMBERS_PER_WRITE, len(numbers))).data)
    file.write(b"\n")
