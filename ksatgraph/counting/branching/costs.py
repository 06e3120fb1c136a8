"""What branching costs. The model prices trees and ends tasks, and is never read from a clock, so both repeat."""

import numpy as np

SWEPT, VISITED, FILED, OCTETS = range(4)
"""The kinds of work: entries of frames in sweeps, entries of frames that are branched on, entries of frames that
became leaves, and octets of the leaves' tables."""

# Seconds of one core, as scripts/fit_costs.py finds them on the machine of docs/benchmarks.md.
SECONDS = np.array([8.4e-10, 2.5e-9, 2.4e-8, 1.9e-9])

BACKWARD_RUNS = 3
"""The work on a leaf's tables for marginals, in forward runs."""
