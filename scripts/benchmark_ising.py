"""The broadcast fixed point against NumPy, and block-model BP against graph-tool. About two minutes.

graph-tool is Debian's python3-graph-tool, and runs under /usr/bin/python3.
"""

import functools
import subprocess
import sys
import tempfile

import numpy as np
from baselines import numpy_broadcast
from measuring import race, run_measured, save, seconds, show

import ksatgraph as ks
from ksatgraph.ising.block_bp import BlockMessages

GRAPH_TOOL = """
import statistics, sys, timeit, numpy, graph_tool, graph_tool.inference
graph = graph_tool.Graph(directed=False)
graph.add_vertex(100000)
graph.add_edge_list(numpy.loadtxt(sys.argv[1], int))
state = graph_tool.inference.EMBlockState(graph, 2)
print(statistics.median(timeit.repeat(lambda: state.e_iter(max_iter=1), number=1, repeat=7)))
"""


def main() -> None:
    rows = []
    for degree, delta in (("regular:3", 0.15), ("poisson:3", 0.15)):
        ours = functools.partial(ks.broadcast, degree, delta)
        theirs = functools.partial(numpy_broadcast, 3, delta, ours().iterations, degree.startswith("poisson"))
        rows.append(show(race(f"fixed point {degree}, both bounds", ours, "NumPy population", theirs)))
    with tempfile.TemporaryDirectory() as folder:
        model, edges, labels = ks.sbm_generate(10**5, 5, 1, seed=1), f"{folder}/edges", f"{folder}/labels"
        model.write(edges)
        state = BlockMessages(model.graph)
        state.correlation, state.weights = 2 / 3, np.full(10**5, 3.0)
        state.start(np.random.default_rng(0).uniform(-0.5, 0.5, 10**5))
        own, other = (
            seconds(state.sweep, 30),
            float(subprocess.check_output(["/usr/bin/python3", "-c", GRAPH_TOOL, edges])),
        )
        rows.append(
            show(
                {
                    "job": "BP sweep n=1e5",
                    "seconds": own,
                    "peer": "graph-tool",
                    "peer_seconds": other,
                    "ratio": other / own,
                }
            )
        )
        ks.sbm_generate(10**6, 5, 1, seed=1).write(edges, labels)
        elapsed, megabytes, _, output = run_measured(
            [sys.executable, "-m", "ksatgraph", "sbm", "recover", edges, "--truth", labels, "--seed", "1"]
        )
        accuracy = float(output.partition("accuracy")[2].split()[0])
        rows.append(
            show({"job": "sbm recover n=1e6", "seconds": elapsed, "megabytes": megabytes, "accuracy": accuracy})
        )
    save("benchmark_ising", rows)


if __name__ == "__main__":
    main()
