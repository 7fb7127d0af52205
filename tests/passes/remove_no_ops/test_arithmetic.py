import numpy as np
import pytest

import passlens
from compiler.passes.remove_no_ops import remove_no_ops
from tests.support.rewrites import assert_declines, assert_ignores, assert_rewrites, graph_text


def applied(constant, node, x="f32[n,2]"):
    return graph_text(f"%x: {x}", f"%c = const {constant}", f"%y = {node}")


@pytest.mark.parametrize(
    ("x", "constant", "node"),
    [
        ("f32[n,2]", "f32[2] [1.0, 1.0]", "Mul(%c, %x)"),
        ("f32[n,2]", "f32[1,1] [1.0]", "Div(%x, %c)"),
        ("f32[n,2]", "i64[] [1]", "Pow(%x, %c)"),
        ("f32[n,2]", "f32[] [0.0]", "Sub(%x, %c)"),
        ("f32[n,2]", "f32[] [-0.0]", "Add(%c, %x)"),
        ("i64[n,2]", "i64[] [0]", "Add(%x, %c)"),
        ("bool[2]", "bool[] [true]", "And(%x, %c)"),
        ("bool[2]", "bool[] [false]", "Or(%c, %x)"),
    ],
)
def test_a_neutral_operand_is_removed(x, constant, node):
    assert_rewrites(remove_no_ops, applied(constant, node, x), graph_text(f"%x: {x}", returns="%x as y"))


@pytest.mark.parametrize(
    ("constant", "node"),
    [
        ("f32[] [1e-45]", "Add(%x, %c)"),
        ("f32[] [1.0000001]", "Mul(%x, %c)"),
        ("f32[2] [1.0, 2.0]", "Mul(%x, %c)"),
        ("f32[] [1.0]", "Div(%c, %x)"),
        ("f32[] [0.0]", "Sub(%c, %x)"),
        ("f32[] [0.0]", "Mul(%x, %c)"),
    ],
)
def test_other_operands_stay(constant, node):
    assert_ignores(remove_no_ops, applied(constant, node))


@pytest.mark.parametrize(
    ("x", "constant"), [("f32[n]", "f32[2] [1.0, 1.0]"), ("f32[2]", "f32[1,1] [1.0]"), ("f32", "f32[1] [1.0]")]
)
def test_a_neutral_operand_that_may_broadcast_stays(x, constant):
    assert_declines(remove_no_ops, applied(constant, "Mul(%x, %c)", x), "may broadcast 'x'")


@pytest.mark.parametrize(("zero", "op"), [("0.0", "Add"), ("-0.0", "Sub")])
def test_the_zero_that_clears_a_sign_stays(zero, op):
    graph = applied(f"f32[] [{zero}]", f"{op}(%x, %c)", "f32[1]")
    assert_declines(remove_no_ops, graph, "turns -0.0 into 0.0")
    result = passlens.load(passlens.parse_graph(graph)).compile().run({"x": np.float32([-0.0])})
    assert not np.signbit(result.outputs["y"])


@pytest.mark.parametrize(("x", "op"), [("%x: f32[2]", "Neg"), ("%x: bool[2]", "Not")])
def test_a_double_negation_is_removed(x, op):
    assert_rewrites(remove_no_ops, graph_text(x, f"%a = {op}(%x)", f"%y = {op}(%a)"), graph_text(x, returns="%x as y"))
