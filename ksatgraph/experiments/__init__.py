"""Experiments on sampled formulas, and the runner that they share."""
