"""Raises a model, and checks the result with ONNX's checker and on ONNX Runtime."""

import onnx

import passlens
from tests.backends.numpy.one_node import assert_same, onnx_model, run_model


def raised(model):
    compilation = passlens.load(model).compile()
    return compilation, compilation.stage("raise_opset")


def ops_of(stage):
    return [node.op for node in stage.graph.walk()]


def assert_model_raises(model, feeds, expected=None):
    """Without `expected`, the answer is ONNX Runtime's for the old model."""
    expected = run_model(model, feeds) if expected is None else expected
    compilation, stage = raised(model)
    assert stage.graph.opsets[""] == 21
    assert not any(node.pinned_opset for node in stage.graph.nodes.values()), stage.refusals
    exported = compilation.to_onnx("raise_opset")
    for node in exported.graph.node:
        if not any(attribute.HasField("g") for attribute in node.attribute):
            onnx.checker.check_node(node, _AT_OPSET_21)
    needed = {value.name: feeds[value.name] for value in exported.graph.input}
    assert_same(run_model(exported, needed), expected)
    assert_same(list(compilation.run(feeds, stage="raise_opset", backend="numpy").outputs.values()), expected)
    return stage


def assert_raises(op, *inputs, expected=None, **settings):
    """One node converts in one rewrite after the pinning, keeps its name, and gives the same answer."""
    stage = assert_model_raises(*onnx_model(op, *inputs, **settings), expected)
    assert len(stage.rewrites) == 2
    assert "the_node" in [node.name for node in stage.graph.nodes.values()]
    return stage


def assert_stays_pinned(reason, op, *inputs, **settings):
    compilation, stage = raised(onnx_model(op, *inputs, **settings)[0])
    assert ops_of(stage) == [f"{op}@{settings['opset']}"]
    assert [refusal for refusal in stage.refusals if reason in refusal.reason], stage.refusals
    return compilation


_AT_OPSET_21 = onnx.checker.C.CheckerContext()
_AT_OPSET_21.ir_version = 10
_AT_OPSET_21.opset_imports = {"": 21}
