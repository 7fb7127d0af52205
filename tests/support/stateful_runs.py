"""Runs a graph with variables several times, here and in one TensorFlow session, and compares all that both hold."""

from dataclasses import dataclass, field

import numpy as np

import passlens
from tests.support.tensorflow_cases import BACKENDS, assert_same, tf

v1, ops = tf.compat.v1, tf.raw_ops
# Stage 0 runs with no optimizing pass, so freezing makes no difference there.
WAYS = [{"stage": 0}, {"stage": -1}, {"stage": -1, "disable": ["freeze"]}]


@dataclass
class Step:
    fetch: list = field(default_factory=list)
    targets: list = field(default_factory=list)
    feeds: dict = field(default_factory=dict)


def graph_def_of(build):
    with tf.Graph().as_default() as graph:
        build()
    return graph.as_graph_def()


def model_of(build):
    return passlens.load(graph_def_of(build))


def fed(name, example, open_shape=False):
    example = np.asarray(example)
    return v1.placeholder(tf.as_dtype(example.dtype), None if open_shape else example.shape, name)


def handle(name, first, kind="resource", shape=...):
    """A variable, which the node `NAME/init` sets to `first`."""
    first = tf.constant(first)
    shape = tf.TensorShape(first.shape if shape is ... else shape)
    if kind == "resource":
        variable = ops.VarHandleOp(dtype=first.dtype, shape=shape, shared_name=name, name=name)
        ops.AssignVariableOp(resource=variable, value=first, name=f"{name}/init")
    else:
        variable = ops.VariableV2(dtype=first.dtype, shape=shape, name=name)
        ops.Assign(ref=variable, value=first, validate_shape=shape.is_fully_defined(), name=f"{name}/init")
    return variable


def read(variable, name=None, after=()):
    with tf.control_dependencies(after):
        if variable.dtype != tf.resource:
            return tf.raw_ops.DeepCopy(x=variable, name=name)
        return ops.ReadVariableOp(resource=variable, dtype=variable.op.get_attr("dtype"), name=name)


def tensorflow_story(graph_def, steps):
    """For each step: its outputs, and what each variable and table holds afterwards."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        probes = dict(filter(None, map(_probe, graph.get_operations())))
        story = []
        for step in steps:
            feeds = {f"{name}:0": x for name, x in step.feeds.items()}
            fetch = {name: name if ":" in name else f"{name}:0" for name in step.fetch}
            outputs, _ = session.run((fetch, step.targets), feeds)
            is_set = session.run({name: is_set for name, (is_set, _) in probes.items()})
            held = session.run({name: value for name, (_, value) in probes.items() if is_set[name]})
            story.append((outputs, held))
    return story


def _probe(op):
    if op.type == "VarHandleOp":
        name = op.get_attr("shared_name").decode() or op.name
        return name, (ops.VarIsInitializedOp(resource=op.outputs[0]), read(op.outputs[0]))
    if op.type == "VariableV2":
        return op.name, (ops.IsVariableInitialized(ref=op.outputs[0]), read(op.outputs[0]))
    if "HashTable" in op.type and op.type.endswith("V2"):
        table, types = op.outputs[0], {"Tkeys": op.get_attr("key_dtype"), "Tvalues": op.get_attr("value_dtype")}
        is_filled = ops.LookupTableSizeV2(table_handle=table) > 0
        return op.name, (is_filled, tuple(ops.LookupTableExportV2(table_handle=table, **types)))
    return None


def assert_same_story(build, steps, ways=WAYS, same=assert_same):
    """`build` makes the graph, or is a GraphDef or the path of one. Returns TensorFlow's story."""
    graph_def = graph_def_of(build) if callable(build) else build
    opened = graph_def
    if not isinstance(graph_def, v1.GraphDef):
        graph_def = v1.GraphDef.FromString(opened.read_bytes())
    story = tensorflow_story(graph_def, steps)
    for backend in BACKENDS:
        for way in ways:
            model, compiled = passlens.load(opened), {}
            for number, (step, (outputs, held)) in enumerate(zip(steps, story, strict=True)):
                key = (*step.fetch, None, *step.targets)
                if key not in compiled:
                    compiled[key] = model.compile(
                        fetch=step.fetch, targets=step.targets, disable=way.get("disable", ())
                    )
                try:
                    result = compiled[key].run(step.feeds, stage=way["stage"], backend=backend)
                    for name, want in outputs.items():
                        same(result.outputs[name], want)
                    _assert_holds(model.variables, held, same)
                except Exception as error:
                    error.add_note(f"in step {number} on {backend}, with {way}")
                    raise
    return story


def _assert_holds(store, held, same):
    filled = {name for name, value in store.items() if not isinstance(value, tuple) or len(value[0])}
    assert filled == held.keys()
    for name, want in held.items():
        if isinstance(want, tuple):
            for got_part, want_part in zip(_by_key(*store[name]), _by_key(*want), strict=True):
                same(got_part, want_part)
        else:
            same(store[name], want)


def _by_key(keys, values):
    return keys[np.argsort(keys)], values[np.argsort(keys)]
