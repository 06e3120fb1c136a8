"""Distributions of log-odds, as populations and on grids."""
