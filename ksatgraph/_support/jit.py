"""The decorators of every Numba kernel, and a clock that stands still while they compile."""

import contextlib
import functools
import hashlib
import logging
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

int64 = cast(Callable[[Any], int], np.int64)
"""Widens a constant or a narrow integer in a kernel, so that what it is passed to is compiled only once."""


_HELPER = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@functools.cache
def _source_digest() -> bytes:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _CacheFile(caching.IndexDataCacheFile):
    """Numba unpickles an index before it looks whether that is stale, which fails if it names a class that is gone."""

    def _load_index(self) -> dict[Any, Any]:
        try:
            return super()._load_index()
        except (AttributeError, ImportError, EOFError, pickle.UnpicklingError):
            return {}


class _PackageCache(caching.FunctionCache):
    """Stale once any file of the package changes.

    Numba watches only a kernel's own file, yet compiles in the helpers and constants of others.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _source_digest()
        self._cache_file = _CacheFile(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk costs the next run its cache, and this one nothing."""
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Arithmetic stays IEEE, infinities included."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Numba raises this if neither the package's folder nor the user's cache can be written; then each run compiles.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _PackageCache(function)  # type: ignore[attr-defined]
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a step of a kernel that allocates nothing, so that passing arrays to it is free.

    Only kernels may call it. It cannot return an array.
    """
    return cast(Function, numba.njit(**_HELPER)(function))  # type: ignore[call-overload]


def inlined(function: Function) -> Function:
    """A `helper` that is always copied into its caller, so that a loop over a constant argument is unrolled."""
    return cast(Function, numba.njit(**_HELPER, forceinline=True)(function))  # type: ignore[call-overload]


class _CompilerWatch(event.Listener):
    """Adds up the time spent compiling or loading kernels, and announces the first compilation."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.holders = 0
        self.since = 0.0
        self.announced = False

    def on_start(self, started: event.Event) -> None:
        if started.kind == "numba:compiler_lock":
            if self.holders == 0:
                self.since = time.monotonic()
            self.holders += 1
        elif not self.announced and started.data["dispatcher"].py_func.__module__.startswith("ksatgraph"):
            self.announced = True
            logging.getLogger("ksatgraph").warning("compiling kernels; later runs take them from a cache")

    def on_end(self, ended: event.Event) -> None:
        if ended.kind == "numba:compiler_lock":
            if self.holders == 1:
                self.seconds += time.monotonic() - self.since
            self.holders -= 1


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)
event.register("numba:compile", _watch)


def working_clock() -> float:
    """Seconds from an arbitrary origin, compilation left out."""
    return (_watch.since if _watch.holders else time.monotonic()) - _watch.seconds
