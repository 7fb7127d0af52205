"""Arithmetic that leaves every element as it is."""

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.ir.tensor import Array
from compiler.passes.operands import broadcasts_into, weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1, "And": 1, "Or": 0, "Xor": 0}
_COMMUTATIVE_OPS = frozenset({"Add", "Mul", "And", "Or", "Xor"})
# A bigger weight is not worth loading and reading through on the chance that it is neutral.
_MOST_ELEMENTS = 2**16


@rule(*_NEUTRAL)
def remove_neutral_operand(b: Rewriter, node: Node) -> Outcome:
    """x * 1, x / 1, x ** 1, x + 0, x - 0, x and true, x or false -> x

    The constant must be exactly neutral: 1e-9 is not 0. In floats, the neutral elements are -0.0 for Add and 0.0 for
    Sub. The other zero turns -0.0 into 0.0, which a later division would show as the sign of an infinity.
    """
    left, right = b.inputs(node)
    for x, constant in [(left, right), (right, left)][: 2 if node.op in _COMMUTATIVE_OPS else 1]:
        if (data := _filled_with(b, constant, _NEUTRAL[node.op])) is None:
            continue
        if not broadcasts_into(data.shape, x.shape):
            return Declined(f"{constant.name!r} is {constant.type}, and may broadcast {x.name!r} to a larger shape")
        is_float_sum = node.op in ("Add", "Sub") and constant.dtype is not None and constant.dtype.is_float
        if is_float_sum and (np.signbit(data) != (node.op == "Add")).any():
            return Declined(f"{constant.name!r} is zero, but {node.name!r} turns -0.0 into 0.0")
        b.because(f"{constant.name!r} is exactly {data.flat[0]}, so {node.name!r} gives {x.name!r} unchanged.")
        return x
    return None


def _filled_with(b: Rewriter, value: Value, number: int) -> Array | None:
    tensor = weight_of(b, value)
    if tensor is None or tensor.missing or tensor.dtype is DType.STRING or not 0 < tensor.size <= _MOST_ELEMENTS:
        return None
    data = tensor.array
    return data if data.flat[0] == number and (data == number).all() else None


@rule("Neg", "Not")
def remove_double_negation(b: Rewriter, outer: Node) -> Outcome:
    """Neg(Neg(x)) -> x, and Not(Not(x)) -> x"""
    if (inner := b.producer(b.inputs(outer)[0], outer.op)) is None:
        return None
    b.because(f"{outer.name!r} undoes {inner.name!r}.")
    return b.inputs(inner)[0]
