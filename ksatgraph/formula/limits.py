"""The largest formulas that are accepted. Positions in their arrays fit 32 bits."""

MAX_VARIABLES = 50_000_000
MAX_CLAUSES = 50_000_000
MAX_LITERALS = 100_000_000
