"""Convolutions, as matrix products."""

import math
from collections.abc import Sequence

import numpy as np

from compiler.backends.numpy.arrays import along, check_size, ints, require
from compiler.backends.numpy.kernels.movement import pad_constant
from compiler.backends.numpy.kernels.windows import AutoPad, per_axis, split_padding, sweeps_of, windows_of
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

# Windows are unfolded a few rows at a time, to about this many elements.
_UNFOLDED_ELEMENTS = 2**22


def _check_weights(x: Array, w: Array, kernel_shape: Sequence[int]) -> None:
    require(x.ndim == w.ndim > 2, "the input and the weights must have one rank, of at least 3")
    require(tuple(kernel_shape) in ((), w.shape[2:]), f"kernel_shape {list(kernel_shape)} is not that of the weights")


def _with_bias(y: Array, bias: Array | None) -> Array:
    if bias is None:
        return y
    require(bias.shape == y.shape[1:2], f"the bias needs {y.shape[1]} values")
    return y + along(bias, 1, y.ndim)


@kernel("Conv", widens=True)
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    _check_weights(x, w, kernel_shape)
    batch, channels, maps, rank = x.shape[0], x.shape[1], w.shape[0], x.ndim - 2
    require(channels == w.shape[1] * group, f"the weights need {w.shape[1] * group} channels, not {channels}")
    require(maps % group == 0, f"{maps} feature maps do not split into {group} groups")
    sweeps = sweeps_of(x.shape, w.shape[2:], strides, dilations, pads, auto_pad)
    shape = (batch, maps, *(sweep.count for sweep in sweeps))
    check_size(shape, x.dtype)
    y = np.empty(shape, x.dtype)
    windows = windows_of(x, sweeps)
    taps_first = windows.transpose(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))
    depth = math.prod(w.shape[1:])
    filters = w.reshape(group, maps // group, depth)
    rows_at_once = max(_UNFOLDED_ELEMENTS * shape[2] // max(windows.size, 1), 1)
    for row in range(0, shape[2] if y.size else 0, rows_at_once):
        rows = slice(row, row + rows_at_once)
        part = taps_first[(*[slice(None)] * (2 + rank), rows)]
        check_size(part.shape, x.dtype)
        columns = np.ascontiguousarray(part).reshape(batch, group, depth, math.prod(part.shape[2 + rank :]))
        y[:, :, rows] = (filters @ columns).reshape(batch, maps, -1, *shape[3:])
    return _with_bias(y, bias)


@kernel("ConvTranspose", widens=True)
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad,
    dilations: Sequence[int] = (),
    group: int,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    _check_weights(x, w, kernel_shape)
    require(x.shape[1] == w.shape[0], f"the weights need {w.shape[0]} channels, not {x.shape[1]}")
    rank = x.ndim - 2
    strides, dilations = per_axis(strides, rank, "strides", 1), per_axis(dilations, rank, "dilations", 1)
    output_padding = per_axis(output_padding, rank, "output_padding", 0)
    pads = per_axis(pads if auto_pad != "VALID" else (), 2 * rank, "pads", 0)
    full = _overlap_add(_spread(x, w, group), strides, dilations)
    widths = [(0, 0), (0, 0)]
    for axis, length in enumerate(full.shape[2:]):
        before, wanted = pads[axis], length + output_padding[axis] - pads[axis] - pads[axis + rank]
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[axis - rank] if output_shape else x.shape[2 + axis] * strides[axis]
            before, _ = split_padding(max(length + output_padding[axis] - wanted, 0), auto_pad)
        widths.append((-before, wanted + before - length))
    return _with_bias(pad_constant(full, widths), bias)


def _spread(x: Array, w: Array, group: int) -> Array:
    """What each input element adds to the output through each tap: [batch, maps, *taps, *sizes]."""
    batch, channels, *sizes = x.shape
    shape = (batch, w.shape[1] * group, *w.shape[2:], *sizes)
    check_size(shape, x.dtype)
    filters = w.reshape(group, channels // group, math.prod(w.shape[1:])).mT
    return (filters @ x.reshape(batch, group, channels // group, math.prod(sizes))).reshape(shape)


def _overlap_add(columns: Array, strides: Sequence[int], dilations: Sequence[int]) -> Array:
    """Sums [batch, maps, *taps, *windows] into an image that still has its padding."""
    taps, windows = columns.shape[2 : -len(strides)], columns.shape[-len(strides) :]
    reach = [(count - 1) * stride + 1 for count, stride in zip(windows, strides, strict=True)]
    lengths = [length + (count - 1) * step for length, count, step in zip(reach, taps, dilations, strict=True)]
    check_size((*columns.shape[:2], *lengths), columns.dtype)
    image = np.zeros((*columns.shape[:2], *lengths), columns.dtype)
    for tap in np.ndindex(*taps):
        starts = np.multiply(tap, dilations)
        image[:, :, *map(slice, starts, starts + reach, strides)] += columns[:, :, *tap]
    return image


@kernel("Col2Im", widens=True)
def col2im(
    x: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    taps = ints(block_shape)
    sweeps = sweeps_of((0, 0, *ints(image_shape)), taps, strides, dilations, pads, "NOTSET")
    columns = x.reshape(len(x), x.shape[1] // math.prod(taps), *taps, *(sweep.count for sweep in sweeps))
    image = _overlap_add(columns, [sweep.stride for sweep in sweeps], [sweep.dilation for sweep in sweeps])
    return pad_constant(image, [(0, 0), (0, 0), *((-sweep.widths[0], -sweep.widths[1]) for sweep in sweeps)])
