import numpy as np
import pytest

from tests.backends.numpy.one_node import f32, floats, grid, i64, integers, theirs
from tests.passes.raise_opset.raising import assert_raises, assert_stays_pinned

X = floats(2, 1, 6)
IMAGE = floats(2, 3, 5, 4)


@pytest.mark.parametrize("op", ["Abs", "Elu", "LeakyRelu", "Relu", "Sigmoid", "Sum", "Tanh"])
def test_consumed_inputs_are_dropped(op):
    assert_raises(op, X, opset=1, consumed_inputs=[0], expected=theirs(op, X))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_output_sequence_is_dropped(op, gates):
    inputs, settings = (X, floats(1, 2 * gates, 6), floats(1, 2 * gates, 2)), {"hidden_size": 2, "outputs": 2}
    assert_raises(op, *inputs, opset=1, output_sequence=1, **settings, expected=theirs(op, *inputs, **settings))


@pytest.mark.parametrize("kind", ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"])
def test_reductions(kind):
    assert_raises(f"Reduce{kind}", np.abs(X), opset=11, axes=[-1, 0], keepdims=0)


def test_other_attributes_that_became_inputs():
    assert_raises("Squeeze", X, opset=11, axes=[-2])
    assert_raises("Unsqueeze", X, opset=7, axes=[0, 4])
    assert_raises("Slice", X, opset=9, starts=[1, -4], ends=[2, 99], axes=[0, 2])
    assert_raises("Slice", X, opset=9, starts=[1], ends=[2])
    assert_raises("TopK", X, opset=9, k=2, outputs=2)
    assert_raises("Reshape", X, opset=1, shape=[0, -1, 3], expected=[X.reshape(2, 2, 3)])


@pytest.mark.parametrize("bounds", grid(min=[None, -0.5], max=[None, 0.25]), ids=str)
def test_clip(bounds):
    assert_raises("Clip", np.append(X, f32([np.inf, -np.inf])), opset=7, **bounds)


def test_clip_of_half_floats_with_the_largest_float32_bound():
    x = X.astype(np.float16)
    assert_raises("Clip", x, opset=7, min=0.0, max=float(np.finfo(np.float32).max), expected=[np.maximum(x, 0)])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_pad(mode):
    assert_raises("Pad", X, opset=10, pads=[1, 0, 2, 0, 0, 1], mode=mode, value=1.5)


def test_the_first_pad_converts_only_where_its_two_readings_agree():
    assert_raises("Pad", floats(3), opset=1, paddings=[2, 1], expected=[np.pad(floats(3), (2, 1))])
    assert_stays_pinned("disagree", "Pad", floats(3, 2), opset=1, paddings=[0, 0, 2, 0])


def test_split():
    assert_raises("Split", X, opset=11, axis=-1, split=[1, 5], outputs=2)
    assert_raises("Split", X, opset=11, axis=2, outputs=3)
    assert_raises("Split", X, opset=13, outputs=2)
    assert_raises("Split", X, f32([4, 2]), opset=1, axis=2, outputs=2, expected=[X[..., :4], X[..., 4:]])


@pytest.mark.parametrize("axis", [None, 2])
def test_dft(axis):
    assert_raises("DFT", floats(1, 4, 6, 2), opset=17, axis=axis)


def test_gemm():
    a, b, c = floats(2, 3), floats(4, 3), floats(4)
    assert_raises("Gemm", a, b, c, opset=6, broadcast=1, transB=1, expected=[a @ b.T + c])


def test_cast():
    assert_raises("Cast", X, opset=1, to="DOUBLE", expected=[X.astype(np.float64)])
    assert_stays_pinned("no element type", "Cast", X, opset=1, to="QUAD")


def test_lp_pools():
    norms = np.abs(IMAGE).sum((2, 3), keepdims=True)
    assert_raises("GlobalLpPool", IMAGE, opset=1, p=1.0, expected=[norms])
    assert_raises("LpPool", IMAGE, opset=1, p=1.0, kernel_shape=[5, 4], expected=[norms])
    assert_stays_pinned("whole numbers", "GlobalLpPool", IMAGE, opset=1, p=1.5)


def test_defaults_that_changed():
    assert_raises("Concat", X, X, opset=1, expected=[np.concatenate([X, X], 1)])
    selu = assert_raises("Selu", X, opset=1, expected=[1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))])
    assert selu.graph.order()[0].attrs == pytest.approx({"alpha": 1.6732, "gamma": 1.0507})
    assert_raises("RoiAlign", IMAGE, f32([[0, 1, 3, 4]]), i64([1]), opset=10, output_height=2, output_width=2)


@pytest.mark.parametrize("mode", [None, "bilinear", "bicubic", "nearest"])
def test_grid_sample(mode):
    assert_raises("GridSample", IMAGE, floats(2, 3, 3, 2), opset=16, mode=mode)


def test_scatter():
    assert_raises("Scatter", X, integers(2, 1, 1, low=0, high=6), floats(2, 1, 1), opset=9, axis=2)
