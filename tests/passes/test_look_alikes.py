"""Models that other optimizers are known to change. Ours must give the same results at every stage."""

import numpy as np
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

import passlens

NORMAL = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32)


def layer_norm(keepdims, power):
    return f"""(float[4,4] x) => (float[4,4] y)
        <int64[1] last = {{-1}}, float p = {{{power}}}, float e = {{1e-5}}, float[4] g = {{4,3,2,1}}> {{
            m = ReduceMean<keepdims={keepdims}>(x, last)
            d = Sub(x, m)
            raised = Pow(d, p)
            spread = ReduceMean<keepdims={keepdims}>(raised, last)
            positive = Add(spread, e)
            root = Sqrt(positive)
            normal = Div(d, root)
            scaled = Mul(normal, g)
            y = Add(scaled, g)
        }}"""


CASES = {
    "a tiny epsilon is not zero": (
        "(float[2] x) => (float[2] y) <float e = {1e-9}> { s = Add(x, e) y = Log(s) }",
        np.float32([0, 1]),
    ),
    "a scale for each column is none for each channel": (
        """(float[1,1,3,3] x) => (float[1,3,3,3] y) <float[3,1,1,1] w = {1,2,3}, float[3] s = {2,5,7}> {
            c = Conv(x, w) y = Mul(c, s)
        }""",
        NORMAL[None, None, :3, :3],
    ),
    "two removals side by side leave no dangling input": (
        """(float[4] x) => (float[4] y) <float a = {1}, float b = {1}> {
            c = Cast<to=1>(x) q = Div(a, b) y = Mul(q, c)
        }""",
        NORMAL[0],
    ),
    "means that drop their axis make no layer norm": (layer_norm(keepdims=0, power=2), NORMAL),
    "a fourth power makes no layer norm": (layer_norm(keepdims=1, power=4), NORMAL),
    "a variance that overflows f16 stays NaN": (
        """(float16[4] x) => (float16[1] y) {
            xx = Mul(x, x) second = ReduceMean(xx) m = ReduceMean(x) mm = Mul(m, m) y = Sub(second, mm)
        }""",
        np.float16([290, 300, 310, 330]),
    ),
    "an int32 remainder keeps all its digits": (
        "(int32[2] x) => (int32[2] y) <int32[2] n = {2, 1000}> { y = Mod(x, n) }",
        np.int32([2**24 + 1, 987_654_321]),
    ),
}


@pytest.mark.parametrize("is_constant", [False, True], ids=["fed", "folded"])
@pytest.mark.parametrize("case", CASES)
def test_results_are_unchanged_at_every_stage(case, is_constant):
    text, x = CASES[case]
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> g {text}')
    with np.errstate(all="ignore"):
        (want,) = ReferenceEvaluator(model).run(None, {"x": x})
    assert np.isnan(want).all() if "NaN" in case else np.isfinite(want).all()
    if is_constant:
        model.graph.input.pop()
        model.graph.initializer.append(onnx.numpy_helper.from_array(x, "x"))
    compilation = passlens.load(model).compile()
    for name in compilation.stage_names:
        got = compilation.run({} if is_constant else {"x": x}, stage=name, backend="numpy").outputs["y"]
        np.testing.assert_allclose(got, want, rtol=1e-5, strict=True, err_msg=name)
