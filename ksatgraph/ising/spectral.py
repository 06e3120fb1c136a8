"""The spectral start: the second eigenvector of the non-backtracking operator."""

import contextlib
import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

_PERRON_STEPS, _MAX_STEPS, _CHECK_EVERY = 300, 400, 5
_START_MARGIN = 1.2
_PERRON_RESIDUAL, _RESIDUAL = 1e-7, 0.02


def _by_bethe_hessian(
    adjacency: sparse.csr_array, excess: np.ndarray, first: float, rng: np.random.Generator
) -> tuple[float, np.ndarray] | None:
    """At r, this matrix has a negative eigenvalue for each real one of the operator beyond r."""
    for r, wanted in ((math.sqrt(first), 2), (-math.sqrt(first), 1)):
        hessian = sparse.diags_array(r * r + excess) - r * adjacency
        with contextlib.suppress(ArpackNoConvergence):
            values, vectors = eigsh(
                hessian, wanted, which="SA", tol=1e-3, maxiter=300, v0=rng.standard_normal(len(excess))
            )
            if values.max() < 0:
                return _START_MARGIN / r, vectors[:, values.argmax()]
    return None


def second_eigenvector(
    starts: np.ndarray, neighbours: np.ndarray, short_cycles: bool, rng: np.random.Generator
) -> tuple[float, np.ndarray] | None:
    """The second eigenvalue over the first, and its vector on the nodes; None unless it is real and out of the bulk.

    On nodes the operator is the recurrence ``x' = A x - (D - 1) y, y' = x``, which is symmetric for an
    indefinite form. Power iteration suits it: the bulk is a disc, on which Krylov methods gain nothing.
    In a graph with ``short_cycles``, complex eigenvalues may hide the real one, and the Bethe Hessian is tried too.
    """
    n = len(starts) - 1
    adjacency = sparse.csr_array((np.ones(len(neighbours)), neighbours, starts), shape=(n, n))
    excess = np.diff(starts) - 1.0

    def advance(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return adjacency @ x - excess * y, x

    def estimate(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        value = float(x @ y) / max(float(y @ y), 1e-300)
        return value, float(np.linalg.norm(x - value * y)) / max(float(np.linalg.norm(x)), 1e-300)

    x, y = excess + 1, np.zeros(n)
    for _ in range(_PERRON_STEPS):
        # Adding the old vector keeps a bipartite graph's mirror eigenvalue from competing.
        new_x, new_y = advance(x, y)
        scale = 1 / max(float(np.abs(new_x + x).max(initial=0)), 1e-300)
        x, y = (new_x + x) * scale, (new_y + y) * scale
        first, residual = estimate(x, y)
        if residual < _PERRON_RESIDUAL:
            break
    if first < 1.05:
        return None
    perron_x, perron_y, left_y = x, y, -excess * y
    norm = x @ x + left_y @ y
    x, y = rng.standard_normal(n), np.zeros(n)
    for step in range(1, _MAX_STEPS + 1):
        x, y = advance(x, y)
        if step % _CHECK_EVERY == 0:
            share, scale = (perron_x @ x + left_y @ y) / norm, 1 / max(float(np.linalg.norm(x)), 1e-300)
            x, y = (x - share * perron_x) * scale, (y - share * perron_y) * scale
            second, residual = estimate(x, y)
            if residual < _RESIDUAL:
                if abs(second) > math.sqrt(first):
                    return second / first, x
                break
    return _by_bethe_hessian(adjacency, excess, first, rng) if short_cycles else None
