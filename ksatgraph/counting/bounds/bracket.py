"""`bracket`: how hard to try, and when to stop."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import networkx as nx
import numpy as np

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import Interrupted, LimitError, inverse_temperature, real
from ksatgraph._support.progress import progress_bar
from ksatgraph.algorithms.residual import Residual, residual_of
from ksatgraph.counting.bounds.core import ROUNDING
from ksatgraph.counting.bounds.tightening import Enclosure, magnitude
from ksatgraph.counting.choice import cheap_engine
from ksatgraph.formula.factor_graph import Literal, weighted

TOLERANCE, TIMEOUT = 1e-5, 60.0
_FIRST_THRESHOLD, _LAST_THRESHOLD = 0.05, 1e-17
_SMALLEST_STEP, _USUAL_STEP, _LARGEST_STEP = 1.5, 8.0, 16.0
# Up to here, laying out the core takes a fraction of a second, and is done whatever the timeout.
_WATCHED_LITERALS = 500_000
_STALLED_SHARE, _STALLED_ROUNDS = 0.97, 2
_EXACT_VARIABLES, _EXACT_SECONDS, _WORK_PER_SECOND = 3000, 1.0, 3e7


@dataclass(frozen=True)
class Bracket:
    """``lower <= log Z <= upper`` is certain, as is each interval in ``marginals`` if there is a model.

    ``width`` is the difference per variable. ``stopped`` is "tolerance" if that was ``reached``, and
    otherwise "time", "work", "interrupt" or "no progress".
    """

    lower: float
    upper: float
    width: float
    reached: bool
    stopped: str
    marginals: dict[Hashable, tuple[float, float]] = field(default_factory=dict)


class _Search:
    """The best intervals so far, which can be read at any moment."""

    def __init__(
        self, residual: Residual, asked: np.ndarray, tolerance: float, budget: Budget, max_work: float
    ) -> None:
        self.residual, self.asked, self.tolerance, self.budget, self.work_left = (
            residual,
            asked,
            tolerance,
            budget,
            max_work,
        )
        self.enclosure: Enclosure | None = None
        self.exact: tuple[tuple[float, float], np.ndarray] | None = None

    def log_partition(self) -> tuple[float, float]:
        return self.exact[0] if self.exact else self.enclosure.log_partition() if self.enclosure else self._trivial()

    def _trivial(self) -> tuple[float, float]:
        """The clauses leave of each assignment's weight at most all, and at least what violating them all does."""
        residual = self.residual
        free = residual.clauses.n * math.log(2) * (residual.priors is None) + residual.log_factor
        worst = residual.beta * residual.clauses.m if residual.clauses.m else 0.0
        slack = ROUNDING * (len(residual.values) + magnitude(residual))
        return free - worst * (1 + ROUNDING) - slack, free + slack

    def marginals(self) -> np.ndarray:
        if self.exact:
            return self.exact[1]
        return self.enclosure.marginals() if self.enclosure else np.tile([0.0, 1.0], (len(self.asked), 1))

    def width(self, marginals: bool) -> float:
        lower, upper = self.log_partition()
        if upper == -math.inf:
            return 0.0
        return (
            float(np.diff(self.marginals()).max(initial=0))
            if marginals
            else (upper - lower) / max(1, len(self.residual.values))
        )

    def count_if_cheap(self) -> None:
        """Our engines add only positive numbers, so their relative error is at most one rounding an operation."""
        residual, clauses = self.residual, self.residual.clauses
        seconds = min(_EXACT_SECONDS, self.work_left / _WORK_PER_SECOND, self.budget.seconds_left() / 4)
        if (engine := cheap_engine(residual, self.budget, seconds, keep=len(self.asked) > 0)) is None:
            return
        log_z, marginals = engine.marginals() if len(self.asked) else (engine.log_partition(), np.zeros(0))
        log_z += residual.log_factor
        largest = (
            len(residual.values) + magnitude(residual) + (residual.beta * clauses.m if residual.beta < math.inf else 0)
        )
        slack = ROUNDING * (engine.operations / 8 + (len(clauses.literals) + 4) * largest + 100)
        intervals = np.clip(marginals[self.asked, None] + np.array([-4 * slack, 4 * slack]), 0, 1)
        self.exact = (log_z - slack, log_z + slack), intervals

    def run(self) -> str:
        """Lower the threshold of influence by steps, each aimed at the tolerance by the trend of the last."""
        arguments = self.residual, self.asked, self.budget
        large = len(self.residual.clauses.literals) > _WATCHED_LITERALS
        self.enclosure = self.budget.watch(Enclosure, *arguments) if large else Enclosure(*arguments)
        thresholds = dict.fromkeys((False, True), _FIRST_THRESHOLD)
        steps, stalls = dict.fromkeys(thresholds, _USUAL_STEP), dict.fromkeys(thresholds, 0)
        try_counting = self.residual.clauses.n <= _EXACT_VARIABLES
        with progress_bar("bracketing", None) as bar:
            while wide := [goal for goal in thresholds if self.width(goal) > self.tolerance]:
                if self.work_left <= 0:
                    return "work"
                if try_counting:
                    self.count_if_cheap()
                    try_counting = False
                    continue
                if self.exact or not (
                    hopeful := [
                        goal for goal in wide if stalls[goal] < _STALLED_ROUNDS and thresholds[goal] > _LAST_THRESHOLD
                    ]
                ):
                    return "no progress"
                goal = max(hopeful, key=thresholds.__getitem__)
                before, spread = self.width(goal), self.enclosure.spread(goal)
                work = self.enclosure.tighten(thresholds[goal], goal)
                # Rounds cost several times the one before, so stop where the next would pass the limit.
                self.work_left -= work if self.work_left > 4 * work else math.inf
                stalled = self.enclosure.spread(goal) >= _STALLED_SHARE * spread and steps[goal] >= _USUAL_STEP
                stalls[goal] = (stalls[goal] + 1) * (stalled and thresholds[goal] < 1e-3)
                steps[goal] = _next_step(before, self.width(goal), steps[goal], self.tolerance)
                thresholds[goal] /= steps[goal]
                bar.set_description_str(f"bracketing, width {self.width(False):.1e}", refresh=False)
                bar.update()
        return "tolerance"


def _next_step(before: float, after: float, step: float, tolerance: float) -> float:
    """The width goes as a power of the threshold. Spread what is needed evenly over the fewest steps."""
    if not tolerance < after < before < math.inf or not tolerance:
        return _USUAL_STEP
    needed = math.log(after / (0.9 * tolerance)) / math.log(before / after) * math.log(step)
    return max(_SMALLEST_STEP, math.exp(needed / math.ceil(needed / math.log(_LARGEST_STEP))))


def bracket(
    formula: nx.Graph,
    *,
    tolerance: float = TOLERANCE,
    timeout: float | None = TIMEOUT,
    max_work: float = math.inf,
    variables: Iterable[Hashable] = (),
    assume: Iterable[Literal] = (),
    weights: Mapping[Literal, float] | None = None,
    beta: float | None = None,
    workers: int | None = None,
) -> Bracket:
    """An interval that contains log Z, for any formula, and intervals for the marginals of ``variables``.

    It narrows until its width per variable, and each marginal's, is within ``tolerance``. At ``timeout``
    seconds, or when more work no longer helps, it returns the best so far. ``max_work`` is a limit that repeats
    exactly; a core does some 30 million units a second. Ctrl-C raises `Interrupted`, whose ``partial`` is the best
    so far. ``weights`` change the formula's own, as in `FactorGraph.with_weights`.

    >>> result = bracket(FactorGraph.from_clauses([[1, 2], [2, 3], [-1, -3]]))
    >>> result.lower <= math.log(3) <= result.upper, result.reached
    (True, True)
    """
    formula, names, budget = weighted(formula, weights), list(variables), Budget(timeout, None, workers)
    tolerance, max_work = real("tolerance", tolerance, infinite=True), real("max_work", max_work, infinite=True)
    positions = np.array([formula.position_of_variable(name) for name in names], np.int64)
    if (residual := residual_of(formula, formula.numbers_of_literals(assume), inverse_temperature(beta))) is None:
        return Bracket(-math.inf, -math.inf, 0.0, True, "tolerance")
    inner = np.full(formula.n, -1, np.int32)
    inner[residual.variables] = np.arange(len(residual.variables))
    open_ones = inner[positions] >= 0
    search = _Search(residual, inner[positions][open_ones], tolerance, budget, max_work)
    try:
        stopped = search.run()
    except LimitError:
        stopped = "time"
    except KeyboardInterrupt:
        stopped = "interrupt"
    budget.abandon()
    lower, upper = search.log_partition()
    intervals = np.repeat(residual.lift_marginals(np.zeros(residual.clauses.n))[positions, None], 2, axis=1)
    if residual.priors is not None:
        slack = ROUNDING * magnitude(residual) * (residual.values[positions, None] == 0)
        intervals = np.clip(intervals + slack * np.array([-1, 1]), 0, 1)
    intervals[open_ones] = search.marginals()
    marginals = {
        name: (low, high) for name, (low, high) in zip(names, intervals.tolist(), strict=True) if upper > -math.inf
    }
    width = search.width(False)
    reached = max(width, search.width(True)) <= tolerance
    stopped = "tolerance" if reached and stopped != "interrupt" else stopped
    result = Bracket(lower, upper, width, reached, stopped, marginals)
    if stopped == "interrupt":
        raise Interrupted(result)
    return result
