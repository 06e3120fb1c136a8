"""The random formulas and trees of section 1.2 of "The random k-SAT Gibbs uniqueness threshold revisited"."""

import numpy as np

from ksatgraph._support.errors import InputError, real, whole
from ksatgraph._support.jit import kernel
from ksatgraph._support.seeds import Seed, generator, resolve_seed
from ksatgraph.formula.clauses import Clauses
from ksatgraph.formula.factor_graph import FactorGraph
from ksatgraph.formula.limits import MAX_CLAUSES, MAX_LITERALS, MAX_VARIABLES
from ksatgraph.graphs.branching import sample_offspring


@kernel
def _choose_literals(n: int, uniforms: np.ndarray) -> np.ndarray:
    """Turn each row of uniform numbers into a clause, by the first steps of a Fisher-Yates shuffle."""
    m, k = uniforms.shape
    deck = np.arange(1, n + 1, dtype=np.int32)
    literals = np.empty(m * k, np.int32)
    for clause in range(m):
        for place in range(k):
            draw = int(uniforms[clause, place] * 2 * (n - place))
            other = place + (draw >> 1)
            deck[place], deck[other] = deck[other], deck[place]
            literals[clause * k + place] = deck[place] * (1 - 2 * (draw & 1))
    return literals


def uniform_width(n: int, k: int, literals: np.ndarray) -> Clauses:
    return Clauses(n, np.arange(0, len(literals) + 1, k, dtype=np.int32), literals)


def check_size(n: int, k: int, clauses: float) -> None:
    """Raise `InputError` unless formulas with these parameters exist and are within the limits."""
    if whole("k", k, 1) > whole("n", n, 1, MAX_VARIABLES):
        raise InputError(f"k = {k} is more than n = {n}, and a clause needs k distinct variables")
    if clauses > MAX_CLAUSES or k * clauses > MAX_LITERALS:
        raise InputError(
            f"{clauses:.3g} clauses of width {k} are past the limits of {MAX_CLAUSES:,} clauses "
            f"and {MAX_LITERALS:,} literals"
        )


def rounded_clauses(n: int, d: float, k: int) -> int:
    """The number of clauses of the fixed-m ensemble."""
    return round(d * n / k)


def _stream(seed: Seed) -> tuple[np.random.Generator, dict[str, int]]:
    """The generator, and the graph attribute that repeats it if it came from a number."""
    if isinstance(seed, np.random.Generator):
        return seed, {}
    number = resolve_seed(seed)
    return generator(number), {"seed": number}


def random_formula(
    n: int, d: float | None = None, k: int = 3, *, m: int | None = None, fixed_m: bool = False, seed: Seed = None
) -> FactorGraph:
    """Draw a random k-CNF on ``n`` variables with mean degree ``d``, or with exactly ``m`` clauses.

    With ``d``, the number of clauses is Poisson with mean ``d n / k``, or with ``fixed_m`` that mean rounded.
    Clauses are independent, so they may repeat, and each is uniform among those with ``k`` distinct
    variables. ``formula.graph`` records the parameters and the seed.

    >>> random_formula(n=100, m=40, seed=1)
    FactorGraph with 100 variables and 40 clauses
    """
    if (d is None) == (m is None):
        raise InputError("give either the mean degree d or the number of clauses m")
    n, k = whole("n", n, 1, MAX_VARIABLES), whole("k", k, 1)
    rng, provenance = _stream(seed)
    density: dict[str, float]
    if d is None:
        m = whole("the number of clauses", m)
        density = {"m": m}
    else:
        density = {"d": real("d", d)}
        check_size(n, k, d * n / k)
        m = rounded_clauses(n, d, k) if fixed_m else int(rng.poisson(d * n / k))
    check_size(n, k, m)
    arrays = uniform_width(n, k, _choose_literals(n, rng.random((m, k))))
    return FactorGraph(
        arrays, {"ensemble": "fixed-m" if d is None or fixed_m else "poisson", "k": k, "n": n} | density | provenance
    )


def galton_watson_tree(depth: int, d: float, k: int = 3, *, seed: Seed = None) -> FactorGraph:
    """Draw the tree to distance ``2 depth`` from its root, which is variable 1.

    A variable has a Poisson number of child clauses with mean ``d``, a clause has ``k - 1`` child variables,
    and all signs are fair coins. Nodes are numbered breadth first, and a clause lists its parent first.
    Raises `InputError` for a tree past the limit of size.

    >>> galton_watson_tree(depth=0, d=1.3)
    FactorGraph with 1 variables and 0 clauses
    """
    depth, d, k = whole("depth", depth), real("d", d), whole("k", k, 2, MAX_VARIABLES)
    rng, provenance = _stream(seed)
    max_variables = min(MAX_VARIABLES, MAX_LITERALS * (k - 1) // k)
    children = sample_offspring(lambda size: (k - 1) * rng.poisson(d, size), d * (k - 1), depth, max_variables)
    n = 1 + int(children.sum())
    variables = np.empty(((n - 1) // (k - 1), k), np.int32)
    variables[:, 0] = np.repeat(np.arange(1, len(children) + 1, dtype=np.int32), children // (k - 1))
    variables[:, 1:] = np.arange(2, n + 1, dtype=np.int32).reshape(-1, k - 1)
    variables *= 2 * rng.integers(0, 2, variables.shape, np.int8) - 1
    attributes = {"ensemble": "galton-watson", "k": k, "d": d, "depth": depth, "root": 1}
    return FactorGraph(uniform_width(n, k, variables.ravel()), attributes | provenance)
