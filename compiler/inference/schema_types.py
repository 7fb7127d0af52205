"""Asks ONNX's own inference for the output types of one node."""

from collections.abc import Sequence
from dataclasses import replace

from onnx import checker, defs, helper, numpy_helper, shape_inference

from compiler.errors import BadInput
from compiler.export.onnx_parts import node_proto, type_proto
from compiler.frontends.onnx.parts import read_type
from compiler.inference.contents import is_whole
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import find_schema
from compiler.ir.tensor import Array
from compiler.ir.types import UNKNOWN, TensorType, Type, as_tensor, element_dtype, without_shape

# From this opset on, ONNX says that a window which starts in the padding is left out.
_POOLS_DROP_LAST_WINDOW = 22


def schema_types(
    graph: Graph, node: Node, schema: defs.OpSchema, types: Sequence[Type], contents: Sequence[Array | None]
) -> list[Type]:
    """Raises BadInput if the node cannot take inputs of these types."""
    inputs = ["" if value == ABSENT else f"in{slot}" for slot, value in enumerate(node.inputs)]
    outputs = ["" if value == ABSENT else f"out{slot}" for slot, value in enumerate(node.outputs)]
    if any(name and element_dtype(type_) is None for name, type_ in zip(inputs, types, strict=True)):
        return [UNKNOWN] * len(outputs)
    given = ", ".join(str(type_) for name, type_ in zip(inputs, types, strict=True) if name)
    node, schema, types = _as_runtimes_read_it(node, schema, types)
    data = {
        name: numpy_helper.from_array(x)
        for name, x in zip(inputs, contents, strict=True)
        if x is not None and is_whole(x)
    }
    try:
        inferred = shape_inference.infer_node_outputs(
            schema,
            node_proto(graph, node, inputs, outputs),
            {name: type_proto(type_) for name, type_ in zip(inputs, types, strict=True)},
            data,
            opset_imports=[helper.make_opsetid(node.domain, graph.opset_of(node) or 1)],
        )
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, IndexError, RuntimeError) as error:
        cause = str(error).rpartition("Error] ")[2].strip().partition("\n")[0]
        raise BadInput(f"{node.op_type} {node.name!r} cannot take ({given}): {cause}") from None
    results = [read_type(inferred[name]) if name in inferred else UNKNOWN for name in outputs]
    return list(map(without_shape, results)) if _shape_is_disputed(node, types) else results


def _as_runtimes_read_it(
    node: Node, schema: defs.OpSchema, types: Sequence[Type]
) -> tuple[Node, defs.OpSchema, Sequence[Type]]:
    """Where runtimes agree with each other and not with ONNX's inference, we follow them."""
    if node.attrs.get("ceil_mode") and schema.since_version < _POOLS_DROP_LAST_WINDOW:
        schema = find_schema(node.domain, node.op_type, _POOLS_DROP_LAST_WINDOW) or schema
    if node.op_type == "STFT" and (signal := as_tensor(types[0])).shape and signal.rank == 2:
        types = [TensorType(signal.dtype, (*signal.shape, 1)), *types[1:]]
    if "pads" in node.attrs and node.attrs.get("auto_pad") in ("VALID", "SAME_UPPER", "SAME_LOWER"):
        node = replace(node, attrs={name: value for name, value in node.attrs.items() if name != "pads"})
    return node, schema, types


def _shape_is_disputed(node: Node, types: Sequence[Type]) -> bool:
    """Where runtimes disagree with ONNX's inference or with each other, its shape is not safe to build on."""
    if node.op_type == "ConvTranspose":  # it loses axes if the result is smaller than the input
        return "output_shape" in node.attrs
    if node.op_type == "Concat":  # ONNX Runtime skips an empty operand, whatever its other sizes
        shapes = [list(as_tensor(type_).shape or ()) for type_ in types]
        axis = node.attrs.get("axis", 1)
        return any(size == 0 and (at - axis) % len(shape) for shape in shapes for at, size in enumerate(shape))
    if node.op_type == "Squeeze":
        return node.attrs.get("axes") == () or any(as_tensor(axes).size == 0 for axes in types[1:])
    return node.op_type == "NonZero" and as_tensor(types[0]).rank == 0
