"""Lets the producers of a Concat's inputs write straight into its output."""

from compiler.ir.graph import Graph
from compiler.ir.lowered import DEVICES, SUB_TENSORS, SUBGRAPH_OF, SUBGRAPHS, Layout, SubTensor
from compiler.ir.node import Node
from compiler.ir.types import as_tensor
from compiler.lowering.buffers import why_left_out
from compiler.lowering.checks import sub_tensor_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.passes.driver import Gate, has_op


@lowering_pass("sub_tensors", sub_tensor_faults, optimizing=True, has_work=has_op("Concat"))
def sub_tensors(gate: Gate, context: Context) -> None:
    """Makes the inputs of a Concat views into its output, so that the Concat has nothing left to copy."""
    for node in gate.graph.walk():
        if node.op == "Concat" and node.id in gate.graph.table(SUBGRAPH_OF):
            if cause := _obstacle(gate.graph, node):
                gate.decline(concat_in_place, node, cause)
            else:
                concat_in_place(gate, node)


def concat_in_place(gate: Gate, concat: Node) -> None:
    """Each input of a Concat becomes a view into its output, at the running offset along the axis.

    The Concat must be a subgraph of its own, since only the tensors at a subgraph's edge are the runtime's. No input
    may be a constant, a model input or a view already. A backend that pads its rows takes no views along them.
    """
    axis, start = _axis(gate.graph, concat), 0
    reason = f"The inputs of {concat.name!r} are written straight into its output, along axis {axis}."
    with gate.rewrite(concat_in_place, reason, concat) as graph:
        for value in concat.inputs:
            graph.put(SUB_TENSORS, value, SubTensor(concat.outputs[0], axis, start))
            start += _shape(graph, value)[axis]


def _obstacle(graph: Graph, concat: Node) -> str | None:
    subgraph = graph.table(SUBGRAPHS)[graph.table(SUBGRAPH_OF)[concat.id]]
    if len(subgraph.nodes) > 1:
        return f"it is inside subgraph {subgraph.label}, whose backend keeps the inner tensors"
    if len(set(concat.inputs)) < len(concat.inputs):
        return "it reads one tensor twice"
    for value in (*concat.inputs, *concat.outputs):
        name, producer = graph.names.get(value), graph.producer(value)
        if graph.constant(value) is not None:
            return f"{name!r} is a constant"
        if producer is None or producer.parent != concat.parent:
            return f"{name!r} comes from outside its graph"
        if value in graph.table(SUB_TENSORS):
            return f"{name!r} is a view already"
        if cause := why_left_out(graph, value):
            return f"{name!r} has no block: {cause}"
    rank = len(_shape(graph, concat.outputs[0]))
    row_axis = 1 if rank == 4 and subgraph.factor.layout is Layout.NHWC else rank - 1
    if graph.table(DEVICES)[subgraph.factor.backend].padded and _axis(graph, concat) == row_axis:
        return f"{subgraph.factor.backend} pads the last axis of its buffers"
    return None


def _shape(graph: Graph, value: int) -> tuple[int, ...]:
    return as_tensor(graph.type_of(value)).static_shape or ()


def _axis(graph: Graph, concat: Node) -> int:
    axis = concat.attrs.get("axis", 1)  # the default of the oldest opsets
    return axis + len(_shape(graph, concat.outputs[0])) if axis < 0 else axis
