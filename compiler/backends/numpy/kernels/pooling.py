"""Pools."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from compiler.backends.numpy.arrays import along, check_size, ints, lowest, require
from compiler.backends.numpy.kernels.movement import pad_constant
from compiler.backends.numpy.kernels.reductions import average, maximum, total
from compiler.backends.numpy.kernels.windows import AutoPad, Sweep, per_axis, sweeps_of, windows_of
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


def _pool(x: Array, sweeps: Sequence[Sweep], combine: np.ufunc, fill: Any) -> Array:
    """Sums and maxima can be taken one axis at a time, which needs far fewer steps."""
    x = pad_constant(x, [(0, 0), (0, 0), *(sweep.widths for sweep in sweeps)], fill)
    for axis, sweep in enumerate(sweeps, 2):
        rows = np.moveaxis(x, axis, 0)
        pooled = rows[:: sweep.stride][: sweep.count].copy(order="K")
        for tap in range(1, sweep.taps):
            combine(pooled, rows[tap * sweep.dilation :: sweep.stride][: sweep.count], out=pooled)
        x = np.moveaxis(pooled, 0, axis)
    return x


@kernel("MaxPool", widens=True)
def max_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    storage_order: Literal[0, 1] = 0,
    strides: Sequence[int] = (),
    output_count: int,
) -> tuple[Array, Array | None]:
    sweeps = sweeps_of(x.shape, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    y = _pool(x, sweeps, np.maximum, lowest(x.dtype))
    return y, _positions_of(y, x, sweeps, storage_order) if output_count > 1 else None


def _positions_of(maxima: Array, x: Array, sweeps: Sequence[Sweep], column_major: int) -> Array:
    """The flat index in `x` of the first element of each window that holds its maximum."""
    flat = np.arange(x.size)
    if column_major:
        flat = flat.reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(0, 1, *range(x.ndim - 1, 1, -1))
    shape = (*maxima.shape, math.prod(sweep.taps for sweep in sweeps))
    check_size(shape, flat.dtype)
    values = windows_of(x, sweeps).reshape(shape)
    positions = windows_of(flat.reshape(x.shape), sweeps, -1).reshape(shape)
    holds = ((values == maxima[..., None]) | np.isnan(values)) & (positions >= 0)
    return np.take_along_axis(positions, holds.argmax(-1, keepdims=True), -1)[..., 0].astype(np.int64)


@kernel("MaxUnpool")
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    rank = x.ndim - 2
    require(indices.shape == x.shape and (indices >= 0).all(), "it needs one index, not negative, for each value")
    strides, pads = per_axis(strides, rank, "strides", 1), per_axis(pads, 2 * rank, "pads", 0)
    sizes = [
        (x.shape[2 + axis] - 1) * strides[axis] + kernel_shape[axis] - pads[axis] - pads[axis + rank]
        for axis in range(rank)
    ]
    shape = [*x.shape[:2], *sizes] if output_shape is None else ints(output_shape)
    check_size(shape, x.dtype)
    y = np.zeros(shape, x.dtype)
    y.put(indices, x)
    return y


@kernel("AveragePool", widens=True)
def average_pool(
    x: Array,
    *,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] = (),
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    sweeps = sweeps_of(x.shape, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    sums = _pool(x, sweeps, np.add, 0)
    counts = np.ones((), x.dtype)
    for axis, sweep in enumerate(sweeps, 2):
        first, end = (-sweep.before, sweep.size + sweep.after) if count_include_pad else (0, sweep.size)
        check_size((sweep.count, sweep.taps), np.dtype(np.int64))
        positions = sweep.positions()
        counts = counts * along(((positions >= first) & (positions < end)).sum(1, x.dtype), axis, x.ndim)
    return sums / counts


@kernel("LpPool", widens=True)
def lp_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    kernel_shape: Sequence[int],
    p: float,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    sweeps = sweeps_of(x.shape, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return _pool(np.abs(x) ** p, sweeps, np.add, 0) ** (1 / p)


@kernel("GlobalAveragePool", widens=True)
def global_average_pool(x: Array) -> Array:
    return average(x, tuple(range(2, x.ndim)))


@kernel("GlobalMaxPool", widens=True)
def global_max_pool(x: Array) -> Array:
    return maximum(x, tuple(range(2, x.ndim)))


@kernel("GlobalLpPool", widens=True)
def global_lp_pool(x: Array, *, p: float) -> Array:
    return total(np.abs(x) ** p, tuple(range(2, x.ndim))) ** (1 / p)
