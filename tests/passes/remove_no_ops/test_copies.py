import pytest

from compiler.passes.remove_no_ops import remove_no_ops
from tests.support.rewrites import apply, assert_declines, assert_ignores, assert_rewrites, graph_text, shape_of

NOTHING_LEFT = "%x as y"


@pytest.mark.parametrize(
    ("dtype", "lines"),
    [
        ("f32", ["%y = Identity(%x)"]),
        ("f32", ["%y, %mask = Dropout(%x)"]),
        ("f32", ["%ratio = const f32[] [0.5]", "%off = const bool[] [false]", "%y = Dropout(%x, %ratio, %off)"]),
        ("f32", ["%y = Cast(%x) {to=1}"]),
        ("f32", ["%like = const f32[] [0.0]", "%y = CastLike(%x, %like)"]),
        ("f16", ["%wide = Cast(%x) {to=1}", "%y = Cast(%wide) {to=10}"]),
        ("i32", ["%wide = Cast(%x) {to=7}", "%y = Cast(%wide) {to=6}"]),
        ("f32", ["%y = Concat(%x) {axis=0}"]),
        ("f32", ["%y = Mean(%x)"]),
    ],
)
def test_removes(dtype, lines):
    inputs = f"%x: {dtype}[2,3]"
    assert_rewrites(remove_no_ops, graph_text(inputs, *lines), graph_text(inputs, returns=NOTHING_LEFT))


@pytest.mark.parametrize(
    ("inputs", "lines", "reason"),
    [
        ("%x: f32[2], %on: bool[]", ["%y = Dropout(%x, none, %on)"], "may be in training mode"),
        ("%x: f32[2]", ["%kept, %y = Dropout(%x)"], "mask of 'kept' is in use"),
        ("%x: f8e5m2[2]", ["%y = Cast(%x) {to=19}"], "saturates"),
        ("%x: f32[2]", ["%half = Cast(%x) {to=10}", "%y = Cast(%half) {to=1}"], "may not keep every f32"),
        ("%x: i64[2]", ["%real = Cast(%x) {to=11}", "%y = Cast(%real) {to=7}"], "may not keep every i64"),
        ("%x: i32[2]", ["%real = Cast(%x) {to=1}", "%y = Cast(%real) {to=6}"], "may not keep every i32"),
        ("%x: i8[2]", ["%plain = Cast(%x) {to=12}", "%y = Cast(%plain) {to=3}"], "may not keep every i8"),
    ],
)
def test_declines(inputs, lines, reason):
    assert_declines(remove_no_ops, graph_text(inputs, *lines), reason)


@pytest.mark.parametrize("node", ["Cast(%x) {to=7}", "Concat(%x, %x) {axis=0}"])
def test_ignores(node):
    assert_ignores(remove_no_ops, graph_text("%x: f32[2]", f"%y = {node}"))


def test_a_no_op_hands_its_control_inputs_to_its_waiters():
    effects = ["custom::A() named a", "custom::B() named b"]
    before = graph_text("%x: f32[2]", *effects, "passlens::NoOp() named both after a, b", "%y = Relu(%x) after both")
    after = graph_text("%x: f32[2]", *effects, "%y = Relu(%x) after a, b")
    assert shape_of(apply(remove_no_ops, before).graph) == shape_of(after)


def test_a_no_op_that_saves_edges_stays():
    lines = [f"custom::A() named {name}" for name in "abc"] + ["passlens::NoOp() named all after a, b, c"]
    lines += ["%y = Relu(%x) after all", "%z = Neg(%x) after all"]
    assert_declines(remove_no_ops, graph_text("%x: f32[2]", *lines, returns="%y, %z"), "would take 6 edges")
