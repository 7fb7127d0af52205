import numpy as np
import pytest
from onnx import parser

from tests.backends.numpy.one_node import f32, floats, i64, onnx_model, theirs
from tests.passes.raise_opset.raising import assert_model_raises, assert_raises, assert_stays_pinned, ops_of, raised

# Every axis has one size, so that lining up the wrong axes still broadcasts, and gives other numbers.
CUBE = floats(3, 3, 3, 3)


def of_unknown_rank(op, *inputs, **settings):
    model, feeds = onnx_model(op, *inputs, **settings)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    return model, feeds


@pytest.mark.parametrize(("op", "ufunc"), [("Add", np.add), ("Div", np.divide), ("Less", np.less)])
@pytest.mark.parametrize(
    ("shape", "axis", "placed"),
    [
        ((3,), 1, (3, 1, 1)),
        ((3, 3), 0, (3, 3, 1, 1)),
        ((3, 3), 2, (3, 3)),
        ((3,), None, (3,)),
        ((), 1, ()),
        ((3,), -2, (3, 1)),
    ],
)
def test_old_broadcasting(op, ufunc, shape, axis, placed):
    right = floats(*shape, seed=1)
    assert_raises(op, CUBE, right, opset=6, broadcast=1, axis=axis, expected=[ufunc(CUBE, right.reshape(placed))])


def test_old_broadcasting_needs_ranks():
    _, stage = raised(of_unknown_rank("Mul", CUBE, floats(3), opset=6, broadcast=1, axis=1)[0])
    assert ops_of(stage) == ["Mul@6"]
    assert [refusal.reason for refusal in stage.refusals] == ["the rank of 'x0' is not known"]


@pytest.mark.parametrize(("shape", "placed"), [((3,), (3, 1, 1)), ((1,), (1,)), ((3, 1, 1), (3, 1, 1))])
def test_prelu(shape, placed):
    slope = floats(*shape)
    assert_raises("PRelu", CUBE, slope, opset=6, expected=[np.where(CUBE < 0, CUBE * slope.reshape(placed), CUBE)])


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", [None, 0, 2, -2])
def test_softmax_over_several_axes(op, axis):
    assert "Flatten" in ops_of(assert_raises(op, CUBE, opset=11, axis=axis))


@pytest.mark.parametrize(("shape", "axis"), [((2, 3, 4, 5), 3), ((2, 3, 4), -1), ((2, 5), None), ((2, 5, 1, 1), None)])
def test_softmax_over_one_axis_stays_one_node(shape, axis):
    assert ops_of(assert_raises("Softmax", floats(*shape), opset=11, axis=axis)) == ["Softmax"]


def test_softmax_of_unknown_rank_or_no_elements():
    assert_model_raises(*of_unknown_rank("Softmax", CUBE, opset=11, axis=3))
    assert_raises("Softmax", floats(2, 3, 0), opset=11)


def test_ranks_pass_through_ops_that_had_no_shape_inference():
    model = parser.parse_model("""
        <ir_version: 3, opset_import: ["": 1]>
        old (float[24] x, float[3] bias) => (float[2,3,4] y) {
            cube = Reshape<shape = [2, 3, 4]>(x)
            positive = Relu(cube)
            y = Add<broadcast = 1, axis = 1>(positive, bias)
        }""")
    x, bias = floats(24), floats(3)
    assert_model_raises(model, {"x": x, "bias": bias}, [np.maximum(x.reshape(2, 3, 4), 0) + bias[:, None]])


def statistics(*shape):
    return floats(*shape), floats(*shape, seed=1), floats(*shape, seed=2), np.abs(floats(*shape, seed=3))


def test_batch_norm():
    inputs = CUBE, *statistics(3)
    assert_raises("BatchNormalization", *inputs, opset=7, spatial=1)
    assert_raises("BatchNormalization", CUBE, *statistics(3, 3, 3), opset=7, spatial=0)
    assert_raises("BatchNormalization", *inputs, opset=6, is_test=1, expected=theirs("BatchNormalization", *inputs))


@pytest.mark.parametrize("opset", [6, 9])
def test_batch_norm_in_training(opset):
    inputs = CUBE, *statistics(3)
    expected = theirs("BatchNormalization", *inputs, outputs=3, training_mode=1, momentum=0.8)
    assert_raises("BatchNormalization", *inputs, opset=opset, outputs=3, momentum=0.8, expected=expected)
    assert_stays_pinned("output 3 is in use", "BatchNormalization", *inputs, opset=opset, outputs=5)


def test_batch_norm_cannot_train_per_activation():
    assert_stays_pinned("spatial=0", "BatchNormalization", CUBE, *statistics(3, 3, 3), opset=7, outputs=3, spatial=0)


def test_group_norm():
    x, scale, bias = floats(2, 6, 4), floats(3), floats(3, seed=1)
    groups = x.reshape(2, 3, 8)
    standard = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = (standard * scale[:, None] + bias[:, None]).reshape(x.shape)
    assert_raises("GroupNormalization", x, scale, bias, opset=18, num_groups=3, expected=[expected])


def test_dropout():
    assert_raises("Dropout", CUBE, opset=10, ratio=0.3)
    assert_raises("Dropout", CUBE, opset=6, is_test=1, expected=[CUBE])
    assert_raises("Dropout", CUBE, opset=7, outputs=2, expected=[CUBE, np.ones_like(CUBE)])


def test_dropout_trains_by_default_before_opset_7():
    model, feeds = onnx_model("Dropout", np.ones(1000, np.float32), opset=6, ratio=0.75)
    (y,) = raised(model)[0].run(feeds).outputs.values()
    assert set(y.tolist()) == {0, 4}
    assert 200 < np.count_nonzero(y) < 300


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_one_hot(dtype):
    inputs = np.array([2, -1, 0, 3], dtype), i64([3]), i64([0, 1])
    assert_raises("OneHot", *inputs, opset=9, expected=[i64([[0, 0, 1], [0, 0, 0], [1, 0, 0], [0, 0, 0]])])


def test_tile():
    assert_raises("Tile", CUBE, f32(2), f32(1), opset=1, expected=[np.tile(CUBE, (1, 2, 1, 1))])
