"""Nodes that rearrange a tensor into itself."""

from compiler.errors import listing
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.ir.types import Shape
from compiler.passes.operands import broadcasts_into, integers, normalized_axes, same_size
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule

_RESHAPING_OPS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
_LARGEST_INDEX = 2**63 - 1


@rule(*_RESHAPING_OPS)
def remove_same_shape_reshape(b: Rewriter, node: Node) -> Outcome:
    """Reshape(x) -> x, where it gives the shape that x has, or that x had before another reshape."""
    x, result = b.inputs(node)[0], b.value(node.outputs[0])
    if _must_be_equal(x.shape, result.shape):
        b.because(f"{x.name!r} is already {x.type}.")
        return x
    if (earlier := b.producer(x, *_RESHAPING_OPS)) and _must_be_equal(b.inputs(earlier)[0].shape, result.shape):
        b.because(f"{node.name!r} undoes {earlier.name!r}.")
        return b.inputs(earlier)[0]
    return None


def _must_be_equal(first: Shape | None, second: Shape | None) -> bool:
    """Of two shapes with as many elements. One unknown size follows from the others, unless one of those is 0."""
    if first is None or second is None or len(first) != len(second):
        return False
    shared = [size for size, other in zip(first, second, strict=True) if same_size(size, other)]
    is_implied = len(shared) == len(first) - 1 and all(isinstance(size, int) and size > 0 for size in shared)
    return len(shared) == len(first) or is_implied


@rule("Reshape")
def merge_reshapes(b: Rewriter, reshape: Node) -> Outcome:
    """Reshape(Reshape(x, a), b) -> Reshape(x, b)

    A 0 in b copies a size from the tensor in between, so that size must be known or be the same in x.
    """
    between, target = b.inputs(reshape)
    if (earlier := b.producer(between, *_RESHAPING_OPS)) is None:
        return None
    x, sizes = b.inputs(earlier)[0], integers(b, target)
    if not reshape.attrs.get("allowzero") and (sizes is None or 0 in sizes):
        if sizes is None:
            return None
        if (written := _without_copies(sizes, between, x)) is None:
            return Declined(f"{reshape.name!r} copies a size from {earlier.name!r} that is not known")
        target = target if written == sizes else b.constant(written, DType.INT64, name=target.name)
    b.because(f"{reshape.name!r} sets the whole shape, so {earlier.name!r} before it makes no difference.")
    return b.op("Reshape", x, target, **reshape.attrs)


def _without_copies(sizes: list[int], between: Value, x: Value) -> list[int] | None:
    """A target that means for x what `sizes` means for `between`."""
    copied, own = ([*(value.shape or ()), *[None] * len(sizes)] for value in (between, x))
    written = list(sizes)
    for axis, size in enumerate(copied[: len(sizes)]):
        if sizes[axis] == 0 and not same_size(size, own[axis]):
            if not isinstance(size, int) or size == 0:
                return None
            written[axis] = size
    return written


@rule("Transpose")
def remove_identity_transpose(b: Rewriter, transpose: Node) -> Outcome:
    """Transpose(x, [0, 1, 2, ...]) -> x"""
    (x,) = b.inputs(transpose)
    perm = transpose.attrs.get("perm")
    if not (x.rank in (0, 1) if perm is None else perm == tuple(range(len(perm)))):
        return None
    b.because(f"{transpose.name!r} leaves every axis in its place.")
    return x


@rule("Expand")
def remove_same_shape_expand(b: Rewriter, expand: Node) -> Outcome:
    """Expand(x, shape) -> x, where x already fills that shape."""
    x, target = b.inputs(expand)
    sizes = b.facts.contents_of(target.id)
    if sizes is None or not broadcasts_into(tuple(sizes.ravel().tolist()), x.shape):
        return None
    b.because(f"{x.name!r} is {x.type}, and broadcasting it to {sizes.tolist()} repeats nothing.")
    return x


@rule("Slice")
def remove_whole_slice(b: Rewriter, node: Node) -> Outcome:
    """Slice(x) -> x, where every sliced axis runs forward from its start to its end."""
    x, axes_given, steps_given = b.inputs(node)[0], b.optional(node, 3), b.optional(node, 4)
    starts, ends = integers(b, b.optional(node, 1)), b.facts.contents_of(node.input(2))
    if starts is None or ends is None or x.shape is None:
        return None
    axes = normalized_axes(range(len(starts)) if axes_given is None else integers(b, axes_given), len(x.shape))
    steps = [1] * len(starts) if steps_given is None else integers(b, steps_given)
    if axes is None or steps != [1] * len(axes) or not len(starts) == ends.size == len(axes):
        return None
    for axis, start, end in zip(axes, starts, ends.ravel().tolist(), strict=True):
        size = x.shape[axis]
        most = size if isinstance(size, int) else _LARGEST_INDEX
        if not (start == 0 or start <= -most) or not (same_size(end, size) or (isinstance(end, int) and end >= most)):
            return None
    b.because(f"{node.name!r} takes all of {x.name!r} along the axes {axes}.")
    return x


@rule("Pad")
def remove_empty_pad(b: Rewriter, pad: Node) -> Outcome:
    """Pad(x, [0, 0, ...]) -> x"""
    pads = integers(b, b.optional(pad, 1))
    if pads is None or any(pads):
        return None
    b.because(f"{pad.name!r} adds nothing on any side.")
    return b.inputs(pad)[0]


@rule("Tile")
def remove_single_tile(b: Rewriter, tile: Node) -> Outcome:
    """Tile(x, [1, 1, ...]) -> x"""
    x, repeats = b.inputs(tile)[0], integers(b, b.optional(tile, 1))
    if repeats is None or any(count != 1 for count in repeats):
        return None
    b.because(f"{tile.name!r} lays {x.name!r} once along every axis.")
    return x


@rule("Split")
def remove_single_split(b: Rewriter, split: Node) -> Outcome:
    """A Split into one part gives its input."""
    if len(split.outputs) != 1 or split.attrs.get("num_outputs", 1) != 1:
        return None
    b.because(f"{split.name!r} makes only one part.")
    return b.inputs(split)[0]


@rule("Concat")
def remove_empty_concat_inputs(b: Rewriter, concat: Node) -> Outcome:
    """Concat(x, empty, y) -> Concat(x, y), where `empty` has size 0 along the joined axis."""
    axis = concat.attrs["axis"]
    kept: list[Value] = []
    empty: list[Value] = []
    for x in b.inputs(concat):
        shape = x.shape or ()
        (empty if -len(shape) <= axis < len(shape) and shape[axis] == 0 else kept).append(x)
    if not empty or not kept:
        return None
    b.because(f"{concat.name!r} gets nothing from {listing(x.name for x in empty)}.")
    return b.op("Concat", *kept, axis=axis)
