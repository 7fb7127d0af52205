import math

import numpy as np
import pytest

import passlens
from compiler.passes.fuse import fuse
from tests.support.rewrites import assert_declines, assert_ignores, assert_rewrites, folded, graph_text

ROOT_2, SLOPE = math.sqrt(2), math.sqrt(2 / math.pi)


def erf(x):
    return x.builder.op("Erf", x)


def tanh(x):
    return x.builder.op("Tanh", x)


def cube(x, exponent=3):
    return x.builder.op("Pow", x, exponent)


def built(formula, x="f32[2,8]"):
    b = passlens.Builder()
    return folded(b.finish(y=formula(b.input("x", x))))


ERF_FORMS = {
    "pytorch": lambda x: x * (erf(x / ROOT_2) + 1) * 0.5,
    "transformers": lambda x: x * 0.5 * (1 + erf(x / ROOT_2)),
    "bert": lambda x: x * (0.5 * (1 + erf(x * (1 / ROOT_2)))),
    "jax": lambda x: x * (erf(x / ROOT_2) + 1) / 2,
    "erfc": lambda x: 0.5 * x * (1 - erf(-x * math.sqrt(0.5))),
}
TANH_FORMS = {
    "gpt2": lambda x: 0.5 * x * (1 + tanh(SLOPE * (x + 0.044715 * cube(x)))),
    "pytorch": lambda x: 0.5 * (x * (1 + tanh(SLOPE * (x + 0.044715 * (x * (x * x)))))),
    "fast": lambda x: 0.5 * x * (1 + tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))),
    "root in the graph": lambda x: 0.5 * x * (1 + tanh(np.sqrt(np.float32(2 / math.pi)) * (x + 0.044715 * cube(x)))),
}


@pytest.mark.parametrize("x", ["f32[2,8]", "f16[2,8]"])
@pytest.mark.parametrize("form", ERF_FORMS)
def test_the_erf_forms_fuse(form, x):
    assert_rewrites(fuse, built(ERF_FORMS[form], x), graph_text(f"%x: {x}", "%y = Gelu(%x)"))


@pytest.mark.parametrize("form", TANH_FORMS)
def test_the_tanh_forms_fuse(form):
    assert_rewrites(fuse, built(TANH_FORMS[form]), graph_text("%x: f32[2,8]", '%y = Gelu(%x) {approximate="tanh"}'))


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (lambda x: x * 0.5 * (1 + erf(x / 1.41421)), "is 1.41421, and the formula needs exactly 1.4142135"),
        (lambda x: x * 0.5 * (1 + erf(x * ROOT_2)), "needs exactly 0.70710677"),
        (lambda x: x * 0.25 * (1 + erf(x / ROOT_2)), "needs exactly 0.5"),
        (lambda x: x * 0.5 * (2 + erf(x / ROOT_2)), "needs exactly 1.0"),
        (lambda x: x * [[[0.5]]] * (1 + erf(x / ROOT_2)), "needs one number"),
        (lambda x: 0.5 * x * (1 + tanh(SLOPE * (x + 0.0447 * cube(x)))), "needs exactly 0.044715"),
        (lambda x: 0.5 * x * (1 + tanh(SLOPE * (x + 0.044715 * cube(x, 2)))), "needs exactly 3"),
        (lambda x: x * 0.5 * (1 + (inner := erf(x / ROOT_2))) + inner, "'Erf' is also needed"),
    ],
)
def test_declines(formula, reason):
    assert_declines(fuse, built(formula), reason)


def test_double_precision_stays():
    assert_declines(fuse, built(TANH_FORMS["gpt2"], "f64[4]"), "single-precision constants")


@pytest.mark.parametrize(
    "formula", [lambda x: -x * 0.5 * (1 + erf(x / ROOT_2)), lambda x: x * 0.5 * (1 - erf(x / ROOT_2))]
)
def test_other_formulas_are_ignored(formula):
    assert_ignores(fuse, built(formula))
