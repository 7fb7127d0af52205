"""Arithmetic on sizes. It happens now where they are known, and becomes nodes where they are not."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from operator import mul
from typing import TypeAlias

import numpy as np

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.types import as_tensor
from compiler.limits import MAX_RANK
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import flat, int64, rank_of, require

# A number, or an i64 vector of one element. `+`, `-` and `*` work on both.
Size: TypeAlias = int | Value

TO_THE_END = 2**63 - 1


def size_of(b: Rewriter, x: Value, axis: int) -> Size:
    if x.shape is not None:
        require(-len(x.shape) <= axis < len(x.shape), f"{x.name!r} is {x.type}, and has no axis {axis}")
        if isinstance(size := x.shape[axis], int):
            return size
    return b.op("Shape", x, start=axis, end=axis + 1 or None)


def sizes_of(b: Rewriter, x: Value) -> list[Size]:
    return [size_of(b, x, axis) for axis in range(rank_of(x))]


def entries(b: Rewriter, x: Value) -> list[Size]:
    """The elements of a small integer tensor."""
    count = as_tensor(x.type).size
    if count is None:
        raise Unsupported(f"the length of {x.name!r} is not known; give inputs, so that their shapes are")
    require(count <= 2 * MAX_RANK, f"{x.name!r} has {count:,} entries, more than any tensor has axes")
    contents = b.facts.contents_of(x.id)
    items = [None] * count if contents is None else contents.ravel().tolist()
    if all(isinstance(item, int) for item in items):
        return [item for item in items if item is not None]
    whole = flat(b, int64(b, x))
    if count == 1:
        return [whole]
    return [item if isinstance(item, int) else b.op("Gather", whole, [index]) for index, item in enumerate(items)]


def entry(b: Rewriter, x: Value) -> Size:
    """The one element of an integer tensor."""
    require(as_tensor(x.type).size in (None, 1), f"{x.name!r} must be one number, but is {x.type}")
    array = b.array(x)
    return b.op("Reshape", int64(b, x), [1]) if array is None else int(array.item())


def numbers(sizes: Sequence[Size]) -> list[int] | None:
    """The sizes, if all of them are known."""
    known = [size for size in sizes if isinstance(size, int)]
    return known if len(known) == len(sizes) else None


def vector(b: Rewriter, sizes: Sequence[Size]) -> Value:
    """The sizes as one i64 vector. A value among them may be a longer vector."""
    parts: list[Value] = []
    for is_known, group in groupby(sizes, lambda size: isinstance(size, int)):
        run = list(group)
        parts += [_constant(b, numbers(run) or [])] if is_known else [x for x in run if isinstance(x, Value)]
    if len(parts) > 1:
        return b.op("Concat", *parts, axis=0)
    return parts[0] if parts else _constant(b, [])


def _constant(b: Rewriter, sizes: list[int]) -> Value:
    require(all(-TO_THE_END - 1 <= size <= TO_THE_END for size in sizes), "its sizes overflow 64 bits")
    return b.constant(np.array(sizes, np.int64))


def scalar(b: Rewriter, size: Size) -> Value:
    return b.constant(size, DType.INT64) if isinstance(size, int) else b.op("Squeeze", size, [0])


def arange(b: Rewriter, stop: Size, start: Size = 0) -> Value:
    return b.op("Range", scalar(b, start), scalar(b, stop), 1)


def reshaped(b: Rewriter, x: Value, sizes: Sequence[Size]) -> Value:
    """As in TensorFlow, 0 is a size. ONNX would by default copy the input's."""
    known = numbers(sizes)
    return b.op("Reshape", x, vector(b, sizes), allowzero=None if known is not None and 0 not in known else 1)


def product(sizes: Sequence[Size]) -> Size:
    known = math.prod(size for size in sizes if isinstance(size, int))
    computed = [size for size in sizes if isinstance(size, Value)]
    return reduce(mul, computed + [known] * (known != 1)) if computed else known


def quotient(b: Rewriter, size: Size, divisor: Size) -> Size:
    """Of sizes that are not negative."""
    require(divisor != 0, "it divides a size by zero")
    if isinstance(size, int) and isinstance(divisor, int):
        return size // divisor
    return size if divisor == 1 else b.op("Div", size, divisor)


def remainder(b: Rewriter, size: Size, divisor: Size) -> Size:
    """It has the sign of the divisor."""
    require(divisor != 0, "it divides a size by zero")
    if isinstance(size, int) and isinstance(divisor, int):
        return size % divisor
    return b.op("Mod", size, divisor)


def if_negative(b: Rewriter, test: Size, then: Size, otherwise: Size) -> Size:
    if isinstance(test, int):
        return then if test < 0 else otherwise
    return b.op("Where", b.op("Less", test, 0), vector(b, [then]), vector(b, [otherwise]))


def along(b: Rewriter, x: Value, later_axes: int) -> Value:
    """Adds trailing axes of size 1, since broadcasting aligns from the right."""
    return b.op("Unsqueeze", x, list(range(-later_axes, 0))) if later_axes > 0 else x
