"""How much memory a job may take, and sizes as people write them."""

import re
import sys
from pathlib import Path

import psutil

from ksatgraph._support.errors import InputError, real

_UNITS = "kmgt"
_CONTAINER_FILES = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


def _container_headroom() -> list[int]:
    """What each control group above this process still allows: Docker and Slurm limit memory this way."""
    root = Path("/sys/fs/cgroup")
    own = root / Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2].lstrip("/")
    headroom = []
    for folder in (own, *(parent for parent in own.parents if parent.is_relative_to(root))):
        for limit_file, usage_file in _CONTAINER_FILES:
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()).isdigit():
                # The group's usage counts file cache, which the kernel gives back on demand.
                used = min(int((folder / usage_file).read_text()), int(limit) // 2)
                headroom.append(int(limit) - max(used, psutil.Process().memory_info().rss))
    return headroom


def free_memory() -> int:
    """Bytes that this process can still take, under the machine's, the container's and ``ulimit -v``'s limits."""
    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
        limits += _container_headroom()
    return max(0, min(limits))


def parse_size(size: float | str) -> int:
    """Bytes from a number, or from text such as ``500M`` or ``2 GB``.

    >>> parse_size("1.5G")
    1500000000
    """
    if not isinstance(size, str):
        return int(real("memory", size, 1))
    match = re.fullmatch(rf"(\d+\.?\d*(?:e\d\d?)?) ?(?:([{_UNITS}])(i?))?b?", size.strip().lower())
    if not match:
        raise InputError(f"memory must be a size such as 500M or 2G, not {size!r}")
    number, unit, binary = match.groups()
    return parse_size(float(number) * (1024 if binary else 1000) ** (_UNITS.index(unit) + 1 if unit else 0))


def format_size(size: float) -> str:
    """Bytes for people.

    >>> format_size(2.5e9)
    '2.5 GB'
    """
    power = sum(size >= 1000**exponent for exponent in range(1, len(_UNITS) + 1))
    return f"{size / 1000**power:.3g} {_UNITS[power - 1].upper() if power else ''}B"
