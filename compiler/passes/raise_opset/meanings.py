"""Ops whose meaning changed, so that the old one has to be spelled out."""

from typing import Any

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import ABSENT, Node
from compiler.passes.raise_opset.rebuild import rebuilt, required, shaped_like
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, rule


def _aligned(b: Rewriter, operand: Value, x: Value, axis: int) -> Value | Declined:
    """`operand`, with axes of size 1 appended so that it broadcasts against `x` from `axis` on."""
    if operand.rank == 0:
        return operand
    if x.rank is None or operand.rank is None:
        return Declined(f"the rank of {(x if x.rank is None else operand).name!r} is not known")
    end = x.rank - axis if axis >= 0 else -axis
    return b.op("Unsqueeze", operand, list(range(operand.rank, end))) if end > operand.rank else operand


@rule("Add@", "Sub@", "Mul@", "Div@", "Pow@", "And@", "Or@", "Xor@", "Equal@", "Greater@", "Less@")
def broadcast_from_the_right(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Before opset 7, `axis` said where the second operand lines up with the first. Now their last axes line up."""
    left, right = b.inputs(node)
    is_placed = node.attrs.get("broadcast") and "axis" in node.attrs
    aligned = _aligned(b, right, left, node.attrs["axis"]) if is_placed else right
    return aligned if isinstance(aligned, Declined) else rebuilt(b, node, [left, aligned], broadcast=None, axis=None)


@rule("PRelu@")
def prelu_slope_is_per_channel(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Before opset 7, a vector of slopes had one for each channel. Now it would line up with the last axis."""
    x, slope = b.inputs(node)
    aligned = _aligned(b, slope, x, 1) if slope.rank in (None, 1) and slope.shape != (1,) else slope
    return aligned if isinstance(aligned, Declined) else rebuilt(b, node, [x, aligned])


@rule("Softmax@", "LogSoftmax@", "Hardmax@")
def softmax_takes_one_axis(b: Rewriter, node: Node) -> list[Value] | Value:
    """Before opset 13, all axes from `axis` on counted as one. They are flattened, unless only the first matters."""
    (x,) = b.inputs(node)
    axis = b.attrs(node)["axis"]
    if axis == -1 or (x.shape and -len(x.shape) <= axis < len(x.shape) and set(x.shape[axis:][1:]) <= {1}):
        b.because(f"{node.name!r} normalizes one axis only, which means the same in both opsets.")
        return rebuilt(b, node, axis=axis)
    (rows,) = rebuilt(b, node, [b.op("Flatten", x, axis=axis)], axis=1)
    return shaped_like(b, rows, x)


@rule("BatchNormalization@")
def batch_norm_states_its_mode(b: Rewriter, node: Node) -> list[Value] | Value | Declined:
    """Training was told by `is_test`, and then by the number of outputs. Now it is `training_mode`."""
    x, *parameters = b.inputs(node)
    attrs = b.attrs(node)
    trains = not attrs["is_test"] if "is_test" in attrs else any(value != ABSENT for value in node.outputs[1:])
    changed: dict[str, Any] = {
        "is_test": None,
        "spatial": None,
        "training_mode": 1 if trains else None,
        "outputs": 3 if trains else 1,
    }
    if attrs.get("spatial", 1) or (not trains and parameters[0].rank == 1):
        return rebuilt(b, node, None, **changed)
    if trains:
        return Declined("no later opset trains with spatial=0")
    b.because(f"{node.name!r} has statistics for each activation, so each becomes a channel.")
    flat = [b.op("Flatten", x), *(b.op("Reshape", parameter, [-1]) for parameter in parameters)]
    return shaped_like(b, rebuilt(b, node, flat, **changed)[0], x)


@rule("GroupNormalization@")
def group_norm_scales_each_channel(b: Rewriter, node: Node) -> list[Value]:
    """The scale and the bias had one value for each group. Now they have one for each channel."""
    x, *parameters = b.inputs(node)
    group_size = b.op("Shape", x, start=1, end=2) / [required(node, "num_groups")]
    repeated = [
        b.op("Reshape", b.op("Expand", b.op("Unsqueeze", parameter, [1]), group_size), [-1]) for parameter in parameters
    ]
    return rebuilt(b, node, [x, *repeated], stash_type=DType.DOUBLE if x.dtype is DType.DOUBLE else None)


@rule("Dropout@")
def dropout_takes_inputs(b: Rewriter, node: Node) -> list[Value]:
    """The ratio and the training mode are now inputs. Before opset 10 the mask had the data's type."""
    (x,) = b.inputs(node)
    attrs = b.attrs(node)
    training = None if attrs.get("is_test", 1) else np.True_
    y, *masks = rebuilt(b, node, [x, np.float32(attrs["ratio"]), training], ratio=None, is_test=None)
    return [y, *(b.op("CastLike", mask, x) if (node.pinned_opset or 0) < 10 else mask for mask in masks)]


@rule("OneHot@")
def one_hot_ignores_negative_indices(b: Rewriter, node: Node) -> list[Value]:
    """A negative index selected nothing. Now it counts from the end, so it is moved out of range."""
    indices, depth, values = b.inputs(node)
    if indices.dtype not in (DType.INT64, DType.INT32, DType.FLOAT):
        indices = b.op("Cast", indices, to=DType.INT64)
    beyond = b.op("CastLike", depth if depth.rank == 0 else b.op("Reshape", depth, []), indices)
    return rebuilt(b, node, [b.op("Where", b.op("Greater", indices, -1), indices, beyond), depth, values])


@rule("Tile@")
def tile_repeats_every_axis(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Tile took one count and one axis. Now it takes a count for each axis."""
    x, *numbers = b.inputs(node)
    if x.rank is None:
        return Declined(f"the rank of {x.name!r} is not known")
    count, axis = (b.op("Reshape", b.op("Cast", number, to=DType.INT64), [1]) for number in numbers)
    return rebuilt(b, node, [x, b.op("ScatterElements", np.ones(x.rank, np.int64), axis, count)])


RULES = (
    broadcast_from_the_right,
    prelu_slope_is_per_channel,
    softmax_takes_one_axis,
    batch_norm_states_its_mode,
    group_norm_scales_each_channel,
    dropout_takes_inputs,
    one_hot_ignores_negative_indices,
    tile_repeats_every_axis,
)
