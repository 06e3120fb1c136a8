"""Graphs that know nothing of satisfiability."""
