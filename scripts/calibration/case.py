"""A case, and how often its errors cover."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FEWEST_RUNS = 50


class Trial(NamedTuple):
    """One printed number. ``setting`` is what else tells it from the case's other numbers of the same ``field``."""

    field: str
    value: float
    error: float
    truth: float
    setting: str = ""


@dataclass(frozen=True)
class Case:
    """``trials(effort)`` yields the numbers, from a share ``effort`` of the full runs. The tests run ``quick`` ones."""

    command: str
    parameters: str
    random: bool
    trials: Callable[[float], Iterable[Trial]]
    quick: bool = False


def in_words(parameters: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}".replace(" ", "") for name, value in parameters.items())


def coverage(case: Case, effort: float = 1.0) -> Iterator[dict[str, Any]]:
    """A row for each field and setting. A random error covers at twice its size, and a deterministic one at once."""
    groups = defaultdict(list)
    for trial in case.trials(effort):
        groups[trial.field, trial.setting].append((trial.value, trial.error, trial.truth))
    for (field, setting), trials in groups.items():
        values, errors, truths = np.array(trials, float).T
        given = np.isfinite(values) & np.isfinite(errors)
        misses, errors = np.abs(values - truths)[given], errors[given]
        judged = given.sum() >= (FEWEST_RUNS if case.random else 1)
        yield {
            "command": case.command,
            "parameters": f"{case.parameters} {setting}".strip(),
            "field": field,
            "random": case.random,
            "runs": len(trials),
            "withheld": int(np.sum(~given)),
            "covered": float(np.mean(misses <= (1 + case.random) * errors)) if judged else math.nan,
            "miss_in_errors": float(np.sqrt(np.mean((misses / np.maximum(errors, 1e-300)) ** 2)))
            if judged
            else math.nan,
        }


def falls_short(row: dict[str, Any]) -> bool:
    return row["covered"] < (0.9 if row["random"] else 1.0)
