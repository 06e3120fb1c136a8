"""Symmetric channels, broadcasting on trees and the two-community block model.

Numbers of equations and theorems in this package are those of "Ising Model on Locally Tree-like Graphs:
Uniqueness of Solutions to Cavity Equations".
"""
