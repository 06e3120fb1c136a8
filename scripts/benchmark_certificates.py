"""The time to check each shipped certificate on all cores, and to decide a degree 3% from the threshold. 15 minutes."""

import os
import sys
import tempfile

from measuring import run_measured, save, show

import ksatgraph as ks
from ksatgraph.proofs.known import SHIPPED


def timed(job: str, *options: str) -> dict:
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "ksatgraph", "certify", *options]
        seconds, megabytes, status, output = run_measured(command, env=os.environ | {"XDG_CACHE_HOME": empty})
    assert not status, output
    return show({"job": job, "seconds": seconds, "megabytes": megabytes, "result": output.splitlines()[-1]})


if __name__ == "__main__":
    threshold = ks.uniqueness_threshold(7).threshold
    rows = [timed("decide", "-k", "7", "-d", f"{factor * threshold:.3f}") for factor in (0.97, 1.03)]
    rows += [timed(f"check {path.name}", "--check", str(path)) for path in sorted(SHIPPED.glob("*.json"))]
    save("benchmark_certificates", rows)
