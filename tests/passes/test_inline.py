import numpy as np
import pytest

from passlens import BadInput, Unsupported
from tests.support.onnx_text import assert_runs_like_runtime, compiled, model_of

HEAD = '<domain: "my", opset_import: ["": 21, "my": 1]>'
X = {"x": np.float32([[-1, 2], [3, -4]])}


def calling(nodes, *functions):
    return model_of("\n".join([f"g (float[2,2] x) => (float[2,2] y) {{ {nodes} }}", *functions]), my=1)


def test_nested_calls_are_named_after_the_call_and_trace_back_to_both():
    model = calling(
        "[first] a = my.Outer(x) [second] y = my.Inner(a)",
        HEAD + "Outer (p) => (q) { [call] t = my.Inner(p) [add] q = Add(t, p) }",
        HEAD + "Inner (p) => (q) { [exp] q = Exp(p) }",
    )
    compilation = assert_runs_like_runtime(model, X)
    graph = compilation.stage("inline").graph
    assert [node.name for node in graph.order()] == ["first/call/exp", "first/add", "second/exp"]
    assert len(graph.bodies) == 1
    assert {node.name for node in compilation.history("first/call/exp", "inline").origins} == {"first", "call", "exp"}


@pytest.mark.parametrize("given", ["", "<slope = 0.25>"])
@pytest.mark.parametrize("declared", ["<slope>", "<slope: float = 0.5>"])
def test_attributes_come_from_the_call_the_default_or_the_op(given, declared):
    model = calling(
        f"y = my.Outer {given} (x)",
        HEAD + f"Outer {declared} (p) => (q) {{ q = my.Inner <a: float = @slope> (p) }}",
        HEAD + "Inner <a> (p) => (q) { q = LeakyRelu <alpha: float = @a> (p) }",
    )
    slope = 0.25 if given else 0.5 if "=" in declared else 0.01
    np.testing.assert_allclose(compiled(model).run(X).outputs["y"], np.where(X["x"] < 0, slope, 1) * X["x"], rtol=1e-6)


def test_references_reach_constants_and_nested_graphs():
    function = """F <k, flag> (p) => (q) {
      n = Constant <value_int: int = @flag> ()
      c = Cast <to = 9> (n)
      q = If(c) <then_branch = a () => (float[2,2] t) { t = LeakyRelu <alpha: float = @k> (p) },
                 else_branch = b () => (float[2,2] e) { e = Neg(p) }>
    }"""
    nodes = "a = my.F <k = 3.0, flag = 1> (x) y = my.F <k = 1.0, flag = 0> (a)"
    assert_runs_like_runtime(calling(nodes, HEAD + function), X)


def test_overloads_are_told_apart_and_survive_export():
    functions = [HEAD.replace("<", f'<overload: "{op}", ') + f"F (p) => (q) {{ q = {op}(p) }}" for op in ("Neg", "Exp")]
    compilation = assert_runs_like_runtime(calling("a = my.F:Exp(x) y = my.F:Neg(a)", *functions), X)
    np.testing.assert_allclose(compiled(compilation.to_onnx(0)).run(X).outputs["y"], -np.exp(X["x"]), rtol=1e-6)


def test_a_function_keeps_the_meaning_of_its_own_opset():
    old = HEAD.replace("21", "11") + "F (p) => (q) { q = Softmax <axis = 0> (p) }"
    y = compiled(calling("y = my.F(x)", old)).run(X).outputs["y"]
    np.testing.assert_allclose(y, np.exp(X["x"]) / np.exp(X["x"]).sum(), rtol=1e-5)


def test_left_out_inputs_unused_outputs_and_outputs_that_are_inputs():
    function = (
        "F (p, low, high) => (same, q, again, spare) { q = Clip(p, low, high) again = Identity(q) spare = Neg(p) }"
    )
    model = calling(
        'top = Constant <value_float = 1.0> () a, b, c = my.F(x, "", top) y = Sum(a, b, c)', HEAD + function
    )
    model.functions[0].output[0], model.functions[0].output[2] = "p", "q"
    np.testing.assert_array_equal(compiled(model).run(X).outputs["y"], X["x"] + 2 * np.minimum(X["x"], 1))


def test_each_call_draws_its_own_random_values():
    model = calling("a = my.F(x) b = my.F(x) y = Sub(a, b)", HEAD + "F (p) => (q) { q = RandomNormalLike(p) }")
    assert compiled(model).run(X).outputs["y"].all()


def test_a_function_that_calls_itself_stays_and_is_refused():
    compilation = compiled(calling("y = my.F(x)", HEAD + "F (p) => (q) { q = my.F(p) }"))
    assert compilation.failure is None
    with pytest.raises(Unsupported, match="'my::F' calls itself"):
        compilation.run()


def test_a_call_that_passes_a_graph_stays_and_is_refused():
    function = (
        "F <g> (p) => (q) { c = Cast <to = 9> (p) q = If <then_branch: graph = @g, else_branch: graph = @g> (c) }"
    )
    model = calling("y = my.F <g = b () => (float[2,2] t) { t = Neg(x) }> (x)", HEAD + function)
    with pytest.raises(Unsupported, match="passes a graph as an attribute"):
        compiled(model).run()


def test_calls_that_double_at_each_level_are_refused_before_copying():
    doubling = [HEAD + f"F{n} (p) => (q) {{ t = my.F{n + 1}(p) q = my.F{n + 1}(t) }}" for n in range(40)]
    compilation = compiled(calling("y = my.F0(x)", *doubling, HEAD + "F40 (p) => (q) { q = Neg(p) }"))
    assert isinstance(compilation.failure, Unsupported)
    assert [stage.name for stage in compilation.stages] == ["file", "prune"]


def test_a_call_that_lacks_what_its_function_needs_is_bad_input():
    model = calling("y = my.F(x)", HEAD + "F <t> (p) => (q) { q = Cast <to: int = @t> (p) }")
    with pytest.raises(BadInput, match="lacks the attribute 'to'"):
        compiled(model).run()


def test_control_inputs_pass_to_and_from_the_body():
    text = """
        function F(%p):
          %q = Exp(%p)
          return %q
        graph(%x: f32[]):
          %before = Neg(%x)
          %call = my::F(%x) calls function=F after before
          %y = Abs(%x) after call
          return %y
    """
    before, inlined, after = compiled(text).stage("inline").graph.order()
    assert inlined.control == (before.id,) and inlined.id in after.control
