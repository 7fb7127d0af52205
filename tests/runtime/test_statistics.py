import ml_dtypes
import numpy as np
import pytest

from compiler.runtime.statistics import statistics_of


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ml_dtypes.bfloat16])
def test_figures_are_of_the_finite_elements(dtype):
    found = statistics_of(np.array([[np.nan, np.inf, -np.inf], [0, -3, 6]], dtype))
    assert (found.min, found.max, found.mean, found.nans, found.infinities, found.zeros) == (-3, 6, 1, 1, 2, 1)
    assert found.std == pytest.approx(14**0.5)


@pytest.mark.parametrize(
    ("array", "largest"),
    [
        (np.array(2**62 + 1), 2**62 + 1),
        (np.array([True, False]), 1),
        (np.complex64([3 + 4j]), 5),
        (np.float32([np.nan]), None),
        (np.zeros((0, 2)), None),
        (np.array(["a"], object), None),
    ],
)
def test_other_kinds_of_array(array, largest):
    assert statistics_of(array).max == largest
