"""Ops that read an image at computed places, and the selection of detected boxes."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_size, ints, require, scalar
from compiler.backends.numpy.kernels.resize import cubic_weight, linear_weight
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

Padding = Literal["zeros", "border", "reflection"]


def _reflected(places: Array, low: float, high: float) -> Array:
    span = high - low
    return high - np.abs((places - low) % (2 * span) - span) if span else np.full_like(places, low)


def _grid_taps(
    coordinates: Array, size: int, mode: str, padding: Padding, align_corners: int
) -> list[tuple[Array, Array]]:
    """The indices and weights along one axis."""
    low, high = (0.0, size - 1.0) if align_corners else (-0.5, size - 0.5)
    places = (coordinates + 1) / 2 * (size - 1) if align_corners else ((coordinates + 1) * size - 1) / 2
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
    check_size((*grid.shape[:-1], x.shape[1]), x.dtype)
    taps = [
        _grid_taps(grid[..., rank - 1 - axis], size, mode, padding_mode, align_corners)
        for axis, size in enumerate(x.shape[2:])
    ]
    items, pixels = np.arange(len(x)).reshape(-1, *[1] * rank), np.moveaxis(x, 1, -1)
    if mode == "nearest":  # no arithmetic, so that it works for every dtype
        indices, weights = zip(*(only for (only,) in taps), strict=True)
        y = np.where(np.prod(weights, 0)[..., None] != 0, pixels[items, *indices], np.zeros((), x.dtype))
    else:
        corners = (zip(*corner, strict=True) for corner in itertools.product(*taps))
        terms = (pixels[items, *indices] * np.prod(weights, 0)[..., None] for indices, weights in corners)
        y = sum(terms, next(terms))
    return np.moveaxis(y, -1, 1)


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


def _roi_taps(start: float, extent: float, bins: int, ratio: int, size: int) -> tuple[Array, Array]:
    """The indices and weights along one axis, each of shape [bins, samples, 2]."""
    samples = ratio if ratio > 0 else max(math.ceil(extent / bins), 0)
    check_size((bins, samples, 2), np.dtype(np.float64))
    places = start + (np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / max(samples, 1)) * (extent / bins)
    inside = (places >= -1) & (places <= size)
    places = np.clip(places, 0, size - 1)
    below = np.floor(places).astype(np.intp)
    indices = np.stack([below, np.minimum(below + 1, size - 1)], -1)
    return indices, np.stack([1 - (places - below), places - below], -1) * inside[..., None]


@kernel("RoiAlign", widens=True)
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "output_half_pixel",  # as in opset 10
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Array:
    _, channels, height, width = x.shape
    shape = (len(rois), channels, output_height, output_width)
    check_size(shape, x.dtype)
    y = np.zeros(shape, x.dtype)
    shift, least = (0.5, -np.inf) if coordinate_transformation_mode == "half_pixel" else (0.0, 1.0)
    for pooled, (left, top, right, bottom), item in zip(y, rois * spatial_scale - shift, batch_indices, strict=True):
        rows, row_weights = _roi_taps(top, max(bottom - top, least), output_height, sampling_ratio, height)
        columns, column_weights = _roi_taps(left, max(right - left, least), output_width, sampling_ratio, width)
        if samples := rows.shape[1] * columns.shape[1]:
            check_size((channels, rows.size, columns.size), x.dtype)
            weights = np.multiply.outer(row_weights, column_weights).astype(x.dtype)
            terms = x[item][:, rows[..., None, None, None], columns] * weights
            # ONNX's tests take the maximum over the four weighted corners, and not over their sum.
            pooled[...] = terms.sum((2, 3, 5, 6)) / samples if mode == "avg" else terms.max((2, 3, 5, 6))
    return y


def _roi_bins(first: int, last: int, bins: int, size: int) -> list[slice]:
    step = np.float32(max(last - first + 1, 1)) / np.float32(bins)
    edges = [(math.floor(part * step) + first, math.ceil((part + 1) * step) + first) for part in range(bins)]
    return [slice(min(max(start, 0), size), max(end, 0)) for start, end in edges]


@kernel("MaxRoiPool", widens=True)
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float) -> Array:
    _, channels, height, width = x.shape
    check_size((len(rois), channels, *pooled_shape), x.dtype)
    y = np.zeros((len(rois), channels, *pooled_shape), x.dtype)
    for pooled, roi in zip(y, rois, strict=True):
        left, top, right, bottom = (int(edge + math.copysign(0.5, edge)) for edge in roi[1:] * spatial_scale)
        rows, columns = _roi_bins(top, bottom, pooled_shape[0], height), _roi_bins(left, right, pooled_shape[1], width)
        for row, column in np.ndindex(*pooled_shape):
            if (cell := x[int(roi[0]), :, rows[row], columns[column]]).size:
                pooled[:, row, column] = cell.max((1, 2))
    return y


def _suppress(lows: Array, highs: Array, candidates: Array, most: int, threshold: float) -> list[int]:
    """Of boxes in order of merit, those that overlap no better one that was kept."""
    areas = (highs - lows).prod(1)
    kept: list[int] = []
    while candidates.size and len(kept) < most:
        best, rest = candidates[0], candidates[1:]
        kept.append(best)
        shared = np.maximum(np.minimum(highs[best], highs[rest]) - np.maximum(lows[best], lows[rest]), 0).prod(1)
        candidates = rest[~(shared / (areas[best] + areas[rest] - shared) > threshold)]
    return kept


@kernel("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: Literal[0, 1],
) -> Array:
    require(scores.ndim == 3 and boxes.shape == (len(scores), scores.shape[2], 4), "the boxes do not fit the scores")
    most, overlap, least = (
        None if limit is None or not limit.size else scalar(limit)
        for limit in (max_output_boxes_per_class, iou_threshold, score_threshold)
    )
    first, second = boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        lows, highs = first - second / 2, first + second / 2
    else:
        lows, highs = np.minimum(first, second), np.maximum(first, second)
    selected = []
    for item, label in np.ndindex(scores.shape[:2]):
        order = np.argsort(-scores[item, label], kind="stable")
        if least is not None:
            order = order[scores[item, label, order] > least]
        selected += [(item, label, box) for box in _suppress(lows[item], highs[item], order, most or 0, overlap or 0)]
    return np.array(selected, np.int64).reshape(-1, 3)
