"""Shapes that ONNX's own inference cannot tell: those that follow from partly known contents."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from compiler.inference import dims
from compiler.inference.contents import is_whole
from compiler.ir.node import ABSENT, Node
from compiler.ir.tensor import Array
from compiler.ir.types import Dim, Shape, TensorType
from compiler.limits import MAX_RANK

TO_THE_END = 2**31 - 1
_COORDINATES = "coordinate_transformation_mode"
BROADCASTING_OPS = frozenset(
    {"Add", "Sub", "Mul", "Div", "Pow", "Mod", "Min", "Max", "Sum", "Mean", "Where", "And", "Or", "Xor"}
    | {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)


class Operand(NamedTuple):
    type: TensorType
    contents: Array | None

    @property
    def sizes(self) -> list[Dim] | None:
        """The elements of a vector of sizes, with None for each that is unknown."""
        if self.contents is not None:
            return list(self.contents.ravel().tolist())
        size = self.type.size
        return None if size is None or size > MAX_RANK else [None] * size


def better_shape(node: Node, operands: Sequence[Operand]) -> Shape | None:
    """Of the first output."""
    if not operands:
        return None
    if node.op_type in BROADCASTING_OPS and "broadcast" not in node.attrs:
        shapes = [operand.type.shape for operand in operands if operand.type.shape is not None]
        return dims.broadcast(*shapes) if len(shapes) == len(operands) else None
    rule = _reduction if node.op_type.startswith("Reduce") else _RULES.get(node.op_type)
    return None if rule is None else rule(node, operands)


def _as_sizes(sizes: list[Dim] | None) -> Shape | None:
    return None if sizes is None else tuple(None if isinstance(size, int) and size < 0 else size for size in sizes)


def _reshape(node: Node, operands: Sequence[Operand]) -> Shape | None:
    source = operands[0].type.shape
    target = operands[1].sizes if operands[1:] else None
    if target is None:
        return None
    if not node.attrs.get("allowzero"):
        copied = [*(source or ()), *[None] * len(target)]
        target = [copied[axis] if size == 0 else size for axis, size in enumerate(target)]
    if target.count(-1) == 1 and source is not None:
        target[target.index(-1)] = dims.quotient(source, [size for size in target if size != -1])
    return _as_sizes(target)


def _expand(_: Node, operands: Sequence[Operand]) -> Shape | None:
    source, target = operands[0].type.shape, _as_sizes(operands[1].sizes)
    return None if source is None or target is None else dims.broadcast(source, target)


def _tile(_: Node, operands: Sequence[Operand]) -> Shape | None:
    source, repeats = operands[0].type.shape, _as_sizes(operands[1].sizes)
    if source is None or repeats is None or len(source) != len(repeats) or operands[2:]:
        return None
    return tuple(map(dims.product, zip(source, repeats, strict=True)))


def _range(_: Node, operands: Sequence[Operand]) -> Shape | None:
    start, limit, step = (operand.sizes for operand in operands)
    return (limit[0] if start == [0] and step == [1] and limit and isinstance(limit[0], str) else None,)


def _flatten(node: Node, operands: Sequence[Operand]) -> Shape | None:
    source, axis = operands[0].type.shape, node.attrs.get("axis", 1)
    return (None, None) if source is None else (dims.product(source[:axis]), dims.product(source[axis:]))


def _slice(node: Node, operands: Sequence[Operand]) -> Shape | None:
    source = operands[0].type.shape
    if source is None or len(operands) < 3:
        return None
    starts, ends = operands[1].sizes, operands[2].sizes
    if starts is None or ends is None or (node.input(3) != ABSENT and not is_whole(operands[3].contents)):
        return (None,) * len(source)
    axes = operands[3].sizes if node.input(3) != ABSENT else range(len(starts))
    steps = operands[4].sizes if node.input(4) != ABSENT else [1] * len(starts)
    shape = list(source)
    for axis, start, end, step in zip(axes or (), starts, ends, steps or [None] * len(starts), strict=False):
        if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
            return None
        size = shape[axis]
        if (start, step) != (0, 1):
            shape[axis] = None
        elif isinstance(end, str) and isinstance(size, int):
            shape[axis] = dims.capped(end, size)
        elif end != size and not (isinstance(end, int) and end >= TO_THE_END):
            shape[axis] = None
    return tuple(shape)


def _unknown_sizes(change: Callable[[int, int], int]) -> Callable[[Node, Sequence[Operand]], Shape | None]:
    """For ops whose rank follows from that of the input and the length of the second input."""

    def rule(_: Node, operands: Sequence[Operand]) -> Shape | None:
        rank, count = operands[0].type.rank, operands[1].type.size if operands[1:] else None
        if rank is None or not count or not 0 <= change(rank, count) <= MAX_RANK:
            return None
        return (None,) * change(rank, count)

    return rule


def _resize(node: Node, operands: Sequence[Operand]) -> Shape | None:
    source, attrs = operands[0].type.shape, node.attrs
    if operands[3:] and (sizes := operands[3].sizes):
        is_plain = "axes" not in attrs and attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
        return _as_sizes(sizes) if is_plain else _same_rank(node, operands)
    scales = operands[min(2, len(operands) - 1)].contents if operands[1:] else None
    if not source or scales is None or not is_whole(scales) or attrs.get(_COORDINATES) == "tf_crop_and_resize":
        return _same_rank(node, operands)
    axes = [axis % len(source) for axis in attrs.get("axes", range(len(source)))]
    if scales.shape != (len(axes),):
        return _same_rank(node, operands)
    by_axis = dict(zip(axes, scales.tolist(), strict=True))
    return tuple(_scaled(size, by_axis.get(axis, 1)) for axis, size in enumerate(source))


def _scaled(size: Dim, scale: float) -> Dim:
    if scale == 1:
        return size
    # In single precision, as runtimes do it.
    return int(np.float32(size) * np.float32(scale)) if isinstance(size, int) and 0 < scale < TO_THE_END else None


def _reduction(node: Node, operands: Sequence[Operand]) -> Shape | None:
    return _same_rank(node, operands) if node.attrs.get("keepdims", 1) else None


def _convolution(node: Node, operands: Sequence[Operand]) -> Shape | None:
    source, kernel = operands[0].type.shape, operands[1].type.shape
    if not kernel or len(kernel) < 3:
        return _same_rank(node, operands)
    filters = kernel[0] if node.op_type == "Conv" else dims.product((kernel[1], node.attrs.get("group", 1)))
    sizes = node.attrs.get("output_shape", ())
    spatial = sizes if len(sizes) == len(kernel) - 2 else [None] * (len(kernel) - 2)
    return _as_sizes([source[0] if source else None, filters, *spatial])


def _pool(node: Node, _: Sequence[Operand]) -> Shape | None:
    return (None,) * (2 + len(node.attrs["kernel_shape"])) if "kernel_shape" in node.attrs else None


def _same_rank(_: Node, operands: Sequence[Operand]) -> Shape | None:
    rank = operands[0].type.rank
    return None if rank is None else (None,) * rank


_RULES: dict[str, Callable[[Node, Sequence[Operand]], Shape | None]] = {
    "Reshape": _reshape,
    "Expand": _expand,
    "Tile": _tile,
    "Range": _range,
    "Flatten": _flatten,
    "Slice": _slice,
    "ConstantOfShape": lambda _, operands: _as_sizes(operands[0].sizes),
    "Squeeze": _unknown_sizes(lambda rank, count: rank - count),
    "Unsqueeze": _unknown_sizes(lambda rank, count: rank + count),
    "Concat": _same_rank,
    "Pad": _same_rank,
    "Resize": _resize,
    "Transpose": lambda node, _: (None,) * len(node.attrs["perm"]) if "perm" in node.attrs else None,
    "Conv": _convolution,
    "ConvTranspose": _convolution,
    "AveragePool": _pool,
    "LpPool": _pool,
    "MaxPool": _pool,
    "Upsample": _resize,
}
