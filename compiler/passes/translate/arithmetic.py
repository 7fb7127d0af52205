"""Functions of two or more numbers. TensorFlow and ONNX broadcast alike."""

import math
from functools import reduce

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, clamp, dtype_of, like, require
from compiler.passes.translate.translator import translates
from compiler.passes.translate.unary import log1p, truncated

ONNX_NAMES = {
    **{op: op for op in ("Sub", "Mul", "Div", "Pow", "BitwiseAnd", "BitwiseOr", "BitwiseXor")},
    "RealDiv": "Div",
    "Maximum": "Max",
    "Minimum": "Min",
}


@translates(*ONNX_NAMES)
def same_operator(b: Rewriter, x: Value, y: Value) -> Value:
    """ONNX has the same operator."""
    return b.op(ONNX_NAMES[b.root.op_type], x, y)


@translates("Add", "AddV2")
def add(b: Rewriter, x: Value, y: Value) -> Value:
    """ONNX's Add, or StringConcat for strings."""
    return b.op("StringConcat" if x.dtype is DType.STRING else "Add", x, y)


@translates("AddN", "AccumulateNV2", ignores=["shape"])
def add_n(b: Rewriter, terms: list[Value]) -> Value:
    """ONNX's Sum takes only floats, so integers are added one by one."""
    return b.op("Sum", *terms) if dtype_of(terms[0]).is_float else reduce(Value.__add__, terms)


@translates("SquaredDifference")
def squared_difference(b: Rewriter, x: Value, y: Value) -> Value:
    """(x - y) * (x - y)"""
    difference = x - y
    return difference * difference


@translates("TruncateDiv")
def truncate_div(b: Rewriter, x: Value, y: Value) -> Value:
    """x / y, rounded toward zero, as ONNX's Div does for integers."""
    return x / y if dtype_of(x).is_integer else truncated(b, x / y)


@translates("FloorDiv")
def floor_div(b: Rewriter, x: Value, y: Value) -> Value:
    """x / y, rounded down. ONNX's Div rounds integers toward zero, which is one too high for an inexact negative."""
    quotient = x / y
    if not dtype_of(x).is_integer:
        return b.op("Floor", quotient)
    if dtype_of(x).numpy.kind == "u":
        return quotient
    return quotient - cast(b, _opposes(b, x - quotient * y, y), dtype_of(x))


@translates("Mod", "TruncateMod")
def truncate_mod(b: Rewriter, x: Value, y: Value) -> Value:
    """The remainder with the sign of x."""
    # Runtimes compute fmod in floating point, which drops the low digits of a big integer.
    return x - x / y * y if dtype_of(x).is_integer else b.op("Mod", x, y, fmod=1)


@translates("FloorMod")
def floor_mod(b: Rewriter, x: Value, y: Value) -> Value:
    """The remainder with the sign of y. For floats ONNX has only the one with the sign of x."""
    if dtype_of(x).is_integer:
        return b.op("Mod", x, y)
    remainder = b.op("Mod", x, y, fmod=1)
    return b.op("Where", _opposes(b, remainder, y), remainder + y, remainder)


def _opposes(b: Rewriter, remainder: Value, divisor: Value) -> Value:
    signs_differ = b.op("Xor", b.op("Less", remainder, 0), b.op("Less", divisor, 0))
    return b.op("And", signs_differ, b.op("Not", b.op("Equal", remainder, 0)))


@translates("DivNoNan")
def div_no_nan(b: Rewriter, x: Value, y: Value) -> Value:
    """x / y, but 0 where y is 0."""
    return _unless_zero(b, y, x / y)


@translates("MulNoNan")
def mul_no_nan(b: Rewriter, x: Value, y: Value) -> Value:
    """x * y, but 0 where y is 0, even if x is infinite."""
    return _unless_zero(b, y, x * y)


@translates("Xdivy")
def xdivy(b: Rewriter, x: Value, y: Value) -> Value:
    """x / y, but 0 where x is 0."""
    return _unless_zero(b, x, x / y)


@translates("Xlogy", precise=True)
def xlogy(b: Rewriter, x: Value, y: Value) -> Value:
    """x * log(y), but 0 where x is 0."""
    return _unless_zero(b, x, x * b.op("Log", y))


@translates("Xlog1py", precise=True)
def xlog1py(b: Rewriter, x: Value, y: Value) -> Value:
    """x * log(1 + y), but 0 where x is 0."""
    return _unless_zero(b, x, x * log1p(b, y))


def _unless_zero(b: Rewriter, guard: Value, result: Value) -> Value:
    return b.op("Where", b.op("Equal", guard, 0), 0, result)


@translates("Atan2", precise=True)
def atan2(b: Rewriter, y: Value, x: Value) -> Value:
    """atan(y / x), moved by a half turn where x is negative."""

    def sign(value: Value) -> Value:  # the reciprocal tells -0.0 from 0.0
        return b.op("Where", b.op("Less", b.op("Min", value, 1 / value), 0), like(value, -1), like(value, 1))

    height, width = b.op("Abs", y), b.op("Abs", x)
    # The ratio of two zeros or two infinities would be NaN.
    diagonal = b.op("Where", b.op("Equal", height, 0), like(x, 0), like(x, math.pi / 4))
    acute = b.op("Where", b.op("Equal", height, width), diagonal, b.op("Atan", height / width))
    return sign(y) * b.op("Where", b.op("Less", sign(x), 0), math.pi - acute, acute)


@translates("ClipByValue")
def clip_by_value(b: Rewriter, x: Value, low: Value, high: Value) -> Value:
    """max(min(x, high), low)"""
    return clamp(b, x, low, high)


@translates("Invert")
def invert(b: Rewriter, x: Value) -> Value:
    """Invert is ONNX's BitwiseNot."""
    return b.op("BitwiseNot", x)


@translates("LeftShift", "RightShift")
def shift(b: Rewriter, x: Value, count: Value) -> Value:
    """ONNX shifts only unsigned integers. TensorFlow limits the count to the width, and keeps the sign to the right."""
    dtype = dtype_of(x)
    require(dtype.is_integer, f"it cannot shift {dtype}")
    bits = cast(b, x, DType.UINT64)
    places = cast(b, clamp(b, count, 0, dtype.numpy.itemsize * 8 - 1), DType.UINT64)
    if b.root.op_type == "LeftShift":
        return cast(b, b.op("BitShift", bits, places, direction="LEFT"), dtype)
    sign = cast(b, b.op("Less", x, 0), DType.UINT64) * np.uint64(2**64 - 1)
    shifted = b.op("BitShift", b.op("BitwiseXor", bits, sign), places, direction="RIGHT")
    return cast(b, b.op("BitwiseXor", shifted, sign), dtype)
