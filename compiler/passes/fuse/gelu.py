"""GELU, which exporters spell out for opsets before 20."""

import math

import numpy as np

from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.passes.fuse.scalars import Roundings, exactly, wrong_scalar
from compiler.passes.patterns import Constant, Op, Pattern, Variable
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule

_X = Variable("x")
_ONE, _CUBIC, _SLOPE = Constant("1"), Constant("0.044715"), Constant("sqrt(2/pi)")


def _gated(gate: Pattern) -> Pattern:
    return (_X * Constant("0.5") * gate) | (_X * gate / Constant("2")) | (_X * (gate / Constant("2")))


def _over_root_two(x: Pattern) -> Pattern:
    return (x / Constant("sqrt(2)")) | (x * Constant("sqrt(1/2)"))


# TensorFlow and JAX write the gate as erfc(-x / sqrt(2)), and erfc is 1 - erf.
_ERF_FORM = _gated((_ONE + Op("Erf", _over_root_two(_X))) | (_ONE - Op("Erf", _over_root_two(-_X))))
_CUBIC_TERM = (_CUBIC * Op("Pow", _X, Constant("3"))) | (_CUBIC * _X * _X * _X)
_POLYNOMIAL = (_SLOPE * (_X + _CUBIC_TERM)) | (_SLOPE * _X * (Constant("inner 1") + _CUBIC * _X * _X))
_TANH_FORM = _gated(_ONE + Op("Tanh", _POLYNOMIAL))


def _root_of(square: float) -> Roundings:
    """A model computes a root in Python and rounds it, or rounds first and computes it in the graph."""
    return lambda rounded: [rounded(math.sqrt(square)), np.sqrt(rounded(square)), 1 / np.sqrt(rounded(1 / square))]


_NUMBERS = {
    "0.5": exactly(0.5),
    "1": exactly(1),
    "inner 1": exactly(1),
    "2": exactly(2),
    "3": exactly(3),
    "0.044715": exactly(0.044715),
    "sqrt(2)": _root_of(2),
    "sqrt(1/2)": _root_of(1 / 2),
    "sqrt(2/pi)": _root_of(2 / math.pi),
}


@rule("Mul", "Div")
def fuse_erf_gelu(b: Rewriter, root: Node) -> Outcome:
    """x * 0.5 * (1 + Erf(x / sqrt(2))) -> Gelu(x)

    The factors may come in any order. Each constant must be the formula's own, rounded to the dtype.
    """
    return _fuse(b, root, _ERF_FORM, approximate=None)


@rule("Mul", "Div")
def fuse_tanh_gelu(b: Rewriter, root: Node) -> Outcome:
    """x * 0.5 * (1 + Tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))) -> Gelu(x, approximate="tanh")

    The factors may come in any order, and x may be factored out of the sum. Each constant must be the formula's own,
    rounded to the dtype.
    """
    return _fuse(b, root, _TANH_FORM, approximate="tanh")


def _fuse(b: Rewriter, root: Node, form: Pattern, approximate: str | None) -> Outcome:
    if (match := form.find(b, root)) is None:
        return None
    x = match.values["x"]
    if x.dtype not in (DType.FLOAT, DType.FLOAT16, DType.BFLOAT16):
        return Declined(f"{x.name!r} is {x.type}, and ONNX defines Gelu with single-precision constants")
    if reason := wrong_scalar(b, match, _NUMBERS):
        return Declined(reason)
    if shared := match.needed_elsewhere(b):
        return Declined(f"{shared.name!r} is also needed outside the GELU")
    count = len({node.id for node in match.nodes})
    b.because(f"{count} nodes, ending at {root.name!r}, compute the {approximate or 'erf'} form of GELU of {x.name!r}.")
    return b.op("Gelu", x, approximate=approximate)
