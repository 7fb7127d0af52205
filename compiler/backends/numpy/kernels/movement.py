"""Ops that rearrange elements without looking at them. They work on any dtype, object arrays included."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from compiler.backends.base import RunValue
from compiler.backends.numpy.arrays import Ints, axes_of, axis_of, check_size, ints, require, scalar
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


@kernel("Identity")
def identity(x: RunValue) -> RunValue:
    return x


@kernel("Reshape")
def reshape(x: Array, shape: Ints, *, allowzero: int = 0) -> Array:
    sizes = ints(shape)
    require(min(sizes, default=0) >= -1, f"the shape {sizes} has a size below -1")
    if 0 in sizes and not allowzero:
        require(0 not in sizes[x.ndim :], f"the shape {sizes} copies a size that the input does not have")
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    return x.reshape(sizes)


@kernel("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    require(-x.ndim <= axis <= x.ndim, f"axis {axis} is out of range for rank {x.ndim}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@kernel("Squeeze")
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    """An empty attribute is no list of axes, but an empty input is one."""
    if axes is None or (isinstance(axes, tuple) and not axes):
        return x.squeeze()
    return x.squeeze(tuple({axis_of(axis, x.ndim) for axis in ints(axes)}))


@kernel("Unsqueeze")
def unsqueeze(x: Array, axes: Ints) -> Array:
    return np.expand_dims(x, tuple(ints(axes)))


@kernel("Transpose")
def transpose(x: Array, *, perm: Sequence[int] | None = None) -> Array:
    return x.transpose(perm)


@kernel("Concat")
def concat(*parts: Array, axis: int = 1) -> Array:
    check_size([sum(part.size for part in parts)], parts[0].dtype)
    return np.concatenate(parts, axis)


def split_by_sizes(x: Array, sizes: list[int], axis: int) -> list[Array]:
    length = x.shape[axis_of(axis, x.ndim)]
    require(min(sizes, default=0) >= 0 and sum(sizes) == length, f"parts of sizes {sizes} do not make up {length}")
    return np.split(x, np.cumsum(sizes[:-1]).tolist(), axis) if sizes else []


@kernel("Split")
def split(
    x: Array, split: Ints | None = None, *, axis: int = 0, num_outputs: int | None = None, output_count: int
) -> tuple[Array, ...]:
    length = x.shape[axis_of(axis, x.ndim)]
    sizes = [] if split is None else ints(split)
    if not sizes:
        require(num_outputs in (None, output_count), f"num_outputs is {num_outputs}, but it has {output_count} outputs")
        require(num_outputs or length % output_count == 0, f"{length} does not split into {output_count} equal parts")
        most = -(-length // output_count)
        sizes = [min(most, max(length - part * most, 0)) for part in range(output_count)]
    require(len(sizes) == output_count, f"it has {output_count} outputs, but {len(sizes)} sizes")
    return tuple(split_by_sizes(x, sizes, axis))


@kernel("Slice")
def slice_(x: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Array:
    firsts = ints(starts)
    chosen = axes_of(range(len(firsts)) if axes is None else axes, x.ndim)
    strides = [1] * len(firsts) if steps is None else ints(steps)
    index: list[Any] = [*[slice(None)] * x.ndim, ...]  # the ellipsis keeps a scalar an array
    for axis, start, end, step in zip(chosen, firsts, ints(ends), strides, strict=True):
        # Going backward from before the first element, ONNX starts at that element, and Python gives nothing.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


@kernel("Expand")
def expand(x: Array, shape: Array) -> Array:
    target = np.broadcast_shapes(x.shape, tuple(ints(shape)))
    check_size(target, x.dtype)
    return x if target == x.shape else np.broadcast_to(x, target).copy()


@kernel("Tile", since=6)
def tile(x: Array, repeats: Array) -> Array:
    counts = ints(repeats)
    require(len(counts) == x.ndim, f"it needs {x.ndim} repeats, but has {len(counts)}")
    check_size([size * count for size, count in zip(x.shape, counts, strict=True)], x.dtype)
    return np.tile(x, counts)


def _blank(x: Array) -> Any:
    return "" if x.dtype.kind == "O" else 0


def pad_constant(x: Array, widths: Sequence[tuple[int, int]], fill: Any = 0) -> Array:
    """A negative width removes elements."""
    if not any(before or after for before, after in widths):
        return x
    shape = [size + before + after for size, (before, after) in zip(x.shape, widths, strict=True)]
    check_size(shape, x.dtype)
    result = np.full(shape, fill, x.dtype)
    kept = _cropped(x, widths)
    starts = [max(before, 0) for before, _ in widths]
    result[tuple(slice(start, start + size) for start, size in zip(starts, kept.shape, strict=True))] = kept
    return result


def _cropped(x: Array, widths: Sequence[tuple[int, int]]) -> Array:
    return x[(*(slice(max(-before, 0), after if after < 0 else None) for before, after in widths), ...)]


@kernel("Pad", since=2)
def pad(
    x: Array,
    pads: Ints,
    value: Array | float | None = None,
    axes: Array | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"],
) -> Array:
    chosen = range(x.ndim) if axes is None else axes_of(axes, x.ndim)
    amounts = ints(pads)
    require(len(amounts) == 2 * len(chosen), f"it needs {2 * len(chosen)} pads, but has {len(amounts)}")
    widths = [(0, 0)] * x.ndim
    for position, axis in enumerate(chosen):
        widths[axis] = (amounts[position], amounts[position + len(chosen)])
    if mode == "constant" or not x.ndim:
        return pad_constant(x, widths, _blank(x) if value is None or not np.size(value) else scalar(value))
    check_size([size + sum(width) for size, width in zip(x.shape, widths, strict=True)], x.dtype)
    return np.pad(_cropped(x, widths), [(max(before, 0), max(after, 0)) for before, after in widths], mode)


@kernel("CenterCropPad")
def center_crop_pad(x: Array, shape: Array, *, axes: Sequence[int] | None = None) -> Array:
    widths = [(0, 0)] * x.ndim
    for axis, size in zip(axes_of(axes or range(x.ndim), x.ndim), ints(shape), strict=True):
        growth = size - x.shape[axis]
        before = int(growth / 2)
        widths[axis] = (before, growth - before)
    return pad_constant(x, widths, _blank(x))


@kernel("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    if mode == "DCR":
        blocks = x.reshape(batch, blocksize, blocksize, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, depth, height * blocksize, width * blocksize)


@kernel("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(order).reshape(batch, channels * blocksize**2, rows, columns)


@kernel("Trilu")
def trilu(x: Array, k: Array | None = None, *, upper: int) -> Array:
    rows, columns = x.shape[-2:]
    diagonals = np.arange(columns) - np.arange(rows)[:, None]
    edge = 0 if k is None else scalar(k)
    return np.where(diagonals >= edge if upper else diagonals <= edge, x, np.array(_blank(x), x.dtype))


@kernel("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: Literal[0, 1], time_axis: Literal[0, 1]) -> Array:
    require(lengths.shape == (x.shape[batch_axis],), "it needs one length for each item of the batch")
    require(((lengths >= 0) & (lengths <= x.shape[time_axis])).all(), "a length is out of range")
    by_time = np.moveaxis(x, (time_axis, batch_axis), (0, 1))
    time = np.arange(len(by_time))[:, None]
    flipped = by_time[np.where(time < lengths, lengths - 1 - time, time), np.arange(len(lengths))]
    return np.moveaxis(flipped, (0, 1), (time_axis, batch_axis))
