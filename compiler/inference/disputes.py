"""Nodes for which ONNX's inference gives a shape that a runtime does not. A fold that believed it would be wrong."""

from collections.abc import Sequence

import numpy as np

from compiler.inference.shape_rules import TO_THE_END, Operand
from compiler.ir.node import Node


def is_disputed(node: Node, operands: Sequence[Operand]) -> bool:
    match node.op_type:
        case "Concat":  # ONNX Runtime skips an empty operand, whatever its other sizes
            shapes, axis = [operand.type.shape or () for operand in operands], node.attrs.get("axis", 1)
            return any(size == 0 and (at - axis) % len(shape) for shape in shapes for at, size in enumerate(shape))
        case "ConvTranspose":  # inference loses axes if the result is smaller than the input
            return "output_shape" in node.attrs
        case "NonZero":
            return operands[0].type.rank == 0
        case "Range":  # the count of fractional steps depends on rounding
            floats = [x.contents for x in operands if x.contents is not None and x.type.dtype and x.type.dtype.is_float]
            return any(np.any(x != np.round(x)) for x in floats)
        case "Resize" | "Upsample":  # inference scales in double precision, so that 50 times 0.7 is 34
            return not (operands[3:] and operands[3].sizes)
        case "Slice" if operands[4:]:  # going backward, ONNX Runtime takes the largest end to mean "to the start"
            pairs = zip(operands[2].sizes or (), operands[4].sizes or (), strict=False)
            return any(isinstance(a, int) and isinstance(b, int) and a >= TO_THE_END and b < 0 for a, b in pairs)
        case "Squeeze":  # with an empty list of axes, ONNX Runtime drops every axis of size 1
            return node.attrs.get("axes") == () or any(axes.type.size == 0 for axes in operands[1:])
    return False
