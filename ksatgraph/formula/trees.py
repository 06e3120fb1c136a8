"""The local limit of any ensemble, grown generation by generation."""

import numpy as np

from ksatgraph.formula.clauses import Clauses
from ksatgraph.formula.ensemble import Ensemble, not_all_false
from ksatgraph.formula.limits import MAX_VARIABLES
from ksatgraph.graphs.adjacency import starts_of
from ksatgraph.graphs.branching import sample_offspring


class _Growth:
    """Each variable has a *first* literal: the one in its parent clause, or if planted the one that is true.

    ``firsts`` are those of the newest generation.
    """

    def __init__(self, ensemble: Ensemble, rng: np.random.Generator) -> None:
        self.ensemble, self.rng, self.n = ensemble, rng, 1
        self.firsts = self._signs(1)
        self.widths = [np.zeros(0, int)]
        self.literals = [np.zeros(0, int)]

    def _signs(self, count: int) -> np.ndarray:
        return 2 * self.rng.integers(0, 2, count) - 1

    def _clauses(self, size: int) -> np.ndarray:
        """How many child clauses each variable has, by its literal in them and by their width."""
        ensemble, law = self.ensemble, self.ensemble.literal_degrees
        if ensemble.planted:
            rates = np.array(list(ensemble.planted_rates().values())).T
            return self.rng.poisson(rates, (size, *rates.shape))
        degrees = np.column_stack(
            [(law if self.n == 1 else law.excess).sample(self.rng, size), law.sample(self.rng, size)]
        )
        return self.rng.multinomial(degrees, [share for _, share in ensemble.edge_shares])

    def generation(self, size: int) -> np.ndarray:
        """Grow the children of the newest variables, and say how many each has."""
        counts = self._clauses(size)
        table = np.array([k for k, _ in self.ensemble.widths])
        parent, second, kind = np.unravel_index(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape)
        widths, starts = table[kind], starts_of(table[kind])
        children = int(starts[-1]) - len(widths)
        firsts = np.arange(self.n + 1, self.n + 1 + children) * self._signs(children)
        agrees = np.ones(children, bool)
        if self.ensemble.planted:
            agrees = self.rng.integers(0, 2, children, bool)
            for k in table.tolist():
                needy = np.flatnonzero((widths == k) & (second == 1))
                agrees[(starts[needy] - needy)[:, None] + np.arange(k - 1)] = not_all_false(len(needy), k - 1, self.rng)
        heads = self.firsts[parent] * (1 - 2 * second)
        self.literals.append(np.insert(np.where(agrees, firsts, -firsts), starts[:-1] - np.arange(len(widths)), heads))
        self.widths.append(widths)
        self.firsts = firsts
        self.n = self.n + children
        return counts.sum(axis=1) @ (table - 1)


def grow_tree(ensemble: Ensemble, depth: int, rng: np.random.Generator) -> Clauses:
    growth = _Growth(ensemble, rng)
    law = ensemble.literal_degrees
    mean = (law.mean + law.excess.mean) * sum(share * (k - 1) for k, share in ensemble.edge_shares)
    sample_offspring(growth.generation, mean, depth, MAX_VARIABLES)
    return Clauses(growth.n, starts_of(np.concatenate(growth.widths)), np.concatenate(growth.literals).astype(np.int32))
