"""Variable elimination, as the contraction of a network of non-negative tables."""
