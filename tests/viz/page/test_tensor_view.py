import ml_dtypes
import numpy as np
import pytest

from viz.page.panels.tensor_view import histogram, tensor_view, values_text


@pytest.mark.parametrize(
    "array",
    [
        np.random.default_rng(0).normal(size=500),
        np.array([-1.7e308, 1.7e308, 0]),
        np.array([1, np.nextafter(1, 2)]),
        np.array([1, 2, np.nan, np.inf], np.float16),
        np.array([0.5, 2], ml_dtypes.bfloat16),
        np.array([-(2**63), 2**63 - 1]),
        np.array([True, False, True]),
        np.full(4, 7.0),
    ],
)
def test_a_histogram_counts_every_finite_element_within_their_range(array):
    centres, counts = histogram(array)
    finite = array.astype(float)[np.isfinite(array.astype(float))]
    assert counts.sum() == finite.size
    assert finite.min() <= centres.min() <= centres.max() <= finite.max()


def test_a_histogram_agrees_with_numpys():
    array = np.random.default_rng(1).normal(size=1000)
    centres, counts = histogram(array)
    want, edges = np.histogram(array, len(counts))
    np.testing.assert_array_equal(counts, want)
    np.testing.assert_allclose(centres, (edges[1:] + edges[:-1]) / 2)


@pytest.mark.parametrize("array", [np.zeros((0, 3)), np.array("text", object), np.array([np.nan] * 2), np.array(1j)])
def test_an_array_with_nothing_to_chart_still_shows_its_values(array):
    assert [part.children for part in tensor_view(array) if part is not None][-1] == values_text(array)


def test_a_slice_of_a_high_rank_is_labelled():
    array = np.arange(4).reshape(2, 1, 1, 1, 1, 1, 2)
    assert values_text(array) == "Only the slice [0, 0, ...]:\n[[[[[0 1]]]]]"
    assert values_text(array[0, 0]) == "[[[[[0 1]]]]]"


def test_values_fit_the_panel():
    assert max(map(len, values_text(np.random.default_rng(0).normal(size=(1, 10))).splitlines())) <= 44


def test_a_few_elements_are_also_charted_by_index():
    def heights(array):
        return [list(chart.children[1].figure.data[0].y) for chart in tensor_view(array)[2].children]

    assert heights(np.array([[3, 1, 3]])) == [[3, 1, 3], [1, 2]]
    assert heights(np.ones(17)) == [[17]]
