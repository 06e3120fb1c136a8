"""The loop that belief and survey propagation share, and the checks of its options."""

from collections.abc import Callable

from ksatgraph._support.errors import InputError, real
from ksatgraph._support.progress import progress_bar

MAX_SWEEPS = 1000


def check_sweeps(damping: float, tolerance: float) -> tuple[float, float]:
    if real("damping", damping) >= 1:
        raise InputError(f"damping must be below 1, not {damping:g}")
    return float(damping), real("tolerance", tolerance)


def sweep_until_still(sweep: Callable[[], bool], most: int, description: str) -> tuple[bool, int]:
    """Whether the messages came to rest, and after how many sweeps."""
    moving, iterations = True, 0
    with progress_bar(description, most, "sweep") as bar:
        while moving and iterations < most:
            moving = sweep()
            iterations = iterations + 1
            bar.update()
    return not moving, iterations
