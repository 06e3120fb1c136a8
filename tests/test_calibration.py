"""A quick, seeded part of ``scripts/calibrate.py``."""

import pytest

from scripts.calibration import estimates, experiments, limits
from scripts.calibration.case import coverage

QUICK = [case for case in (*estimates.CASES, *experiments.CASES, *limits.CASES) if case.quick]


@pytest.mark.slow
@pytest.mark.parametrize("case", QUICK, ids=lambda case: f"{case.command} {case.parameters}")
def test_the_errors_cover_the_truth(case):
    rows = [row for row in coverage(case, effort=0.1) if row["covered"] >= 0]
    assert rows
    assert [row for row in rows if row["covered"] < (0.9 if case.random else 1)] == []
