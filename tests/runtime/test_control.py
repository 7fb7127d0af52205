"""Our If, Loop, Scan and SequenceMap against ONNX Runtime's own."""

import numpy as np
import pytest

from passlens import BadInput
from sample_models import loop
from tests.support.onnx_text import assert_runs_like_runtime, compiled, model_of

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("header", ["n, go", 'n, ""', '"", go'])
@pytest.mark.parametrize(("trips", "go"), [(0, True), (-1, True), (2, True), (9, True), (9, False)])
def test_loop(header, trips, go):
    model = model_of(f"""g (int64 n, bool go, float[2] x) => (float[2] y, float[k,2] rows) <int64 last = {{3}}> {{
      y, rows = Loop({header}, x) <body = b (int64 i, bool c, float[2] v) => (bool more, float[2] w, float[2] row) {{
        more = Less(i, last)
        w = Add(v, x)
        row = Neg(v)
      }}>
    }}""")
    assert_runs_like_runtime(model, {"n": np.array(trips), "go": np.array(go), "x": np.float32([1, 2])})


@pytest.mark.parametrize("rank", ["", "[1]"])
def test_the_counter_and_condition_have_the_rank_that_the_body_declares(rank):
    model = model_of(f"""g (int64 n, bool{rank} go) => (int64[] counts, bool[] flags) {{
      counts, flags = Loop(n, go) <body = b (int64{rank} i, bool{rank} c)
          => (bool{rank} d, int64{rank} j, bool{rank} e) {{
        d = Identity(c) j = Identity(i) e = Identity(c)
      }}>
    }}""")
    assert_runs_like_runtime(model, {"n": np.array(2), "go": np.array([True] if rank else True)})


def test_nested_loops_and_branches_read_outer_values():
    model = model_of("""g (int64 n) => (int64 total) <int64 zero = {0}, int64 two = {2}> {
      total = Loop(n, "", zero) <body = outer (int64 i, bool c, int64 s) => (bool c2, int64 s2) {
        c2 = Identity(c)
        s2 = Loop(i, "", s) <body = inner (int64 j, bool d, int64 t) => (bool d2, int64 t2) {
          d2 = Identity(d)
          early = Less(j, two)
          t2 = If(early) <then_branch = a () => (int64 p) { p = Add(t, n) },
                          else_branch = b () => (int64 q) { q = Mul(t, i) }>
        }>
      }>
    }""")
    assert_runs_like_runtime(model, {"n": np.array(5)})


def test_the_sample_solves_its_system():
    compilation = assert_runs_like_runtime(loop.build())
    result = compilation.run()
    matrix = compilation.source.graph.constants[compilation.source.find_value("matrix")].array
    np.testing.assert_allclose(result.outputs["solution"], np.linalg.solve(matrix, result.inputs["target"]), atol=1e-3)


def scan(attrs):
    return model_of(f"""g (float[a,b,c] x, float[d,e,f] z) => (float total, float[] rows) <float zero = {{0}}> {{
      total, rows = Scan(zero, x, z) <num_scan_inputs = 2, {attrs} body = b (float s, float[?,?] p, float[?,?] q)
          => (float t, float[?,?] row) {{
        row = Sub(p, s)
        sum = ReduceSum <keepdims = 0> (q)
        t = Add(s, sum)
      }}>
    }}""")


@pytest.mark.parametrize(
    "attrs",
    [
        "",
        "scan_input_axes = [1, -2],",
        "scan_input_directions = [1, 0],",
        "scan_input_axes = [2, 2], scan_output_axes = [1], scan_output_directions = [1],",
        "scan_output_axes = [-1],",
    ],
)
def test_scan(attrs):
    assert_runs_like_runtime(scan(attrs), {"x": X, "z": X * X})


def test_a_scan_of_no_rows_keeps_the_known_sizes():
    compilation = compiled(scan("scan_output_axes = [1],"), dims={"b": 3, "c": 4})
    outputs = compilation.run({"x": X[:0], "z": X[:0]}).outputs
    assert (outputs["total"], outputs["rows"].shape) == (0, (3, 0, 4))


@pytest.mark.parametrize("lengths", [[], [2, 1, 3]])
def test_sequence_map(lengths):
    model = model_of("""g (seq(float[n]) xs, float k) => (seq(float[n]) ys, seq(int64[1]) sizes) {
      ys, sizes = SequenceMap(xs, k) <body = b (float[n] x, float s) => (float[n] y, int64[1] size) {
        y = Mul(x, s) size = Shape(x)
      }>
    }""")
    assert_runs_like_runtime(model, {"xs": [X[0, 0, :n] for n in lengths], "k": np.array(2, np.float32)})


def test_data_that_does_not_fit_names_the_node():
    with pytest.raises(BadInput, match=r"Scan 'Scan_0' goes through differ in length: \[1, 2\]"):
        compiled(scan("")).run({"x": X, "z": X[:1]})
    with pytest.raises(BadInput, match="Scan 'Scan_0' scans axis 3"):
        compiled(scan("scan_input_axes = [3, 0],")).run({"x": X, "z": X})
    growing = """graph(%n: i64[], %x: f32[1]):
        %y, %rows = Loop(%n, none, %x)
          body body(%i, %go, %v):
            %w = Concat(%v, %v) {axis=0}
            return %go, %w, %v
        return %rows"""
    with pytest.raises(BadInput, match="Loop 'y' cannot stack its 'v'"):
        compiled(growing).run({"n": 2, "x": [1.0]})
    wide = """graph(%c: bool[2]):
        %y = If(%c)
          body then_branch():
            return %c
          body else_branch():
            %n = Not(%c)
            return %n
        return %y"""
    with pytest.raises(BadInput, match="condition of If 'y' must be one boolean"):
        compiled(wide).run()
