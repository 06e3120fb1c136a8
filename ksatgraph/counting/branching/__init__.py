"""Counting by branching on variables, with elimination at the leaves.

`frames` holds what is left of a formula, `lookahead` and `scores` simplify it and choose a variable, the three `leaf_`
modules eliminate it once it is narrow, and `walk` goes through the tree. `tasks` shares that among threads.
"""
