"""Resize, one axis at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import along, axes_of, check_size, highest, ints, lowest, require
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

Transformation = Literal[
    "align_corners",
    "asymmetric",
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_crop_and_resize",
    "tf_half_pixel_for_nn",
]
NearestMode = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
AspectPolicy = Literal["stretch", "not_larger", "not_smaller"]


@dataclass(frozen=True)
class _Stretch:
    """One axis goes from `size` to `length` elements."""

    axis: int
    size: int
    length: int
    scale: float

    def sources(self, transformation: Transformation, roi: Sequence[float]) -> Array:
        """Where each output lies in the input. In float32, like the scales, so that 3 / 0.6 is 5 and not just below."""
        targets, scale = np.arange(self.length, dtype=np.float32), self.scale
        match transformation:
            case "asymmetric":
                return targets / scale
            case "tf_half_pixel_for_nn":
                return (targets + 0.5) / scale
            case "align_corners":
                return targets * (self.size - 1) / max(self.length - 1, 1)
            case "tf_crop_and_resize" if self.length == 1:
                return targets + 0.5 * (roi[0] + roi[1]) * (self.size - 1)
            case "tf_crop_and_resize":
                return roi[0] * (self.size - 1) + targets * (roi[1] - roi[0]) * (self.size - 1) / (self.length - 1)
            case "pytorch_half_pixel" if self.length == 1:
                return targets
            case "half_pixel_symmetric":
                return (targets - (self.length - 1) / 2) / scale + (self.size - 1) / 2
        return (targets + 0.5) / scale - 0.5


def _stretches(
    x: Array, axes: Sequence[int], scales: Array | None, sizes: Array | None, policy: AspectPolicy
) -> list[_Stretch]:
    old = [x.shape[axis] for axis in axes]
    if sizes is not None and sizes.size:
        require(scales is None or not scales.size, "it takes scales or sizes, but not both")
        require(sizes.size == len(axes), f"it needs {len(axes)} sizes")
        lengths = ints(sizes)
        factors = [length / size if size or length else 1.0 for length, size in zip(lengths, old, strict=True)]
        if policy != "stretch":
            factors = [min(factors) if policy == "not_larger" else max(factors)] * len(axes)
            lengths = [int(factors[0] * size + 0.5) for size in old]
    elif scales is not None and scales.size == len(axes):
        require((scales > 0).all(), "the scales must be positive")
        factors = scales.ravel().tolist()
        lengths = [int(np.float32(size) * np.float32(factor)) for size, factor in zip(old, factors, strict=True)]
    else:
        raise ValueError(f"it needs {len(axes)} scales or sizes")
    return list(map(_Stretch, axes, old, lengths, factors))


def _nearest(sources: Array, mode: NearestMode) -> Array:
    exact = sources.astype(np.float64)
    match mode:
        case "round_prefer_floor":
            return np.ceil(exact - 0.5)
        case "round_prefer_ceil":
            return np.floor(exact + 0.5)
    return np.floor(exact) if mode == "floor" else np.ceil(exact)


def linear_weight(distance: Array) -> Array:
    return np.maximum(1 - distance, 0)


def cubic_weight(distance: Array, a: float = -0.75) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _interpolate(
    x: Array, axis: int, sources: Array, weigh: Callable[[Array], Array], radius: int, blur: float, exclude_outside: int
) -> Array:
    """`blur` widens the filter, for antialiasing."""
    reach = math.ceil(radius * blur)
    check_size((2 * reach, sources.size), np.dtype(np.float64))
    neighbours = np.floor(sources).astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
    weights = weigh(np.abs(neighbours - sources) / blur)
    if exclude_outside:
        weights = weights * ((neighbours >= 0) & (neighbours < x.shape[axis]))
    weights = (weights / weights.sum(0)).astype(x.dtype)
    terms = (
        x.take(indices, axis, mode="clip") * along(weight, axis, x.ndim)
        for indices, weight in zip(neighbours, weights, strict=True)
    )
    return sum(terms, next(terms))


@kernel("Resize", since=11, widens=True)
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: Transformation,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    keep_aspect_ratio_policy: AspectPolicy = "stretch",
    mode: Literal["nearest", "linear", "cubic"],
    nearest_mode: NearestMode,
) -> Array:
    chosen = axes_of(axes or range(x.ndim), x.ndim)
    stretches = _stretches(x, chosen, scales, sizes, keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    regions = [[0, 1]] * len(chosen)
    if crops and roi is not None and roi.size:
        regions = roi.reshape(2, len(chosen)).T.tolist()
    weigh, radius = (partial(cubic_weight, a=cubic_coeff_a), 2) if mode == "cubic" else (linear_weight, 1)
    rounds = x.dtype.kind in "iu" and mode != "nearest"
    y = x.astype(np.float64) if rounds else x
    outside = np.zeros((), bool)
    # Shrinking first keeps every step within the size of the input or the result.
    for stretch, region in sorted(zip(stretches, regions, strict=True), key=lambda pair: pair[0].scale):
        axis = stretch.axis
        if stretch.scale == 1 and region == [0, 1]:
            continue
        check_size((*y.shape[:axis], stretch.length, *y.shape[axis + 1 :]), y.dtype)
        check_size([stretch.length], np.dtype(np.float64))
        sources = stretch.sources(coordinate_transformation_mode, region)
        if mode == "nearest" or not stretch.length:
            y = y.take(_nearest(sources, nearest_mode).astype(np.int64), axis, mode="clip")
        else:
            blur = max(1 / stretch.scale, 1) if antialias else 1
            y = _interpolate(y, axis, sources, weigh, radius, blur, exclude_outside)
        if crops:
            outside = outside | along((sources < 0) | (sources > stretch.size - 1), axis, x.ndim)
    if outside.any():
        y = np.where(outside, np.array(extrapolation_value).astype(y.dtype), y)
    return np.clip(np.rint(y), lowest(x.dtype), highest(x.dtype)) if rounds else y
