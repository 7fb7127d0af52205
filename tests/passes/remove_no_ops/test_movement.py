import pytest

from compiler.passes.remove_no_ops import remove_no_ops
from tests.support.rewrites import assert_declines, assert_ignores, assert_rewrites, graph_text, ints

X = "%x: f32[n,3,4]"
END = 2**63 - 1


def sliced(start, end, axis, step=1):
    bounds = [f"%{name} = {ints(value)}" for name, value in zip("abcd", (start, end, axis, step), strict=True)]
    return [*bounds, "%y = Slice(%x, %a, %b, %c, %d)"]


@pytest.mark.parametrize(
    "lines",
    [
        [f"%s = {ints(0, 3, 4)}", "%y = Reshape(%x, %s)"],
        [f"%s = {ints(-1, 3, 4)}", "%y = Reshape(%x, %s)"],
        [f"%a = {ints(1)}", "%u = Unsqueeze(%x, %a)", "%y = Squeeze(%u, %a)"],
        ["%y = Transpose(%x) {perm=[0, 1, 2]}"],
        [f"%s = {ints(3, 1)}", "%y = Expand(%x, %s)"],
        ["%s = Shape(%x)", "%y = Expand(%x, %s)"],
        sliced(0, END, 0),
        sliced(-4, 4, -1),
        [f"%p = {ints(0, 0, 0, 0, 0, 0)}", '%y = Pad(%x, %p) {mode="reflect"}'],
        [f"%r = {ints(1, 1, 1)}", "%y = Tile(%x, %r)"],
        ["%y = Split(%x) {axis=1, num_outputs=1}"],
        ["%e = const f32[2,0,4] []", "%y = Concat(%e, %x) {axis=1}"],
    ],
)
def test_removes(lines):
    inputs = X.replace("n", "2") if "Concat" in lines[-1] else X
    assert_rewrites(remove_no_ops, graph_text(inputs, *lines), graph_text(inputs, returns="%x as y"))


@pytest.mark.parametrize(
    "lines",
    [
        [f"%s = {ints(0, 4, 3)}", "%y = Reshape(%x, %s)"],
        ["%y = Transpose(%x)"],
        [f"%s = {ints(1, 1, 1, 1)}", "%y = Expand(%x, %s)"],
        [f"%s = {ints(5, 3, 4)}", "%y = Expand(%x, %s)"],
        sliced(0, 1000, 0),
        sliced(0, -1, 1),
        sliced(-1, -END, 1, step=-1),
        [f"%p = {ints(0, 1, 0, 0, -1, 0)}", "%y = Pad(%x, %p)"],
        [f"%r = {ints(1, 2, 1)}", "%y = Tile(%x, %r)"],
    ],
)
def test_ignores(lines):
    assert_ignores(remove_no_ops, graph_text(X, *lines))


@pytest.mark.parametrize(("outer", "merged"), [((-1, 2), (-1, 2)), ((0, 6, 2), (0, 6, 2)), ((0, 0, 1), (0, 12, 1))])
def test_two_reshapes_merge_and_a_zero_keeps_its_meaning(outer, merged):
    before = graph_text(X, "%flat = Flatten(%x)", f"%s = {ints(*outer)}", "%y = Reshape(%flat, %s)")
    assert_rewrites(remove_no_ops, before, graph_text(X, f"%s = {ints(*merged)}", "%y = Reshape(%x, %s)"))


def test_reshapes_do_not_merge_where_a_zero_copies_an_unknown_size():
    before = graph_text(X, "%flat = Flatten(%x) {axis=2}", f"%s = {ints(0, 2, 2)}", "%y = Reshape(%flat, %s)")
    assert_declines(remove_no_ops, before, "copies a size from 'flat'")


def test_reshapes_do_not_merge_where_the_target_might_hold_a_zero():
    assert_ignores(remove_no_ops, graph_text(f"{X}, %s: i64[4]", "%flat = Flatten(%x)", "%y = Reshape(%flat, %s)"))
