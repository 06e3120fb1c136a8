"""Random k-SAT on factor graphs: exact counts, Belief Propagation and the Bethe entropy.

The public names are listed in ``__init__.pyi`` and load on first use, which keeps Numba out of the import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
