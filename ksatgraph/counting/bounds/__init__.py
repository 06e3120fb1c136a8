"""Guaranteed bounds on log Z and on marginals. docs/bounds.md gives the argument."""
