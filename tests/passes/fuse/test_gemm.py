import pytest

from compiler.passes.fuse import fuse
from tests.support.rewrites import assert_declines, assert_ignores, assert_rewrites, graph_text, weight


@pytest.mark.parametrize("bias", ["f32[4]", "f32[n,1]", "f32[n,4]", "f32[]"])
def test_a_sum_is_fused_into_its_matmul(bias):
    inputs = f"%x: f32[n,3], %w: f32[3,4], %b: {bias}"
    before = graph_text(inputs, "%p = MatMul(%x, %w)", "%y = Add(%b, %p)")
    assert_rewrites(fuse, before, graph_text(inputs, "%y = Gemm(%x, %w, %b)"))


def test_a_gemm_without_a_sum_takes_one_and_drops_its_idle_beta():
    inputs = "%x: f32[2,3], %w: f32[4,3], %b: f32[4]"
    before = graph_text(inputs, "%p = Gemm(%x, %w) {alpha=2.0, beta=5.0, transB=1}", "%y = Add(%p, %b)")
    assert_rewrites(fuse, before, graph_text(inputs, "%y = Gemm(%x, %w, %b) {alpha=2.0, transB=1}"))


@pytest.mark.parametrize(
    ("inputs", "bias", "returns", "reason"),
    [
        ("%x: f32[2,2,3], %w: f32[3,4]", weight(4), "%y", "Gemm takes only matrices"),
        ("%x: i32[2,3], %w: i32[3,1]", "const i32[1] [1]", "%y", "only for floats"),
        ("%x: f32[n,3], %w: f32[3,4]", weight(2, 4), "%y", "may broadcast the product"),
        ("%x: f32[2,3], %w: f32[3,4]", weight(1, 1, 4), "%y", "may broadcast the product"),
        ("%x: f32[2,3], %w: f32[3,4]", weight(4), "%y, %p", "also needed without the sum"),
    ],
)
def test_declines(inputs, bias, returns, reason):
    lines = ["%p = MatMul(%x, %w)", f"%b = {bias}", "%y = Add(%p, %b)"]
    assert_declines(fuse, graph_text(inputs, *lines, returns=returns), reason)


@pytest.mark.parametrize(
    ("x", "lines"),
    [
        ("f32[2,3,3]", ["%p = MatMul(%x, %x)", "%y = Add(%p, %x)"]),
        ("f32[3,3]", ["%p = MatMul(%x, %x)", "%y = Add(%p, %p)"]),
        ("f32[3,3]", ["%p = Gemm(%x, %x, %x)", "%y = Add(%p, %x)"]),
    ],
)
def test_ignores(x, lines):
    assert_ignores(fuse, graph_text(f"%x: {x}", *lines))
