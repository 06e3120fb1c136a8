"""The time and peak memory of every command and of its Python call, at three sizes. About fifteen minutes.

    python scripts/benchmark_commands.py [NAME ...]

NAME picks the commands to measure again.
The sizes are small, large, and ten times large. The command's time includes starting and reading files. The
call's is that of a second call, on input in memory.
"""

import csv
import os
import subprocess
import sys
import tempfile

from measuring import DATA, run_measured, save, seconds, show

PROGRAM = [sys.executable, "-m", "ksatgraph"]
BIG, EXACT = (317, 211_000, 2_110_000), (61, 610, 6100)
FORMULA = "generate -d 1.37 -n {0} --seed 77 -o f.cnf", "f = ks.read_dimacs('f.cnf')"
# Exact counting is exponential, so its largest formula is ten times as long but has few cycles.
COUNTABLE = "generate --clauses {1} -n {0} --seed 77 -o f.cnf", FORMULA[1]
CLAUSES = {61: 28, 610: 275, 6100: 1400}
HARD, HARD_SIZES = ("generate --alpha 4.17 --fixed-m -n {0} --seed 77 -o f.cnf", FORMULA[1]), (170, 21_100, 211_000)
GRAPH = "sbm generate -a 6.3 -b 1.2 -n {0} --seed 77 -o g.edges", "g = ks.read_graph('g.edges')"
STORED = "verify -n 9 --samples {0} --seed 77 --out run{0}", ""

# The command, its call, the sizes, and how to make and load its input.
CASES = [
    ("generate -d 2.9 -n {0} -o f.cnf", "ks.random_formula({0}, 2.9)", BIG, None),
    ("count f.cnf", "ks.count(f)", EXACT, COUNTABLE),
    ("count f.cnf --log --marginals", "ks.marginals(f)", EXACT, COUNTABLE),
    ("count f.cnf --plan", "ks.plan(f)", (83, 830, 8300), FORMULA),
    ("sample f.cnf --samples 100", "ks.sample(f, 100)", EXACT, COUNTABLE),
    ("bracket f.cnf --tolerance 1e-4", "ks.bracket(f, tolerance=1e-4)", BIG, FORMULA),
    ("estimate f.cnf --seed 1", "ks.estimate(f, seed=1)", (317, 21_100, 211_000), FORMULA),
    ("solve f.cnf --seed 1", "ks.solve(f, seed=1)", HARD_SIZES, HARD),
    ("sp f.cnf --seed 1", "ks.survey_propagation(f, seed=1)", HARD_SIZES, HARD),
    ("bp f.cnf --marginals --json", "ks.belief_propagation(f)", BIG, FORMULA),
    ("pure f.cnf --heights --json", "ks.heights(ks.FactorGraph(f.arrays))", BIG, FORMULA),
    ("pulp f.cnf --literals=5,-9", "ks.pulp(f, [5, -9])", BIG, FORMULA),
    ("boundary f.cnf --root 4 --depth 1", "ks.extremal_boundary(f, 4, 1)", BIG, FORMULA),
    ("thresholds -k 2:{0}", "[ks.thresholds.__wrapped__(k) for k in range(2, {0} + 1)]", (3, 6, 60), None),
    ("phases -k {0}", "ks.phases({0})", (3, 6, 12), None),
    ("phases -k 5 -d 96:{0}:0.25", "[ks.phase_at(d / 4, 5) for d in range(384, 4 * {0} + 1)]", (96, 97, 106), None),
    ("certify -k 4 -d {0}", "ks.decide_uniqueness({0}, 4)", (1, 4.1, 5.3), None),
    ("bethe -d 0.01:{0}e-2:0.01", "[ks.bethe_entropy(d / 100).regime for d in range(1, {0} + 1)]", (1, 90, 900), None),
    (
        "bethe -d 2.7 --method population --size {0}",
        "ks.bethe_entropy(2.7, method='population', size={0})",
        (3000, 3 * 10**6, 3 * 10**7),
        None,
    ),
    ("uniqueness -k 5 -d 5.5 --depth {0}", "ks.boundary_gap(5.5, 5, {0})", (3, 100, 1000), None),
    ("verify -n 170 --samples {0}", "ks.verify(n=170, samples={0})", (20, 4000, 40_000), None),
    ("coupling -n 70 --samples {0}", "ks.coupling(n=70, samples={0})", (5, 150, 1500), None),
    ("marginal-law -n 170 --samples {0}", "ks.marginal_law(n=170, samples={0})", (5, 400, 4000), None),
    ("fluctuations -n 70 --samples {0}", "ks.fluctuations(n=70, samples={0})", (20, 4000, 40_000), None),
    ("closures -d 2.3 -n {0} --samples 4", "ks.closures(d=2.3, n={0}, samples=4)", (300, 50_000, 500_000), None),
    ("pure-core -d 5.1 -n {0} --samples 4", "ks.pure_core(d=5.1, n={0}, samples=4)", BIG, None),
    ("solvability -d 12.3 -n {0} --samples 4", "ks.solvability(d=12.3, n={0}, samples=4)", HARD_SIZES, None),
    ("local-limit -n 700 --samples {0}", "ks.local_limit(n=700, samples={0})", (5, 200, 2000), None),
    ("tree-gap --depth 5 --samples {0}", "ks.tree_gap(depth=5, samples={0})", (20, 4000, 40_000), None),
    ("report run{0}", "ks.report('run{0}')", (20, 20_000, 200_000), STORED),
    ("broadcast --degree poisson:{0} --delta 0.19", "ks.broadcast('poisson:{0}', 0.19)", (3, 12, 120), None),
    ("sbm theory -a {0} -b 1.2", "ks.sbm_theory({0}, 1.2)", (2, 6, 60), None),
    ("sbm generate -a 6.3 -b 1.2 -n {0} -o g.edges", "ks.sbm_generate({0}, 6.3, 1.2)", BIG, None),
    ("sbm recover g.edges -o found.csv", "ks.sbm_recover(g)", BIG, GRAPH),
    (
        "sbm accuracy -a 6.3 -n {0} --samples 4",
        "ks.sbm_accuracy(a=6.3, n={0}, samples=4)",
        (300, 30_000, 300_000),
        None,
    ),
]


def time_call(load: str, call: str) -> tuple[float, float]:
    """A result that the library would remember is timed at the first call."""
    code = f"""import ksatgraph as ks, time
{load}
for _ in range({1 if "phase" in call else 2}):
    start = time.perf_counter(); {call}; elapsed = time.perf_counter() - start
    if elapsed > 4: break
print(elapsed)"""
    _, megabytes, status, output = run_measured([sys.executable, "-c", code])
    assert not status, output
    return float(output.split()[-1]), megabytes


def start_up() -> list[dict]:
    subprocess.run([*PROGRAM, "generate", "-d", "1.3", "-n", "40", "--seed", "1", "-o", "f.cnf"], check=True)
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "import ksatgraph": [sys.executable, "-c", "import ksatgraph"],
        "--help": [*PROGRAM, "--help"],
        "import numba, networkx": [sys.executable, "-c", "import numba, networkx"],
        "count, n=40": [*PROGRAM, "count", "f.cnf"],
    }
    return [
        show({"command": name, "seconds": seconds(lambda c=command: run_measured(c), 9)})
        for name, command in commands.items()
    ]


def main() -> None:
    rows = start_up()
    for line, call, sizes, source in (case for case in CASES if not sys.argv[1:] or case[0].split()[0] in sys.argv[1:]):
        for size in sizes:
            if source:
                run_measured([*PROGRAM, *source[0].format(size, CLAUSES.get(size)).split()])
            call_seconds, call_megabytes = time_call(source[1] if source else "", call.format(size))
            elapsed, megabytes, status, output = run_measured([*PROGRAM, *line.format(size).split()])
            assert not status, output
            measured = {
                "seconds": elapsed,
                "megabytes": megabytes,
                "call_seconds": call_seconds,
                "call_megabytes": call_megabytes,
            }
            rows.append(show({"command": line.format("N"), "N": size} | measured))
    path = DATA / "benchmark_commands.csv"
    earlier = csv.DictReader(path.read_text().splitlines()) if sys.argv[1:] else ()
    save(
        "benchmark_commands", list({(row["command"], str(row.get("N", ""))): row for row in (*earlier, *rows)}.values())
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
