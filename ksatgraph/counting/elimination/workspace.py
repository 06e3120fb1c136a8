"""What the kernels of the executor work on: steps, tables, and the arithmetic in which they are multiplied."""

from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper

STEP = np.dtype([(name, np.int64) for name in ("product", "one", "other", "product_mask", "one_mask", "other_mask")])
"""Multiply the tables in the slots ``one`` and ``other``, and sum out the indices that ``product`` lacks.

All tables of a program order their indices alike. So the indices of a step, its *bag*, can be numbered from 0, a mask
says which of them a table has, and extracting those bits from an assignment of the bag gives the entry's position.
"""

STATE = np.dtype([(name, float) for name in ("exponent", "high", "low", "noise")])
"""What is known of a table of floats. It stands for its entries times ``2 ** exponent``. No entry is above
``high``, no positive one is below ``low``, and underflow has changed none by more than ``noise``."""

FLOATS, LOGARITHMS, RESIDUES = range(3)
"""The kinds of arithmetic. Residues are held in doubles, and centred on zero."""

EXACT_TERMS, PRIME_LIMIT = 128, 16_700_000
"""A residue plus this many products of two residues stays below 2**53, so doubles hold it exactly."""


class Arithmetic(NamedTuple):
    kind: int
    prime: float = 1.0


class Workspace(NamedTuple):
    """The tables of a program, each at its slot's offset, and one thread's scratch arrays for `tiles`."""

    tables: np.ndarray
    offsets: np.ndarray
    state: np.ndarray
    arithmetic: int
    prime: float
    scratch: np.ndarray
    strides: np.ndarray


@helper
def bag_of(step: np.void) -> int:
    return step["one_mask"] | step["other_mask"]


@helper
def reduced(value: float, prime: float) -> float:
    return value - prime * np.rint(value / prime)
