"""Kernels follow the package's whole source, and Numba's target."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ksatgraph as ks


def python(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


def test_an_upgrade_of_another_file_compiles_a_kernel_again(tmp_path):
    package = tmp_path / "ksatgraph"
    shutil.copytree(Path(ks.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "user.py").write_text(
        "from ksatgraph._support.jit import kernel\nfrom ksatgraph.constant import VALUE\n"
        "@kernel\ndef value():\n    return VALUE\n"
    )
    outcomes = []
    for value in (1, 1, 22):
        (package / "constant.py").write_text(f"VALUE = {value}")
        outcomes.append(python("from ksatgraph.user import value; print(value())", tmp_path, PYTHONPATH=""))
    assert outcomes == [("1", True), ("1", False), ("22", True)]


COUNT = """
import ksatgraph as ks
from ksatgraph._support import simd
formula = ks.random_formula(60, 4, seed=1)
counts = {ks.count_models(formula, method=method) for method in ("elimination", "branching")}
print(simd.LANES, simd.extract_bits is simd.portable_extract_bits, *counts)
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are x86's")
@pytest.mark.parametrize(
    ("features", "lanes", "portable"),
    [("+avx512f,+avx2,+fma,+bmi2", 8, False), ("-avx512f,+avx2,+fma,+bmi2", 4, False), ("-avx2,-fma,-bmi2", 4, True)],
)
def test_counts_agree_on_every_target(tmp_path, features, lanes, portable):
    from llvmlite.binding import get_host_cpu_features

    if not all(get_host_cpu_features().get(name[1:]) for name in features.split(",") if name[0] == "+"):
        pytest.skip("this processor lacks the instructions")
    expected = f"{lanes} {portable} {ks.count_models(ks.random_formula(60, 4, seed=1))}"
    assert python(COUNT, tmp_path, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=str(tmp_path))[0] == expected


def test_a_cache_that_names_a_class_which_is_gone_is_compiled_again(tmp_path):
    for name in ("Old", "New"):
        (tmp_path / "user.py").write_text(
            f"import collections\nfrom ksatgraph._support.jit import kernel\n"
            f"{name} = collections.namedtuple('{name}', 'x')"
            f"\n@kernel\ndef value(pair):\n    return pair.x\nprint(value({name}(3)))\n"
        )
        assert python("import user", tmp_path, PYTHONDONTWRITEBYTECODE="1")[0] == "3"
