"""Look-ahead: unit propagation from both values of up to 128 variables at once.

Each literal has 256 bits, one for each *probe*, which say where it is implied. Probe ``2 j`` assumes that candidate
``j`` is true, and probe ``2 j + 1`` that it is false. A sweep over the clauses propagates in all probes together: a
literal is implied wherever the rest of its clause is false. A probe fails if it implies a literal and its negation.
A literal that both probes of a candidate imply, or one while the other fails, holds in every model, and is then set
in all probes. Bits are only ever set, so failed literals need no restart, and sweeps go on until nothing changes.
"""

from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.memory import aligned_empty
from ksatgraph._support.simd import any_bit, halved, load_quad, raw, splat_octet, splat_quad, store
from ksatgraph.counting.branching.frames import (
    END,
    TRUE,
    UNSET,
    VARIABLES,
    Marks,
    for_each_width,
    new_marks,
    restrict,
    span,
)
from ksatgraph.counting.branching.scores import WORDS, Scores, new_scores, shortlist

NO_MODEL, EVERY_PROBE = -1, -1
_EVEN_BITS = 0x5555555555555555


class Probes(NamedTuple):
    """``implied`` has the bits of each literal, and ``candidates`` the variables that are probed."""

    implied: np.ndarray
    candidates: np.ndarray
    scores: Scores
    marks: Marks


def new_probes(n: int, m: int) -> Probes:
    return Probes(
        implied=aligned_empty(2 * n * WORDS, np.int64),
        candidates=np.zeros(n + 1, np.int32),
        scores=new_scores(n),
        marks=new_marks(n, m),
    )


@for_each_width
def _sweep(stack: Any, start: int, end: int, width: int, implied: Any, news: Any) -> Any:
    """Propagate through some clauses. ``news`` collects the probes in which a bit was set."""
    ones = splat_quad(int64(-1))
    while start < end:
        if width <= 4:
            for place in range(width):
                forced = ones
                for other in range(width):
                    if other != place:
                        forced = forced & load_quad(implied, WORDS * (stack[start + other] ^ 1))
                news = news | _imply(implied, stack[start + place], forced)
        else:
            # The probes in which no literal, and at most one, is still open.
            none_open = one_open = ones
            for place in range(width):
                false = load_quad(implied, WORDS * (stack[start + place] ^ 1))
                none_open, one_open = none_open & false, (one_open & false) | none_open
            for place in range(width if any_bit(one_open) else 0):
                false = load_quad(implied, WORDS * (stack[start + place] ^ 1))
                news = news | _imply(implied, stack[start + place], (one_open & (false ^ ones)) | none_open)
        start += width + 1
    return news


@inlined
def _imply(implied: Any, literal: int, probes: Any) -> Any:
    """Set a literal in some probes. Return those where that is new."""
    old = load_quad(implied, WORDS * literal)
    store(implied, WORDS * literal, old | probes)
    return (old | probes) ^ old


@helper
def look_ahead(stack: Any, frame: int, probes: Probes, offered: int) -> tuple[int, int, int]:
    """Probe the best of the first ``offered`` candidates.

    Return how many those are, or `NO_MODEL`; the number of literals that every model has; and that of sweeps.
    """
    implied, candidates = raw(probes.implied), raw(probes.candidates)
    first, last = span(stack, frame, VARIABLES)
    zeros, ones, even = splat_quad(int64(0)), splat_quad(int64(-1)), splat_quad(int64(_EVEN_BITS))
    count = shortlist(stack, frame, probes.scores, candidates, offered)
    for position in range(first, last):
        store(implied, 2 * WORDS * stack[position], splat_octet(int64(0)))
    for probe in range(2 * count):
        implied[WORDS * (2 * candidates[probe >> 1] + (probe & 1)) + (probe >> 6)] = 1 << (probe & 63)
    sweeps = 0
    failed = zeros
    while True:
        news = _sweep(stack, frame, implied, zeros)
        sweeps += 1
        for position in range(first, last):
            at = 2 * WORDS * stack[position]
            failed = failed | (load_quad(implied, at) & load_quad(implied, at + WORDS))
        # `halved` moves the bit of probe 2 j + 1 onto that of 2 j, so this asks if both probes of a candidate fail.
        if any_bit(failed & halved(failed) & even):
            return NO_MODEL, 0, sweeps
        alive = failed ^ ones
        certain = 0
        if any_bit(failed) or not any_bit(news):
            for position in range(first, last):
                for literal in range(2 * stack[position], 2 * stack[position] + 2):
                    holds = load_quad(implied, WORDS * literal) | failed
                    if any_bit(holds & halved(holds) & even):
                        news = news | _imply(implied, literal, ones)
                        certain += 1
        if not any_bit(news & alive):
            return count, certain, sweeps


@helper
def follow(stack: Any, frame: int, probes: Probes, probe: int, child: int) -> int:
    """Write at ``child`` the frame that a probe leaves, or what `EVERY_PROBE` agrees on. Return where it ends."""
    implied, marks = raw(probes.implied), raw(probes.marks.literals)
    ones = splat_quad(int64(-1))
    for position in range(*span(stack, frame, VARIABLES)):
        literal = 2 * stack[position]
        if probe == EVERY_PROBE:
            true = int64(not any_bit(load_quad(implied, WORDS * literal) ^ ones))
            false = int64(not any_bit(load_quad(implied, WORDS * (literal + 1)) ^ ones))
        else:
            true = implied[WORDS * literal + (probe >> 6)] >> (probe & 63) & 1
            false = implied[WORDS * (literal + 1) + (probe >> 6)] >> (probe & 63) & 1
        unset = 1 - true - false
        marks[literal], marks[literal + 1] = TRUE * true + UNSET * unset, TRUE * false + UNSET * unset
    restrict(stack, frame, child, probes.marks)
    return child + stack[child + END]
