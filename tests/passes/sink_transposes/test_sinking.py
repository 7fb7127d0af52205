import pytest

from compiler.passes.sink_transposes import sink_transposes
from tests.support.rewrites import assert_declines, assert_gives_ops, assert_rewrites, graph_text, ints, weight

# Equal sizes, so that a mixed-up axis shows in the numbers even where the shapes still fit.
X = "%x: f32[3,3,3,3]"
THERE, BACK = "%t = Transpose(%x) {perm=[0, 2, 3, 1]}", "%y = Transpose(%r) {perm=[0, 3, 1, 2]}"


def test_a_pair_cancels_across_a_bias_and_an_activation():
    before = """
        graph(%x: f32[n,2,3,4]):
          %t = Transpose(%x) {perm=[0, 2, 3, 1]}
          %b = const f32[2] [1.0, 2.0]
          %a = Add(%t, %b)
          %r = Relu(%a)
          %y = Transpose(%r) {perm=[0, 3, 1, 2]}
          return %y
    """
    after = """
        graph(%x: f32[n,2,3,4]):
          %b = const f32[1,2,1,1] [1.0, 2.0]
          %a = Add(%x, %b)
          %y = Relu(%a)
          return %y
    """
    gate = assert_rewrites(sink_transposes, before, after)
    assert [node.name for node in gate.graph.walk()] == ["a", "r"]


@pytest.mark.parametrize(
    ("lines", "ops"),
    [
        (["%low = const f32[] [0.0]", "%r = Clip(%t, %low)"], "Clip"),
        ([f"%w = {weight(3, 3)}", "%r = PRelu(%t, %w)"], "PRelu"),
        ([f"%w = {weight(3)}", "%c = Less(%t, %w)", "%r = Where(%c, %t, %w)"], "Less Where"),
        (["%r = Softmax(%t)"], "Softmax"),
        ([f"%w = {weight(3, 3, 3, 2)}", "%r = Concat(%t, %w, %t) {axis=-1}"], "Concat"),
        ([f"%s = {ints(1, 2)}", "%a, %b = Split(%t, %s) {axis=1}", "%r = Mul(%a, %b)"], "Split Mul"),
        ([f"%k = {ints(2)}", "%r, %places = TopK(%t, %k)"], "TopK"),
        ([f"%i = {ints(2, 0)}", "%r = Gather(%t, %i) {axis=2}"], "Gather"),
        (["%r = ArgMax(%t) {axis=3}"], "ArgMax"),
        ([f"%a = {ints(1, 2)}", "%r = ReduceMean(%t, %a)"], "ReduceMean"),
        ([f"%p = {ints(0, 1, 2, 0, 0, 0, 1, 2)}", '%r = Pad(%t, %p) {mode="edge"}'], "Pad"),
        ([f"%p = {ints(1, 2)}", f"%a = {ints(-1)}", "%r = Pad(%t, %p, none, %a)"], "Pad"),
        ([f"%a = {ints(0, 1)}", f"%b = {ints(2, 3)}", "%r = Slice(%t, %a, %b)"], "Slice"),
        (["%a = const i32[1] [1]", "%b = const i32[1] [3]", "%r = Slice(%t, %a, %b, %b)"], "Slice"),
        ([f"%n = {ints(1, 2, 1, 3)}", "%r = Tile(%t, %n)"], "Tile"),
        (["%s = const f32[4] [1.0, 2.0, 3.0, 1.0]", '%r = Resize(%t, none, %s) {mode="linear"}'], "Resize"),
        ([f"%s = {ints(4, 6)}", "%r = Resize(%t, none, none, %s) {axes=[2, 1]}"], "Resize"),
        (
            [f"%s = {weight(3)}", "%q = QuantizeLinear(%t, %s) {axis=3}", "%r = DequantizeLinear(%q, %s) {axis=-1}"],
            "QuantizeLinear DequantizeLinear",
        ),
    ],
)
def test_a_pair_cancels_across(lines, ops):
    assert_gives_ops(sink_transposes, graph_text(X, THERE, *lines, BACK), ops)


@pytest.mark.parametrize(
    ("lines", "ops"),
    [
        ([f"%a = {ints(1, 2)}", "%y = ReduceMean(%t, %a) {keepdims=0}"], "ReduceMean"),
        (["%y = ArgMax(%t) {axis=-1, keepdims=0}"], "ArgMax"),
        (["%y = ReduceMax(%t) {keepdims=0}"], "ReduceMax"),
        (["%y = Shape(%t) {start=1, end=-1}"], "Shape Gather"),
        (["%y = Size(%t)"], "Size"),
    ],
)
def test_a_transpose_vanishes_into(lines, ops):
    assert_gives_ops(sink_transposes, graph_text("%x: f32[2,3,4,5]", THERE, *lines), ops)


def test_pads_that_are_computed_are_reordered_at_run_time():
    lines = [f"%w = {ints(0, 1, 2, 0, 0, 0, 1, 2)}", "%p = Abs(%w)", "%r = Pad(%t, %p)"]
    assert_gives_ops(sink_transposes, graph_text(X, THERE, *lines, BACK), "Abs Gather Pad")


@pytest.mark.parametrize(("x", "axis"), [("f32[2,3,1,4]", 1), ("f32[2,3,4,1]", 2)])
def test_a_pair_cancels_between_one_dimensional_convolutions_written_as_two_dimensional(x, axis):
    lines = [f"%a = {ints(axis)}", "%s = Squeeze(%t, %a)", "%h = Relu(%s)", "%r = Unsqueeze(%h, %a)"]
    assert_gives_ops(sink_transposes, graph_text(f"%x: {x}", THERE, *lines, BACK), "Squeeze Relu Unsqueeze")


@pytest.mark.parametrize(
    ("other", "ops"),
    [("f32[3,3,3,3]", "Transpose Add"), ("f32[3,3]", "Unsqueeze Transpose Add"), ("f32[3,1,1,3]", "Reshape Add")],
)
def test_another_operand_is_brought_into_the_same_axis_order(other, ops):
    assert_gives_ops(sink_transposes, graph_text(f"{X}, %z: {other}", THERE, "%r = Add(%t, %z)", BACK), ops)


def test_pads_of_the_wrong_length_are_declined():
    graph = graph_text(X, THERE, f"%p = {ints(1, 1)}", "%r = Pad(%t, %p)", BACK)
    assert_declines(sink_transposes, graph, "should have 8 entries")


def test_an_interpolation_is_not_moved_onto_the_channels():
    lines = ["%s = const f32[4] [1.0, 1.0, 2.0, 2.0]", '%r = Resize(%t, none, %s) {mode="cubic"}']
    assert_gives_ops(sink_transposes, graph_text(X, THERE, *lines, BACK), "Transpose Resize Transpose")
