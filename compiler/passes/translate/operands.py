"""Asking what is known of an operand, and converting it. Each question declines the node if it has no answer."""

from typing import Any, TypeVar

import numpy as np

from compiler.errors import BadInput, Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.graph import TYPES
from compiler.ir.tensor import Array
from compiler.ir.types import TensorType
from compiler.passes.rewriter import Rewriter

T = TypeVar("T")


def require(condition: object, problem: str) -> None:
    """For what TensorFlow itself demands of a node."""
    if not condition:
        raise BadInput(problem)


def chosen(name: str, value: str, options: dict[str, T]) -> T:
    """What stands for the value of an attribute that has a few named options."""
    if value not in options:
        raise Unsupported(f"its {name} is {value!r}, and only {', '.join(map(repr, options))} can be translated")
    return options[value]


def dtype_of(x: Value) -> DType:
    if x.dtype is None:
        raise Unsupported(f"the dtype of {x.name!r} is not known")
    return x.dtype


def require_float(x: Value) -> None:
    require(dtype_of(x).is_float, f"{x.name!r} is {x.type}, but must hold floats")


def rank_of(x: Value) -> int:
    if x.rank is None:
        raise Unsupported(f"the rank of {x.name!r} is not known; give inputs, so that their shapes are")
    return x.rank


def axis_of(x: Value, axis: int) -> int:
    """The axis counted from the front."""
    if axis >= 0 and x.rank is None:
        return axis
    rank = rank_of(x)
    require(-rank <= axis < rank, f"{x.name!r} is {x.type}, and has no axis {axis}")
    return axis % rank


def transposed(b: Rewriter, x: Value, order: tuple[int, ...]) -> Value:
    require(x.rank in (None, len(order)), f"{x.name!r} is {x.type}, but must have {len(order)} axes")
    return with_rank(b, b.op("Transpose", x, perm=order), len(order))


def with_rank(b: Rewriter, new: Value, rank: int) -> Value:
    """Record a rank that the op implies, although the input's is unknown."""
    if new.rank is None:
        b.graph.put(TYPES, new.id, TensorType(new.dtype, (None,) * rank))
    return new


def known(b: Rewriter, x: Value) -> Array:
    if (array := b.array(x)) is None:
        raise Unsupported(f"ONNX needs {x.name!r} as a constant, but it is computed in the run")
    return array


def known_ints(b: Rewriter, x: Value) -> list[int]:
    return [int(item) for item in known(b, x).flat]


def known_int(b: Rewriter, x: Value) -> int:
    items = known_ints(b, x)
    require(len(items) == 1, f"{x.name!r} must be one number, but is {x.type}")
    return items[0]


def like(x: Value, data: Any) -> Array:
    """A constant of the same dtype."""
    return np.asarray(data).astype(dtype_of(x).numpy)


def zero_like(x: Value) -> Array:
    return np.array("", object) if x.dtype is DType.STRING else like(x, 0)


def lowest(x: Value) -> Array:
    """A value that never wins a maximum."""
    return like(x, np.iinfo(dtype_of(x).numpy).min if dtype_of(x).is_integer else -np.inf)


def cast(b: Rewriter, x: Value, dtype: DType) -> Value:
    return x if x.dtype is dtype else b.op("Cast", x, to=dtype)


def int64(b: Rewriter, x: Value) -> Value:
    """ONNX takes sizes and indices as i64, where TensorFlow mostly has i32."""
    if x.dtype is not DType.INT64 and (array := b.array(x)) is not None:
        return b.constant(array.astype(np.int64))
    return cast(b, x, DType.INT64)


def flat(b: Rewriter, x: Value) -> Value:
    if x.rank == 1:
        return x
    array = b.array(x)
    return b.op("Reshape", x, [-1]) if array is None else b.constant(array.ravel())


def clamp(b: Rewriter, x: Value, low: Value | Array | float, high: Value | Array | float) -> Value:
    """Unlike Clip, it takes bounds that broadcast."""
    return b.op("Max", b.op("Min", x, high), low)
