"""Turning a leaf's order into steps: products of two tables, with some clauses applied and a variable summed out.

Each variable has a *bucket* of the tables and clauses in which it is the first to go. Its *bag* is itself and its
neighbours. The clauses never become tables: they clear bits in a truth table over the bag and the lanes, a byte
for each octet, which then masks the product.
"""

from typing import Any, NamedTuple

import numpy as np

from ksatgraph._support.jit import helper, inlined, int64
from ksatgraph._support.simd import extract_bits, lowest_bit, popcount, raw
from ksatgraph.counting.branching.frames import VARIABLES, for_each_width, length
from ksatgraph.counting.branching.leaf_plans import LANE_TURN, LANE_VARIABLES, MAX_VARIABLES, Order, words_for

STEP = np.dtype(
    [(name, np.int32) for name in ("table", "size", "allowed", "summed", "variable", "bucket", "sibling", "entry")]
    + [(name, np.int32) for name in ("one", "other", "one_mask", "other_mask", "mask")]
)
"""A step makes the table of ``size`` octets at ``table``, from those of the steps ``one`` and ``other``.

An assignment of its bag is a number, in which ``summed`` is the bit of ``variable``, or 0 if nothing is summed out.
The masks select the bits that each factor has, and ``allowed`` is where the truth table begins, or -1. Step 0 is the
constant 1. ``sibling`` links the tables of a bucket, ``bucket`` is the position of ``variable``, ``mask`` its
bits in the bag that takes it, and ``entry`` is scratch for sampling.
"""

# Where a bit of a word is set, for each of the six variables that a word of a truth table spans.
_TRUE_AT = np.array([sum(1 << bit for bit in range(64) if bit >> place & 1) for place in range(6)], np.uint64).view(
    np.int64
)


class LeafSteps(NamedTuple):
    """``tables`` and ``clauses`` have the first member of each turn's bucket; ``links`` has a clause's place in the
    stack, its width and the next clause. ``places`` gives each variable of the bag at hand its bit."""

    steps: np.ndarray
    allowed: np.ndarray
    tables: np.ndarray
    clauses: np.ndarray
    links: np.ndarray
    places: np.ndarray


def new_steps(clauses: int, entries: int) -> LeafSteps:
    steps = np.zeros(2 * MAX_VARIABLES + 2, STEP)
    steps[0]["size"] = 1
    return LeafSteps(
        steps=steps,
        allowed=np.empty(entries + len(steps), np.int64),
        tables=np.zeros(LANE_TURN + 1, np.int32),
        clauses=np.zeros(LANE_TURN + 1, np.int32),
        links=np.zeros(3 * clauses + 3, np.int32),
        places=np.zeros(MAX_VARIABLES, np.int32),
    )


@for_each_width
def _file_clauses(stack: Any, start: int, end: int, width: int, state: Any, link: int) -> int:
    positions, turns, clauses, links = state
    while start < end:
        turn = int64(LANE_TURN)
        for place in range(width):
            turn = min(turn, turns[positions[stack[start + place] >> 1]])
        links[link] = start
        links[link + 1] = width
        links[link + 2] = clauses[turn]
        clauses[turn] = link
        link += 3
        start += width + 1
    return link


@inlined
def _truth_table(stack: Any, order: Order, work: LeafSteps, turn: int, bits: int, start: int) -> int:
    """Write the truth table of a bucket's clauses from word ``start`` on, and return where it ends.

    A clause's variables at the six lowest bits select bits of a word, and the others select words.
    """
    allowed, links, places, positions = raw(work.allowed), raw(work.links), raw(work.places), raw(order.positions)
    size = ((1 << bits) + 7) >> 3
    link = raw(work.clauses)[turn]
    for word in range(size):
        allowed[start + word] = -1
    while link:
        fixed = falsifying = 0
        violated = -1
        for entry in range(links[link], links[link] + links[link + 1]):
            place, negated = places[positions[stack[entry] >> 1]], stack[entry] & 1
            fixed, falsifying = fixed | 1 << place, falsifying | negated << place
            violated &= _TRUE_AT[np.uint64(min(place, 5))] ^ (negated - 1) | -int64(place > 5)
        # Visit every word in which the higher variables falsify the clause: ``(x - free) & free`` is the next subset.
        free = (size - 1) & ~(fixed >> 6)
        word = 0
        while True:
            allowed[start + (word | falsifying >> 6)] &= ~violated
            word = (word - free) & free
            if not word:
                break
        link = links[link + 2]
    return start + size


@inlined
def _add_step(steps: Any, count: int, one: int, other: int, bag: int, summed: int) -> None:
    """Fill in a step whose factors' masks are among the bits of ``bag``.

    Its table follows the last one, and its own ``mask`` is the whole bag until a bucket takes it.
    """
    step, last = steps[count], steps[count - 1]
    step["table"] = last["table"] + last["size"]
    step["size"] = 1 << popcount(bag ^ summed)
    step["one"] = one
    step["other"] = other
    step["summed"] = summed
    step["allowed"] = -1
    step["mask"] = bag
    step["one_mask"] = extract_bits(int64(steps[one]["mask"]), bag)
    step["other_mask"] = extract_bits(int64(steps[other]["mask"]), bag)


@inlined
def _open_bag(order: Order, places: Any, words: int, variable: int) -> tuple[int, int]:
    """Give the members of a variable's bag their bits. Return their number, and the turn of the next to go."""
    neighbours, turns = raw(order.neighbours), raw(order.turns)
    neighbours[words * variable + (variable >> 6)] |= 1 << (variable & 63)
    bits = 0
    next_turn = int64(LANE_TURN)
    for word in range(words):
        rest = neighbours[words * variable + word]
        while rest:
            member = 64 * word + lowest_bit(rest)
            rest &= rest - 1
            places[member] = LANE_VARIABLES + bits
            bits += 1
            next_turn = min(next_turn, turns[member] if member != variable else LANE_TURN)
    return bits, next_turn


@inlined
def _two_factors(
    steps: Any, count: int, member: int, neighbours: Any, words: int, variable: int
) -> tuple[int, int, int]:
    """Leave a bucket's largest table, and multiply the others together. Return both, and the new number of steps."""
    largest = others = 0
    while member:
        mask = 0
        own = steps[member]
        for word in range(words - 1, -1, -1):
            bag = neighbours[words * variable + word] if variable >= 0 else 0
            mask = mask << popcount(bag) | extract_bits(neighbours[words * own["bucket"] + word], bag)
        own["mask"] = mask
        smaller = member
        if not largest or own["size"] > steps[largest]["size"]:
            largest, smaller = member, largest
        if others and smaller:
            count += 1
            _add_step(steps, count, others, smaller, int64(steps[others]["mask"] | steps[smaller]["mask"]), int64(0))
            smaller = count
        others = smaller or others
        member = int64(own["sibling"])
    return largest, others, count


@helper
def make_steps(stack: Any, frame: int, order: Order, work: LeafSteps, room: int) -> int:
    """The number of the last step, whose table is one octet; 0 if the tables would pass ``room`` octets.

    In each turn, the bucket of the variable is reduced to two factors. One step multiplies them, masks the product by
    the clauses and sums the variable out, and its table joins the bucket of the neighbour that goes next.
    """
    neighbours, sequence = raw(order.neighbours), raw(order.sequence)
    steps, tables, clauses, places = work.steps, raw(work.tables), raw(work.clauses), raw(work.places)
    n = length(stack, frame, VARIABLES)
    words = words_for(n)
    lanes = min(n, LANE_VARIABLES)
    for turn in range(n):
        tables[turn] = clauses[turn] = 0
    tables[LANE_TURN] = clauses[LANE_TURN] = 0
    for lane in range(lanes):
        places[sequence[lane]] = lane
        for variable in range(n):
            neighbours[words * variable + (sequence[lane] >> 6)] &= ~(1 << (sequence[lane] & 63))
    _file_clauses(stack, frame, (raw(order.positions), raw(order.turns), clauses, raw(work.links)), int64(3))
    count = truths = 0
    # A last bucket, of no variable, takes the tables and clauses that have only lanes.
    for position in range(lanes, n + 1):
        turn = int64(LANE_TURN)
        variable = int64(-1)
        bits = 0
        summed = 0
        next_turn = int64(LANE_TURN)
        if position < n:
            turn, variable = position, int64(sequence[position])
            bits, next_turn = _open_bag(order, places, words, variable)
            summed = 1 << places[variable] - LANE_VARIABLES
        largest, others, count = _two_factors(steps, count, int64(tables[turn]), neighbours, words, variable)
        count += 1
        _add_step(steps, count, largest, others, (1 << bits) - 1, summed)
        step = steps[count]
        if step["table"] + step["size"] > room:
            return 0
        step["allowed"] = 8 * truths
        step["bucket"] = variable
        step["sibling"] = tables[next_turn]
        truths = _truth_table(stack, order, work, turn, bits, truths)
        tables[next_turn] = count
        step["variable"] = stack[frame + stack[frame + VARIABLES] + variable] if summed else 0
    return count
