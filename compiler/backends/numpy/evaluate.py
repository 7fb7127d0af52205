"""Computes one node with numpy. The backend, constant folding and shape inference all come through here."""

from collections.abc import Sequence

from onnx import helper

from compiler.backends.base import RunValue
from compiler.errors import BadInput
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import schema_of


def refusal(graph: Graph, node: Node) -> str | None:
    """Why no kernel can compute the node rightly, or None if one can."""
    return None if schema_of(graph, node) else "it has no kernel for this op"


def evaluate(graph: Graph, node: Node, inputs: Sequence[RunValue]) -> list[RunValue]:
    """One result per output of the node. An input that is left out is None."""
    from onnx.reference import ReferenceEvaluator

    from compiler.export.onnx_parts import node_proto

    names = ["" if value == ABSENT else f"in{slot}" for slot, value in enumerate(node.inputs)]
    outputs = [f"out{slot}" for slot in range(len(node.outputs))]
    proto = helper.make_graph(
        [node_proto(graph, node, names, outputs)],
        "node",
        [helper.make_empty_tensor_value_info(name) for name in names if name],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    try:
        evaluator = ReferenceEvaluator(proto, opsets={node.domain: graph.opset_of(node) or 1})
        return list(evaluator.run(None, {name: x for name, x in zip(names, inputs, strict=True) if name}))
    except Exception as error:
        raise BadInput(f"{node.op_type} {node.name!r} failed: {error}") from None
