"""Finding the groups of a graph, by Belief Propagation from a spectral start."""
