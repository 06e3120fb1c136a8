import gzip
import json
import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ksatgraph as ks
from ksatgraph._support import simd
from ksatgraph._support.estimates import Estimate, controlled_mean, fit_line
from ksatgraph._support.files import check_outputs, read_bytes, writing
from ksatgraph._support.memory import parse_size
from ksatgraph._support.tables import to_json


def test_control_variates_cut_the_error_and_keep_its_coverage():
    rng, scores = np.random.default_rng(0), []
    for _ in range(600):
        control = rng.exponential(size=200) - 1
        estimate = controlled_mean(3 + 5 * control + 0.2 * control**2 + rng.normal(size=200), control[:, None])
        scores.append((estimate.value - 3.2) / estimate.error)
        assert estimate.error < 0.2
    assert abs(np.mean(scores)) < 0.2
    assert 0.9 < np.std(scores) < 1.12


def test_a_line_is_fitted_with_the_textbook_errors():
    intercept, slope, chi_square = fit_line(np.array([0.0, 1.0]), [Estimate(1, 0.3), Estimate(3, 0.4)])
    assert [intercept.value, intercept.error, slope.value, slope.error, chi_square] == pytest.approx(
        [1, 0.3, 2, 0.5, 0]
    )


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "f") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


def test_a_compressed_file_is_refused_once_it_unpacks_past_the_limit(tmp_path):
    (tmp_path / "f.gz").write_bytes(gzip.compress(bytes(10**7)))
    with pytest.raises(ks.InputError, match="limit of 1,000,000"):
        read_bytes(tmp_path / "f.gz", 10**6)


def test_an_output_may_not_replace_an_input_or_a_stored_run(tmp_path):
    with pytest.raises(ks.InputError, match="would replace"):
        check_outputs([tmp_path / "f"], [tmp_path / "f"])
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(ks.InputError, match="stored run"):
        check_outputs([tmp_path / "samples.csv"])


@pytest.mark.parametrize(
    ("text", "size"), [("2G", 2 * 10**9), ("500 mb", 5 * 10**8), ("1GiB", 2**30), ("4096", 4096), ("2e9", 2 * 10**9)]
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size(text) == size


def test_json_has_null_for_what_is_not_finite():
    text = to_json({1: np.array([1.5, np.inf]), "b": (math.nan, np.int64(2), np.True_)})
    assert json.loads(text) == {"1": [1.5, None], "b": [None, 2, True]}


@numba.njit
def extract_both_ways(word, mask):
    return simd.extract_bits(word, mask), simd.portable_extract_bits(word, mask)


@given(st.integers(0, 2**62), st.integers(0, 2**62))
def test_bits_are_extracted_alike_with_and_without_the_instruction(word, mask):
    places = [place for place in range(63) if mask >> place & 1]
    assert set(extract_both_ways(word, mask)) == {sum((word >> place & 1) << new for new, place in enumerate(places))}
