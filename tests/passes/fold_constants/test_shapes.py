import numpy as np
import pytest

from compiler.passes.fold_constants import fold_constants
from tests.support.rewrites import apply, assert_gives_ops, assert_ignores, assert_rewrites, graph_text, ints


def test_a_known_size_folds_though_the_rest_of_the_shape_is_open():
    before = graph_text("%x: f32[batch,3]", "%shape = Shape(%x)", f"%i = {ints(1)}", "%y = Gather(%shape, %i)")
    assert_rewrites(fold_constants, before, graph_text("%x: f32[batch,3]", f"%y = {ints(3)}"))


def test_an_open_shape_stays():
    assert_ignores(fold_constants, graph_text("%x: f32[batch,3]", "%y = Shape(%x)"))


def reshaped(target, attrs=""):
    lines = ["%a = Shape(%x) {end=1}", "%b = Shape(%x) {start=1, end=2}", "%ab = Mul(%a, %b)"]
    lines += [f"%two = {ints(2)}", f"%four = {ints(4)}", f"%rest = {ints(-1)}", f"%t = Concat({target}) {{axis=0}}"]
    return graph_text("%x: f32[a,b,4]", *lines, f"%y = Reshape(%x, %t) {attrs}")


def target_after_folding(graph):
    result = apply(fold_constants, graph).graph
    target = result.constant(result.producer(result.main.outputs[0]).inputs[1])
    return None if target is None else target.array.tolist()


@pytest.mark.parametrize("attrs", ["", "{allowzero=1}"])
@pytest.mark.parametrize(
    ("target", "written"),
    [
        ("%a, %b, %two, %two", [0, 0, 2, 2]),
        ("%a, %rest", [0, -1]),
        ("%ab, %four", [-1, 4]),
        ("%b, %a, %four", None),
        # With an empty batch, nothing could be worked out for a -1 here.
        ("%a, %four, %b", None),
    ],
)
def test_a_computed_target_is_written_with_zeros_and_minus_one(target, written, attrs):
    assert target_after_folding(reshaped(target, attrs)) == written


@pytest.mark.parametrize("shape", [(2, 3, 4), (0, 3, 4)])
def test_the_written_target_serves_every_size(shape):
    before = graph_text(
        "%x: f32[a,b,4]",
        "%lead = Shape(%x) {end=2}",
        f"%heads = {ints(2, 2)}",
        "%t = Concat(%lead, %heads) {axis=0}",
        "%y = Reshape(%x, %t) {allowzero=1}",
    )
    assert_gives_ops(fold_constants, before, "Reshape", inputs={"x": np.ones(shape, np.float32)})
