"""Regions of interest, and the selection of detected boxes."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_size, require, scalar
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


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
