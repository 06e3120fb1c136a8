"""Smooth decision-DNNF circuits: compiling one, evaluating it, and its file formats."""
