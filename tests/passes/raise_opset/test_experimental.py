import numpy as np
import pytest

from tests.backends.numpy.one_node import floats, grid, i64
from tests.passes.raise_opset.raising import assert_raises, assert_stays_pinned

IMAGE = floats(2, 3, 6, 7)


@pytest.mark.parametrize("op", ["Affine", "ScaledTanh", "ParametricSoftplus"])
def test_scaled_activations(op):
    assert_raises(op, IMAGE, opset=7, alpha=0.7, beta=-1.5)


def test_scalers():
    assert_raises("Scale", IMAGE, opset=7, scale=3.0)
    assert_raises("ImageScaler", IMAGE, opset=7, scale=0.5, bias=[1.0, -2.0, 3.0])


@pytest.mark.parametrize("attrs", grid(border=[[1, 2, 3, 0], [0, 1, 0, 2]], scale=[None, [2, 3]]), ids=str)
def test_crop(attrs):
    assert_raises("Crop", IMAGE, opset=7, **attrs)


def test_a_malformed_crop_is_declined():
    assert_stays_pinned("four numbers", "Crop", IMAGE, opset=7, border=[1])


def test_dynamic_slice():
    assert_raises("DynamicSlice", IMAGE, i64([1, -4]), i64([3, 99]), i64([1, 3]), opset=9)


@pytest.mark.parametrize("attrs", grid(across_channels=[0, 1], normalize_variance=[0, 1]), ids=str)
def test_mean_variance_normalization(attrs):
    assert_raises("MeanVarianceNormalization", IMAGE, opset=7, **attrs)


def test_constant_fill():
    twos = np.full((4, 5, 1), 2, np.float32)
    assert_raises("ConstantFill", i64([4, 5]), opset=7, input_as_shape=1, extra_shape=[1], value=2.0, expected=[twos])
    assert_raises("ConstantFill", IMAGE, opset=7, dtype=7, expected=[np.zeros(IMAGE.shape, np.int64)])
    assert_raises("ConstantFill", opset=7, shape=[4, 5, 1], value=2.0, expected=[twos])


def test_an_op_with_no_conversion_says_so():
    assert_stays_pinned("no rule converts", "GRUUnit", IMAGE, opset=7)
