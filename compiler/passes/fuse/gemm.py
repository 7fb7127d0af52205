"""A matrix product with the sum that follows it."""

from compiler.ir.node import ABSENT, Node
from compiler.passes.operands import broadcasts_into, is_shared, weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule


@rule("Add")
def fuse_add_into_matmul(b: Rewriter, add: Node) -> Outcome:
    """Add(MatMul(a, b), c) -> Gemm(a, b, c)

    A Gemm that has no c yet takes one in the same way.
    """
    left, right = b.inputs(add)
    refusal = None
    for product, addend in ((left, right), (right, left)):
        matmul = b.producer(product, "MatMul", "Gemm")
        if matmul is None or matmul.input(2) != ABSENT:
            continue
        first, second = b.inputs(matmul)
        if (first.rank, second.rank) != (2, 2):
            reason = f"{matmul.name!r} multiplies {first.type} by {second.type}, and Gemm takes only matrices"
        elif product.dtype is None or not product.dtype.is_float:
            reason = f"{matmul.name!r} gives {product.type}, and runtimes have Gemm only for floats"
        elif not broadcasts_into(addend.shape, product.shape):
            reason = f"{addend.name!r} is {addend.type}, and may broadcast the product to a larger shape"
        elif is_shared(product) or addend.id == product.id:
            reason = f"{matmul.name!r} is also needed without the sum"
        else:
            b.because(f"{add.name!r} adds {addend.name!r} to the product {matmul.name!r}, which Gemm does in one step.")
            return b.op("Gemm", first, second, addend, **{**matmul.attrs, "beta": None})
        # Only a bias is a near match. Adding another tensor to a batched product is ordinary.
        refusal = Declined(reason) if weight_of(b, addend) is not None else refusal
    return refusal
