"""Theory as a line on a grid of its own, since joining the sampled points cuts across thresholds."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

_FIRST_POINTS, _HALVINGS = 17, 4
_UNSEEN_SHARE = 0.002


def traced(function: Callable[[float], ArrayLike], span: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
    """Points and values across a span, closer together wherever a chord would visibly miss the curve.

    The function may give several values, each of which becomes a column. A NaN breaks the line.
    """
    ends = list(span)
    values = {x: np.asarray(function(x), float) for x in np.linspace(min(ends), max(ends), _FIRST_POINTS).tolist()}
    finite = np.ma.masked_invalid(list(values.values()))
    visible = _UNSEEN_SHARE * np.ma.filled(finite.max(axis=0) - finite.min(axis=0), 0)
    chords = list(itertools.pairwise(values))
    for _ in range(_HALVINGS):
        bent = []
        for left, right in chords:
            middle = (left + right) / 2
            values[middle] = np.asarray(function(middle), float)
            if (np.abs(values[middle] - (values[left] + values[right]) / 2) > visible).any():
                bent += [(left, middle), (middle, right)]
        chords = bent
    x = sorted(values)
    return np.array(x), np.array([values[point] for point in x])
