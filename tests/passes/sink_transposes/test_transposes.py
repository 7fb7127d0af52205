import pytest

from compiler.passes.sink_transposes import sink_transposes
from tests.support.rewrites import assert_gives_ops, assert_ignores, assert_rewrites, graph_text, ints, weight

X = "%x: f32[2,3,4]"


def test_two_transposes_merge():
    before = graph_text(X, "%t = Transpose(%x) {perm=[1, 0, 2]}", "%y = Transpose(%t)")
    assert_rewrites(sink_transposes, before, graph_text(X, "%y = Transpose(%x) {perm=[2, 0, 1]}"))


def test_moving_only_axes_of_size_one_is_a_reshape():
    x = "%x: f32[n,5,1,1]"
    before = graph_text(x, "%y = Transpose(%x) {perm=[0, 2, 3, 1]}")
    assert_rewrites(sink_transposes, before, graph_text(x, f"%s = {ints(-1, 1, 1, 5)}", "%y = Reshape(%x, %s)"))


@pytest.mark.parametrize("x", ["f32[n,5,2,1]", "f32[n,m,1,1]", "f32[n,0,1,1]"])
def test_other_transposes_stay(x):
    assert_ignores(sink_transposes, graph_text(f"%x: {x}", "%y = Transpose(%x) {perm=[0, 2, 3, 1]}"))


@pytest.mark.parametrize(
    ("reader", "ops"), [("Conv(%t, %w)", "Transpose Pad Conv"), ("Relu(%t)", "Pad Transpose Relu")]
)
def test_a_transpose_moves_above_a_pad_only_for_a_reader_that_may_absorb_it(reader, ops):
    lines = [f"%p = {ints(0, 1, 0, 0, 2, 0)}", "%padded = Pad(%x, %p)", "%t = Transpose(%padded) {perm=[0, 2, 1]}"]
    assert_gives_ops(sink_transposes, graph_text(X, *lines, f"%w = {weight(2, 4, 3)}", f"%y = {reader}"), ops)
