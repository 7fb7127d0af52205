"""Normalizations."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import along, axes_of, axis_of, dtype_of, require
from compiler.backends.numpy.kernels.reductions import Axes, average, l1_norm, l2_norm
from compiler.backends.numpy.registry import kernel
from compiler.ir.node import ABSENT, Node
from compiler.ir.tensor import Array


def standardize(x: Array, axes: Axes, epsilon: float) -> tuple[Array, Array, Array]:
    """The standardized input, its mean, and one over its standard deviation."""
    mean = average(x, axes)
    centered = x - mean
    inverse_deviation = 1 / np.sqrt(average(centered * centered, axes) + epsilon)
    return centered * inverse_deviation, mean, inverse_deviation


def _per_channel(values: Array, x: Array) -> Array:
    require(values.shape == x.shape[1:2], f"it needs one parameter for each of {x.shape[1]} channels")
    return along(values, 1, x.ndim)


def _trailing(x: Array, axis: int) -> Axes:
    return tuple(range(axis_of(axis, x.ndim), x.ndim))


def _statistics_without_training_mode(node: Node) -> str | None:
    if not node.attrs.get("training_mode") and any(value != ABSENT for value in node.outputs[1:]):
        return "its kernel gives running statistics only for training_mode=1"
    return None


@kernel("BatchNormalization", since=7, widens=True, refuses=_statistics_without_training_mode)
def batch_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    momentum: float,
    spatial: Literal[1] = 1,
    training_mode: int = 0,
) -> tuple[Array, Array, Array]:
    data = x if x.ndim > 1 else x[:, None]
    center, spread = _per_channel(mean, data), _per_channel(variance, data)
    if training_mode:
        axes = (0, *range(2, data.ndim))
        center = average(data, axes)
        spread = average(np.square(data - center), axes)
        mean = mean * momentum + center.ravel() * (1 - momentum)
        variance = variance * momentum + spread.ravel() * (1 - momentum)
    y = (data - center) * (_per_channel(scale, data) / np.sqrt(spread + epsilon)) + _per_channel(bias, data)
    return y.reshape(x.shape), mean, variance


@kernel("InstanceNormalization", widens=True)
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Array:
    return standardize(x, _trailing(x, 2), epsilon)[0] * _per_channel(scale, x) + _per_channel(bias, x)


@kernel("GroupNormalization", since=21, widens=True)
def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, stash_type: int
) -> Array:
    """Statistics are summed in 64 bits, so no `stash_type` is more exact."""
    groups = x.reshape(x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:])
    standard = standardize(groups, _trailing(groups, 2), epsilon)[0].reshape(x.shape)
    return standard * _per_channel(scale, x) + _per_channel(bias, x)


@kernel("LayerNormalization", widens=True)
def layer_normalization(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Array, Array, Array]:
    standard, mean, inverse_deviation = standardize(x, _trailing(x, axis), epsilon)
    y = standard * scale if bias is None else standard * scale + bias
    require(y.shape == x.shape, "the scale and the bias must broadcast to the input's shape")
    return y, mean.astype(dtype_of(stash_type)), inverse_deviation.astype(dtype_of(stash_type))


@kernel("RMSNormalization", since=23, widens=True)
@kernel("SimplifiedLayerNormalization", widens=True)  # ONNX Runtime's own op, though in the default domain
def rms_normalization(x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Array:
    y = x / np.sqrt(average(x * x, _trailing(x, axis)) + epsilon) * scale
    require(y.shape == x.shape, "the scale must broadcast to the input's shape")
    return y


@kernel("MeanVarianceNormalization", since=9, widens=True)
def mean_variance_normalization(x: Array, *, axes: Sequence[int], epsilon: float = 1e-9) -> Array:
    chosen = axes_of(axes or range(x.ndim), x.ndim)
    centered = x - average(x, chosen)
    return centered / (np.sqrt(average(centered * centered, chosen)) + epsilon)


@kernel("LpNormalization", widens=True)
def lp_normalization(x: Array, *, axis: int, p: Literal[1, 2]) -> Array:
    norm = (l1_norm if p == 1 else l2_norm)(x, (axis,))
    return np.where(norm == 0, 0, x / norm)


@kernel("LRN", widens=True)
def local_response_normalization(x: Array, *, alpha: float, beta: float, bias: float, size: int) -> Array:
    require(size > 0, "size must be positive")
    channels, squares, sums = x.shape[1], x * x, np.zeros_like(x)
    for offset in range(max(-((size - 1) // 2), 1 - channels), min(size // 2, channels - 1) + 1):
        first, end = max(-offset, 0), min(channels - offset, channels)
        sums[:, first:end] += squares[:, first + offset : end + offset]
    return x / (bias + alpha / size * sums) ** beta
