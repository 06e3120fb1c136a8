import networkx as nx
import pytest

import ksatgraph as ks


@pytest.fixture(autouse=True)
def names_for_docstring_examples(doctest_namespace: dict[str, object]) -> None:
    doctest_namespace.update(FactorGraph=ks.FactorGraph, nx=nx)
