import numpy as np
import pytest

import passlens
from passlens import BadInput, Builder


def run(graph, **inputs):
    return passlens.load(graph).compile().run(inputs, backend="numpy").outputs


def test_operators_keep_the_order_of_their_operands():
    b = Builder()
    x = b.input("x", "f32[2,2]")
    data, other = np.float32([[1, 2], [4, 8]]), np.float32([[1, 0], [2, 1]])
    outputs = run(b.finish(y=(1 - x) / (2 / x) + other * -x, z=x @ other), x=data)
    np.testing.assert_allclose(outputs["y"], (1 - data) / (2 / data) + other * -data)
    np.testing.assert_allclose(outputs["z"], data @ other)


@pytest.mark.parametrize(("short", "dtype"), [("f16", np.float16), ("f64", np.float64), ("i32", np.int32)])
def test_a_python_number_takes_the_dtype_of_the_other_operand(short, dtype):
    b = Builder()
    x = b.input("x", f"{short}[]")
    y = run(b.finish(y=(x + 2) * 3), x=dtype(1))["y"]
    assert (y.dtype, y) == (dtype, 9)


def test_left_out_inputs_and_several_outputs():
    b = Builder()
    clipped = b.op("Clip", b.input("x", "f32[4]"), None, 2)
    left, right = b.node("Split", [clipped], {"num_outputs": 2, "axis": None}, outputs=2)
    outputs = run(b.finish(left=left, right=right), x=np.float32([0, 1, 2, 3]))
    assert {name: x.tolist() for name, x in outputs.items()} == {"left": [0, 1], "right": [2, 2]}


def test_a_nested_graph_uses_outer_values():
    b = Builder()
    x, n = b.input("x", "f32[]"), b.input("n", "i64[]")
    body = b.nested(lambda i, going: [going, x * 2], i="i64[]", going="bool[]")
    assert run(b.finish(y=b.op("Loop", n, None, body=body)), x=np.float32(3), n=np.int64(2))["y"].tolist() == [6, 6]


def test_a_nested_graph_that_fails_leaves_nothing_behind():
    b = Builder()
    x = b.input("x", "f32[]")
    with pytest.raises(ZeroDivisionError):
        b.nested(lambda: [-x, 1 / 0])
    graph = b.finish(y=x)
    assert (len(graph.nodes), len(graph.bodies), list(graph.names.values())) == (0, 1, ["x"])


def test_names_are_made_unique_and_control_inputs_are_kept():
    b = Builder()
    first = b.op("Neg", b.input("x", "f32[]"), name="step")
    (second,) = b.node("Abs", [first], name="step", after=[first])
    early, late = b.finish(y=second).order()
    assert (early.name, late.name, late.control) == ("step", "step_1", (early.id,))


def test_mistakes_are_named():
    b = Builder()
    x = b.input("x", "f32[]")
    with pytest.raises(BadInput, match="already has an input named 'x'"):
        b.input("x", "f32[]")
    with pytest.raises(BadInput, match="'float' is no type"):
        b.input("y", "float")
    with pytest.raises(BadInput, match="belongs to another builder"):
        Builder().op("Neg", x)
    with pytest.raises(BadInput, match="Add 'Add' has 1 input, but takes at least 2"):
        b.finish(y=b.op("Add", x))
