"""Fitting block models to a graph, and choosing among them. It never sees the truth.

Two equal groups are quick to fit, and their one parameter costs no accuracy. So they are tried first, and the general
model only where the graph shows a sign of needing it. A model with more parameters must gain half of log n in
log-likelihood for each, as in the Bayesian information criterion.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ksatgraph._support.progress import progress_bar
from ksatgraph.ising.communities import starts
from ksatgraph.ising.communities.general import Groups
from ksatgraph.ising.communities.half_edges import HalfEdges
from ksatgraph.ising.communities.side import Side
from ksatgraph.ising.communities.spectral import Spectrum, bethe_hessian, non_backtracking
from ksatgraph.ising.communities.two_equal import TwoEqualGroups

MOST_CHOSEN_GROUPS = 30
_TOLERANCE, _WARM_SWEEPS, _TRIAL_SWEEPS, _COMPARED_SWEEPS = 1e-6, 10, 25, 100
_UNEVEN, _EXPLAINED = 1.1, 1.05
_SMALL = 500
# Graphs without groups pass this log-likelihood ratio one or two times in a hundred, at any size.
_CONVINCING = 2.0
_FAINT = 0.02
# In standard deviations. A false alarm costs only time.
_SIGN_OF_ASYMMETRY = 4.0


@dataclass(frozen=True)
class Fit:
    """``memberships[i, r]`` is the probability that node ``i`` of the `HalfEdges` is of group ``r``.

    ``score`` is the log-likelihood ratio against no groups, less the price of the parameters. ``if_isolated`` is the
    belief in a further node without edges, where that is not ``sizes``.
    """

    memberships: np.ndarray
    sizes: np.ndarray
    affinity: np.ndarray
    corrected: bool
    detectable: bool = False
    converged: bool = True
    iterations: int = 0
    score: float = -math.inf
    noise: float | None = None
    if_isolated: np.ndarray | None = None


@dataclass
class Inference:
    """One graph, and what is given about it: side information, ``a`` and ``b``, and whether the sizes are ``equal``."""

    graph: HalfEdges
    side: Side | None
    given: tuple[float, float] | None
    equal: bool
    max_iterations: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.uneven = self.graph.branching > _UNEVEN * self.graph.mean_degree
        self.spectra: list[Spectrum] = []
        self._looked_for = 0

    @property
    def groups_shown(self) -> int:
        return max((spectrum.groups for spectrum in self.spectra), default=1)

    def look_for(self, q: int) -> None:
        """The spectra that starts for ``q`` groups come from."""
        if q > self._looked_for:
            self.spectra, self._looked_for = [own := non_backtracking(self.graph, q - 1, self.rng)], q
            if (self.uneven or self.graph.n < _SMALL) and (q > 2 or not len(own.ratios)):
                self.spectra.append(bethe_hessian(self.graph, own.first, q - 1, self.rng))

    def _converge(self, state: TwoEqualGroups | Groups, learn: bool, most: int, warm: int = 0) -> tuple[bool, int]:
        side = self.side
        with progress_bar("belief propagation", most, "sweep") as bar:
            for iteration in range(1, most + 1):
                change = state.sweep()
                if iteration <= warm:
                    change = math.inf
                else:
                    change = max(change, state.learn() if learn else 0.0)
                    if side and (moved := side.learn(state.memberships(side.nodes))):
                        state.observe(side.nodes, side.likelihoods(state.q))
                        change = max(change, moved)
                if change < _TOLERANCE:
                    return True, iteration
                bar.update()
        return False, most

    def _given_affinity(self, q: int) -> np.ndarray | None:
        return None if self.given is None else np.where(np.eye(q), *self.given)

    def _price(self, q: int) -> float:
        parameters = (q - 1) * (not self.equal) + (q * (q + 1) // 2 - 1) * (self.given is None)
        return _CONVINCING + parameters * math.log(self.graph.n) / 2

    def nothing(self, q: int, corrected: bool) -> Fit:
        affinity = np.full((q, q), math.nan) if self.given is None else self._given_affinity(q)
        return Fit(np.full((self.graph.n, q), 1 / q), np.full(q, 1 / q), np.asarray(affinity), corrected)

    def _two_equal_state(self, corrected: bool) -> TwoEqualGroups:
        a, b = self.given or (0, 0)
        state = TwoEqualGroups(self.graph, corrected, (a - b) / (a + b or 1))
        if self.side:
            state.observe(self.side.nodes, self.side.likelihoods(2))
        return state

    def _two_equal_fit(self, state: TwoEqualGroups, corrected: bool, converged: bool, iterations: int) -> Fit:
        graph = self.graph
        degree = len(graph.neighbours) / graph.n if corrected else graph.poisson_degree
        learnt = degree * (1 + state.correlation * np.array([[1, -1], [-1, 1]]))
        affinity = learnt if self.given is None else np.asarray(self._given_affinity(2))
        noise = self.side.noise if self.side else None
        return Fit(state.memberships(), np.full(2, 0.5), affinity, corrected, True, converged, iterations, noise=noise)

    def local(self, sweeps: int, corrected: bool) -> Fit:
        """Theorem 39: synchronous sweeps from the side information alone, without the field."""
        state = self._two_equal_state(corrected)
        state.weights = np.zeros(self.graph.n)
        for _ in range(sweeps):
            state.sweep(synchronous=True)
        return self._two_equal_fit(state, corrected, True, sweeps)

    def two_equal(self, corrected: bool) -> Fit:
        """From the second eigenvector, turned to agree with any side information."""
        state, learn, informed = self._two_equal_state(corrected), self.given is None, self.side is not None
        degree = self.graph.branching if corrected else sum(self.given or ()) / 2
        if not (learn or informed) and state.correlation**2 * degree <= 1:
            return self.nothing(2, corrected)
        self.look_for(2)
        spectrum = next((own for own in self.spectra if len(own.ratios)), None)
        if spectrum is None and learn and not informed:
            return self.nothing(2, corrected)
        noise = self.rng.normal(0, 0.01, self.graph.n)
        if spectrum is None:
            state.start(noise * (not informed))
        else:
            state.correlation = float(np.clip(spectrum.ratios[0], -0.9, 0.9)) if learn else state.correlation
            vector = np.tanh(spectrum.vectors[:, 0] / np.sqrt(np.mean(spectrum.vectors[:, 0] ** 2)) / 2)
            state.start(np.clip((vector if vector @ (state.priors - 0.5) >= 0 else -vector) + noise, -1, 1))
        converged, iterations = self._converge(state, learn, self.max_iterations, _WARM_SWEEPS * learn)
        if informed or (np.abs(state.beliefs).mean() > _FAINT and (not learn or state.evidence() > _CONVINCING)):
            return self._two_equal_fit(state, corrected, converged, iterations)
        return replace(self.nothing(2, corrected), converged=converged, iterations=iterations)

    def _general_state(self, beliefs: np.ndarray, corrected: bool) -> Groups:
        q = beliefs.shape[1]
        state = Groups(self.graph, corrected, starts.aligned(beliefs, self.side), self._given_affinity(q), self.equal)
        if self.side:
            state.observe(self.side.nodes, self.side.likelihoods(q))
        return state

    def general(
        self, q: int, corrected: bool, guesses: Iterable[np.ndarray] = (), most: int | None = None
    ) -> tuple[Fit, Groups | None]:
        """Give each start a few sweeps, and go on with the likeliest."""
        self.look_for(q)
        most, best, side = min(self.max_iterations, most or self.max_iterations), None, self.side
        sources = (starts.spectral_starts(self.graph, own.vectors, q, corrected, self.rng) for own in self.spectra)
        for beliefs in itertools.chain(guesses, *sources, [starts.side_start(self.graph, side, q)] if side else []):
            if side:
                side.restart()
            state = self._general_state(beliefs, corrected)
            converged, iterations = self._converge(state, True, min(_TRIAL_SWEEPS, most), warm=2)
            if (evidence := state.evidence()) > (-math.inf if best is None else best[0]):
                best = evidence, state, converged, iterations, side.noise if side else None
        if best is None:
            return self.nothing(q, corrected), None
        evidence, state, converged, iterations, noise = best
        if side:
            side.noise = noise
        # A start that has gained nothing by now would only wander.
        if not converged and iterations < most and (side or evidence > 0):
            converged, more = self._converge(state, True, most - iterations)
            evidence, iterations = state.evidence(), iterations + more
        score = evidence - self._price(q)
        if side is None and score <= 0:
            return replace(self.nothing(q, corrected), iterations=iterations), None
        noise = side.noise if side else None
        return Fit(
            state.memberships(),
            state.sizes,
            state.affinity,
            corrected,
            True,
            converged,
            iterations,
            score,
            noise,
            state.if_isolated,
        ), state

    def _overdispersed(self) -> bool:
        """Whether the degrees scatter more than those of groups that all have one mean degree."""
        graph = self.graph
        return graph.branching - graph.poisson_degree > _SIGN_OF_ASYMMETRY * math.sqrt(2 / graph.n)

    def _lopsided(self, fit: Fit) -> bool:
        """With two equal groups, swapping them changes nothing, so the mean of any odd statistic is 0.

        Neighbours' beliefs go together, which widens the scatter of the last two statistics by the measured factors.
        """
        if not fit.detectable:
            return self.groups_shown > 1 and self.given is None
        lean = 2 * fit.memberships[self.graph.isolated :, 1] - 1
        degrees, cubes = self.graph.degrees[self.graph.isolated :], lean * lean * lean
        (a, b), _ = fit.affinity
        critical = 1 + 0.6 / max(0.05, self.graph.branching * ((a - b) / (a + b + 1e-300)) ** 2 - 1)
        skew = cubes - lean * (cubes @ lean) / (lean @ lean + 1e-300)
        odd = (lean, 1), (skew, critical), (lean * (degrees - degrees.mean()), 1.6)
        return any(abs(own.sum()) > _SIGN_OF_ASYMMETRY * widening * np.linalg.norm(own) for own, widening in odd)

    def _score_of_two_equal(self, fit: Fit) -> float:
        """On the scale of the general model, which is run with these parameters fixed."""
        if not fit.detectable:
            return -math.inf if self.side else 0.0
        affinity = fit.affinity * (self.graph.mean_degree / fit.affinity.mean() if fit.corrected else 1)
        state = Groups(self.graph, fit.corrected, fit.memberships, affinity + 1e-9, equal=True)
        if self.side:
            self.side.noise = fit.noise
            state.observe(self.side.nodes, self.side.likelihoods(2))
        for _ in range(_TRIAL_SWEEPS):
            state.sweep()
        return state.evidence() - _CONVINCING - math.log(self.graph.n) / 2 * (self.given is None)

    def _of_one_kind(self, q: int, corrected: bool, most: int | None) -> Fit:
        """With degree correction or without."""
        if q > 2:
            return self.general(q, corrected, most=most)[0]
        simple = self.two_equal(corrected)
        if not self.equal and (self._lopsided(simple) or (not corrected and self._overdispersed())):
            fit = self.general(2, corrected, [simple.memberships] * simple.detectable, most)[0]
            simple = replace(simple, score=self._score_of_two_equal(simple))
            return fit if fit.detectable and fit.score > simple.score else simple
        return simple

    def _explained_by_groups(self, q: int, corrected_fit: Fit, most: int | None) -> Fit | None:
        """Groups of unequal mean degree make degrees uneven too, and then a node's degree tells of its group.

        That fit is preferred if its groups account for the degrees' scatter, and are more than hubs and leaves.
        """
        guesses = [corrected_fit.memberships] * corrected_fit.detectable
        fit, state = self.general(q, False, guesses, _TRIAL_SWEEPS)
        if state is None or state.sizes @ state.mean_degrees**2 * _EXPLAINED < self.graph.branching * (
            state.sizes @ state.mean_degrees
        ):
            return None
        fit, state = self.general(q, False, [fit.memberships], most)
        beyond_degrees = state is not None and state.evidence() - state.evidence_of_degrees() - self._price(q) > max(
            0, corrected_fit.score / 2
        )
        return fit if beyond_degrees else None

    def fit(self, q: int, corrected: bool | None, most: int | None = None) -> Fit:
        """The best model with ``q`` groups. By default degrees are corrected for if the groups do not explain them."""
        if self.side:
            self.side.restart()
        fit = self._of_one_kind(q, self.uneven if corrected is None else corrected, most)
        if corrected is None and self.uneven and not self.equal:
            return self._explained_by_groups(q, fit, most) or fit
        return fit

    def scored(self, q: int, corrected: bool | None) -> float:
        fit = self.fit(q, corrected, _COMPARED_SWEEPS)
        return self._score_of_two_equal(fit) if fit.score == -math.inf and q == 2 else fit.score

    def choose_groups(self, fewest: int, corrected: bool | None) -> tuple[int, bool]:
        """Start from the number that the spectrum shows, and go up or else down while the score rises."""
        q = max(3, fewest)
        self.look_for(q)
        while self.groups_shown >= q < MOST_CHOSEN_GROUPS:
            self.look_for(q := min(MOST_CHOSEN_GROUPS, 2 * q + 1))
        q = max(fewest, min(self.groups_shown, MOST_CHOSEN_GROUPS))
        corrected = self.fit(q, corrected, _COMPARED_SWEEPS).corrected if corrected is None else corrected
        best = self.scored(first := q, corrected)
        for step in (1, -1):
            while fewest <= q + step <= MOST_CHOSEN_GROUPS and (step > 0 or q <= first):
                if (score := self.scored(q + step, corrected)) <= best:
                    break
                q, best = q + step, score
        return q, corrected
