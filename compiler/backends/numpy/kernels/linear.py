"""Matrix products."""

import numpy as np

from compiler.backends.numpy.arrays import check_size, require
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


@kernel("MatMul", widens=True)
def matmul(a: Array, b: Array) -> Array:
    require(a.ndim and b.ndim, "a scalar is no matrix")
    inner = b.shape[max(b.ndim - 2, 0)]
    require(a.shape[-1] == inner, f"the inner dimensions must agree, but are {a.shape[-1]} and {inner}")
    if b.ndim > 1:
        check_size((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], b.shape[-1]), a.dtype)
    if a.ndim > 2 and b.ndim == 2 and inner:  # one large product is quicker than a stack of small ones
        return (a.reshape(-1, inner) @ b).reshape(*a.shape[:-1], b.shape[1])
    return a @ b


@kernel("Gemm", since=29, widens=True)
def gemm_of_any_rank(
    a: Array, b: Array, c: Array | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Array:
    require(b.ndim == 2, "B must be a matrix")
    result = matmul(a.mT if transA and a.ndim > 1 else a, b.T if transB else b)
    if alpha != 1:
        result = result * alpha
    if c is None or beta == 0:
        return result
    require(np.broadcast_shapes(result.shape, c.shape) == result.shape, "C must broadcast to the product's shape")
    return result + (c if beta == 1 else c * beta)


@kernel("Gemm", until=28, widens=True)
def gemm(a: Array, b: Array, c: Array | None = None, *, alpha: float, beta: float, transA: int, transB: int) -> Array:
    require(a.ndim == 2, "A must be a matrix")
    return gemm_of_any_rank(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)


@kernel("Einsum", widens=True)
def einsum(*operands: Array, equation: str) -> Array:
    equation = equation.replace(" ", "")
    terms, arrow, kept = equation.partition("->")
    sizes: dict[str, int] = {}
    for term, operand in zip(terms.split(","), operands, strict=True):
        head, _, tail = term.partition("...")
        sizes.update(zip(head, operand.shape, strict=False))
        sizes.update(zip(tail[::-1], operand.shape[::-1], strict=False))
    check_size(
        [size for label, size in sizes.items() if (label in kept if arrow else terms.count(label) == 1)],
        operands[0].dtype,
    )
    return np.einsum(equation, *operands, optimize=True)
