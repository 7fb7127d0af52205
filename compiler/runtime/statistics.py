"""A summary of one array."""

from dataclasses import dataclass

import numpy as np

from compiler.ir.dtypes import DType
from compiler.ir.tensor import Array
from compiler.ir.types import TensorType
from compiler.runtime.arrays import storable


@dataclass(frozen=True)
class Statistics:
    type: TensorType
    # Of the finite elements, or of their magnitudes if they are complex. None if there are none.
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    nans: int = 0
    infinities: int = 0
    zeros: int = 0


def finite_elements(array: Array) -> Array:
    """Flat and real. Text has none."""
    flat = storable(array).ravel()
    if flat.dtype.kind == "U":
        return np.empty(0)
    flat = np.abs(flat) if flat.dtype.kind == "c" else flat.astype(np.uint8) if flat.dtype.kind == "b" else flat
    finite = np.isfinite(flat)
    return flat if finite.all() else flat[finite]


def statistics_of(array: Array) -> Statistics:
    type_ = TensorType(DType.from_numpy(array.dtype), array.shape)
    if type_.dtype is DType.STRING:
        return Statistics(type_)
    finite = finite_elements(array)
    nans = int(np.count_nonzero(np.isnan(storable(array)))) if finite.size < array.size else 0
    infinities = array.size - finite.size - nans
    if not finite.size:
        return Statistics(type_, nans=nans, infinities=infinities)
    with np.errstate(over="ignore", invalid="ignore"):
        mean, std = float(finite.mean(dtype=np.float64)), float(finite.std(dtype=np.float64))
    zeros = finite.size - int(np.count_nonzero(finite))
    return Statistics(type_, finite.min().item(), finite.max().item(), mean, std, nans, infinities, zeros)
