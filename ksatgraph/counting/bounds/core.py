"""The weighted formula that is left once the trees that hang off the cycles are summed out, exactly."""

import math
from typing import NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, int64, kernel
from ksatgraph.formula.clauses import Clauses, literal_rows
from ksatgraph.graphs.adjacency import entries_of, group_by, row_of_entry, starts_of

ROUNDING = 2.0**-48
"""Far more than the relative error of a few arithmetic operations, logarithms and exponentials."""

_NEGLIGIBLE = 1e-100
_LIKELY_RANGE = 0.1, 0.9
_REMOVED_SHARE = 0.03


OUTLOOK_STEPS = 240

ENTRY = np.dtype([("floor", "f8"), ("row", "i4"), ("low", "u1"), ("high", "u1"), ("likely", "u1"), ("after", "u1")])
"""A literal in a clause: the clause's weight when violated, and how many literals follow, up to 255.

``low`` and ``high`` bound the chance that the literal is false in every smaller formula, and ``likely`` guesses
it, all in units of ``1 / OUTLOOK_STEPS``.
"""

LITERAL = np.dtype([("prior", "f8"), ("first", "i4"), ("state", "i4")])
"""A literal's weight when false, which adds up to 1 with its negation's, and where its clauses begin in ``holders``."""


class Core(NamedTuple):
    """What is read together lies together, since a large formula is read at random.

    A clause is named by the position of its first entry, and ``clauses`` lists these. The first ``m`` are the
    formula, which ends at ``end``; each later one is a hard unit clause that stands for a marginal. ``holders``
    has the clauses of each literal in increasing order.
    """

    m: int
    end: int
    clauses: np.ndarray
    entries: np.ndarray
    literals: np.ndarray
    holders: np.ndarray


@helper
def _log_total(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other))) if max(one, other) > -np.inf else -np.inf


@kernel
def _peel(
    starts: np.ndarray, rows: np.ndarray, owners: np.ndarray, protected: np.ndarray, log_false: np.ndarray, beta: float
) -> tuple:
    """Sum out each variable that is in one clause, and absorb each clause that has one variable left.

    ``log_false`` has the logarithm of each literal's weight when false, and changes in place. Return those of the
    clauses' weights, the entries that remain, and a bound on the change in log Z from rounding: all weights are
    positive, so one that is off by a factor changes Z by no more.
    """
    widths, alive = starts[1:] - starts[:-1], np.ones(len(rows), np.bool_)
    log_floors = np.full(len(widths), -float(beta))
    # The exclusive or of a node's remaining entries is the last one once the others have gone.
    degrees, variable_entry = np.zeros(len(protected), np.int32), np.zeros(len(protected), np.int32)
    clause_entry = np.zeros(len(widths), np.int32)
    for entry, row in enumerate(rows):
        degrees[row >> 1] += 1
        variable_entry[row >> 1] ^= entry
        clause_entry[owners[entry]] ^= entry
    pending = [
        int64(entry) for entry in range(len(rows)) if degrees[rows[entry] >> 1] == 1 or widths[owners[entry]] == 1
    ]
    slack = 0.0
    while pending:
        entry = pending.pop()
        row, clause = rows[entry], owners[entry]
        if not alive[entry] or (widths[clause] > 1 and protected[row >> 1]):
            continue
        sizes = 1 + abs(log_false[row]) + abs(log_false[row ^ 1])
        if widths[clause] == 1:
            log_false[row] += log_floors[clause]
        else:
            total = _log_total(log_false[row], log_false[row ^ 1])
            log_floors[clause] = min(0.0, _log_total(log_false[row ^ 1], log_false[row] + log_floors[clause]) - total)
        slack += ROUNDING * (sizes + abs(log_floors[clause]))
        alive[entry] = False
        widths[clause], clause_entry[clause] = widths[clause] - 1, clause_entry[clause] ^ entry
        degrees[row >> 1], variable_entry[row >> 1] = degrees[row >> 1] - 1, variable_entry[row >> 1] ^ entry
        if widths[clause] == 1:
            pending.append(int64(clause_entry[clause]))
        if degrees[row >> 1] == 1:
            pending.append(int64(variable_entry[row >> 1]))
    return log_floors, alive, slack


@kernel
def _centrality(starts: np.ndarray, rows: np.ndarray, gains: np.ndarray, reach: np.ndarray, n: int) -> np.ndarray:
    """How much influence passes through each clause. ``reach``, that of each entry on its variable, takes a step."""
    totals = np.ones(n)
    for entry, row in enumerate(rows):
        totals[row >> 1] += reach[entry]
    scores = np.zeros(len(gains))
    for clause, gain in enumerate(gains):
        whole = squares = 0.0
        for entry in range(starts[clause], starts[clause + 1]):
            reach[entry] = totals[rows[entry] >> 1] - reach[entry]
            whole, squares = whole + reach[entry], squares + reach[entry] ** 2
        for entry in range(starts[clause], starts[clause + 1]):
            reach[entry] = min(gain * (whole - reach[entry]), 1e6)
        scores[clause] = gain * (whole**2 - squares)
    return scores


def _order(starts: np.ndarray, rows: np.ndarray, floors: np.ndarray, n: int) -> np.ndarray:
    """The clauses that carry most influence last, so that the terms of the others see a formula without them."""
    gains = (1 - floors) * 0.5 ** np.minimum(np.diff(starts) - 1, 100)
    reach, remaining, batches = np.zeros(len(rows)), np.arange(len(floors)), []
    for _ in range(3):
        _centrality(starts, rows, gains, reach, n)
    size = math.ceil(_REMOVED_SHARE * len(floors))
    while len(remaining) > size:
        ranked = np.argpartition(_centrality(starts, rows, gains, reach, n)[remaining], -size)
        batches.append(remaining[ranked[-size:]])
        remaining, gains[batches[-1]] = remaining[ranked[:-size]], 0
    return np.concatenate([remaining, *reversed(batches)])


def _entries(rows: np.ndarray, floors: np.ndarray, priors: np.ndarray, real: int) -> np.ndarray:
    """Each other clause of a variable weighs between its floor and 1. Only the first ``real`` entries are clauses."""
    counted = np.arange(len(rows)) < real
    logarithms = np.log(np.maximum(floors, _NEGLIGIBLE)) * counted
    hard = (floors < _NEGLIGIBLE) & counted
    sums, zeros = np.bincount(rows, logarithms, len(priors)), np.bincount(rows, hard, len(priors))
    slack = ROUNDING * (1 + np.bincount(rows, minlength=len(priors))) * (1 - sums)
    false, true = np.maximum(priors[rows], _NEGLIGIBLE), np.maximum(priors[rows ^ 1], _NEGLIGIBLE)
    least_false = priors[rows] * np.exp(sums[rows] - logarithms - slack[rows]) * (zeros[rows] == hard)
    least_true = priors[rows ^ 1] * np.exp(sums[rows ^ 1] - slack[rows ^ 1]) * (zeros[rows ^ 1] == 0)
    low = np.where(least_false > _NEGLIGIBLE, least_false / (least_false + true) * (1 - ROUNDING), 0)
    high = np.minimum(false / (false + least_true) * (1 + ROUNDING), 1)
    entries = np.zeros(len(rows), ENTRY)
    entries["floor"], entries["row"], entries["likely"] = floors, rows, OUTLOOK_STEPS * np.clip(false, *_LIKELY_RANGE)
    entries["low"], entries["high"] = np.floor(OUTLOOK_STEPS * low), np.ceil(OUTLOOK_STEPS * high)
    return entries


def peel(clauses: Clauses, log_weights: np.ndarray | None, beta: float, asked: np.ndarray) -> tuple[Core, float, float]:
    """The core, the logarithm of the factor taken out, and a bound on that logarithm's error.

    ``asked`` are the positions of variables whose marginals are wanted; they stay in the core.
    """
    rows, owners, protected = literal_rows(clauses.literals), row_of_entry(clauses.starts), np.zeros(clauses.n, bool)
    protected[asked] = True
    log_false = np.zeros(2 * clauses.n) if log_weights is None else log_weights[:, ::-1].flatten()
    log_floors, alive, slack = _peel(clauses.starts, rows, owners, protected, log_false, beta)
    totals = np.logaddexp(log_false[0::2], log_false[1::2])
    slack += ROUNDING * float(clauses.n + np.abs(log_false).sum() + np.abs(log_floors[log_floors > -np.inf]).sum())
    rows, widths = rows[alive], np.bincount(owners[alive], minlength=clauses.m)
    protected[rows >> 1] = True
    number, variables = np.cumsum(protected, dtype=np.int32) - 1, np.flatnonzero(protected)
    rows, starts, floors = (
        2 * number[rows >> 1] + (rows & 1),
        starts_of(widths[widths > 0]),
        np.exp(log_floors[widths > 0]),
    )
    order = _order(starts, rows, floors, len(variables))
    starts, entries = entries_of(starts, order)
    holder_starts, positions = group_by(rows[entries], 2 * len(variables))
    priors = np.exp(log_false.reshape(-1, 2)[variables] - totals[variables, None]).ravel()
    all_starts = np.r_[starts, starts[-1] + 1 + np.arange(len(asked), dtype=np.int32)]
    all_rows, all_floors = np.r_[rows[entries], 2 * number[asked]], np.r_[floors[order], np.zeros(len(asked))]
    widths = np.diff(all_starts)
    records, literals = (
        _entries(all_rows, np.repeat(all_floors, widths), priors, len(entries)),
        np.zeros(len(holder_starts), LITERAL),
    )
    records["after"] = np.minimum(np.repeat(all_starts[1:], widths) - 1 - np.arange(len(records)), 255)
    literals["prior"][:-1], literals["first"] = priors, holder_starts
    core = Core(len(order), len(entries), all_starts[:-1], records, literals, starts[row_of_entry(starts)[positions]])
    return core, math.fsum(totals), slack
