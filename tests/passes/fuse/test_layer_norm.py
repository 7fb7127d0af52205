import numpy as np
import pytest

import passlens
from compiler.passes.fuse import fuse
from tests.support.rewrites import apply, assert_declines, assert_gives_ops, assert_rewrites, folded

SCALE, BIAS = [1.0, 2.0, 3.0, 4.0], [0.1, 0.2, 0.3, 0.4]


class Formula:
    """The parts of a layer norm, each of which a test can vary."""

    def __init__(self, x="f32[n,4,4]", axes=(-1,), second_axes=None, keepdims=1, power=2, epsilon=0.25):
        self.b = b = passlens.Builder()
        self.x = b.input("x", x)
        self.mean = b.op("ReduceMean", self.x, axes, keepdims=keepdims, name="mean")
        self.centered = self.x - self.mean
        square = self.centered * self.centered if power is None else b.op("Pow", self.centered, power)
        self.variance = b.op("ReduceMean", square, second_axes or axes, keepdims=keepdims, name="variance")
        self.epsilon = epsilon

    def deviation(self):
        return self.b.op("Sqrt", self.variance + self.epsilon)

    def inverse(self):
        return self.b.op("Reciprocal", self.deviation())

    def pytorch(self):
        return self.centered / self.deviation() * SCALE + BIAS

    def multiplied_out(self, scale=SCALE):
        factor = self.inverse() * scale
        return self.x * factor + (BIAS - self.mean * factor)

    def corrected(self):
        drift = self.b.op("ReduceMean", self.centered, [-1])
        self.variance = self.b.op("Max", self.variance - drift * drift, 0)
        return self.centered * (self.inverse() * SCALE) + BIAS


def built(form=Formula.pytorch, **options):
    formula = Formula(**options)
    return folded(formula.b.finish(y=form(formula)))


def test_the_whole_formula_becomes_one_node_in_one_step():
    after = """
        graph(%x: f32[n,4,4]):
          %scale = const f32[4] [1.0, 2.0, 3.0, 4.0]
          %bias = const f32[4] [0.1, 0.2, 0.3, 0.4]
          %y = LayerNormalization(%x, %scale, %bias) {axis=-1, epsilon=0.25}
          return %y
    """
    gate = assert_rewrites(fuse, built(), after)
    assert (len(gate.rewrites), gate.refusals) == (1, [])


@pytest.mark.parametrize("options", [{}, {"power": None}, {"axes": (2,)}])
@pytest.mark.parametrize(
    "form",
    [
        Formula.multiplied_out,
        Formula.corrected,
        lambda f: f.centered / f.deviation(),
        lambda f: f.centered / f.deviation() + BIAS,
        lambda f: 2.0 * (f.centered / f.deviation()),
        lambda f: SCALE * f.centered / f.deviation() + BIAS,
        lambda f: f.centered * (1 / f.deviation()) * SCALE,
        lambda f: f.centered * f.b.op("Pow", f.variance + 0.5, -0.5),
        lambda f: f.x * (factor := f.inverse()) + (-f.mean * factor + BIAS),
    ],
)
def test_the_forms_fuse(form, options):
    assert_gives_ops(fuse, built(form, **options), "LayerNormalization")


def test_several_last_axes_fuse():
    assert_gives_ops(fuse, built(axes=(-1, -2)), "LayerNormalization")


def test_a_scale_along_another_axis_is_left_outside():
    per_row = np.float32(SCALE)[:, None]
    assert_gives_ops(fuse, built(lambda f: f.centered / f.deviation() * per_row), "LayerNormalization Mul")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"x": "f32[4,4]", "keepdims": 0}, "'mean' has keepdims=0"),
        ({"power": 4}, "is 4, and the formula needs exactly 2.0"),
        ({"axes": (1,)}, "not the last ones"),
        ({"second_axes": (1, 2)}, "'mean' runs over axes [2], but 'variance' over [1, 2]"),
        ({"epsilon": [0.1, 0.2, 0.3, 0.4]}, "needs one number"),
        ({"x": "f32"}, "not known which axes"),
        ({"x": "f32[4,n]"}, "needs a scale for each normalized element"),
        ({"x": "f16[2,4]"}, "would compute in f32"),
        ({"x": "f64[2,4]"}, "would compute in f32"),
        ({"form": lambda f: f.multiplied_out(np.float32(SCALE)[:, None])}, "does not lie along the normalized axes"),
        ({"form": lambda f: f.pytorch() + f.variance}, "'variance' is also needed outside"),
        ({"form": lambda f: f.centered * f.b.op("Pow", f.variance + 0.5, np.int64(0))}, "needs exactly -0.5"),
    ],
)
def test_declines(options, reason):
    assert_declines(fuse, built(**options), reason)


def test_looking_ahead_does_not_make_the_layer_norm_wait_for_what_follows_it():
    formula = Formula()
    unit = formula.centered / formula.deviation()
    (logged,) = formula.b.node("custom::Log", after=[unit])
    (y,) = formula.b.node("Mul", [unit, np.float32(SCALE)[:, None]], after=[logged])
    assert [node.op_type for node in apply(fuse, folded(formula.b.finish(y=y))).graph.walk()] == [
        "LayerNormalization",
        "Log",
        "Mul",
    ]
