"""Golden tests of rules and passes: IR text in, IR text out."""

import numpy as np

import passlens
from compiler.ir.entry import Source
from compiler.passes.driver import Pass
from compiler.passes.fold_constants import fold_constants
from compiler.passes.infer_shapes import infer_shapes
from compiler.passes.rule import Rule
from compiler.passes.settings import Settings
from compiler.runtime.arrays import flattened


def as_graph(graph):
    return passlens.parse_graph(graph) if isinstance(graph, str) else graph


def apply(step, graph, *, infer=True, **settings):
    """The finished gate of a rule, a list of rules or a pass. Shapes are inferred first, unless `infer` is off."""
    graph = as_graph(graph)
    assert passlens.find_faults(graph) == []
    chosen = Settings(Source.of_graph(graph).entry, **settings)
    if infer:
        graph = infer_shapes.run(graph, chosen).graph.freeze()
    if not isinstance(step, Pass):
        rules = [step] if isinstance(step, Rule) else step
        step = Pass("test", lambda gate: gate.apply(rules))
    gate = step.run(graph, chosen)
    assert passlens.find_faults(gate.graph.freeze()) == []
    return gate


def folded(graph):
    """A `Builder` casts Python numbers with CastLike nodes where it knows no dtype. This makes them weights."""
    return apply(fold_constants, graph).graph.freeze()


def shape_of(graph):
    """The text without names or inferred types, so that two graphs compare by structure."""
    return passlens.to_text(as_graph(graph), weights=True, types=False, names=False)


def signed_inputs(graph, seed=0):
    """Generated inputs are positive, which would hide a wrong Relu or Abs. These floats have both signs."""
    rng = np.random.default_rng(seed)
    inputs = passlens.load(graph).compile().run(stage=0, backend="numpy", seed=seed).inputs
    return {
        name: rng.standard_normal(x.shape).astype(x.dtype) if getattr(x, "dtype", np.dtype(int)).kind == "f" else x
        for name, x in inputs.items()
    }


def assert_same_outputs(before, after, inputs=None, backend="onnxruntime"):
    inputs = signed_inputs(before) if inputs is None else inputs
    want, got = (passlens.load(graph).compile().run(inputs, stage=0, backend=backend) for graph in (before, after))
    assert flattened(got.outputs).keys() == flattened(want.outputs).keys()
    assert [found for found in got.compare(want.outputs) if not found.matches] == []


def assert_rewrites(step, before, after, *, inputs=None, **options):
    """`before` becomes `after`, both are sound, and both give the same outputs."""
    gate = apply(step, before, **options)
    result = gate.graph.freeze()
    assert shape_of(result) == shape_of(after)
    assert_same_outputs(as_graph(before), result, inputs)
    return gate


def assert_declines(step, graph, reason, **options):
    """Nothing changes, and a refusal holds these words."""
    gate = apply(step, graph, **options)
    assert gate.rewrites == []
    assert any(reason in refusal.reason for refusal in gate.refusals), gate.refusals


def assert_ignores(step, graph, **options):
    """Nothing changes, and nothing is said: the graph is no near match."""
    gate = apply(step, graph, **options)
    assert (gate.rewrites, gate.refusals) == ([], [])


def assert_gives_ops(step, before, ops, *, inputs=None, backend="onnxruntime", **options):
    """For rewrites that compute weights: these ops are left, in this order, and the outputs are the same."""
    gate = apply(step, before, **options)
    result = gate.graph.freeze()
    assert [node.op for node in result.walk()] == ops.split()
    assert_same_outputs(as_graph(before), result, inputs, backend)
    return gate


def weight(*shape, dtype="f32", seed=0):
    """The text of a seeded constant. It is positive, so that it can serve as a variance or a divisor."""
    data = np.random.default_rng([seed, *shape]).uniform(0.5, 1.5, shape).round(2)
    return f"const {dtype}[{','.join(map(str, shape))}] {data.ravel().tolist()}"


def ints(*values):
    """The text of a vector of int64."""
    return f"const i64[{len(values)}] {list(values)}"


def graph_text(inputs, *lines, returns="%y"):
    """A main graph from its lines, for tests that vary one of them."""
    return "\n".join([f"graph({inputs}):", *lines, f"return {returns}"])
