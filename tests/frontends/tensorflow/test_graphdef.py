import subprocess
import sys

import numpy as np
import onnx
import pytest

from compiler.errors import BadInput, MissingWeights, Unsupported
from compiler.frontends.tensorflow.generate_signatures import installed_rows
from compiler.frontends.tensorflow.graphdef import parse_binary, parse_text, read_graphdef
from compiler.frontends.tensorflow.signatures import attrs_with_defaults, table
from compiler.ir.dtypes import DType
from compiler.ir.node import CALLEE, AttrRef
from compiler.ir.parser import parse_graph
from compiler.ir.printer import to_text
from compiler.ir.types import TensorType
from compiler.ir.verifier import FaultKind, verify
from compiler.passes.translate.families import translators
from sample_models import cnn
from tests.support.tensorflow_cases import BFLOAT16, floats, ints, tf

v1 = tf.compat.v1
X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


def read(text):
    return read_graphdef(parse_text(text), "test")


def read_built(build):
    with tf.Graph().as_default() as graph:
        build()
    return read_graphdef(parse_binary(graph.as_graph_def().SerializeToString()), "test")


def node_named(graph, name):
    return next(node for node in graph.nodes.values() if node.name == name)


def names(graph, values):
    return [graph.names[value] for value in values]


def constant(tensor):
    graph = read(f'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}').graph
    return node_named(graph, "c").attrs["value"]


def test_stage_0_is_the_file_as_it_is():
    graph = read(f"""{X}
        node {{ name: "parts" op: "Unpack" input: "x:0" attr {{ key: "num" value {{ i: 3 }} }}
                attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "sum" op: "Add" input: ["parts:2", "parts", "^x"] device: "/cpu:0" }}
    """).graph
    x, parts, total = graph.order()
    assert [node.op for node in (x, parts, total)] == ["tf::Placeholder", "tf::Unpack", "tf::Add"]
    assert names(graph, parts.outputs) == ["parts", "parts:1", "parts:2"]
    assert graph.type_of(parts.outputs[2]) == TensorType(DType.FLOAT)
    assert (names(graph, total.inputs), total.control, total.origins) == (["parts:2", "parts"], (x.id,), (total.id,))
    assert total.attrs == {"_device": "/cpu:0"}
    assert attrs_with_defaults(parts) == {"T": DType.FLOAT, "num": 3, "axis": 0}
    assert verify(graph) == []


def test_text_and_binary_give_one_graph_whose_text_round_trips():
    data = cnn.build()
    binary = read_graphdef(parse_binary(data), "test").graph
    text = to_text(binary, weights=True)
    assert to_text(read(str(v1.GraphDef.FromString(data))).graph, weights=True) == text
    assert to_text(parse_graph(text), weights=True) == text


def test_reading_and_running_need_no_tensorflow():
    script = (
        "import sys, passlens, sample_models.cnn as c; passlens.load(c.build()).compile().run(); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "compiler.passes.translate.convolution" in modules
    assert "tensorflow" not in modules


def test_foreign_bytes_are_no_graphdef():
    meta_graph = v1.MetaGraphDef(
        meta_info_def={"meta_graph_version": "v1", "stripped_op_list": {"op": [{"name": "A"}]}}
    )
    model = onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [], []))
    for data in (
        b"",
        b"\x08\x01",
        b"hello",
        cnn.build()[:-9],
        model.SerializeToString(),
        meta_graph.SerializeToString(),
    ):
        assert parse_binary(data) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n name: "a"\n colour: 1 }', 'line 3: .* no field named "colour"'),
        ('node {\n name: "a" op: 3 }', "line 2: Expected string"),
        ('node { name: "a"', 'line 1: Expected "}"'),
        ("", "no nodes"),
        ("node { " + "attr { value { func { " * 2000, "too deep"),
    ],
    ids=["field", "value", "cut off", "empty", "deep"],
)
def test_broken_text_names_the_line_and_the_cause(text, message):
    with pytest.raises(BadInput, match=message):
        parse_text(text)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", BFLOAT16, "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"]
)
def test_tensors_decode_as_tensorflow_encodes_them(dtype):
    whole = (floats(2, 3) if np.dtype(dtype).kind in "fcV" else ints(2, 3)).astype(dtype)
    if whole.dtype.kind == "c":
        whole *= 1 + 2j
    splat = tf.make_tensor_proto(whole[0, 0], shape=[2, 2])
    for proto, want in ((tf.make_tensor_proto(whole), whole), (splat, np.full((2, 2), whole[0, 0]))):
        array = constant(str(proto)).array
        assert array.dtype == want.dtype
        np.testing.assert_array_equal(array, want)


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ("dtype: DT_INT32 int_val: [1, 2]", [1, 2, 2]),
        ("dtype: DT_INT32 int_val: [1, 2, 3, 4]", [1, 2, 3]),
        ("dtype: DT_FLOAT", [0, 0, 0]),
        ("dtype: DT_QUINT8 int_val: 200", [200, 200, 200]),
        ("dtype: DT_STRING", ["", "", ""]),
        (r'dtype: DT_STRING string_val: ["n\303\251", "\377"]', ["né", "\udcff", "\udcff"]),
        (r'dtype: DT_STRING tensor_content: "\001\000\002abc"', ["a", "", "bc"]),
    ],
)
def test_short_encodings(fields, want):
    assert constant(f"{fields} tensor_shape {{ dim {{ size: 3 }} }}").array.tolist() == want


def test_a_huge_splat_opens_and_is_never_expanded():
    tensor = constant("dtype: DT_FLOAT float_val: 1 tensor_shape { dim { size: 1000000 } dim { size: 1000000 } }")
    assert tensor.shape == (10**6, 10**6)
    with pytest.raises(Unsupported, match="limit"):
        _ = tensor.array


@pytest.mark.parametrize(
    "fields",
    [
        'dtype: DT_FLOAT tensor_content: "abcd" tensor_shape { dim { size: 2 } }',
        r'dtype: DT_STRING tensor_content: "\011a"',
        "dtype: DT_FLOAT tensor_shape { dim { size: -1 } }",
    ],
)
def test_a_corrupt_tensor_opens_and_has_no_data(fields):
    tensor = constant(fields)
    with pytest.raises(MissingWeights):
        _ = tensor.array


@pytest.mark.parametrize(
    ("dtype", "attr", "type_"),
    [
        ("DT_FLOAT_REF", DType.FLOAT, "f32"),
        ("DT_QINT8", "qint8", "i8"),
        ("DT_RESOURCE", "resource", "resource"),
        ("DT_VARIANT", "variant", "?"),
        ("77", "dtype_77", "?"),
    ],
)
def test_dtypes_that_the_ir_lacks_open(dtype, attr, type_):
    graph = read(X.replace("DT_FLOAT", dtype)).graph
    (node,) = graph.nodes.values()
    assert (node.attrs["dtype"], str(graph.type_of(node.outputs[0]))) == (attr, type_)


@pytest.mark.parametrize(("version", "shape"), [(21, None), (22, ())])
def test_an_empty_shape_in_an_old_file_is_unknown(version, shape):
    source = read(X[:-1] + f'attr {{ key: "shape" value {{ shape {{}} }} }} }} versions {{ producer: {version} }}')
    assert source.graph.type_of(source.entry.feeds["x"]).shape == shape


def test_an_unknown_op_has_the_outputs_that_its_users_name():
    graph = read('node { name: "a" op: "Mystery" } node { name: "b" op: "Neg" input: "a:2" }').graph
    assert names(graph, node_named(graph, "a").outputs) == ["a", "a:1", "a:2"]
    assert verify(graph) == []


@pytest.mark.parametrize(
    "text",
    [
        'node { name: "a" op: "Mystery" } node { name: "b" op: "Neg" input: "a:999999999" }',
        'node { name: "a" op: "Unpack" attr { key: "num" value { i: 999999999999 } } }',
    ],
)
def test_a_few_bytes_cannot_declare_endless_outputs(text):
    with pytest.raises(Unsupported, match="'a'"):
        read(text)


@pytest.mark.parametrize(
    ("nodes", "kind", "words"),
    [
        ('node { name: "a" op: "Neg" input: "gone" }', FaultKind.DANGLING, "'gone'"),
        ('node { name: "a" op: "Neg" input: "x:1" }', FaultKind.DANGLING, "'x:1'"),
        ('node { name: "a" op: "NoOp" input: "^gone" }', FaultKind.DANGLING, "'a'"),
        ('node { name: "a" op: "Add" input: ["x", "a"] }', FaultKind.CYCLE, "'a'"),
        (X, FaultKind.STRUCTURE, "'x' is defined 2 times"),
    ],
)
def test_a_faulty_graph_opens_with_its_fault(nodes, kind, words):
    (fault,) = verify(read(X + nodes).graph)
    assert fault.kind is kind
    assert words in fault.message


def test_a_loops_back_edge_is_no_fault():
    text = """node { name: "merge" op: "Merge" input: ["x", "next"] }
              node { name: "next" op: "NextIteration" input: "merge" }"""
    assert verify(read(X + text).graph) == []


def test_functions_become_bodies_with_their_edges_resolved():
    @tf.function(autograph=False)
    def best(scores):
        return tf.split(tf.math.top_k(scores, 2, name="top").indices, 2, name="halves")[1]

    def build():
        index = best(v1.placeholder("float32", [5], "x"))
        branches = [tf.function(lambda n=n: tf.constant(n)).get_concrete_function() for n in (1, 2)]
        tf.raw_ops.Case(branch_index=index[0], input=[], Tout=["int32"], branches=branches, name="choose")

    graph = read_built(build).graph
    function = graph.bodies[node_named(graph, "PartitionedCall").bodies[CALLEE]]
    assert function.is_function
    assert str(graph.type_of(function.inputs[0])).startswith("f32")
    assert names(graph, node_named(graph, "halves").inputs)[1] == "top:1"
    assert names(graph, graph.producer(function.outputs[0]).inputs) == ["halves:1"]
    assert list(node_named(graph, "choose").bodies) == ["branches:0", "branches:1"]
    assert verify(graph) == []


def test_a_function_can_be_an_op_and_take_attributes():
    graph = read(f"""{X}
        node {{ name: "call" op: "Twice" input: "x" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
        library {{ function {{
          signature {{ name: "Twice" input_arg {{ name: "a" type_attr: "T" }} output_arg {{ name: "b" type_attr: "T" }}
                      attr {{ name: "T" type: "type" }} }}
          node_def {{ name: "add" op: "Add" input: ["a", "a"] attr {{ key: "T" value {{ placeholder: "T" }} }} }}
          node_def {{ name: "effect" op: "Mystery" input: "add:z:0" }}
          ret {{ key: "b" value: "effect:result:0" }}
          control_ret {{ key: "done" value: "effect" }}
        }} }}
    """).graph
    call, effect = node_named(graph, "call"), node_named(graph, "effect")
    function = graph.bodies[call.bodies[CALLEE]]
    assert graph.type_of(call.outputs[0]) == TensorType(DType.FLOAT)
    assert node_named(graph, "add").attrs == {"T": AttrRef("T")}
    assert (function.outputs, function.targets) == (effect.outputs, (effect.id,))
    assert verify(graph) == []


def test_the_default_entry_point_leaves_out_saving_initializing_and_training():
    def build():
        x, labels = v1.placeholder("float32", [None, 3], "x"), v1.placeholder("float32", [None, 2], "labels")
        rate = v1.placeholder_with_default(0.1, [], "rate")
        logits = tf.matmul(x, v1.get_variable("weights", [3, 2]))
        tf.nn.softmax(logits, name="probabilities")
        loss = tf.reduce_mean(tf.square(logits - labels), name="loss")
        v1.summary.scalar("loss_summary", loss)
        v1.train.AdamOptimizer(rate).minimize(loss)
        v1.global_variables_initializer()
        v1.train.Saver()

    source = read_built(build)
    assert (list(source.entry.feeds), list(source.entry.fetches)) == (["x", "labels"], ["probabilities", "loss"])
    assert "optimizer" in source.entry.description
    assert source.graph.main.inputs == source.graph.main.outputs == ()


def test_a_graph_without_placeholders_fetches_what_it_computes():
    source = read_built(lambda: (tf.constant(1, name="stray"), tf.unstack([1, 2], name="y")))
    assert list(source.entry.fetches) == ["y", "y:1"]


def test_the_table_matches_the_installed_tensorflow_for_the_ops_that_we_translate():
    installed = installed_rows()
    assert {op: table()[op] for op in translators()} == {op: installed[op] for op in translators()}


def test_repeating_the_name_of_a_node_without_outputs_is_a_marked_fault():
    source = read_graphdef(parse_text('node { name: "x" op: "NoOp" } node { name: "x" op: "Placeholder" }'), "g")
    assert [fault.message for fault in verify(source.graph)] == ["The value 'x' is defined 2 times."]
