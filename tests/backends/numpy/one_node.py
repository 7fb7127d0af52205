"""Runs a single node on our kernels and on ONNX Runtime."""

import itertools
import os

import numpy as np
from onnx import helper, numpy_helper

from compiler.backends.numpy.evaluate import evaluate, refusal
from compiler.ir.editor import Editor
from compiler.ir.graph import OPSETS
from compiler.ir.node import ABSENT, Node, attribute

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.set_default_logger_severity(4)


def floats(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def integers(*shape, low=-9, high=10, seed=0, dtype=np.int64):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def grid(**choices):
    """Every combination of the choices, as attributes. None leaves an attribute out."""
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _opset(op, opset):
    return opset or {"": 21, "ai.onnx.ml": 3}.get(op.rpartition("::")[0], 1)


def _slots(outputs):
    """`outputs` is a count, or says for each slot whether the node has that output."""
    return [True] * outputs if isinstance(outputs, int) else outputs


def _node(op, inputs, opset, outputs, attrs):
    graph = Editor()
    graph.put(OPSETS, op.rpartition("::")[0], _opset(op, opset))
    given = tuple(ABSENT if x is None else graph.new_value("x") for x in inputs)
    results = tuple(graph.new_value("y") if wanted else ABSENT for wanted in _slots(outputs))
    attrs = {name: attribute(value) for name, value in attrs.items() if value is not None}
    return graph, Node(graph.new_id(), "the_node", op, given, results, attrs)


def _read_only(value):
    if isinstance(value, np.ndarray | np.generic):
        value = np.array(value)
        value.flags.writeable = False
    return value


def ours(op, *inputs, opset=None, outputs=1, **attrs):
    graph, node = _node(op, inputs, opset, outputs, attrs)
    results = evaluate(graph, node, list(map(_read_only, inputs)))
    return [result for result, wanted in zip(results, _slots(outputs), strict=True) if wanted]


def refused(op, *inputs, opset=None, outputs=1, **attrs):
    return refusal(*_node(op, inputs, opset, outputs, attrs))


def _value_info(name, value):
    if isinstance(value, dict):
        element = helper.make_tensor_type_proto(1, [])
        return helper.make_value_info(name, helper.make_map_type_proto(7, element))
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def run_model(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def onnx_model(op, *inputs, opset=None, outputs=1, **attrs):
    """A model of one node, and its feeds."""
    domain, _, op_type = op.rpartition("::")
    names = ["" if x is None else f"x{slot}" for slot, x in enumerate(inputs)]
    feeds = {name: _read_only(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"y{slot}" if wanted else "" for slot, wanted in enumerate(_slots(outputs))]
    attrs = {name: numpy_helper.from_array(x) if isinstance(x, np.ndarray) else x for name, x in attrs.items()}
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, "the_node", domain=domain, **attrs)],
        "one_node",
        [_value_info(name, value) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    opsets = [helper.make_opsetid(*entry) for entry in {"": 21, domain: _opset(op, opset)}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def theirs(op, *inputs, **settings):
    return run_model(*onnx_model(op, *inputs, **settings))


def assert_same(found, expected, tolerance=2e-5):
    if isinstance(expected, list):
        assert isinstance(found, list)
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other, tolerance)
    elif isinstance(expected, dict):
        assert found == expected
    else:
        assert isinstance(found, np.ndarray)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(found, expected)


def assert_agrees(op, *inputs, tolerance=2e-5, **settings):
    """Our kernel gives what ONNX Runtime does: the same dtypes, shapes and values."""
    assert_same(ours(op, *inputs, **settings), theirs(op, *inputs, **settings), tolerance)
