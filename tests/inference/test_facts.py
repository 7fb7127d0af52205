import itertools

import numpy as np
import pytest

from compiler.limits import MAX_NESTING
from tests.support.facts import false_claims
from tests.support.onnx_text import compiled, model_of, runtime_outputs

PRELUDE = """
    graph(%x: f32[n,m,6], %c: bool[], %k: i64[]):
      %zero = const i64[1] [0]
      %one = const i64[1] [1]
      %two = const i64[1] [2]
      %rest = const i64[1] [-1]
      %shape = Shape(%x)
      %n = Gather(%shape, %zero)
      %m = Gather(%shape, %one)
"""
RANKLESS = "%r = Squeeze(%x)\n"


def inferred(lines, name="y"):
    """The type of a value, once runs on both backends have borne out all that was inferred."""
    compilation = compiled(f"{PRELUDE}{lines}\nreturn %y")
    graph = compilation.stage("infer_shapes").graph
    for flag, backend in ((True, "numpy"), (False, "onnxruntime")):
        inputs = {"x": np.ones((5, 4, 6), np.float32), "c": np.array(flag), "k": np.array(3)}
        assert false_claims(graph, inputs, backend) == []
    return str(graph.type_of(compilation.source.find_value(name)))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("%t = Concat(%m, %n, %two, %rest) {axis=0}\n%y = Reshape(%x, %t)", "f32[m,n,2,3]"),
        ("%t = Concat(%zero, %rest) {axis=0}\n%y = Reshape(%x, %t)", 'f32[n,"6·m"]'),
        ("%p = Mul(%n, %m)\n%t = Concat(%p, %rest) {axis=0}\n%y = Reshape(%x, %t)", "f32[m·n,6]"),
        ("%p = Add(%n, %m)\n%y = ConstantOfShape(%p)", "f32[?]"),
        ("%p = Div(%n, %two)\n%y = ConstantOfShape(%p)", "f32[?]"),
        ("%p = Size(%x)\n%q = Unsqueeze(%p, %zero)\n%r = Div(%q, %n)\n%y = ConstantOfShape(%r)", 'f32["6·m"]'),
        ("%y = Flatten(%x) {axis=-1}", "f32[m·n,6]"),
        ("%t = Concat(%two, %one, %n) {axis=0}\n%y = Tile(%x, %t)", 'f32["2·n",m,"6·n"]'),
        ("%e = Equal(%shape, %rest)\n%t = Where(%e, %one, %shape)\n%y = Expand(%c, %t)", "bool[n,m,6]"),
        ("%y = Slice(%x, %zero, %m, %two)", 'f32[n,m,"min(m,6)"]'),
        ("%y = Slice(%x, %one, %n, %zero)", "f32[?,m,6]"),
        ("%a = const i64[] [0]\n%b = const i64[] [1]\n%e = Gather(%shape, %a)\n%y = Range(%a, %e, %b)", "i64[n]"),
        ("%t = Concat(%n, %m, %two) {axis=0}\n%y = Resize(%x, none, none, %t)", "f32[n,m,2]"),
        ("%s = const f32[3] [1.0, 2.0, 0.5]\n%y = Resize(%x, none, %s)", "f32[n,?,3]"),
        ("%w = const f32[4,1,1] [1.0, 2.0, 3.0, 4.0]\n%y = ConvTranspose(%x, %w) {output_shape=[5]}", "f32[n,1,5]"),
        (RANKLESS + "%y = Transpose(%r) {perm=[2, 0, 1]}", "f32[?,?,?]"),
        (RANKLESS + "%y = MaxPool(%r) {kernel_shape=[2]}", "f32[?,?,?]"),
        (RANKLESS + "%w = const f32[1,4,1] [1.0, 2.0, 3.0, 4.0]\n%y = Conv(%r, %w)", "f32[?,1,?]"),
        ("%y = NonZero(%x)", "i64[3,?]"),
        ("%y = NonZero(%c)", "i64"),
        ("%none = const i64[0] []\n%y = Squeeze(%x, %none)", "f32"),
        ("%s = const i64[] [2]\n%f = Flatten(%x)\n%y = STFT(%f, %s, none, %s) {onesided=1}", "f32[n,?,2,2]"),
    ],
)
def test_shape_arithmetic(lines, expected):
    assert inferred(lines) == expected


@pytest.mark.parametrize(
    ("condition", "other", "expected"),
    [
        ("%c", "Neg(%x)", "f32[n,m,6]"),
        ("%c", "Concat(%x, %x) {axis=2}", "f32[n,m,?]"),
        ("%c", "Flatten(%x)", "f32"),
        ("%true", "Flatten(%x)", "f32[n,m,6]"),
    ],
)
def test_an_if_has_what_its_possible_branches_share(condition, other, expected):
    branches = f"body then_branch():\n return %x\n body else_branch():\n %e = {other}\n return %e"
    assert inferred(f"%true = const bool[] [true]\n%y = If({condition})\n{branches}") == expected


@pytest.mark.parametrize(
    ("step", "carried", "stacked"),
    [
        ("Neg(%v)", "f32[n,m,6]", "i64[?,3]"),
        ("Concat(%v, %x) {axis=2}", "f32[n,m,?]", "i64[?,3]"),
        ("Transpose(%v) {perm=[1, 2, 0]}", "f32[?,?,?]", "i64[?,3]"),
    ],
)
def test_a_loop_has_what_holds_in_every_iteration(step, carried, stacked):
    loop = f"""%y, %z = Loop(%k, none, %x)
        body body(%i, %go, %v: f32[n,m,6]):
          %w = {step}
          %s = Shape(%v)
          return %go, %w, %s"""
    assert (inferred(loop), inferred(loop, "z")) == (carried, stacked)


def test_a_change_that_takes_several_iterations_to_arrive_is_found():
    body = "body body(%i, %go, %a, %b, %d):\n %w = Flatten(%d)\n return %go, %b, %d, %w"
    assert inferred(f"%y, %p, %q = Loop(%k, none, %x, %x, %x)\n{body}") == "f32"


def test_loops_nested_to_the_limit_do_not_take_exponential_time():
    depth = MAX_NESTING - 1
    opening = [f"%y{n} = Loop(%k, none, %v{n})\nbody body(%i{n}, %go{n}, %v{n + 1}):" for n in range(depth)]
    closing = [f"return %go{n}, %y{n + 1}" for n in reversed(range(depth))]
    innermost = f"%y{depth} = Concat(%v{depth}, %v0) {{axis=0}}"
    compilation = compiled("\n".join(["graph(%k: i64[], %v0: f32[1]):", *opening, innermost, *closing, "return %y0"]))
    assert compilation.run({"k": 1, "v0": [5]}).outputs["y0"].tolist() == [5, 5]


def test_declared_shapes_that_are_out_of_date_are_not_believed():
    model = model_of(
        """g (float[n,3] x) => (int64[2] y, int64[9] z) <float[7,7] a, float[7] b> {
             a = Neg(x) y = Shape(a) b = com.microsoft.CDist(x, x) s = Shape(b) z = Shape(s) }""",
        com_microsoft=1,
    )
    outputs = compiled(model).run({"x": np.ones((2, 3), np.float32)}).outputs
    assert {name: x.tolist() for name, x in outputs.items()} == {"y": [2, 3], "z": [2]}


def test_the_tensors_of_a_sequence_need_not_share_a_named_size():
    model = model_of("""g (seq(float[n]) x) => (bool[1] y) <int64 first = {0}, int64 last = {1}> {
        a = SequenceAt(x, first) b = SequenceAt(x, last) p = Shape(a) q = Shape(b) y = Equal(p, q) }""")
    assert not compiled(model).run({"x": [np.ones(2, np.float32), np.ones(3, np.float32)]}).outputs["y"]


@pytest.mark.parametrize("name", ["3", "2·k", "min(k,4)"])
def test_a_name_in_the_file_is_never_read_as_arithmetic(name):
    graph = compiled(f'graph(%x: f32["{name}",2,k]):\n %y = Flatten(%x) {{axis=2}}\n return %y').stage().graph
    assert graph.type_of(graph.main.outputs[0]).shape == ("2·x.0", "k")


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pools_have_the_shape_that_onnx_runtime_gives(op):
    for size, stride, pad, ceil, auto in itertools.product((4, 5), (2, 3), (0, 1), (0, 1), ("NOTSET", "VALID")):
        attrs = (
            f'kernel_shape = [2], strides = [{stride}], pads = [{pad}, {pad}], ceil_mode = {ceil}, auto_pad = "{auto}"'
        )
        model = model_of(f"g (float[1,1,{size}] x) => (float[] y) {{ y = {op} <{attrs}> (x) }}", 19)
        graph, inputs = compiled(model).stage().graph, {"x": np.ones((1, 1, size), np.float32)}
        assert graph.type_of(graph.main.outputs[0]).shape == runtime_outputs(model, inputs)["y"].shape, attrs


@pytest.mark.parametrize(
    ("weights", "node", "expected"),
    [
        ("float[2] s = {1, 0.7}", 'Resize(x, "", s)', "f32[1,35]"),
        ("float[1] s = {0.7}", 'Resize <axes = [-1]> (x, "", s)', "f32[1,35]"),
        ("float a = {0.1}, float b = {0.4}", "Range(a, b, a)", "f32[?]"),
        ("float a = {2}, float b = {8}", "Range(a, b, a)", "f32[3]"),
        ("int64[1] a = {-1}, int64[1] b = {9223372036854775807}", "Slice(x, a, b, a, a)", "f32[1,?]"),
    ],
)
def test_shapes_that_onnx_infers_otherwise_than_runtimes_compute(weights, node, expected):
    model = model_of(f"g (float[1,50] x) => (float[] y) <{weights}> {{ y = {node} }}")
    graph = compiled(model).stage("infer_shapes").graph
    assert str(graph.type_of(graph.main.outputs[0])) == expected
    for backend in ("numpy", "onnxruntime"):
        assert false_claims(graph, {"x": np.ones((1, 50), np.float32)}, backend) == []


def test_a_node_that_cannot_take_its_inputs_is_explained():
    stage = compiled("graph(%a: f32[2,3], %b: f32[4,5]):\n %y: f32[2,5] = MatMul(%a, %b)\n return %y").stage(
        "infer_shapes"
    )
    assert "MatMul 'y' cannot take (f32[2,3], f32[4,5])" in stage.refusals[0].reason
    assert str(stage.graph.type_of(stage.graph.main.outputs[0])) == "?"
