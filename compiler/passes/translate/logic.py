"""Comparisons, logic and selection."""

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, rank_of, transposed
from compiler.passes.translate.sizes import along
from compiler.passes.translate.translator import translates

ONNX_NAMES = {
    "Less": "Less",
    "LessEqual": "LessOrEqual",
    "Greater": "Greater",
    "GreaterEqual": "GreaterOrEqual",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
    "LogicalNot": "Not",
    "SelectV2": "Where",
}


@translates(*ONNX_NAMES)
def same_logic(b: Rewriter, *operands: Value) -> Value:
    """ONNX has the same operator."""
    return b.op(ONNX_NAMES[b.root.op_type], *operands)


@translates("Equal")
def equal(b: Rewriter, x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """ONNX's Equal. If TensorFlow is told to allow shapes that do not broadcast, they give a single False."""
    columns = zip((x.shape or ())[::-1], (y.shape or ())[::-1], strict=False)
    clash = any(isinstance(m, int) and isinstance(n, int) and m != n and 1 not in (m, n) for m, n in columns)
    return b.constant(False) if clash and not incompatible_shape_error else b.op("Equal", x, y)


@translates("NotEqual")
def not_equal(b: Rewriter, x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """Not(Equal(x, y))"""
    return b.op("Not", equal(b, x, y, incompatible_shape_error=incompatible_shape_error))


@translates("ApproximateEqual")
def approximate_equal(b: Rewriter, x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    """|x - y| <= tolerance"""
    return b.op("LessOrEqual", b.op("Abs", x - y), tolerance)


@translates("Select")
def select(b: Rewriter, condition: Value, yes: Value, no: Value) -> Value:
    """ONNX's Where, except that a vector of conditions chooses whole rows."""
    if rank_of(condition) == 1:
        condition = along(b, condition, rank_of(yes if no.rank is None else no) - 1)
    return b.op("Where", condition, yes, no)


@translates("LowerBound", "UpperBound")
def search_sorted(b: Rewriter, sorted_rows: Value, values: Value, *, out_type: DType = DType.INT32) -> Value:
    """Counts the elements of the row that come before each value."""
    comparison = "Less" if b.root.op_type == "LowerBound" else "LessOrEqual"
    is_before = b.op(comparison, b.op("Unsqueeze", sorted_rows, [1]), along(b, values, 1))
    return b.op("ReduceSum", cast(b, is_before, out_type), [2], keepdims=0)


@translates("Where")
def where(b: Rewriter, x: Value) -> Value:
    """NonZero gives a column for each true element, where TensorFlow gives a row."""
    if rank_of(x) == 0:
        raise Unsupported("runtimes disagree on the shape of NonZero for a scalar")
    return transposed(b, b.op("NonZero", cast(b, x, DType.BOOL)), (1, 0))
