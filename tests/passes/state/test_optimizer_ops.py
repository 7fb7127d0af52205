"""Each optimizer update against TensorFlow's kernel, over several runs."""

import numpy as np
import pytest
from tensorflow.python.framework import op_def_registry

import passlens
from compiler.passes.state.handles import SEMANTICS
from tests.support.stateful_runs import Step, assert_same_story, fed, graph_def_of, handle, ops
from tests.support.tensorflow_cases import BACKENDS, floats, i32, tf

SCALARS = {"alpha": 0.1, "lr": 0.1, "momentum": 0.8, "rho": 0.7, "epsilon": 0.05}
SCALARS |= {"beta1": 0.9, "beta2": 0.95, "beta1_power": 0.81, "beta2_power": 0.6}
UPDATES = [
    (name, attrs)
    for name in (op.removeprefix("tf::") for op in SEMANTICS if "Apply" in op)
    if (op_def := op_def_registry.get(name))
    for attrs in [
        {},
        *({x.name: not x.default_value.b} for x in op_def.attr if x.name in ("use_nesterov", "update_slots")),
    ]
]


def update_graph(op, attrs, dtype="f4", **replaced):
    def build():
        inputs, first = {}, []
        for seed, argument in enumerate(op_def_registry.get(op).input_arg):
            name = argument.name
            if name in SCALARS:
                inputs[name] = (
                    fed(name, np.array(0, dtype), True) if name in replaced else np.array(SCALARS[name], dtype)
                )
            elif name == "indices":
                inputs[name] = fed(name, i32([]), open_shape=True)
            elif name in ("grad", "delta"):
                inputs[name] = fed("gradient", np.array(0, dtype), open_shape=True)
            else:
                kind = "reference" if argument.is_ref else "resource"
                inputs[name] = handle(name, floats(4, 3, low=0.1, dtype=dtype, seed=seed), kind)
                first.append(tf.compat.v1.get_default_graph().get_operation_by_name(f"{name}/init"))
        tf.group(first, name="init")
        getattr(ops, op)(**inputs, **attrs, name="update")

    return graph_def_of(build)


def steps(op, dtype="f4"):
    rows = [{"indices": i32(x)} if "Sparse" in op else {} for x in ([2, 0], [3, 2], [0, 2])]
    gradients = (floats(2 if "Sparse" in op else 4, 3, dtype=dtype, seed=seed) for seed in range(3))
    runs = (Step(targets=["update"], feeds={"gradient": x, **more}) for x, more in zip(gradients, rows, strict=True))
    return [Step(targets=["init"]), *runs]


@pytest.mark.parametrize(("op", "attrs"), UPDATES, ids=str)
def test_update(op, attrs):
    assert_same_story(update_graph(op, attrs), steps(op), [{"stage": 0}, {"stage": -1}])


@pytest.mark.parametrize("dtype", ["f2", "f8"])
@pytest.mark.parametrize("op", ["ResourceApplyAdam", "SparseApplyMomentum"])
def test_other_dtypes(op, dtype):
    assert_same_story(update_graph(op, {}, dtype), steps(op, dtype), [{"stage": -1}])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("op", "feeds", "reason"),
    [
        ("ResourceApplyMomentum", {"gradient": floats(3)}, "update_check"),
        ("ApplyMomentum", {"gradient": floats(4, 3), "lr": floats(3)}, "update_check"),
        ("ResourceSparseApplyAdagrad", {"gradient": floats(2, 3), "indices": i32([1, 1])}, "needs_distinct_indices"),
    ],
)
def test_operands_that_do_not_fit_stop_the_run(op, feeds, reason, backend):
    model = passlens.load(update_graph(op, {}, **feeds))
    training = model.compile(targets=["update"])
    training.initialize(["init"])
    with pytest.raises(passlens.BadInput, match=reason):
        training.run(feeds, backend=backend)
