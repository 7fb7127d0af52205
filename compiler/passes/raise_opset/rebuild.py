"""What the conversions share: the same node again, at the new opset."""

from collections.abc import Sequence
from typing import Any

from compiler.errors import Unsupported
from compiler.ir.builder import Operand, Value
from compiler.ir.node import Node
from compiler.ir.ops import find_schema
from compiler.passes.rewriter import Rewriter

# They told a runtime how to save memory or work, and never changed a result.
HINTS = ("consumed_inputs", "output_sequence")


def operands(b: Rewriter, node: Node) -> list[Value | None]:
    return [b.optional(node, position) for position in range(len(node.inputs))]


def rebuilt(
    b: Rewriter,
    node: Node,
    inputs: Sequence[Operand] | None = None,
    /,
    *,
    op: str | None = None,
    outputs: int | None = None,
    **changed: Any,
) -> list[Value]:
    """Keeps whatever is not given. An attribute that is given as None is dropped."""
    op = op or node.op_type
    attrs = {
        name: value for name, value in {**node.attrs, **changed}.items() if value is not None and name not in HINTS
    }
    schema = find_schema("", op, b.graph.opsets[""])
    if unknown := [name for name in attrs if schema is None or name not in schema.attributes]:
        raise Unsupported(f"{op} has no attribute {unknown[0]!r}")
    return b.node(op, operands(b, node) if inputs is None else inputs, attrs, outputs=outputs or len(node.outputs))


def required(node: Node, name: str) -> Any:
    if name not in node.attrs:
        raise Unsupported(f"it lacks the attribute {name!r}")
    return node.attrs[name]


def shaped_like(b: Rewriter, value: Value, model: Value) -> Value:
    return b.op("Reshape", value, b.op("Shape", model), allowzero=1)
