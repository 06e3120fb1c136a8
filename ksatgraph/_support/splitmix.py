"""Random numbers inside kernels, by the SplitMix64 generator, whose streams can be entered anywhere."""

import numpy as np

from ksatgraph._support.jit import inlined, int64

STRIDE = -0x61C8864680B583EB
"""Adding it to a key moves the stream on by one word."""


@inlined
def random_word(key: int, position: int) -> np.uint64:
    """The word at a position of the stream that a random key names."""
    word = np.uint64(key) + np.uint64(position) * np.uint64(int64(STRIDE))
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)
