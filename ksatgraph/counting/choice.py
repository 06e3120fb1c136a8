"""Choosing an engine, for every caller. docs/counting.md gives the rules in words.

Elimination has a price, and so has branching on a formula that looks random. The other engines get trials whose length
is a share of the best price, large where they are likely to win and small where they are not. The shares and limits
were set on the formulas of scripts/benchmark_counting.py.
"""

import math
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ksatgraph._support.budget import Budget
from ksatgraph._support.errors import InputError, LimitError, one_of
from ksatgraph.algorithms.residual import Residual
from ksatgraph.counting.branching.leaves import EXACT_BITS
from ksatgraph.counting.elimination.costs import Plan, predicted_seconds
from ksatgraph.counting.engines import branching, d4, ddnnf, search
from ksatgraph.counting.engines.base import DEFAULT_SECONDS, Engine, OutOfReach, Priced, Reusable, allowed_seconds
from ksatgraph.counting.engines.branching import Branching
from ksatgraph.counting.engines.ddnnf import CircuitEngine, Ddnnf
from ksatgraph.counting.engines.elimination import Elimination
from ksatgraph.counting.engines.enumeration import Enumeration
from ksatgraph.counting.structure import looks_random

METHODS = ("auto", "elimination", "branching", "search", "ddnnf", "enumeration")
MAX_WRITTEN_ARCS = 50_000_000

# A greedy plan that is this quick or this narrow is not compared with anything.
_INSTANT_SECONDS, _NARROW = 1e-3, 8
# Below this density, setting a variable removes too little for branching to win.
_SPARSE = 0.14
# A first look at elimination anneals for rounds this long, and against branching for this share of that one's price.
_FIRST_ROUND_SECONDS, _ANNEALING_SHARE, _FIRST_PATHS = 0.01, 0.03, 4
# Trials are not worth starting against a price below the first, and a child process not for less than the second.
_QUICK_SECONDS, _CHILD_SECONDS = 0.05, 0.2
_RANDOM_SHARE, _LONGEST_RANDOM_TRIAL, _BUILT_SHARE = 0.01, 0.5, 1.5
_GUARDED_SECONDS, _GUARDED_VARIABLES = 1.0, 400
# Our compiler's turn before an outside counter's, and its longest where there is none and no timeout.
_OWN_TURN_SECONDS, _LONGEST_COMPILATION = 0.8, 30.0
# An outside counter is taken untried, where no clock may be read, if its trial would have been this long.
_UNTIMED_SECONDS = 10.0
_LARGEST_TRIED, _FEW_BITS, _FEW_MODELS = 500_000, 7, 500
_LAST_TRY_SECONDS, _LISTED_VALUES = 2.0, 3_000_000
_OPERATIONS_PER_ENTRY = 30
# Compiling takes about this many times as long as eliminating.
_COMPILING_RUNS = 1000


class Wanted(NamedTuple):
    """``exact`` says that the integer will be asked for, and ``keep`` marginals or samples, so many ``times``.

    Engines turn one seed into different samples, so for those the choice is ``repeatable``: it reads no clock.
    """

    exact: bool = False
    keep: bool = False
    repeatable: bool = False
    times: float = 1


def check_method(method: str, beta: float) -> None:
    one_of("method", method, METHODS)
    if beta < math.inf and method not in ("auto", "elimination"):
        raise InputError(f"the {method} engine counts models only; soft clauses need elimination")
    if method == "search":
        search.require()


class _Choice:
    """The engines of one residual, each made when it is first considered."""

    def __init__(self, residual: Residual, budget: Budget, wanted: Wanted) -> None:
        self.residual, self.budget, self.wanted = residual, budget, wanted

    def _fits(self, most_variables: int, most_literals: int) -> bool:
        clauses = self.residual.clauses
        return self.residual.beta == math.inf and clauses.n <= most_variables and len(clauses.literals) <= most_literals

    @cached_property
    def elimination(self) -> Elimination:
        exact, keep, _, times = self.wanted
        return Elimination(self.residual, self.budget, exact=exact, keep=keep, times=times)

    @cached_property
    def branching(self) -> Branching:
        return Branching(self.residual, self.budget, exact=self.wanted.exact, keep=self.wanted.keep)

    @cached_property
    def random(self) -> bool:
        return looks_random(self.residual.clauses)

    @property
    def can_branch(self) -> bool:
        return self._fits(branching.MAX_VARIABLES, branching.MAX_LITERALS)

    @property
    def can_compile(self) -> bool:
        return self._fits(ddnnf.MAX_VARIABLES, ddnnf.MAX_LITERALS)

    def one_leaf(self) -> Priced | None:
        """A small, narrow formula is eliminated fastest as a leaf of branching, which plans next to nothing."""
        if self.wanted.times > 1 or not self._fits(EXACT_BITS, branching.MAX_LITERALS):
            return None
        leaf = Branching(self.residual, self.budget, exact=self.wanted.exact, keep=self.wanted.keep)
        leaf.name = "elimination"
        return leaf if leaf.as_one_leaf() else None

    def is_instant(self) -> bool:
        schedule = self.elimination.schedule
        return self.elimination.seconds < _INSTANT_SECONDS or (schedule.width <= _NARROW and schedule.light.complete)

    def cheaper(self, ceiling: float) -> Priced:
        """Elimination or branching, each priced as well as is needed to tell. Neither is pursued above the ceiling."""
        elimination = self.elimination
        if self.is_instant():
            return elimination
        if not (self.can_branch and self.residual.density > _SPARSE and self.random):
            elimination.improve(_FIRST_ROUND_SECONDS, ceiling)
            return elimination
        for paths in (_FIRST_PATHS, math.inf):
            self.branching.improve(min(ceiling, elimination.seconds), paths)
            rival = min(ceiling, self.branching.seconds)
            longest = _ANNEALING_SHARE * rival * self.wanted.times
            elimination.improve(min(longest, _FIRST_ROUND_SECONDS) if paths == _FIRST_PATHS else longest, rival)
        return min((elimination, self.branching), key=lambda engine: engine.seconds)

    def compiler(
        self, most_items: int = ddnnf.MAX_ITEMS, slacks: tuple[int, ...] = (ddnnf.FOLLOWING, ddnnf.IGNORING)
    ) -> Ddnnf:
        if not self.can_compile:
            limits = f"{ddnnf.MAX_VARIABLES:,} variables and {ddnnf.MAX_LITERALS:,} literals"
            raise OutOfReach(f"out of reach: a circuit is compiled for up to {limits}")
        return Ddnnf(self.residual, self.budget, self.elimination.depths(), slacks, most_items)

    def searcher(self) -> search.Search:
        return search.Search(
            self.residual, self.budget, lambda rest: cheap_engine(rest, self.budget, _QUICK_SECONDS, keep=True)
        )

    def _tried(self, engine: Ddnnf | d4.D4 | search.Search, seconds: float) -> Engine | None:
        try:
            return engine if engine.attempt(seconds) else None
        except LimitError:
            # A trial that ran out of memory leaves the other engines; one that ran out of time, nothing.
            self.budget.check()
            return None

    @cached_property
    def _trial_compiler(self) -> Ddnnf:
        return self.compiler()

    @cached_property
    def enumeration(self) -> Enumeration:
        return Enumeration(self.residual, self.budget)

    def compiled(self, seconds: float) -> Engine | None:
        """A later trial goes on from an earlier one, up to these seconds in all."""
        return self._tried(self._trial_compiler, seconds) if self.can_compile else None

    def listed(self, seconds: float, most_models: int) -> Engine | None:
        """A try that is limited by propagations, and refutes a formula or lists its few models."""
        tried = self.residual.clauses.m <= _LARGEST_TRIED
        return self.enumeration if tried and self.enumeration.attempt(seconds, most_models) else None

    def refuted(self, price: float) -> Engine | None:
        few = self.residual.expected_bits < _FEW_BITS
        return self.listed(min(price / 8, _CHILD_SECONDS), _FEW_MODELS if few else 0)

    def outside(self) -> d4.D4 | search.Search | None:
        """Ganak counts faster than d4 as a rule, but gives no circuit."""
        reads_circuit = self.wanted.keep or self.wanted.times > 1
        if d4.can_run() and self.residual.shown is None and (reads_circuit or not search.is_installed()):
            return d4.D4(self.residual, self.budget, keep=reads_circuit)
        return self.searcher() if search.is_installed() else None

    def outside_winner(self, seconds: float) -> Engine | None:
        """An outside counter that finished within its trial, or if no clock may be read, one that is likely to."""
        if seconds < _CHILD_SECONDS or (outside := self.outside()) is None:
            return None
        if self.wanted.repeatable:
            return outside if seconds > _UNTIMED_SECONDS else None
        return self._tried(outside, seconds)

    def for_random(self, best: Priced) -> Engine:
        """Trials are only a guard here, against a formula that is not as random as it looks."""
        if best.seconds < _GUARDED_SECONDS:
            return best
        trial = min(_RANDOM_SHARE * best.seconds, _LONGEST_RANDOM_TRIAL) * (
            self.residual.clauses.n <= _GUARDED_VARIABLES
        )
        return self.refuted(best.seconds / 8) or self.outside_winner(trial) or best

    def for_built(self) -> Engine:
        elimination, allowed = self.elimination, allowed_seconds(self.budget)
        compiling = elimination.seconds * self.wanted.times / 2
        if winner := self.compiled(min(compiling, _OWN_TURN_SECONDS / 8)) or self.refuted(elimination.seconds):
            return winner
        elimination.improve(min(elimination.seconds / 20, _CHILD_SECONDS), allowed)
        price, hopeless = elimination.seconds, elimination.seconds > allowed
        # Gates fix most variables of a circuit, so it may have few models where the first moment expects many.
        most_models = _LISTED_VALUES // self.residual.clauses.n
        longest = (
            _OWN_TURN_SECONDS if search.is_installed() or d4.can_run() else self.budget.timeout or _LONGEST_COMPILATION
        )
        trial = min(_BUILT_SHARE * price, (self.budget.timeout or DEFAULT_SECONDS) if hopeless else math.inf)
        if not hopeless and self.wanted.keep and not d4.can_run():
            trial /= self.residual.clauses.n
        winner = (
            (self.listed(2 * _CHILD_SECONDS, most_models) if hopeless else None)
            or self.compiled(min(price * self.wanted.times, longest))
            or self.outside_winner(trial)
        )
        if winner or elimination.plan().seconds <= allowed:
            return winner or elimination
        branches = self.can_branch and self.branching.plan().seconds <= allowed
        return self.listed(_LAST_TRY_SECONDS, most_models) or (self.branching if branches else elimination)

    def for_projection(self) -> Engine:
        self.elimination.improve(_FIRST_ROUND_SECONDS / 10)
        winner = self.compiled(_OWN_TURN_SECONDS / 4) or self.listed(_QUICK_SECONDS, _FEW_MODELS)
        if winner or search.is_installed():
            return winner or self.searcher()
        return self.listed(_LAST_TRY_SECONDS, _LISTED_VALUES // self.residual.clauses.n) or self.compiler()

    def automatic(self) -> Engine:
        if self.residual.shown is not None:
            return self.for_projection()
        best = self.one_leaf() or self.cheaper(allowed_seconds(self.budget))
        if best.seconds < _QUICK_SECONDS or self.residual.beta < math.inf or self.is_instant():
            return best
        return self.for_random(best) if self.random else self.for_built()

    def by_branching(self) -> Engine:
        """A formula that a plain tree does not suit is one large leaf, or is branched on with a cache."""
        if self.residual.shown is not None:
            return self.compiler()
        if self.can_branch and self.branching.as_one_leaf():
            return self.branching
        best = self.cheaper(allowed_seconds(self.budget))
        if not self.can_branch or best is self.branching:
            return best
        if self.random:
            self.branching.improve(10 * best.seconds + _QUICK_SECONDS)
            return self.branching if self.branching.seconds < 10 * best.seconds + _QUICK_SECONDS else best
        if best.seconds < _QUICK_SECONDS or not (cached := self.compiled(min(best.seconds, _LONGEST_COMPILATION))):
            return best if best.plan().seconds <= allowed_seconds(self.budget) else self.branching
        return cached

    def foreseen_circuit(self, most_items: int) -> tuple[float, int]:
        """About how many arcs a random formula's circuit will have, and the slack of the compiler that suits it.

        Measured circuits had 4 arcs for each operation of an elimination at d = 1.3, and 1 at d = 3. For each operation
        of branching they had 0.8 at d = 3, and 0.01 to 0.2 at higher densities.
        """
        elimination, density = self.elimination, self.residual.density
        elimination.improve(10 * _FIRST_ROUND_SECONDS, predicted_seconds(most_items, most_items, 0))
        if not self.can_branch or density <= _SPARSE:
            return 3 * elimination.operations, ddnnf.FOLLOWING
        self.branching.improve(_LONGEST_COMPILATION)
        if elimination.operations < self.branching.operations:
            return elimination.operations, ddnnf.FOLLOWING
        return (0.5 if density < 2 * _SPARSE else 0.05) * self.branching.operations, ddnnf.IGNORING

    def by_circuit(self, most_items: int) -> CircuitEngine:
        self.wanted = Wanted(times=_COMPILING_RUNS)
        if self.residual.shown is None and self.elimination.schedule.width > _NARROW and self.random:
            arcs, slack = self.foreseen_circuit(most_items)
            if arcs > most_items:
                raise ddnnf.too_large(most_items)
            return self.compiler(most_items, (slack,))
        self.elimination.improve(_FIRST_ROUND_SECONDS)
        if d4.can_run() and self.residual.shown is None and self.residual.clauses.n:
            own = self._tried(self.compiler(most_items), 4 * _OWN_TURN_SECONDS) if self.can_compile else None
            return own if isinstance(own, Ddnnf) else d4.D4(self.residual, self.budget, keep=True)
        return self.compiler(most_items)

    def engine(self, method: str) -> Engine:
        if method == "auto":
            return self.automatic()
        if method == "elimination":
            if self.residual.shown is not None:
                raise InputError("the formula has a projection, which elimination cannot honour; use --method auto")
            return self.elimination
        if method == "branching":
            engine = self.by_branching()
            engine.name = method
            return engine
        if method == "ddnnf":
            return self.by_circuit(ddnnf.MAX_ITEMS)
        return self.searcher() if method == "search" else self.enumeration


def choose_engine(residual: Residual, method: str, budget: Budget, wanted: Wanted) -> Engine:
    return _Choice(residual, budget, wanted).engine(method)


def circuit_to_write(residual: Residual, budget: Budget) -> CircuitEngine:
    """An engine whose circuit is ready. Raises `LimitError` if that is too large for a file."""
    engine = _Choice(residual, budget, Wanted(keep=True)).by_circuit(MAX_WRITTEN_ARCS)
    if len(engine.circuit.items) > MAX_WRITTEN_ARCS:
        raise ddnnf.too_large(MAX_WRITTEN_ARCS)
    return engine


def reusable_engine(residual: Residual, method: str, budget: Budget, wanted: Wanted) -> Reusable | None:
    """A ready engine for many questions, or None if each is better begun afresh, simplified by its own assumptions."""
    if method in ("auto", "elimination", "ddnnf"):
        choice = _Choice(residual, budget, wanted)
        with suppress(OutOfReach):
            engine = choice.engine(method)
            if method == "auto" and wanted.keep and isinstance(engine, Elimination) and not choice.random:
                # A backward pass visits every table, where a built formula's circuit is often tiny.
                engine = choice.compiled(wanted.times * engine.seconds / 2) or engine
            if isinstance(engine, Reusable):
                engine.get_ready()
                return engine
    return None


def plan_of(residual: Residual, method: str, budget: Budget, wanted: Wanted) -> Plan:
    """Of elimination or of branching, or with "auto" of the cheaper."""
    choice = _Choice(residual, budget, wanted)
    if method == "branching" and choice.can_branch:
        return choice.branching.plan()
    return (choice.cheaper(allowed_seconds(budget)) if method == "auto" else choice.elimination).plan()


def cheap_engine(residual: Residual, budget: Budget, seconds: float, *, keep: bool = False) -> Priced | None:
    """One whose price is within these seconds, if there is one. Looking takes a small share of them."""
    choice = _Choice(residual, budget, Wanted(keep=keep))
    best = choice.one_leaf() or choice.cheaper(seconds)
    return best if best.seconds <= seconds else None


def engine_within(residual: Residual, method: str, budget: Budget, operations: float) -> Engine | None:
    """One for log Z that takes at most these operations of elimination, or as long. The choice reads no clock.

    A dense formula that is past them still gets a short try at refuting it.
    """
    choice, seconds = (
        _Choice(residual, budget, Wanted()),
        predicted_seconds(operations, operations / _OPERATIONS_PER_ENTRY, 0),
    )
    best = choice.one_leaf() or choice.cheaper(seconds) if method == "auto" else choice.elimination
    if isinstance(best, Elimination):
        best.improve(seconds, seconds)
    if best.operations <= operations if isinstance(best, Elimination) else best.seconds <= seconds:
        return best
    return choice.listed(_CHILD_SECONDS, 0) if residual.beta == math.inf and residual.density > 0.5 else None
