"""Full disks, closed streams and signals, on real processes."""

import os
import resource
import signal
import subprocess

import pytest

import ksatgraph as ks
from tests.processes import COMMAND, start, wait_until


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 70 1\n1 2 0\n")

    def shell(line, unbuffered="", **keywords):
        script, environment = f'"$@" {line}', os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run(
            ["sh", "-c", script, "sh", *COMMAND],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            **keywords,
        )
        return done.returncode, [line for line in done.stderr.splitlines() if "compiling" not in line]

    return shell


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", ["sample f.cnf --samples 5000 --seed 1", "generate -n 30000 -d 1 --seed 1"])
def test_output_that_the_disk_cuts_short_is_status_3(shell, line, unbuffered):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert shell(f"{line} > out", unbuffered, preexec_fn=limit) == (3, ["ksatgraph: standard output: File too large"])


@pytest.mark.parametrize("line", ["generate -n 9 -d 1 --seed 1 -o /dev/full", "thresholds > /dev/full"])
def test_a_full_device_is_status_3(shell, line):
    status, errors = shell(line)
    assert (status, len(errors)) == (3, 1)


def test_closed_streams_work_or_fail_in_one_line(shell, tmp_path):
    assert shell("thresholds >&-") == (2, ["ksatgraph: standard output is closed"])
    assert shell("pure - <&-") == (2, ["ksatgraph: standard input is closed"])
    assert shell("generate -n 9 -d 1 --seed 1 -o g.cnf >&- <&-") == shell("bp g.cnf 2>&-") == (0, [])
    assert ks.read_dimacs(tmp_path / "g.cnf").n == 9


def test_an_input_that_the_shell_redirected_is_not_replaced(shell, tmp_path):
    assert shell("pure - -o f.cnf < f.cnf") == (2, ["ksatgraph: f.cnf: would replace another file of this command"])
    assert ks.read_dimacs(tmp_path / "f.cnf").m == 1
    assert shell("pure - -o - < f.cnf > core.cnf") == (0, [])


def test_sigterm_leaves_no_part_file(tmp_path):
    process = start("generate", "-n", 3e6, "-d", 3, "--seed", 1, "-o", tmp_path / "f.cnf.xz")
    wait_until(lambda: list(tmp_path.iterdir()))
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [])
