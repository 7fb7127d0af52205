"""Ops that pick or place elements by index, or search for them."""

from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import along, axis_of, check_size, encoded, require, scalar, widened
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

_COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@kernel("Gather")
def gather(x: Array, indices: Array, *, axis: int) -> Array:
    axis = axis_of(axis, x.ndim)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    check_size(shape, x.dtype)
    # With a scalar index, numpy would give an object array's bare element.
    return x.take(indices.ravel(), axis).reshape(shape)


def _element_index(x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    require(indices.ndim == x.ndim, "the data and the indices must have one rank")
    axis = axis_of(axis, x.ndim)
    return tuple(
        indices if other == axis else along(np.arange(size), other, x.ndim) for other, size in enumerate(indices.shape)
    )


@kernel("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    return x[_element_index(x, indices, axis)]


@kernel("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    require(0 <= batch_dims < indices.ndim, f"batch_dims {batch_dims} is out of range")
    require(x.shape[:batch_dims] == indices.shape[:batch_dims], "the batch dimensions differ")
    shape = (*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :])
    check_size(shape, x.dtype)
    tuples = indices[None]  # an extra axis keeps the result an array, even for a single tuple
    batch = [along(np.arange(x.shape[axis]), axis + 1, indices.ndim) for axis in range(batch_dims)]
    return x[(*batch, *np.moveaxis(tuples, -1, 0))].reshape(shape)


def _scatter(x: Array, index: tuple[Array, ...], updates: Array, reduction: Reduction) -> Array:
    if reduction == "mean":
        is_integer = x.dtype.kind in "iu"
        sums, counts = x.astype(object if is_integer else np.float64), np.ones(x.shape, np.int64)
        np.add.at(sums, index, updates.astype(sums.dtype))
        np.add.at(counts, index, 1)
        return np.asarray(sums // counts if is_integer else sums / counts, x.dtype)
    result = x.copy()
    if reduction == "none":
        result[index] = updates
    else:
        _COMBINE[reduction].at(result, index, updates)
    return result


@kernel("ScatterElements", "Scatter")
def scatter_elements(x: Array, indices: Array, updates: Array, *, axis: int, reduction: Reduction = "none") -> Array:
    require(indices.shape == updates.shape, "the indices and the updates must have one shape")
    return _scatter(x, _element_index(x, indices, axis), updates, reduction)


@kernel("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: Reduction = "none") -> Array:
    expected = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    require(updates.shape == expected, f"the updates must have the shape {list(expected)}")
    # A leading axis of size 1 lets a tuple of no indices address the whole tensor.
    index = (np.zeros((1, *indices.shape[:-1]), np.intp), *np.moveaxis(indices[None], -1, 0))
    return _scatter(x[None], index, updates[None], reduction).reshape(x.shape)


@kernel("Unique")
def unique(x: Array, *, axis: int | None = None, sorted: int) -> tuple[Array, Array, Array, Array]:
    source, along = (x.ravel(), 0) if axis is None else (x, axis_of(axis, x.ndim))
    # numpy compares whole rows only if they are numbers, so each element stands in by its rank.
    ranks = np.unique(encoded(source) if x.dtype == object else source, return_inverse=True)[1].reshape(source.shape)
    _, first, inverse, counts = np.unique(ranks, True, True, True, along if source.ndim > 1 else None)
    order = np.arange(len(first)) if sorted else np.argsort(first)
    return source.take(first[order], along), first[order], np.argsort(order)[inverse.ravel()], counts[order]


@kernel("Compress")
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    length = x.size if axis is None else x.shape[axis_of(axis, x.ndim)]
    return x.compress(condition[:length], axis)


@kernel("NonZero")
def non_zero(x: Array) -> Array:
    return np.argwhere(x).T.astype(np.int64)


@kernel("TopK")
def top_k(x: Array, k: Array | int, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Array, Array]:
    """Always sorted, which `sorted=0` allows. Of equal elements, the earlier comes first."""
    count, length = scalar(k), x.shape[axis_of(axis, x.ndim)]
    require(0 <= count <= length, f"k is {count}, but the axis has {length} elements")
    if largest:  # negating would overflow for integers
        order = length - 1 - np.flip(np.argsort(np.flip(widened(x), axis), axis, kind="stable"), axis)
    else:
        order = np.argsort(widened(x), axis, kind="stable")
    indices = order.take(range(count), axis).astype(np.int64)
    return np.take_along_axis(x, indices, axis), indices
