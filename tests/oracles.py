"""Slow, literal readings of the definitions, and strategies that draw small formulas."""

import itertools
import math

import networkx as nx
import numpy as np
from hypothesis import strategies as st
from scipy import stats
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


@st.composite
def weights_of(draw, formula, extreme=False):
    """For some of the variables, both literals."""
    sizes = st.sampled_from([0, 1, 0.3, 0.999, 2.5, 1e-9, 7e6] + [1e-300, 1e300] * extreme)
    variables = draw(st.lists(st.integers(1, formula.n), unique=True))
    return {sign * variable: draw(sizes) for variable in variables for sign in (1, -1)}


def with_random_weights(formula, rng, spread=1.0):
    literals = [sign * variable for variable in range(1, formula.n + 1) for sign in (1, -1)]
    return formula.with_weights(dict(zip(literals, np.exp(spread * rng.uniform(-1, 1, len(literals))), strict=True)))


def projected_log_z(formula, assume=()):
    """Over the assignments of the shown variables that some model has, of the product of their weights."""
    rows, logs = log_weights(formula.plain(), assume)
    shown = [variable - 1 for variable in formula.projection]
    weights = (np.ones((formula.n, 2)) if formula.weights is None else formula.weights)[shown]
    patterns = {tuple(row) for row in rows[logs == 0][:, shown].tolist()}
    total = sum(math.prod(np.where(pattern, *weights.T).tolist()) for pattern in patterns)
    return math.log(total) if total else -math.inf


def assert_follows_the_gibbs_law(formula, values, beta=None, assume=()):
    weights = np.exp(log_weights(formula, assume, beta)[1])
    found = np.bincount(values @ (1 << np.arange(formula.n)), minlength=len(weights))
    assert not found[weights == 0].any()
    assert stats.chisquare(found[weights > 0], weights[weights > 0] / weights.sum() * len(values)).pvalue > 1e-3


def are_models(formula, values):
    return all((values[:, np.abs(own) - 1] == (np.array(own) > 0)).any(axis=1).all() for own in formula.to_clauses())


def union(parts):
    shifts = np.cumsum([0, *(part.n for part in parts)])
    shifted = zip(parts, shifts, strict=False)
    clauses = [np.array(clause) + np.sign(clause) * shift for part, shift in shifted for clause in part.to_clauses()]
    return ks.FactorGraph.from_clauses(clauses, shifts[-1])


def gate_formula(inputs, gates, seed=0):
    """Parity gates on earlier variables, so that there is one model for each value of the inputs."""
    rng, clauses = np.random.default_rng(seed), []
    for gate in range(inputs + 1, inputs + gates + 1):
        a, b = (rng.choice(gate - 1, 2, replace=False) + 1).tolist()
        clauses += [[-a, -b, -gate], [a, b, -gate], [a, -b, gate], [-a, b, gate]]
    return ks.FactorGraph.from_clauses(clauses)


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
    if formula.weights is not None:
        with np.errstate(divide="ignore"):
            weights = weights + np.log(np.where(rows, *formula.weights.T)).sum(axis=1)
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
