"""Nodes that ONNX Runtime loads, but then computes wrongly, rejects, or ends the process on."""

from functools import cache

import numpy as np
from onnx import parser

from compiler.frontends.tensorflow.reader import PRODUCER
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node
from compiler.ir.types import TensorType, as_tensor

# Work of this size stays on one thread.
_FEW_ELEMENTS = 2**14
_SAFE_WEIGHT = 64


def cannot_be_given(graph: Graph, node: Node) -> str | None:
    """Unlike a known gap, this holds even when we want its own answer, right or wrong."""
    if graph.table(PRODUCER) and any(as_tensor(graph.type_of(x)).dtype is DType.STRING for x in node.inputs):
        return "it takes only UTF-8, and a TensorFlow string can hold any bytes"
    return None


def known_gap(graph: Graph, node: Node) -> str | None:
    """Why the node is better run elsewhere. Each of these is as of ONNX Runtime 1.32."""

    def operand(position: int) -> TensorType:
        return as_tensor(graph.type_of(node.input(position)))

    attrs = node.attrs
    match "" if node.domain else node.op_type:
        case "AveragePool" | "MaxPool" | "LpPool":
            if attrs.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER") and max(attrs.get("dilations", ()), default=1) > 1:
                return "it ignores dilations when it works out SAME padding"
        case "ConvInteger" if (operand(3).size or 1) > 1:
            return "it takes only one zero point for all of the weights"
        case "MatMulInteger" | "QLinearMatMul" | "QLinearConv" if _may_saturate(graph, node):
            return "on this processor it saturates sums of u8 × i8 products at 16 bits"
        case "Resize" if _keeps_its_shape(graph, node):
            return "it only copies if the shape stays, though the scales move the elements"
        case "GatherND" if attrs.get("batch_dims", 0) < 0:
            return "it crashes on a negative batch_dims"
        case "Range" if all(map(graph.constant, node.inputs)) and any(operand(slot).rank for slot in range(3)):
            return "it takes constant operands only as scalars"
        case "ScatterElements" if operand(0).dtype is DType.FLOAT16 and attrs.get("reduction") in ("add", "mul"):
            return "it cannot add or multiply f16 as it scatters"
        case "ScatterND" if operand(0).dtype is DType.FLOAT16 and attrs.get("reduction", "none") != "none":
            return "it cannot reduce f16 as it scatters"
        case "ScatterND" if attrs.get("reduction", "none") != "none" and not _is_few(operand(2)):
            return "its threads lose updates where many of them go to the same place"
        case "Split" if attrs.get("num_outputs", len(node.outputs)) != len(node.outputs):
            return "it crashes if num_outputs is not the number of outputs"
        case "SequenceInsert" | "SequenceAt" | "SequenceErase" if (
            operand(1 + (node.op_type == "SequenceInsert")).size == 0
        ):
            return "it crashes on an empty position"
        case "STFT" if node.input(2) != ABSENT and (operand(2).rank == 0 or operand(2).size == 0):
            return "it crashes on a window without a length"
        case "STFT" if (length := graph.constant(node.input(3))) and length.size == 1 and not length.array.any():
            return "it crashes on frames of no length"
        case "GRU" if operand(0).size == 0:
            return "it crashes on an empty input"
    return None


def _may_saturate(graph: Graph, node: Node) -> bool:
    """Two products are added in 16 bits. Weights of 7 bits, as `reduce_range` makes them, are safe."""
    data, weight = node.input(0), node.input(1 if node.op_type == "MatMulInteger" else 3)
    if [as_tensor(graph.type_of(x)).dtype for x in (data, weight)] != [DType.UINT8, DType.INT8] or not _saturates():
        return False
    known = graph.constant(weight)
    if known is None or known.missing:
        return True
    return max(-int(known.array.min(initial=0)), int(known.array.max(initial=0))) > _SAFE_WEIGHT


@cache
def _saturates() -> bool:
    """It does on x86 without VNNI."""
    import onnxruntime  # the backend has loaded it, with its telemetry off

    model = parser.parse_model(
        '<ir_version: 9, opset_import: ["": 21]> '
        "probe (uint8[1,2] a, int8[2,1] b) => (int32[1,1] y) { y = MatMulInteger(a, b) }"
    )
    operands = {"a": np.full((1, 2), 255, np.uint8), "b": np.full((2, 1), 127, np.int8)}
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, operands)[0].item() != 2 * 255 * 127


def _keeps_its_shape(graph: Graph, node: Node) -> bool:
    shapes = [as_tensor(graph.type_of(x)).static_shape for x in (node.input(0), *node.outputs[:1])]
    scales = graph.constant(node.input(2))
    is_same = shapes[0] is not None and shapes[0] == shapes[-1]
    return is_same and scales is not None and not scales.missing and bool((scales.array != 1).any())


def _is_few(type_: TensorType) -> bool:
    return type_.size is not None and type_.size <= _FEW_ELEMENTS
