"""Reductions, running totals and losses."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from compiler.backends.numpy.arrays import Ints, axis_of, highest, ints, lowest, require, scalar
from compiler.backends.numpy.kernels.activations import log_softmax
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

Axes: TypeAlias = tuple[int, ...]
# Reduces the given axes to size 1.
Reducer: TypeAlias = Callable[[Array, Axes], Array]


def _reduction(op: str) -> Callable[[Reducer], Reducer]:
    def register(reducer: Reducer) -> Reducer:
        @kernel(op, widens=True)
        def compute(x: Array, axes: Ints | None = None, *, keepdims: int, noop_with_empty_axes: int = 0) -> Array:
            chosen = tuple(set() if axes is None else {axis_of(axis, x.ndim) for axis in ints(axes)})
            if not chosen and not noop_with_empty_axes:
                chosen = tuple(range(x.ndim))
            result = np.asarray(reducer(x, chosen))
            return result if keepdims else result.squeeze(chosen)

        return reducer

    return register


@_reduction("ReduceSum")
def total(x: Array, axes: Axes) -> Array:
    # numpy adds pairwise only along the last axis. Along the others, float32 would drift.
    return x.sum(axes, np.float64, keepdims=True).astype(x.dtype) if x.dtype.kind == "f" else x.sum(axes, keepdims=True)


@_reduction("ReduceMean")
def average(x: Array, axes: Axes) -> Array:
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind in "iu" and count:
        sums = total(x, axes)
        return (sums - np.fmod(sums, count)) // count
    return (x.sum(axes, np.float64, keepdims=True) / count).astype(x.dtype)


@_reduction("ReduceProd")
def product(x: Array, axes: Axes) -> Array:
    return x.prod(axes, keepdims=True)


@_reduction("ReduceMax")
def maximum(x: Array, axes: Axes) -> Array:
    return x.max(axes, keepdims=True, initial=lowest(x.dtype))


@_reduction("ReduceMin")
def minimum(x: Array, axes: Axes) -> Array:
    return x.min(axes, keepdims=True, initial=highest(x.dtype))


@_reduction("ReduceL1")
def l1_norm(x: Array, axes: Axes) -> Array:
    return total(np.abs(x), axes)


@_reduction("ReduceSumSquare")
def sum_of_squares(x: Array, axes: Axes) -> Array:
    return total(x * x, axes)


@_reduction("ReduceL2")
def l2_norm(x: Array, axes: Axes) -> Array:
    return np.sqrt(sum_of_squares(x.astype(np.float64), axes))


@_reduction("ReduceLogSum")
def log_sum(x: Array, axes: Axes) -> Array:
    return np.log(total(x, axes))


@_reduction("ReduceLogSumExp")
def log_sum_exp(x: Array, axes: Axes) -> Array:
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    peak = maximum(x, axes)
    shift = np.where(np.isfinite(peak), peak, 0)
    return log_sum(np.exp(x - shift), axes) + shift


def _position(search: Callable[..., Array]) -> Callable[..., Array]:
    def compute(x: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
        found = search(np.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
        return np.asarray(x.shape[axis] - 1 - found if select_last_index else found, np.int64)

    return compute


kernel("ArgMax", widens=True)(_position(np.argmax))
kernel("ArgMin", widens=True)(_position(np.argmin))


def _running(ufunc: np.ufunc) -> Callable[..., Array]:
    def compute(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array:
        chosen = axis_of(scalar(axis), x.ndim)
        rows = np.moveaxis(x, chosen, 0)[:: -1 if reverse else 1]
        totals = ufunc.accumulate(rows, 0, x.dtype)
        if exclusive:
            totals = np.concatenate([np.full_like(totals[:1], ufunc.identity), totals[:-1]])
        return np.moveaxis(totals[:: -1 if reverse else 1], 0, chosen)

    return compute


kernel("CumSum", widens=True)(_running(np.add))
kernel("CumProd", widens=True)(_running(np.multiply))

LossReduction = Literal["none", "sum", "mean"]


@kernel("NegativeLogLikelihoodLoss", widens=True)
def negative_log_likelihood(
    x: Array, target: Array, weight: Array | None = None, *, reduction: LossReduction, ignore_index: int | None = None
) -> Array:
    require(target.shape == (x.shape[0], *x.shape[2:]), "the target must have the input's shape without axis 1")
    counts = target != ignore_index
    labels = np.where(counts, target, 0)
    weights = np.where(counts, 1 if weight is None else weight[labels], 0)
    losses = np.where(counts, -np.take_along_axis(x, labels[:, None], 1)[:, 0] * weights, 0)
    if reduction == "none":
        return losses
    return losses.sum() / (weights.sum() if reduction == "mean" else 1)


@kernel("SoftmaxCrossEntropyLoss", widens=True)
def softmax_cross_entropy(
    x: Array, labels: Array, weight: Array | None = None, *, reduction: LossReduction, ignore_index: int | None = None
) -> tuple[Array, Array]:
    log_prob = log_softmax(x, axis=1)
    return negative_log_likelihood(log_prob, labels, weight, reduction=reduction, ignore_index=ignore_index), log_prob
