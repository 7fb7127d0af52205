"""Small files that declare too much are refused before the memory is taken."""

import tracemalloc

import onnx
import pytest
from onnx import TensorProto, helper
from tensorboard.compat.proto.graph_pb2 import GraphDef

import passlens
from compiler.limits import MAX_NODES


@pytest.fixture(autouse=True)
def _within_64_mib():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


def sparse(side, count):
    """The sum of so many square constants, each with one element in the file."""
    values = [helper.make_tensor(f"w{number}", TensorProto.FLOAT, [1], [1.0]) for number in range(count)]
    index = helper.make_tensor("", TensorProto.INT64, [1], [0])
    weights = [helper.make_sparse_tensor(each, index, [side, side]) for each in values]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    total = helper.make_node("Sum", ["x", *(each.name for each in values)], ["y"])
    return helper.make_model(helper.make_graph([total], "g", [x], [y], sparse_initializer=weights))


@pytest.mark.parametrize(("side", "count", "limit"), [(40_000, 1, "2 GiB"), (20_000, 6, "8 GiB")])
def test_huge_sparse_constants_open_and_are_not_exported(side, count, limit):
    compilation = passlens.load(sparse(side, count)).compile()
    with pytest.raises(passlens.Unsupported, match=f"over the limit of {limit}"):
        compilation.to_onnx(0)


def test_a_huge_splat_is_not_expanded():
    tensor = {"dtype": 1, "tensor_shape": {"dim": [{"size": 40_000}] * 2}, "float_val": [1]}
    constant = {"name": "c", "op": "Const", "attr": {"dtype": {"type": 1}, "value": {"tensor": tensor}}}
    (node,) = passlens.load(GraphDef(node=[constant])).graph.nodes.values()
    with pytest.raises(passlens.Unsupported, match="over the limit of 2 GiB"):
        node.attrs["value"].array.sum()


def test_too_many_nodes_are_refused_before_any_is_made():
    thousands = MAX_NODES // 1000 + 1
    head = helper.make_model(helper.make_graph([], "g", [], [])).SerializeToString()
    of_onnx = onnx.ModelProto(graph={"node": [{"op_type": "A"}] * 1000}).SerializeToString()
    of_tensorflow = GraphDef(node=[{"name": "a", "op": "NoOp"}] * 1000).SerializeToString()
    for data in (head + of_onnx * thousands, of_tensorflow * thousands):
        with pytest.raises(passlens.Unsupported, match="over the limit of 1,000,000 nodes"):
            passlens.load(data)
