import pytest

from compiler.passes.fuse import fuse
from tests.support.rewrites import (
    assert_declines,
    assert_gives_ops,
    assert_ignores,
    assert_rewrites,
    graph_text,
    ints,
    weight,
)

X = "%x: f32[n,4,6,6]"
# Each gives 4 channels. Conv also gives 4 rows and 4 columns, so a constant along the wrong axis still broadcasts.
CONVOLUTIONS = {
    "plain": [f"%w = {weight(4, 4, 3, 3)}", "%h = Conv(%x, %w)"],
    "biased": [f"%w = {weight(4, 2, 3, 3)}", f"%b = {weight(4, seed=9)}", "%h = Conv(%x, %w, %b) {group=2}"],
    "transposed": [f"%w = {weight(4, 4, 2, 2)}", "%h = ConvTranspose(%x, %w) {strides=[2, 2]}"],
    "grouped": [f"%w = {weight(4, 2, 2, 2)}", f"%b = {weight(4, seed=9)}", "%h = ConvTranspose(%x, %w, %b) {group=2}"],
}
PLAIN = CONVOLUTIONS["plain"]
STATISTICS = [f"%{name} = {weight(4, seed=seed)}" for seed, name in enumerate(["scale", "shift", "mean", "variance"])]
NORM = "BatchNormalization(%h, %scale, %shift, %mean, %variance)"


def test_a_scale_and_a_shift_move_into_the_weights():
    before = """
        graph(%x: f32[1,1,3]):
          %w = const f32[2,1,1] [1.0, 2.0]
          %h = Conv(%x, %w)
          %c = const f32[2,1] [10.0, 20.0]
          %shifted = Add(%c, %h)
          %s = const f32[2,1] [3.0, 5.0]
          %y = Mul(%shifted, %s)
          return %y
    """
    after = """
        graph(%x: f32[1,1,3]):
          %w = const f32[2,1,1] [3.0, 10.0]
          %b = const f32[2] [30.0, 100.0]
          %y = Conv(%x, %w, %b)
          return %y
    """
    (conv,) = assert_rewrites(fuse, before, after).graph.nodes.values()
    assert (conv.name, len(conv.origins)) == ("h", 3)


@pytest.mark.parametrize("conv", CONVOLUTIONS)
@pytest.mark.parametrize(
    "lines",
    [
        [*STATISTICS, f"%y = {NORM} {{epsilon=0.25}}"],
        *([f"%c = {weight(4, 1, 1)}", f"%y = {op}(%h, %c)"] for op in ("Add", "Sub", "Mul", "Div")),
        [f"%c = {weight()}", "%y = Mul(%c, %h)"],
        [f"%c = {weight(1, 1, 1, 1)}", "%y = Add(%c, %h)"],
    ],
)
def test_fuses(conv, lines):
    op = "ConvTranspose" if conv in ("transposed", "grouped") else "Conv"
    assert_gives_ops(fuse, graph_text(X, *CONVOLUTIONS[conv], *lines), op)


@pytest.mark.parametrize(("axis", "ops"), [(2, "Conv Squeeze"), (0, "Conv Squeeze Add")])
def test_a_bias_fuses_across_the_squeeze_of_a_spatial_axis_only(axis, ops):
    lines = [f"%w = {weight(2, 2, 1, 1)}", "%h = Conv(%x, %w)", f"%axes = {ints(axis)}", "%s = Squeeze(%h, %axes)"]
    assert_gives_ops(fuse, graph_text("%x: f32[1,2,1,2]", *lines, f"%c = {weight(2, 1)}", "%y = Add(%s, %c)"), ops)


def test_a_bias_fuses_without_the_data_of_the_kernel():
    lines = ["%h = Conv(%x, %w)", f"%c = {weight(4, 1, 1)}", "%y = Add(%h, %c)"]
    assert_gives_ops(fuse, graph_text(f"{X}, %w: f32[4,4,3,3]", *lines), "Conv")


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([f"%c = {weight(4)}", "%y = Mul(%h, %c)"], "does not lie along the channels"),
        ([f"%c = {weight(4, 1, 1, 1)}", "%y = Add(%h, %c)"], "does not lie along the channels"),
        ([f"%c = {weight(1, 1, 4, 1, 1)}", "%y = Add(%h, %c)"], "does not lie along the channels"),
        ([f"%c = {weight()}", "%a = Mul(%h, %c)", "%y = Add(%a, %h)"], "is also needed as it is"),
        (["%c = const f32[] [0.0]", "%y = Div(%h, %c)"], "infinity or NaN"),
        ([*STATISTICS, f"%y, %m, %v = {NORM} {{training_mode=1}}"], "training mode"),
        ([*STATISTICS[:3], f"%variance = {weight(1)}", f"%y = {NORM}"], "one value for each channel"),
    ],
)
def test_declines_for_what_follows(lines, reason):
    assert_declines(fuse, graph_text(X, *PLAIN, *lines), reason)


@pytest.mark.parametrize(
    ("inputs", "conv", "reason"),
    [
        (f"{X}, %w: f32[4,4,3,3]", ["%h = Conv(%x, %w)"], "'w' is not a weight"),
        (f"{X}, %w: f32[m,4,3,3]", ["%h = Conv(%x, %w)"], "shape of the kernel 'w' is not known"),
        (f"{X}, %b: f32[m]", [PLAIN[0], "%h = Conv(%x, %w, %b)"], "bias 'b' is not known"),
        ("%x: f16[1,1,2]", [f"%w = {weight(1, 1, 1, dtype='f16')}", "%h = Conv(%x, %w)"], "f16 has too few digits"),
    ],
)
def test_declines_for_the_convolution(inputs, conv, reason):
    assert_declines(fuse, graph_text(inputs, *conv, f"%c = {weight(dtype=inputs[4:7])}", "%y = Mul(%h, %c)"), reason)


@pytest.mark.parametrize("node", ["Sub(%c, %h)", "Div(%c, %h)", "Add(%h, %h)"])
def test_ignores(node):
    assert_ignores(fuse, graph_text(X, *PLAIN, f"%c = {weight()}", f"%y = {node}"))
