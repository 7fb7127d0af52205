"""Questions about operands that several optimizing passes ask."""

from collections.abc import Iterable

from compiler.inference.contents import is_whole
from compiler.inference.facts import Facts
from compiler.ir.builder import Value
from compiler.ir.node import ValueId
from compiler.ir.tensor import Array, Tensor
from compiler.ir.types import Dim, Shape
from compiler.passes.rewriter import Rewriter


def weight_of(b: Rewriter, value: Value) -> Tensor | None:
    """The tensor behind a weight or a constant node. Unlike `Rewriter.array`, it loads no data."""
    tensor = b.graph.constant(value.id)
    if tensor is not None:
        b.producer(value)
    return tensor


def new_weight(b: Rewriter, like: Value, data: Array, suffix: str) -> Value:
    """A weight with the dtype of the one that it was computed from, and named after it."""
    return b.constant(data, like.dtype, name=f"{like.name}_{suffix}")


def known_integers(facts: Facts, value: ValueId) -> list[int] | None:
    """The elements of a small integer tensor, if all of them are known."""
    contents = facts.contents_of(value)
    if contents is None or not is_whole(contents) or contents.dtype.kind not in "iu":
        return None
    return list(contents.ravel().tolist())


def integers(b: Rewriter, value: Value | None) -> list[int] | None:
    if value is None:
        return None
    b.producer(value)
    return known_integers(b.facts, value.id)


def normalized_axes(axes: Iterable[int] | None, rank: int) -> list[int] | None:
    """Counted from the front. None if they are unknown, out of range or repeated."""
    if axes is None:
        return None
    counted = [axis + rank if axis < 0 else axis for axis in axes]
    return counted if len(set(counted)) == len(counted) and all(0 <= axis < rank for axis in counted) else None


def same_size(first: Dim, second: Dim) -> bool:
    return first is not None and first == second


def broadcasts_into(small: Shape | None, large: Shape | None) -> bool:
    """Whether an operand of shape `small` is sure to leave the shape of the other one, `large`, as it is."""
    if small is None or large is None:
        return small == ()
    pairs = zip(reversed(small), reversed(large), strict=False)
    return len(small) <= len(large) and all(size == 1 or same_size(size, other) for size, other in pairs)


def is_shared(value: Value) -> bool:
    """Whether more than one node reads it. Being an output of a graph counts as a read."""
    return value.builder.graph.use_count(value.id) > 1
