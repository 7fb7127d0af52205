"""Ops that read an image at computed places."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from compiler.backends.numpy.arrays import along, check_size, ints, require
from compiler.backends.numpy.kernels.convolution import conv
from compiler.backends.numpy.kernels.resize import cubic_weight, linear_weight
from compiler.backends.numpy.kernels.windows import sweeps_of
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

Padding = Literal["zeros", "border", "reflection"]
# The neighbours of some places along one axis, each as indices and weights.
Taps: TypeAlias = list[tuple[Array, Array]]


def _reflected(places: Array, low: float, high: float) -> Array:
    span = high - low
    return high - np.abs((places - low) % (2 * span) - span) if span else np.full_like(places, low)


def _taps(places: Array, size: int, mode: str, padding: Padding, align_corners: int = 1) -> Taps:
    low, high = (0.0, size - 1.0) if align_corners else (-0.5, size - 0.5)
    if mode == "nearest":
        taps = [(np.rint(places), np.ones_like(places))]
    else:
        weigh, radius = (cubic_weight, 2) if mode.endswith("cubic") else (linear_weight, 1)
        neighbours = [np.floor(places) + offset for offset in range(1 - radius, radius + 1)]
        taps = [(index, weigh(np.abs(index - places))) for index in neighbours]
    if padding == "zeros":
        taps = [(index, np.where((index < 0) | (index >= size), 0, weight)) for index, weight in taps]
    elif padding == "reflection":
        taps = [(_reflected(index, low, high), weight) for index, weight in taps]
    return [(np.clip(np.nan_to_num(index), 0, size - 1).astype(np.intp), weight) for index, weight in taps]


def _blend(x: Array, taps: Sequence[Taps]) -> Array:
    """Reads [batch, channels, *sizes] at places of shape [batch, ...], and gives [batch, ..., channels]."""
    pixels, (first, _) = np.moveaxis(x, 1, -1), taps[0][0]
    check_size((*first.shape, x.shape[1]), x.dtype)
    items = along(np.arange(len(x)), 0, first.ndim)
    corners = (zip(*corner, strict=True) for corner in itertools.product(*taps))
    weighted = ((pixels[items, *indices], np.prod(weights, 0)[..., None]) for indices, weights in corners)
    if len(taps[0]) == 1:  # no arithmetic, so that `nearest` works for every dtype
        values, weight = next(weighted)
        return np.where(weight != 0, values, np.zeros((), x.dtype))
    terms = itertools.starmap(np.multiply, weighted)
    return sum(terms, next(terms))


@kernel("GridSample", widens=True)
def grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: int,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"],
    padding_mode: Padding,
) -> Array:
    rank = x.ndim - 2
    require(grid.ndim == x.ndim and (len(grid), grid.shape[-1]) == (len(x), rank), "the grid does not fit the input")
    taps = []
    for size, unit in zip(x.shape[2:], np.moveaxis(grid + 1, -1, 0)[::-1], strict=True):
        places = unit / 2 * (size - 1) if align_corners else (unit * size - 1) / 2
        taps.append(_taps(places, size, mode, padding_mode, align_corners))
    return np.moveaxis(_blend(x, taps), -1, 1)


@kernel("DeformConv", widens=True)
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    dilations: Sequence[int] = (),
    group: int,
    kernel_shape: Sequence[int] = (),
    offset_group: int,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    sweeps = sweeps_of(x.shape, kernel_shape or w.shape[2:], strides, dilations, pads, "NOTSET")
    batch, channels, rank, counts = x.shape[0], x.shape[1], len(sweeps), tuple(sweep.count for sweep in sweeps)
    require(offset.shape[2:] == counts, f"it needs offsets for {list(counts)} windows")
    # Each group of offsets counts as an item of the batch. Places are [items, *taps, *windows].
    images = x.reshape(batch * offset_group, channels // offset_group, *x.shape[2:])
    shifts = np.moveaxis(offset.reshape(len(images), *w.shape[2:], rank, *counts), 1 + rank, 0)
    taps = []
    for axis, sweep in enumerate(sweeps):
        others = [other for other in range(2 * rank) if other % rank != axis]
        places = np.expand_dims(sweep.positions().T, others).astype(x.dtype) + shifts[axis]
        taps.append(_taps(places, sweep.size, "linear", "zeros"))
    samples = _blend(images, taps) * (1 if mask is None else mask.reshape(*shifts.shape[1:], 1))
    columns = np.moveaxis(samples, -1, 1).reshape(batch, channels * math.prod(w.shape[2:]), *counts)
    return conv(columns, w.reshape(len(w), -1, *[1] * rank), bias, group=group)


@kernel("AffineGrid", widens=True)
def affine_grid(theta: Array, size: Array, *, align_corners: int) -> Array:
    batch, _, *sizes = ints(size)
    rank = len(sizes)
    require(theta.shape == (batch, rank, rank + 1), f"theta must have the shape {[batch, rank, rank + 1]}")
    check_size((max(batch, 1), *sizes, rank), np.dtype(np.float64))
    ends = [1 if align_corners else 1 - 1 / count for count in sizes]
    lines = [np.linspace(-end, end, count) for end, count in zip(ends, sizes, strict=True)]
    points = np.stack(np.meshgrid(*lines, indexing="ij")[::-1], -1).reshape(-1, rank)
    return (points @ theta[..., :rank].mT + theta[:, None, :, rank]).reshape(batch, *sizes, rank)
