"""ONNX's node tests, each taken through load, every pass and a run."""

import warnings
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import passlens
from tests.support.facts import false_claims


@cache
def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases()


def arrays_of(case):
    """The inputs by name, and the expected outputs in order."""
    ((inputs, outputs),) = case.data_sets
    names = [info.name for info in case.model.graph.input]
    return dict(zip(names, map(_plain, inputs), strict=True)), list(map(_plain, outputs))


def _plain(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def assert_right(case, result):
    """By ONNX's own comparison, with the case's own tolerances."""
    outputs = [result.outputs[info.name] for info in case.model.graph.output]
    for got, want in zip(outputs, arrays_of(case)[1], strict=True):
        assert isinstance(got, list) == isinstance(want, list)
        # It cannot take a sequence that holds a scalar, so the elements go in as if they were outputs.
        got, want = (x if isinstance(x, list) else [x] for x in (got, want))
        Runner.assert_similar_outputs(want, got, case.rtol, case.atol)


def _copy(model):
    return onnx.load_from_string(model.SerializeToString())


def with_weights(case):
    """The model with its tensor inputs as weights, so that they fold, and the inputs that are left."""
    model, inputs = _copy(case.model), arrays_of(case)[0]
    for info in case.model.graph.input:
        if info.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(info.name), info.name))
    return model, inputs


def with_open_sizes(case):
    """The model with a name for each size of its first input, and with its small integer inputs as weights."""
    model, inputs = _copy(case.model), arrays_of(case)[0]
    for place, info in enumerate(model.graph.input):
        if not info.type.HasField("tensor_type"):
            continue
        if place and inputs[info.name].dtype == np.int64 and inputs[info.name].ndim <= 1:
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(info.name), info.name))
        elif not place:
            for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                dim.dim_param = f"size{axis}"
    return model, inputs


def assert_facts_hold(compilation, inputs):
    claims = false_claims(compilation.stage("infer_shapes").graph, inputs)
    assert not claims, claims


def failures(checks):
    """Runs each check on each case. Gives {check: {case: message}} for the refusals and wrong answers."""
    found = {check: {} for check in checks}
    for case in all_cases():
        compilation = passlens.load(case.model).compile()
        for check in checks:
            try:
                check(case, compilation)
            except (AssertionError, passlens.BadInput, passlens.Unsupported) as error:
                found[check][case.name.removeprefix("test_")] = " ".join(str(error).split())
    return found
