"""Functions of one number, and casts."""

import numpy as np

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, dtype_of, like, require, require_float
from compiler.passes.translate.translator import translates

SAME_IN_ONNX = (
    *("Abs", "Neg", "Sign", "Floor", "Ceil", "Exp", "Log", "Sqrt", "Erf", "Sigmoid"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
)


@translates(*SAME_IN_ONNX)
def same_function(b: Rewriter, x: Value) -> Value:
    """ONNX has the same function, by the same name."""
    return b.op(b.root.op_type, x)


@translates("Round", "Rint")
def round_to_even(b: Rewriter, x: Value) -> Value:
    """Both round a half to the even neighbour. An integer is round already."""
    return x if dtype_of(x).is_integer else b.op("Round", x)


@translates("Reciprocal", "Inv")
def reciprocal(b: Rewriter, x: Value) -> Value:
    """1 / x"""
    return 1 / x if dtype_of(x).is_integer else b.op("Reciprocal", x)


@translates("Rsqrt", precise=True)
def rsqrt(b: Rewriter, x: Value) -> Value:
    """1 / sqrt(x)"""
    return b.op("Reciprocal", b.op("Sqrt", x))


@translates("Square")
def square(b: Rewriter, x: Value) -> Value:
    """x * x"""
    return x * x


@translates("Log1p", precise=True)
def log1p(b: Rewriter, x: Value) -> Value:
    """log(1 + x), times x / ((1 + x) - 1), which undoes the rounding of the sum where x is tiny."""
    require_float(x)
    total = x + 1
    is_exact = b.op("Or", b.op("Equal", total, 1), b.op("Equal", total, np.inf))
    return b.op("Where", is_exact, x, b.op("Log", total) * (x / (total - 1)))


@translates("Expm1", precise=True)
def expm1(b: Rewriter, x: Value) -> Value:
    """exp(x) - 1, as tanh(x / 2) * (exp(x) + 1), which keeps the digits of a tiny x."""
    return b.op("Tanh", x * 0.5) * (b.op("Exp", x) + 1)


@translates("Erfc", precise=True)
def erfc(b: Rewriter, x: Value) -> Value:
    """1 - erf(x). Far out in the tail, a result below the dtype's epsilon comes out as 0."""
    return 1 - b.op("Erf", x)


@translates("IsNan")
def is_nan(b: Rewriter, x: Value) -> Value:
    """IsNan is ONNX's IsNaN."""
    return b.op("IsNaN", x)


@translates("IsInf")
def is_inf(b: Rewriter, x: Value) -> Value:
    """Both find the infinities of either sign."""
    return b.op("IsInf", x)


@translates("IsFinite")
def is_finite(b: Rewriter, x: Value) -> Value:
    """Neither a NaN nor an infinity."""
    return b.op("Not", b.op("Or", b.op("IsNaN", x), b.op("IsInf", x)))


@translates("Cast")
def convert(b: Rewriter, x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    """Both drop a float's fraction, wrap an integer around, and round to the nearest float."""
    source = dtype_of(x)
    require(source is DstT or DType.STRING not in (source, DstT), "TensorFlow does not cast strings")
    if Truncate and source.is_float and DstT.is_float and DstT.numpy.itemsize <= source.numpy.itemsize:
        raise Unsupported("it cuts the digits of a float off, and ONNX can only round them")
    if DstT.value.startswith("f8"):
        return b.op("Cast", x, to=DstT, saturate=0)
    return cast(b, x, DstT)


@translates("StringToNumber")
def string_to_number(b: Rewriter, text: Value, *, out_type: DType = DType.FLOAT) -> Value:
    """ONNX's Cast parses numbers."""
    return cast(b, text, out_type)


@translates("AsString")
def as_string(
    b: Rewriter,
    x: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Value:
    """ONNX's Cast writes integers as TensorFlow does."""
    if dtype_of(x).is_float or scientific or shortest or fill or max(precision, width) >= 0:
        raise Unsupported("ONNX cannot choose how a number is written, so only plain integers and booleans translate")
    if x.dtype is DType.BOOL:
        return b.op("Where", x, np.array("true", object), np.array("false", object))
    return cast(b, x, DType.STRING)


def round_half_up(b: Rewriter, x: Value) -> Value:
    """Unlike floor(x + 0.5), this is right for the float just below a half."""
    whole = b.op("Floor", x)
    return whole + cast(b, b.op("GreaterOrEqual", x - whole, 0.5), dtype_of(x))


def truncated(b: Rewriter, x: Value) -> Value:
    """Rounded toward zero."""
    return b.op("Where", b.op("Less", x, like(x, 0)), b.op("Ceil", x), b.op("Floor", x))
