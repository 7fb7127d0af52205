import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import passlens
from compiler.ir.verifier import FaultKind
from compiler.limits import MAX_NESTING
from passlens import BadInput, Unsupported
from sample_models import transformer
from tests.support.onnx_text import assert_runs_like_runtime, compiled, model_of

CHAIN = "g (float[2] x) => (float[2] y) { a = Neg(x) y = Exp(a) }"


@pytest.mark.parametrize("opset", range(1, onnx.defs.onnx_opset_version() + 1))
def test_every_opset_opens_as_it_is_and_runs(opset):
    compilation = compiled(model_of(CHAIN, opset))
    assert compilation.stage(0).graph.opsets == {"": opset}
    assert [node.op for node in compilation.stage(0).graph.order()] == ["Neg", "Exp"]
    for backend in ("numpy", "onnxruntime"):
        y = compilation.run({"x": np.float32([0, 1])}, backend=backend).outputs["y"]
        np.testing.assert_allclose(y, np.exp([0, -1]), rtol=1e-6)


def test_an_opset_from_the_future_opens_but_is_not_run():
    compilation = compiled(model_of(CHAIN, 999))
    assert compilation.failure is None
    with pytest.raises(Unsupported, match="opset 999 is newer"):
        compilation.run()


@pytest.mark.parametrize("opset", [999, 2**63 - 1])
def test_no_rule_guesses_what_the_ops_of_a_future_opset_mean(opset):
    model = onnx.load_from_string(transformer.build())
    model.opset_import[0].version = opset
    compilation = compiled(model)
    fuse = compilation.stage("fuse")
    assert compilation.failure is None and not fuse.rewrites
    assert f"is at opset {opset}, and the rule needs at most" in fuse.refusals[0].reason


@pytest.mark.parametrize("opset", [0, -1])
def test_an_opset_before_the_first_is_bad_input(opset):
    model = model_of(CHAIN)
    model.opset_import[0].version = opset
    with pytest.raises(BadInput, match=f"names opset {opset}"):
        passlens.load(model)
    with pytest.raises(BadInput, match="begin at 1"):
        passlens.parse_graph(f'opsets ""={opset}\ngraph(%x: f32[2]):\n  return %x')


def test_nodes_may_be_unsorted_unnamed_or_share_a_name():
    model = model_of("g (float[2] x) => (float[2] y) { [n] y = Exp(b) b = Abs(a) [n] a = Neg(x) }")
    compilation = assert_runs_like_runtime(model_of("g (float[2] x) => (float[2] y) { y = Exp(a) a = Abs(x) }"))
    result = compiled(model).run()
    assert [node.name for node in passlens.load(model).graph.order()] == ["n", "Abs_1", "n"]
    np.testing.assert_array_equal(result.outputs["y"], compilation.run().outputs["y"])


@pytest.mark.parametrize("name", ["输入", "вход 1", "قيمة", 'a"b\n', "x:0", "../x", "🙂"])
def test_names_in_any_script(name):
    model = model_of(CHAIN)
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    assert list(assert_runs_like_runtime(model).inputs) == [name]


def test_a_name_that_is_not_utf8_is_shown_escaped():
    data = model_of(CHAIN.replace("x", "QQQ").replace("EQQQp", "Exp")).SerializeToString().replace(b"QQQ", b"Q\xffQ")
    assert list(compiled(data).run().inputs) == ["Q\\xffQ"]


def test_inner_names_shadow_outer_ones():
    assert_runs_like_runtime(
        model_of("""
        g (float[2] x, float[2] k) => (float[2] y) <int64 n = {3}, bool go = {1}, float[2] w = {1, 2}> {
          y = Loop(n, go, k) <body = b (int64 i, bool c, float[2] k) => (bool d, float[2] r) <float[2] w = {5, 7}> {
            d = Identity(c)
            s = Mul(k, w)
            r = Add(s, x)
          }>
        }""")
    )


def test_a_weight_that_is_listed_as_an_input_is_optional():
    model = model_of("g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    compilation, x = compiled(model), np.float32([10, 10])
    assert list(compilation.inputs) == ["x"]
    assert compilation.run({"x": x}).outputs["y"].tolist() == [11, 12]
    assert compilation.run({"x": x, "w": x}).outputs["y"].tolist() == [20, 20]


def test_a_weight_without_a_name_is_no_left_out_input():
    model = model_of('g (float[2] x) => (float[2] y) <float top = {9}> { y = Clip(x, "", top) }')
    model.graph.initializer.append(numpy_helper.from_array(np.float32(5), ""))
    assert compiled(model).run({"x": np.float32([1, 10])}).outputs["y"].tolist() == [1, 9]


@pytest.mark.parametrize("indices", [[1, 4], [[0, 1], [1, 1]]])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_weights(indices, as_node):
    model = model_of("g (float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    if as_node:
        model.graph.node.append(helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    else:
        model.graph.sparse_initializer.append(sparse)
    assert compiled(model).run({"x": np.zeros((2, 3), np.float32)}).outputs["y"].tolist() == [[0, 7, 0], [0, 8, 0]]


def test_other_domains():
    text = """g (float[3,2] x) => (float[3,2] y) {
      s = ai.onnx.ml.Scaler <offset = [1.0, 2.0], scale = [3.0, 4.0]> (x)
      y = com.microsoft.Gelu(s)
    }"""
    compilation = assert_runs_like_runtime(model_of(text, ai_onnx_ml=1, com_microsoft=1))
    assert [node.op for node in compilation.stage(0).graph.order()] == ["ai.onnx.ml::Scaler", "com.microsoft::Gelu"]


def test_placeholder_names_of_dimensions_tie_nothing_together():
    model = model_of(CHAIN)
    model.graph.input[0].type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, ["?", "?", -1, "n", 0]))
    graph = passlens.load(model).graph
    assert graph.type_of(graph.main.inputs[0]).shape == (None, None, None, "n", 0)


@pytest.mark.parametrize(
    ("nodes", "kind", "message"),
    [
        ("[p] a = Add(x, y) [q] y = Neg(a)", FaultKind.CYCLE, "form a cycle: 'p', 'q'"),
        ("[p] y = Add(x, ghost)", FaultKind.DANGLING, "Add 'p' reads 'ghost', which nothing produces"),
        ("[p] y = Add(x)", FaultKind.SIGNATURE, "Add 'p' has 1 input"),
    ],
)
def test_a_faulty_graph_opens_and_only_what_needs_the_fault_is_refused(nodes, kind, message):
    model = model_of(f"g (float[2] x) => (float[2] y) {{ fine = Neg(x) {nodes} }}")
    (fault,) = compiled(model).stages[0].faults
    assert fault.kind is kind and fault.nodes
    with pytest.raises(BadInput, match=message):
        compiled(model).run()
    assert compiled(model, fetch=["fine"]).run({"x": np.float32([1, 2])}).outputs["fine"].tolist() == [-1, -2]


def test_graphs_may_nest_up_to_the_limit():
    def nested(depth):
        model = model_of(CHAIN)
        graph = model.graph
        for _ in range(depth):
            graph = graph.node.add(op_type="Holder").attribute.add(name="inner").g
            graph.name = "inner"
        return model.SerializeToString()

    assert len(passlens.load(nested(MAX_NESTING)).graph.bodies) == MAX_NESTING + 1
    with pytest.raises(Unsupported, match="nest more than 30 deep"):
        passlens.load(nested(MAX_NESTING + 1))


def test_later_edits_of_a_proto_do_not_reach_the_model():
    proto = model_of("g () => (float y) <float w = {1}> { y = Neg(w) }")
    model = passlens.load(proto)
    proto.graph.initializer[0].float_data[0] = 2
    assert model.compile().run().outputs["y"] == -1
