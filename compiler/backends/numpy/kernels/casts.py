"""Changes of element type."""

from typing import Any, Literal

import numpy as np
from onnx import numpy_helper

from compiler.backends.numpy.arrays import dtype_of
from compiler.backends.numpy.registry import kernel
from compiler.ir.dtypes import DType
from compiler.ir.tensor import Array

RoundMode = Literal["up", "down", "nearest"]

_FLOAT8 = {dtype.numpy for dtype in (DType.FLOAT8E4M3FN, DType.FLOAT8E4M3FNUZ, DType.FLOAT8E5M2, DType.FLOAT8E5M2FNUZ)}


def convert(x: Array, dtype: np.dtype[Any], saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    if x.dtype == dtype:
        return x
    source = DType.from_numpy(x.dtype)
    if source is DType.STRING:
        x = _parse(x, dtype)
    elif source is not None and not source.is_native:  # ml_dtypes cannot convert between all of its own types
        x = x.astype(np.float32 if source.is_float else np.int8)
    if dtype.kind == "O":
        return np.array([_text(value) for value in x.ravel().tolist()], object).reshape(x.shape)
    if dtype == DType.FLOAT8E8M0.numpy:
        return numpy_helper.to_float8e8m0(x, bool(saturate), round_mode).astype(dtype)
    if saturate and dtype in _FLOAT8:
        return numpy_helper.saturate_cast(x, dtype)
    return x.astype(dtype)


def _parse(texts: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind in "iu":
        # Integers do not pass through a float, which would round the large ones.
        whole = [int(text) if str(text).strip().lstrip("+-").isdigit() else int(float(text)) for text in texts.flat]
        return np.array([value % 2**64 for value in whole], np.uint64).reshape(texts.shape)
    return np.array([float(text) for text in texts.flat], np.float64).reshape(texts.shape)


def _text(value: float) -> str:
    """ONNX leaves the number of digits open. Eight is what ONNX Runtime writes."""
    if not isinstance(value, float):
        return str(int(value))
    text = f"{value:.8g}"
    return {"nan": "NaN", "inf": "INF", "-inf": "-INF"}.get(text, text)


@kernel("Cast", since=6)
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    return convert(x, dtype_of(to), saturate, round_mode)


@kernel("CastLike")
def cast_like(x: Array, target: Array, *, saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    return convert(x, target.dtype, saturate, round_mode)
