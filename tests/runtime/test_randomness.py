import numpy as np
import pytest
from scipy import stats

from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled

COUNT = 20_000


def drawn(lines, **options):
    return compiled(f"graph():\n{lines}\nreturn %y").run(**options).outputs["y"]


def filled(value):
    return f"%n = const i64[1] [{COUNT}]\n%x = ConstantOfShape(%n) {{value=const f64[1] [{value}]}}\n"


@pytest.mark.parametrize(
    ("lines", "dtype", "law"),
    [
        (f"%y = RandomNormal() {{shape=[{COUNT}], mean=3.0, scale=2.0}}", np.float32, stats.norm(3, 2)),
        (filled(0) + "%y = RandomNormalLike(%x)", np.float64, stats.norm()),
        (f"%y = RandomUniform() {{shape=[{COUNT}], low=-1.0, high=4.0, dtype=11}}", np.float64, stats.uniform(-1, 5)),
        (filled(0) + "%y = RandomUniformLike(%x) {dtype=1}", np.float32, stats.uniform()),
    ],
)
def test_continuous_distributions(lines, dtype, law):
    y = drawn(lines)
    assert (y.dtype, y.shape) == (dtype, (COUNT,))
    assert stats.kstest(y, law.cdf).pvalue > 0.001


def test_rounding_never_reaches_the_open_end():
    assert drawn(f"%y = RandomUniform() {{shape=[{COUNT}], dtype=10}}").max() < 1


def test_discrete_distributions():
    assert drawn(filled(0.2) + "%y = Bernoulli(%x)").mean() == pytest.approx(0.2, abs=0.01)
    y = drawn(f"%x = const f32[2,3] [0.0, 1.0, -inf, 9.0, 9.0, 9.0]\n%y = Multinomial(%x) {{sample_size={COUNT}}}")
    assert y.dtype == np.int32
    shares = [np.bincount(row, minlength=3) / COUNT for row in y]
    np.testing.assert_allclose(shares, [[1 / (1 + np.e), np.e / (1 + np.e), 0], [1 / 3] * 3], atol=0.01)


def test_dropout_scales_what_it_keeps():
    dropout = "%r = const f32[] [0.75]\n%t = const bool[] [true]\n%d, %mask = Dropout(%x, %r, %t)\n"
    y, mask = (drawn(f"{filled(1)}{dropout}%y = Identity(%{name})") for name in ("d", "mask"))
    np.testing.assert_array_equal(y, mask * 4)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)


TWO_DRAWS_IN_A_LOOP = """
    %n = const i64[] [3]
    %yes = const bool[] [true]
    %y = Loop(%n, none)
      body body(%i, %go):
        %a = RandomNormal() {shape=[2]}
        %b = If(%yes)
          body then_branch():
            %r = RandomNormal() {shape=[2]}
            %same = Identity(%r)
            return %same
          body else_branch():
            return %a
        %both = Concat(%a, %b) {axis=0}
        return %go, %both
"""


def test_a_draw_depends_on_seed_node_run_and_iteration():
    draws = [
        drawn(TWO_DRAWS_IN_A_LOOP, **options) for options in ({}, {"seed": 1}, {"runs": 2}, {"seed": 1, "runs": 2})
    ]
    assert len(np.unique(draws)) == 4 * 3 * 4


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_a_draw_is_the_same_at_every_stage(backend):
    first = drawn(TWO_DRAWS_IN_A_LOOP, stage=0)
    compilation = compiled(f"graph():{TWO_DRAWS_IN_A_LOOP}return %y")
    for stage in compilation.stage_names:
        np.testing.assert_array_equal(compilation.run(stage=stage, backend=backend).outputs["y"], first)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ("%y = RandomNormal() {shape=[-1]}", BadInput),
        ("%y = RandomNormal() {shape=[100000, 10000]}", Unsupported),
        ("%x = const f32[] [0.0]\n%y = Multinomial(%x)", BadInput),
        ("%x = const f32[] [1.0]\n%t = const bool[] [true]\n%y = Dropout(%x, %x, %t)", BadInput),
    ],
)
def test_an_impossible_draw_names_its_node(lines, error):
    with pytest.raises(error, match="'y'"):
        drawn(lines)
