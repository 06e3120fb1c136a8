"""Formulas as factor graphs, their random ensembles and their files."""
