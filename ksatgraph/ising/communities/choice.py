"""Choosing a block model: equal groups or not, degree correction or not, and how many groups."""

import math

import numpy as np

from ksatgraph.ising.communities.degrees import SIGNIFICANT
from ksatgraph.ising.communities.fitting import COMPARED_SWEEPS, TRIAL_SWEEPS, Fit, Fitter

MOST_CHOSEN_GROUPS, _MOST_BY_DEGREE = 30, 10
# Two equal groups give way to the two further parameters once in twenty times.
_ASYMMETRY = 3.0
# What a short trial must gain to go on, and the lopsidedness from which all starts are tried.
_PROMISING, _SURELY = 2.0, 4.0
# Below this many nodes, an asymmetry that is barely significant already costs 0.01 in accuracy.
_FEW_NODES = 20_000
_KEPT_SHARE, _SURE_PRICES = 0.8, 3


def _lopsidedness(fitter: Fitter, fit: Fit) -> float:
    """With two equal groups, swapping them changes nothing, so the mean of any odd statistic is 0.

    Neighbours' beliefs go together, which widens the scatter of the last two statistics by the measured factors.
    The result is above 1 where one of them is significant.
    """
    graph, (a, b) = fitter.graph, fit.affinity[0]
    lean, degrees = 2 * fit.memberships[graph.isolated :, 1] - 1, graph.degrees[graph.isolated :]
    cubes, signal = lean * lean * lean, graph.branching * ((a - b) / (a + b + 1e-300)) ** 2
    critical = min(1 + 0.6 / max(0.05, signal - 1), 0.65 * math.sqrt(max(1, graph.n / _FEW_NODES)))
    skew = cubes - lean * (cubes @ lean) / (lean @ lean + 1e-300)
    odd = (lean, 1), (skew, critical), (lean * (degrees - degrees.mean()), 1.6)
    return max(abs(own.sum()) / (SIGNIFICANT * widening * np.linalg.norm(own) + 1e-300) for own, widening in odd)


def _beyond_degrees(fitter: Fitter, fit: Fit) -> float:
    """The evidence that is in who joins whom."""
    return fit.evidence - (
        0 if fit.corrected or not fit.detectable else fitter.degrees.evidence(fit.sizes, fit.mean_degrees)
    )


def _keeps_structure(fitter: Fitter, fit: Fit, other: Fit) -> bool:
    """Whether a fit has not given up the other's communities for a split into hubs and leaves."""
    own, others = _beyond_degrees(fitter, fit), _beyond_degrees(fitter, fitter.weighed(other))
    return own > others - (1 - _KEPT_SHARE) * abs(others) - _ASYMMETRY


def _two_groups(fitter: Fitter, corrected: bool) -> Fit:
    """Two equal groups are quick to fit and spend no accuracy on parameters, so they stay unless the graph objects."""
    simple = fitter.two_equal(corrected)
    if fitter.equal:
        return simple
    guesses = [simple.memberships] * simple.detectable
    doubt = _lopsidedness(fitter, simple) if simple.detectable else math.inf if fitter.groups_shown > 1 else 0
    if doubt > _SURELY or (not corrected and fitter.degrees.overdispersed):
        fit = fitter.full(2, corrected, guesses)
    elif doubt > 1:
        fit, simple = fitter.general(guesses, 2, corrected, TRIAL_SWEEPS), fitter.weighed(simple)
        if fit.evidence > simple.evidence + _PROMISING and not fit.converged:
            fit = fitter.general([fit.memberships], 2, corrected, fitter.max_iterations)
    else:
        return simple
    if not simple.detectable:
        return fit if fit.detectable else simple
    simple = fitter.weighed(simple)
    better = fit.detectable and fit.evidence > simple.evidence + _ASYMMETRY and _keeps_structure(fitter, fit, simple)
    return fit if better else simple


def _explains_degrees(fitter: Fitter, plain: Fit, corrected: Fit) -> bool:
    """Groups of unequal mean degree make degrees uneven too, and then a node's degree tells of its group.

    Such a fit must account for the degrees' scatter, and for their whole law if it finds nothing else.
    """
    if not plain.detectable or not fitter.degrees.scatter_explained(plain.sizes, plain.mean_degrees):
        return False
    if _beyond_degrees(fitter, plain) < fitter.price(plain.q) and not fitter.degrees.law_explained(
        plain.sizes, plain.mean_degrees
    ):
        return False
    # In a small graph anything explains the degrees, and hubs shun each other only because pairs do not repeat.
    convincing = plain.evidence - _beyond_degrees(fitter, plain) > _SURE_PRICES * fitter.price(plain.q)
    return (convincing or not corrected.detectable) and _keeps_structure(fitter, plain, corrected)


def with_groups(fitter: Fitter, q: int, corrected: bool | None) -> Fit:
    """The best model with ``q`` groups. By default degrees are corrected for if they are uneven beyond the groups."""
    kind = fitter.degrees.uneven if corrected is None else corrected
    fit = _two_groups(fitter, kind) if q == 2 else fitter.full(q, kind)
    if corrected is None and kind and not fitter.equal:
        plain = fitter.general([fit.memberships] * fit.detectable, q, False, COMPARED_SWEEPS)
        plain = max(plain, fitter.rough(q, False), key=lambda own: _beyond_degrees(fitter, own) + own.evidence)
        if _explains_degrees(fitter, plain, fit):
            return fitter.general([plain.memberships], q, False, fitter.max_iterations)
    return fit


def _best_number(fitter: Fitter, first: int, fewest: int, most: int, corrected: bool) -> Fit:
    """Go up from ``first``, or else down, while the evidence less its price rises."""

    def score(q: int) -> float:
        return fitter.rough(q, corrected).evidence - fitter.price(q)

    q = first
    for step in (1, -1):
        while fewest <= q + step <= most and (step > 0 or q <= first) and score(q + step) > score(q):
            q += step
    return fitter.rough(q, corrected)


def with_best_number(fitter: Fitter, fewest: int, corrected: bool | None) -> Fit:
    """The search starts from the number of groups that the spectrum shows."""
    fitter.look_for(q := max(3, fewest))
    while fitter.groups_shown >= q and q < MOST_CHOSEN_GROUPS:
        fitter.look_for(q := min(MOST_CHOSEN_GROUPS, 2 * q + 1))
    first, kind = (
        max(fewest, min(fitter.groups_shown, MOST_CHOSEN_GROUPS)),
        fitter.degrees.uneven if corrected is None else corrected,
    )
    best = _best_number(fitter, first, fewest, MOST_CHOSEN_GROUPS, kind)
    best = with_groups(fitter, best.q, kind)
    if corrected is None and kind and not fitter.equal and best.q < _MOST_BY_DEGREE:
        # Groups that differ mainly in degree show only without the correction, and then must explain all of it.
        plain = _best_number(fitter, best.q, fewest, min(_MOST_BY_DEGREE, best.q + 3), False)
        if _explains_degrees(fitter, plain, best) and fitter.degrees.law_explained(plain.sizes, plain.mean_degrees):
            return with_groups(fitter, plain.q, False)
    return best
