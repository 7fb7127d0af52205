"""Matrix products, bands and diagonals."""

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, flat, known_ints, rank_of, require, transposed, zero_like
from compiler.passes.translate.sizes import (
    TO_THE_END,
    along,
    arange,
    entry,
    if_negative,
    product,
    reshaped,
    scalar,
    size_of,
    sizes_of,
    vector,
)
from compiler.passes.translate.translator import translates


@translates("MatMul")
def mat_mul(b: Rewriter, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """ONNX's MatMul, after any transposes."""
    return b.op(
        "MatMul", transposed(b, x, (1, 0)) if transpose_a else x, transposed(b, y, (1, 0)) if transpose_b else y
    )


@translates("SparseMatMul")
def sparse_mat_mul(b: Rewriter, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """A MatMul in f32. That its operands hold many zeros is only a hint."""
    return mat_mul(
        b, cast(b, x, DType.FLOAT), cast(b, y, DType.FLOAT), transpose_a=transpose_a, transpose_b=transpose_b
    )


@translates("BatchMatMul", "BatchMatMulV2")
def batch_mat_mul(b: Rewriter, x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    """ONNX's MatMul takes batches too."""
    return b.op("MatMul", _swap_last_axes(b, x) if adj_x else x, _swap_last_axes(b, y) if adj_y else y)


@translates("BatchMatMulV3")
def batch_mat_mul_v3(
    b: Rewriter, x: Value, y: Value, *, Tout: DType, adj_x: bool = False, adj_y: bool = False
) -> Value:
    """A batched MatMul in the dtype of the result."""
    dtype = DType.INT32 if Tout is DType.INT16 else Tout
    return batch_mat_mul(b, cast(b, x, dtype), cast(b, y, dtype), adj_x=adj_x, adj_y=adj_y)


def _swap_last_axes(b: Rewriter, x: Value) -> Value:
    if x.rank is None:
        return b.op("Einsum", x, equation="...ij->...ji")
    require(x.rank >= 2, f"{x.name!r} is {x.type}, which holds no matrix")
    return transposed(b, x, (*range(x.rank - 2), x.rank - 1, x.rank - 2))


@translates("Einsum")
def einsum(b: Rewriter, operands: list[Value], *, equation: str) -> Value:
    """ONNX's Einsum. It wants each `...` to stand for equally many axes, so the shorter ones get axes of size 1."""
    terms = equation.partition("->")[0].split(",")
    require(len(terms) == len(operands), f"the equation {equation!r} is not for {len(operands)} operands")
    if sum("..." in term for term in terms) > 1:
        hidden = [rank_of(x) - len(term.replace("...", "")) for x, term in zip(operands, terms, strict=True)]
        for index, term in enumerate(terms):
            if "..." in term and (missing := max(hidden) - hidden[index]):
                start = term.index("...")
                operands[index] = b.op("Unsqueeze", operands[index], list(range(start, start + missing)))
    return b.op("Einsum", *operands, equation=equation)


@translates("MatrixBandPart")
def matrix_band_part(b: Rewriter, x: Value, below: Value, above: Value) -> Value:
    """Keeps the diagonals within the band. A negative width keeps all on its side."""
    offsets = arange(b, size_of(b, x, -1)) - along(b, arange(b, size_of(b, x, -2)), 1)
    lower, upper = (vector(b, [if_negative(b, n, TO_THE_END, n)]) for n in (entry(b, below), entry(b, above)))
    inside = b.op("And", b.op("LessOrEqual", -offsets, lower), b.op("LessOrEqual", offsets, upper))
    return b.op("Where", inside, x, zero_like(x))


@translates("MatrixDiag")
def matrix_diag(b: Rewriter, diagonal: Value, fill: Value | None = None) -> Value:
    """Square matrices with these diagonals."""
    steps = arange(b, size_of(b, diagonal, -1))
    on_diagonal = b.op("Equal", steps, along(b, steps, 1))
    return b.op("Where", on_diagonal, along(b, diagonal, 1), fill or zero_like(diagonal))


@translates("MatrixDiagV2", "MatrixDiagV3", ignores=["align"])
def matrix_diag_v2(b: Rewriter, diagonal: Value, k: Value, rows: Value, columns: Value, fill: Value) -> Value:
    """Square matrices with these main diagonals."""
    if any(known_ints(b, k)) or known_ints(b, rows) != [-1] or known_ints(b, columns) != [-1]:
        raise Unsupported("only the main diagonal of a square matrix is translated")
    return matrix_diag(b, diagonal, fill)


@translates("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", ignores=["align"])
def matrix_set_diag(b: Rewriter, x: Value, diagonal: Value, k: Value | None = None) -> Value:
    """Each row takes its element on the main diagonal from the vector."""
    if k and any(known_ints(b, k)):
        raise Unsupported("only the main diagonal is translated")
    rows = size_of(b, x, -2)
    by_row = b.op("Pad", diagonal, vector(b, [0, rows - size_of(b, diagonal, -1)]), None, [-1])
    on_diagonal = b.op("Equal", arange(b, size_of(b, x, -1)), along(b, arange(b, rows), 1))
    return b.op("Where", on_diagonal, along(b, by_row, 1), x)


@translates("Diag")
def diag(b: Rewriter, diagonal: Value) -> Value:
    """The diagonal matrix of the flattened input, with the input's shape twice over."""
    return reshaped(b, matrix_diag(b, flat(b, diagonal)), sizes_of(b, diagonal) * 2)


@translates("DiagPart")
def diag_part(b: Rewriter, x: Value) -> Value:
    """The diagonal of the input, seen as a matrix whose rows are the first half of its axes."""
    half = sizes_of(b, x)[: rank_of(x) // 2]
    return reshaped(b, matrix_diag_part(b, reshaped(b, x, [product(half)] * 2)), half)


@translates("Cross")
def cross(b: Rewriter, x: Value, y: Value) -> Value:
    """The cross product along the last axis."""
    x1, x2, y1, y2 = (b.op("Gather", z, order, axis=-1) for z in (x, y) for order in ([1, 2, 0], [2, 0, 1]))
    return x1 * y2 - x2 * y1


@translates("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", ignores=["align"])
def matrix_diag_part(b: Rewriter, x: Value, k: Value | None = None, _fill: Value | None = None) -> Value:
    """In a flattened matrix, the main diagonal is every (columns + 1)th element."""
    if k and any(known_ints(b, k)):
        raise Unsupported("only the main diagonal is translated")
    rows, columns = size_of(b, x, -2), size_of(b, x, -1)
    length = if_negative(b, rows - columns, rows, columns)
    elements = reshaped(b, x, [*sizes_of(b, x)[:-2], rows * columns])
    return b.op("Gather", elements, arange(b, length) * scalar(b, columns + 1), axis=-1)
