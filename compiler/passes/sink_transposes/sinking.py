"""The rules that each move a transpose across one node."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compiler.ir.builder import Operand, Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.passes.operands import new_weight, weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Outcome
from compiler.passes.sink_transposes.moves import (
    AXIS_OPS,
    ELEMENTWISE_OPS,
    QUANTIZING_OPS,
    REDUCING_OPS,
    Move,
    data_inputs,
)
from compiler.passes.sink_transposes.perms import Perm, as_reshape, inverse, is_identity, perm_of
from compiler.passes.sink_transposes.transposes import existing_transpose, reordered, transposed


def sink_through_elementwise(b: Rewriter, node: Node, move: Move) -> Outcome:
    """Add(Transpose(x), y) -> Transpose(Add(x, y')), where y' is y in the axis order of x.

    A weight is reordered now. Any other operand gets the inverse transpose, unless it came from the same one.
    """
    return _rebuilt(b, node, move)


def sink_through_axis_op(b: Rewriter, node: Node, move: Move) -> Outcome:
    """Softmax(Transpose(x, perm), axis) -> Transpose(Softmax(x, perm[axis]), perm)

    Likewise for Concat, Split, ArgMax, per-axis quantization and the other ops that name one axis.
    """
    return _rebuilt(b, node, move, axis=move.axes[0] if move.axes else None)


def sink_through_reduction(b: Rewriter, node: Node, move: Move) -> Outcome:
    """ReduceMean(Transpose(x, perm), axes) -> Transpose(ReduceMean(x, perm[axes]))

    Where the reduced axes are dropped, the others may already be in order, and the transpose vanishes.
    """
    return _rebuilt(b, node, move, {1: _axes(sorted(move.axes))})


def sink_through_squeeze(b: Rewriter, node: Node, move: Move) -> Outcome:
    """Squeeze(Transpose(x, perm), axes) -> Transpose(Squeeze(x, perm[axes])), and likewise for Unsqueeze."""
    return _rebuilt(b, node, move, {1: _axes(sorted(move.axes))})


def sink_through_slice(b: Rewriter, node: Node, move: Move) -> Outcome:
    """Slice(Transpose(x, perm), starts, ends, axes) -> Transpose(Slice(x, starts, ends, perm[axes]), perm)"""
    return _rebuilt(b, node, move, {3: b.constant(move.axes, b.inputs(node)[1].dtype)})


def sink_through_pad(b: Rewriter, pad: Node, move: Move) -> Outcome:
    """Pad(Transpose(x), pads) -> Transpose(Pad(x, pads in the axis order of x))"""
    if b.optional(pad, 3) is not None:
        return _rebuilt(b, pad, move, {3: _axes(move.axes)})
    return _rebuilt(b, pad, move, {1: reordered(b, b.inputs(pad)[1], inverse(move.before), rows=2)})


def sink_through_tile(b: Rewriter, tile: Node, move: Move) -> Outcome:
    """Tile(Transpose(x), repeats) -> Transpose(Tile(x, repeats in the axis order of x))"""
    return _rebuilt(b, tile, move, {1: reordered(b, b.inputs(tile)[1], inverse(move.before))})


def sink_through_resize(b: Rewriter, resize: Node, move: Move) -> Outcome:
    """Resize(Transpose(x), sizes) -> Transpose(Resize(x, sizes in the axis order of x)), and so for scales and roi."""
    if "axes" in resize.attrs:
        return _rebuilt(b, resize, move, axes=move.axes)
    uses_roi = b.attrs(resize)["coordinate_transformation_mode"] == "tf_crop_and_resize"
    vectors: dict[int, Operand] = {}
    for position, rows in {1: 2, 2: 1, 3: 1}.items():
        vector = b.optional(resize, position)
        is_idle = vector is None or vector.shape == (0,) or (position == 1 and not uses_roi)
        vectors[position] = None if vector is None or is_idle else reordered(b, vector, inverse(move.before), rows)
    return _rebuilt(b, resize, move, vectors)


def sink_into_shape(b: Rewriter, node: Node, move: Move) -> Outcome:
    """Shape(Transpose(x, perm)) -> Gather(Shape(x), perm), and Size(Transpose(x)) -> Size(x)"""
    x = _untransposed(b, b.inputs(node)[0], move.before)
    b.because(f"{node.name!r} needs only the sizes of {x.name!r}, not its transposed elements.")
    if node.op == "Size":
        return b.op("Size", x)
    return b.op("Gather", b.op("Shape", x), _axes(move.before[node.attrs.get("start") : node.attrs.get("end")]))


RULE_FOR_OP: dict[str, Callable[[Rewriter, Node, Move], Outcome]] = {
    **dict.fromkeys(ELEMENTWISE_OPS, sink_through_elementwise),
    **dict.fromkeys(AXIS_OPS | QUANTIZING_OPS, sink_through_axis_op),
    **dict.fromkeys(REDUCING_OPS, sink_through_reduction),
    **dict.fromkeys(("Squeeze", "Unsqueeze"), sink_through_squeeze),
    **dict.fromkeys(("Shape", "Size"), sink_into_shape),
    "Slice": sink_through_slice,
    "Pad": sink_through_pad,
    "Tile": sink_through_tile,
    "Resize": sink_through_resize,
}


def _rebuilt(b: Rewriter, node: Node, move: Move, changed: dict[int, Operand] | None = None, **attrs: Any) -> Outcome:
    """The node on untransposed data, with these inputs and attributes changed, and then the transposes that it owes."""
    inputs: dict[int, Operand] = {position: b.optional(node, position) for position in range(len(node.inputs))}
    untransposed = {x: _untransposed(b, b.value(x), move.before) for x in dict.fromkeys(data_inputs(node))}
    inputs |= {position: untransposed[x] for position, x in enumerate(data_inputs(node))} | (changed or {})
    operands = [inputs.get(position) for position in range(max(inputs) + 1)]
    results = b.node(node.op, operands, {**node.attrs, **attrs}, outputs=len(node.outputs))
    along = f" along axes {list(move.axes)}" if 0 < len(move.axes) < len(move.before) else ""
    then = "its result then needs none" if is_identity(move.after) else f"{list(move.after)} then follows it"
    b.because(f"{node.name!r} can work{along} ahead of the transpose {list(move.before)}, and {then}.")
    used = [b.graph.use_count(old) > 0 for old in node.outputs]
    return [transposed(b, x, move.after) if is_used else None for x, is_used in zip(results, used, strict=True)]


def _untransposed(b: Rewriter, value: Value, perm: Perm) -> Value:
    """What gives the value, or one that broadcasts like it, when it is transposed by `perm`."""
    producer = b.producer(value, "Transpose")
    if producer is not None and perm_of(b.graph, producer) == perm:
        return b.inputs(producer)[0]
    own, back = value.shape or (), inverse(perm)
    shape = (1,) * (len(perm) - len(own)) + own
    if all(size == 1 for size in own):
        return value
    if (tensor := weight_of(b, value)) is not None:
        b.budget.spend(tensor.nbytes)
        data = tensor.array.reshape((1,) * (len(perm) - len(own)) + tensor.shape).transpose(back)
        return new_weight(b, value, data.copy(), "transposed")
    if (twin := existing_transpose(b.graph, value.id, back, b.root.parent)) is not None:
        return b.value(twin.outputs[0])
    if (target := as_reshape(shape, back)) is not None:
        return b.op("Reshape", value, b.constant(target, DType.INT64))
    if len(own) < len(perm):
        value = b.op("Unsqueeze", value, _axes(range(len(perm) - len(own))))
    return transposed(b, value, back)


def _axes(axes: Any) -> Any:
    return np.array(axes, np.int64)
