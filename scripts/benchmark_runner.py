"""What the experiment runner costs, and how it scales. About four minutes."""

import tempfile
import time

from measuring import peak_megabytes, save, seconds, show

import ksatgraph as ks
from ksatgraph.experiments.experiment import Experiment
from ksatgraph.experiments.runner import run


def one_millisecond(point: dict, rng: object) -> dict:
    end = time.perf_counter() + 1e-3
    while time.perf_counter() < end:
        pass
    return {"value": 1.0}


def main() -> None:
    ks.verify(n=200, samples=9, workers=1)
    one, two = (
        seconds(lambda w=workers: ks.verify(n=200, samples=100_000, seed=1, workers=w), 1) for workers in (1, 2)
    )
    rows = [{"measure": "speed-up of two workers, their start included", "value": one / two}]
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            experiment, options = (
                Experiment("busy", one_millisecond, lambda *_: {}),
                {"out": folder, "workers": workers},
            )
            elapsed = seconds(lambda e=experiment, o=options: run(e, [{"n": 1}], {}, 20_000, **o), 1)
        rows.append(
            {"measure": f"overhead on stored 1 ms samples, {workers} workers", "value": elapsed * workers / 20 - 1}
        )
    for samples in (10**4, 10**6):
        with tempfile.TemporaryDirectory() as folder:
            call = f"import ksatgraph as ks; ks.run_experiment(len, d=1, n=5, samples={samples}, out={folder!r})"
            rows.append({"measure": f"peak megabytes with {samples:,} samples", "value": peak_megabytes(call)})
    start, (row,) = time.perf_counter(), ks.coupling(n=200, seed=1).rows
    rows.append({"measure": "seconds of coupling at n=200", "value": time.perf_counter() - start})
    rows += [
        {"measure": name, "value": f"{row[name]:.6f}"}
        for name in ("clause_term", "clause_error", "variable_term", "variable_error")
    ]
    save("benchmark_runner", [show(row) for row in rows])


if __name__ == "__main__":
    main()
