"""Ops that join tensors along an axis, or split them."""

from itertools import accumulate

from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import int64, known_int, require
from compiler.passes.translate.sizes import scalar, size_of, vector
from compiler.passes.translate.translator import Results, translates


@translates("ConcatV2")
def concat(b: Rewriter, parts: list[Value], axis: Value) -> Value:
    """ONNX's Concat, which takes the axis as an attribute."""
    return b.op("Concat", *parts, axis=known_int(b, axis))


@translates("Concat")
def concat_v1(b: Rewriter, axis: Value, parts: list[Value]) -> Value:
    """ConcatV2, with the axis first."""
    return concat(b, parts, axis)


@translates("ParallelConcat", ignores=["shape"])
def parallel_concat(b: Rewriter, rows: list[Value]) -> Value:
    """A Concat along the first axis."""
    return b.op("Concat", *rows, axis=0)


@translates("ConcatOffset")
def concat_offset(b: Rewriter, axis: Value, shapes: list[Value]) -> Results:
    """Where each part starts in a concatenation: the earlier parts' sizes summed, on that axis alone."""
    require(shapes, "it has no shapes")
    rank = scalar(b, size_of(b, shapes[0], 0))
    on_axis = b.op("Equal", b.op("Range", 0, rank, 1), b.op("Mod", int64(b, axis), rank))
    totals = accumulate(shapes[:-1], initial=shapes[0] * 0)
    return [b.op("Where", on_axis, total, 0) for total in totals]


@translates("Pack")
def pack(b: Rewriter, parts: list[Value], *, axis: int = 0) -> Value:
    """Gives each input a new axis, and joins them along it."""
    return b.op("Concat", *(b.op("Unsqueeze", part, [axis]) for part in parts), axis=axis)


@translates("Unpack")
def unpack(b: Rewriter, x: Value, *, num: int, axis: int = 0) -> Results:
    """Splits an axis into single elements, and drops it from each."""
    parts = b.node("Split", [x, [1] * num], {"axis": axis}, outputs=num) if num > 0 else []
    return [b.op("Squeeze", part, [axis]) for part in parts]


@translates("Split")
def split(b: Rewriter, axis: Value, x: Value, *, num_split: int) -> Results:
    """ONNX's Split, into equal parts."""
    position = known_int(b, axis)
    size = size_of(b, x, position)
    is_even = num_split > 0 and (isinstance(size, Value) or size % num_split == 0)
    require(is_even, f"axis {position} of {x.type} does not split into {num_split} equal parts")
    return b.node("Split", [x], {"axis": position, "num_outputs": num_split}, outputs=num_split)


@translates("SplitV")
def split_v(b: Rewriter, x: Value, sizes: Value, axis: Value, *, num_split: int) -> Results:
    """ONNX's Split. A size of -1 stands for what the others leave."""
    require(num_split > 0, f"it cannot split into {num_split} parts")
    position, lengths = known_int(b, axis), int64(b, sizes)
    if (listed := b.array(lengths)) is None or (listed < 0).any():
        rest = vector(b, [size_of(b, x, position)]) - b.op("ReduceSum", b.op("Max", lengths, 0))
        lengths = b.op("Where", b.op("Less", lengths, 0), rest, lengths)
    return b.node("Split", [x, lengths], {"axis": position}, outputs=num_split)
