import ml_dtypes
import numpy as np
import pytest

from compiler.runtime.expect import compare_outputs
from passlens import BadInput

NAN, INF = np.nan, np.inf
f32 = np.float32


def matches(got, want, **tolerances):
    return all(found.matches for found in compare_outputs({"y": got}, {"y": want}, **tolerances))


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (f32([NAN, INF, -INF, 0.0]), f32([NAN, INF, -INF, -0.0])),
        (f32([1.00005, 1e-6]), f32([1, 0])),
        (f32(1), f32(1)),
        (f32([]), f32([])),
        (np.float16([1.005]), np.float16([1])),
        (np.array([1.0078], ml_dtypes.bfloat16), f32([1])),
        (np.complex64([1 + 1e-6j]), np.complex64([1])),
        (np.array(["é"], object), np.array(["é".encode()])),
        (np.array(True), np.array(True)),
        ([], []),
        (None, None),
        ([{"a": 0.5}], [{"a": 0.5}]),
    ],
)
def test_right_answers_pass(got, want):
    assert matches(got, want)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f32([NAN]), f32([1])),
        (f32(NAN), f32(INF)),
        (f32([INF]), f32([-INF])),
        (f32([INF]), f32([3e38])),
        (f32([INF, 1]), f32([INF, 2])),
        (f32([-1e9, 1]), f32([-1e9, 1.01])),
        (np.float64([1.7e308]), np.float64([-1.7e308])),
        (f32(1), f32(1.001)),
        (f32([1e-20]), f32([2e-20])),
        (f32([1e-20]), f32([0])),
        (np.float64([1]), np.float64([1.00001])),
        (np.complex64([1j]), np.complex64([-1j])),
        (np.int64([2**62]), np.int64([2**62 + 1])),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 2)),
        (np.array(True), np.array(False)),
        (np.array("a"), np.array("b")),
        (f32([1]), f32(1)),
        (f32([1, 1]), f32([1])),
        (f32([1]), np.float64([1])),
        ([f32(1), f32(2)], [f32(1)]),
        ([f32(1)], []),
        (None, f32(1)),
        ({"a": 0.5, "b": 0.5}, {"a": 0.5}),
    ],
)
def test_wrong_answers_fail_either_way_round(first, second):
    assert not matches(first, second)
    assert not matches(second, first)


def test_tolerances_for_integers_are_exact_at_64_bits():
    assert not matches(np.int64([2**62]), np.int64([2**62 + 2]), atol=1)
    assert matches(np.int64([2**62, -1]), np.int64([2**62 + 2, 1]), atol=2)
    assert compare_outputs({"y": np.int8(-128)}, {"y": np.int8(127)})[0].max_error == 255


def test_the_report_points_at_the_first_wrong_element():
    (found,) = compare_outputs({"y": f32([[1, 2], [3, 9]]), "other": f32(0)}, {"y:0": f32([[1, 2], [3.5, 4]])})
    assert found.max_error == 5
    assert found.detail.startswith("2 of 4 elements differ") and found.detail.endswith("at [1, 0] it is 3.0, not 3.5")


def test_a_file_that_lacks_an_element_of_a_sequence_fails():
    found = compare_outputs({"y": [f32(1), f32(2)]}, {"y/0": f32(1)})
    assert [(x.name, x.matches) for x in found] == [("y/0", True), ("y/1", False)]


@pytest.mark.parametrize(
    ("expected", "tolerances", "message"),
    [
        ({}, {}, "nothing can be compared"),
        ({"z": f32(1)}, {}, "is no output"),
        ({"y": f32(1)}, {"atol": INF}, "finite"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(expected, tolerances, message):
    with pytest.raises(BadInput, match=message):
        compare_outputs({"y": f32(1)}, expected, **tolerances)
