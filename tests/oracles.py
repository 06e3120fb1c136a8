"""Slow, literal readings of the definitions, and strategies that draw small formulas."""

import itertools
import math

import networkx as nx
import numpy as np
from hypothesis import strategies as st
from scipy.special import softmax

import ksatgraph as ks


@st.composite
def formulas(draw, max_n=9, max_m=14, min_width=0, max_width=6, proper=False):
    """Mixed widths; unless ``proper``, also repeated literals and tautologies. Empty and unit clauses are rare."""
    n = draw(st.integers(max(1, min_width), max_n))
    clauses = []
    for _ in range(draw(st.integers(0, max_m))):
        width = draw(st.sampled_from([2, 3] * 8 + [1, 4] * 2 + [5, 6] + [0] * (min_width == 0)))
        width = min(max(width, min_width), max_width, n)
        variables = draw(
            st.lists(st.integers(1, n), min_size=width, max_size=width, unique=proper or draw(st.integers(0, 9)) > 0)
        )
        clauses.append([variable * draw(st.sampled_from([1, -1])) for variable in variables])
    return ks.FactorGraph.from_clauses(clauses, n)


@st.composite
def trees(draw, max_m=6, min_width=1):
    n, clauses = 1, []
    for _ in range(draw(st.integers(0, max_m))):
        children = draw(st.integers(min_width - 1, 2))
        variables = [draw(st.integers(1, n)), *range(n + 1, n + 1 + children)]
        clauses.append([variable * draw(st.sampled_from([1, -1])) for variable in variables])
        n += children
    return ks.FactorGraph.from_clauses(clauses, n)


def literals_of(formula, max_size=3):
    return st.lists(st.integers(1, formula.n).flatmap(lambda x: st.sampled_from([x, -x])), max_size=max_size)


def mixed_formula(rng, n, density):
    """A seeded formula with widths 1 to 5."""
    widths = rng.choice([1, 2, 3, 4, 5], rng.poisson(density * n), p=rng.dirichlet([0.1, 1, 3, 1, 0.5]))
    clauses = [(rng.permutation(n)[:width] + 1) * rng.choice([1, -1], min(n, width)) for width in widths]
    return ks.FactorGraph.from_clauses(clauses, n)


def log_weights(formula, assume=(), beta=None):
    """Every assignment as a row of truth values, and the logarithm of its weight."""
    rows = (np.arange(2**formula.n)[:, None] >> np.arange(formula.n) & 1).astype(bool)

    def violated(clause):
        return np.all(
            [rows[:, abs(literal) - 1] != (literal > 0) for literal in clause] + [np.ones(len(rows), bool)], axis=0
        )

    count = sum((violated(clause).astype(int) for clause in formula.to_clauses()), np.zeros(len(rows), int))
    weights = np.where(count > 0, -np.inf, 0.0) if beta is None else -beta * count.astype(float)
    for literal in assume:
        weights[violated([literal])] = -np.inf
    return rows, weights


def brute_count(formula, assume=()):
    return int(np.sum(log_weights(formula, assume)[1] == 0))


def brute_force(formula, assume=(), beta=None):
    """log Z and the marginals, which are None if Z is 0."""
    rows, weights = log_weights(formula, assume, beta)
    if weights.max() == -np.inf:
        return -math.inf, None
    scaled = np.exp(weights - weights.max())
    return weights.max() + math.log(scaled.sum()), scaled @ rows / scaled.sum()


def rounds(clauses):
    """For a dict of clauses."""
    left, result = dict(clauses), dict.fromkeys(clauses, math.inf)
    for number in itertools.count(1):
        present = {literal for clause in left.values() for literal in clause}
        removed = [name for name, clause in left.items() if any(-literal not in present for literal in clause)]
        if not removed:
            return result
        for name in removed:
            result[name] = number
            del left[name]


def height(clauses, literal):
    """(2.6)."""
    after = rounds(
        {
            a: [other for other in clause if other != -literal]
            for a, clause in enumerate(clauses)
            if literal not in clause
        }
    )
    return max((after[a] for a, clause in enumerate(clauses) if -literal in clause), default=0)


def pulp(formula, start):
    """Algorithm 1: the closure, or None."""
    clauses, closure = formula.to_clauses(), set(start)
    if any(-literal in closure for literal in closure):
        return None
    distances = (
        nx.multi_source_dijkstra_path_length(formula.copy(), {abs(literal) for literal in start}) if start else {}
    )
    while violated := [
        a for a, clause in enumerate(clauses) if any(-x in closure for x in clause) and closure.isdisjoint(clause)
    ]:
        clause = clauses[min(violated, key=lambda a: (distances[f"c{a + 1}"], a))]
        if not (free := [literal for literal in clause if -literal not in closure]):
            return None
        closure.add(min(free, key=lambda literal: (height(clauses, literal), abs(literal))))
    return sorted(closure, key=abs)


def bp_fixed_point(formula, sweeps=400):
    """The marginals of textbook BP with messages in dicts, damped."""
    clauses = formula.to_clauses()
    messages = {(a, literal): 1.0 for a, clause in enumerate(clauses) for literal in clause}

    def false(literal, without=None):
        own, other = (
            math.prod(value for (a, held), value in messages.items() if held == x and a != without)
            for x in (literal, -literal)
        )
        return own / (own + other)

    for _ in range(sweeps):
        new = {(a, x): 1 - math.prod(false(y, a) for y in clauses[a] if y != x) for a, x in messages}
        if max((abs(new[key] - messages[key]) for key in new), default=0) < 1e-12:
            break
        messages = new
    return [false(-variable) for variable in range(1, formula.n + 1)]


def within(estimate, error, expected, sigmas=4):
    return abs(estimate - expected) <= sigmas * error


def informed_block_bp(graph, sizes, affinity, labels, sweeps=60):
    """The block model's BP equations, with the true parameters and from the true labels, damped and all at once."""
    tails, heads = np.r_[graph.edges, graph.edges[:, ::-1]].T
    back, beliefs = np.roll(np.arange(len(tails)), len(graph.edges)), np.eye(len(sizes))[labels]
    messages, shares = beliefs[tails], sizes
    for _ in range(sweeps):
        heard = np.log(messages @ affinity + 1e-12)
        totals = np.column_stack([np.bincount(heads, column, graph.n) for column in heard.T]) + np.log(sizes)
        # The field follows the beliefs closely, or the whole graph would swing.
        for _ in range(6):
            beliefs = softmax(totals - affinity @ shares, axis=1)
            shares = shares + (beliefs.mean(axis=0) - shares) / (1 + np.ptp(affinity) / 8)
        messages = 0.3 * messages + 0.7 * softmax(totals[tails] - affinity @ shares - heard[back], axis=1)
    return beliefs
