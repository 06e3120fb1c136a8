"""The phase diagram by the one-step cavity method, as deterministic density evolution on grids."""
