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
MAX_WRITTEN_ARCS = 20_000_000

# A greedy plan that is this quick or this narrow is not compared with anything.
_INSTANT_SECONDS, _NARROW = 1e-3, 8
# Below this density, setting a variable removes too little for branching to win.
_SPARSE = 0.14
# A first look at elimination anneals for rounds this long, and against branching for this share of that one's price.
_FIRST_ROUND_SECONDS, _ANNEALING_SHARE, _FIRST_PATHS = 0.01, 0.03, 4
# Trials are not worth starting against a price below the first, and a child process not for less than the second.
_QUICK_SECONDS, _CHILD_SECONDS = 0.05, 0.2
_RANDOM_SHARE, _LONGEST_RANDOM_TRIAL, _BUILT_SHARE = 0.01, 3.0, 1.5
# Our compiler's turn before an outside counter's, and its longest where there is none and no timeout.
_OWN_TURN_SECONDS, _LONGEST_COMPILATION = 0.8, 30.0
# An outside counter is taken untried, where no clock may be read, if its trial would have been this long.
_UNTIMED_SECONDS = 10.0
_LARGEST_TRIED, _FEW_BITS, _FEW_MODELS = 500_000, 7, 500
_LAST_TRY_SECONDS, _LAST_TRY_VALUES = 2.0, 3_000_000
# Compiling takes this many times as long as eliminating, and a random formula's circuit has at least about this many
# arcs for each operation of an elimination, or of branching.
_COMPILING_RUNS, _ARCS_PER_OPERATION = 1000, {"elimination": 0.1, "branching": 0.01}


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
        """A small, narrow formula is eliminated fastest as a leaf of the branching engine, which plans next to nothing."""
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

    def compiler(self, most_items: int = ddnnf.MAX_ITEMS) -> Ddnnf:
        if not self.can_compile:
            limits = f"{ddnnf.MAX_VARIABLES:,} variables and {ddnnf.MAX_LITERALS:,} literals"
            raise OutOfReach(f"out of reach: a circuit is compiled for up to {limits}")
        return Ddnnf(self.residual, self.budget, self.elimination.depths(), most_items)

    def searcher(self) -> search.Search:
        return search.Search(self.residual, self.budget, lambda rest: cheap_engine(rest, self.budget, _QUICK_SECONDS, keep=True))

    def _tried(self, engine: Ddnnf | d4.D4 | search.Search, seconds: float) -> Engine | None:
        try:
            return engine if engine.attempt(seconds) else None
        except LimitError:
            # A trial that ran out of memory leaves the other engines; one that ran out of time, nothing.
            self.budget.check()
            return None

    def compiled(self, seconds: float) -> Engine | None:
        return self._tried(self.compiler(), seconds) if self.can_compile else None

    def listed(self, seconds: float, most_models: int) -> Engine | None:
        """A try that is limited by propagations, and refutes a formula or lists its few models."""
        if self.residual.clauses.m > _LARGEST_TRIED:
            return None
        enumeration = Enumeration(self.residual, self.budget)
        return enumeration if enumeration.attempt(seconds, most_models) else None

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
        if best.seconds * _RANDOM_SHARE < _QUICK_SECONDS / 5:
            return best
        small = self.residual.clauses.n <= 400
        trial = min(_RANDOM_SHARE * best.seconds, _LONGEST_RANDOM_TRIAL) * small
        return self.refuted(best.seconds / 8) or self.outside_winner(trial) or best

    def for_built(self) -> Engine:
        price, allowed = self.elimination.seconds, allowed_seconds(self.budget)
        has_outside = search.is_installed() or d4.can_run()
        longest = _OWN_TURN_SECONDS if has_outside else self.budget.timeout or _LONGEST_COMPILATION
        trial = min(_BUILT_SHARE * price, (self.budget.timeout or DEFAULT_SECONDS) if price > allowed else math.inf)
        if price <= allowed and self.wanted.keep and not d4.can_run():
            trial /= self.residual.clauses.n
        winner = self.refuted(price) or self.compiled(min(price * self.wanted.times / 2, longest)) or self.outside_winner(trial)
        if winner or self.elimination.plan().seconds <= allowed:
            return winner or self.elimination
        # Gates fix most variables of a circuit, so it may have few models where the first moment expects many.
        most = _LAST_TRY_VALUES // self.residual.clauses.n
        winner = self.listed(_LAST_TRY_SECONDS, most) if most >= _FEW_MODELS else None
        return winner or (self.branching if self.can_branch and self.branching.plan().seconds <= allowed else self.elimination)

    def for_projection(self) -> Engine:
        self.elimination.improve(_FIRST_ROUND_SECONDS / 10)
        winner = self.compiled(_OWN_TURN_SECONDS / 4) or self.listed(_QUICK_SECONDS, _FEW_MODELS)
        if winner or search.is_installed():
            return winner or self.searcher()
        return self.listed(_LAST_TRY_SECONDS, _LAST_TRY_VALUES // self.residual.clauses.n) or self.compiler()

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

    def by_circuit(self, most_items: int) -> CircuitEngine:
        self.wanted = Wanted(keep=self.wanted.keep, times=_COMPILING_RUNS)
        if self.residual.shown is None and not self.is_instant() and self.random:
            best = self.cheaper(predicted_seconds(1e4 * most_items, 0, 0))
            if _ARCS_PER_OPERATION[best.name] * best.operations > most_items:
                raise ddnnf.too_large(most_items)
            return self.compiler(most_items)
        self.elimination.improve(_FIRST_ROUND_SECONDS)
        if d4.can_run() and self.residual.shown is None and self.residual.clauses.n:
            own = self._tried(self.compiler(most_items), 4 * _OWN_TURN_SECONDS) if self.can_compile else None
            return own if isinstance(own, Ddnnf) else d4.D4(self.residual, self.budget, keep=True)
        return self.compiler(most_items)


def choose_engine(residual: Residual, method: str, budget: Budget, wanted: Wanted) -> Engine:
    choice = _Choice(residual, budget, wanted)
    if method == "auto":
        return choice.automatic()
    if method == "elimination":
        if residual.shown is not None:
            raise InputError("the formula has a projection, which elimination cannot honour; use --method auto")
        return choice.elimination
    if method == "branching":
        engine = choice.by_branching()
        engine.name = method
        return engine
    if method == "ddnnf":
        return choice.by_circuit(ddnnf.MAX_ITEMS)
    return choice.searcher() if method == "search" else Enumeration(residual, budget)


def circuit_to_write(residual: Residual, budget: Budget) -> CircuitEngine:
    """An engine whose circuit is ready. Raises `LimitError` if that is too large for a file."""
    engine = _Choice(residual, budget, Wanted(keep=True)).by_circuit(MAX_WRITTEN_ARCS)
    if len(engine.circuit.items) > MAX_WRITTEN_ARCS:
        raise ddnnf.too_large(MAX_WRITTEN_ARCS)
    return engine


def reusable_engine(residual: Residual, method: str, budget: Budget, wanted: Wanted) -> Reusable | None:
    """A ready engine for many questions, or None if each is better begun afresh, simplified by its own assumptions."""
    if method in ("auto", "elimination", "ddnnf"):
        with suppress(OutOfReach):
            if isinstance(engine := choose_engine(residual, method, budget, wanted), Reusable):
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
    choice, seconds = _Choice(residual, budget, Wanted()), predicted_seconds(operations, 0, 0)
    best = choice.one_leaf() or choice.cheaper(seconds) if method == "auto" else choice.elimination
    if isinstance(best, Elimination):
        best.improve(seconds, seconds)
    if best.operations <= operations if isinstance(best, Elimination) else best.seconds <= seconds:
        return best
    return choice.listed(_CHILD_SECONDS, 0) if residual.beta == math.inf and residual.density > 0.5 else None
