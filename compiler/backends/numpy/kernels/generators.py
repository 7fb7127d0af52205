"""Ops that make a tensor from attributes or from a shape."""

import math
from collections.abc import Sequence

import numpy as np

from compiler.backends.numpy.arrays import along, axis_of, check_size, dtype_of, ints, require, scalar
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


@kernel("Constant")
def constant(
    *,
    value: Array | None = None,
    sparse_value: Array | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
    value_string: str | None = None,
    value_strings: Sequence[str] | None = None,
) -> Array:
    for dtype, choices in (
        (None, (value, sparse_value)),
        (np.float32, (value_float, value_floats)),
        (np.int64, (value_int, value_ints)),
        (object, (value_string, value_strings)),
    ):
        for data in choices:
            if data is not None:
                return np.asarray(data, dtype)
    raise ValueError("it holds no value")


@kernel("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    fill = np.zeros((), np.float32) if value is None else value.reshape(())
    check_size(ints(shape), fill.dtype)
    return np.full(ints(shape), fill, fill.dtype)


@kernel("Shape")
def shape_of(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@kernel("Size")
def size_of(x: Array) -> Array:
    return np.array(x.size, np.int64)


@kernel("Range", widens=True)
def arange(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    """Each element is computed on its own, in 64 bits, so no `stash_type` is more exact."""
    first, last, step = scalar(start), scalar(limit), scalar(delta)
    require(step != 0, "delta is zero")
    count = max(-((first - last) // step) if isinstance(step, int) else math.ceil((last - first) / step), 0)
    check_size([count], np.dtype(np.int64))
    return first + np.arange(count) * step


@kernel("EyeLike")
def eye_like(x: Array, *, k: int, dtype: int | None = None) -> Array:
    rows, columns = x.shape
    return np.eye(rows, columns, k, x.dtype if dtype is None else dtype_of(dtype))


@kernel("OneHot")
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    classes = int(scalar(depth))
    check_size((*indices.shape, classes), values.dtype)
    require(values.size == 2, "values must be [off, on]")
    axis = axis_of(axis, indices.ndim + 1)
    chosen = np.expand_dims(indices.astype(np.int64), axis)
    is_on = np.where(chosen < 0, chosen + classes, chosen) == along(np.arange(classes), axis, chosen.ndim)
    return values.ravel()[is_on.view(np.uint8)]
