"""The ops that ONNX Runtime's quantizers write, in the domain com.microsoft."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_broadcast, require
from compiler.backends.numpy.kernels.activations import leaky_relu, sigmoid
from compiler.backends.numpy.kernels.linear import matmul
from compiler.backends.numpy.kernels.quantized import (
    centered_product,
    dequantize_linear,
    dynamic_quantize_linear,
    quantize_linear,
    requantize,
)
from compiler.backends.numpy.kernels.reductions import average
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


def _like(x: Array, y: Array, scale: Array, zero_point: Array | None) -> Array:
    """`y`, quantized to the element type of `x`."""
    return quantize_linear(np.asarray(y), scale, np.zeros((), x.dtype) if zero_point is None else zero_point)


def _binary(ufunc: np.ufunc) -> Callable[..., Array]:
    def compute(
        a: Array,
        a_scale: Array,
        a_zero: Array | None,
        b: Array,
        b_scale: Array,
        b_zero: Array | None,
        y_scale: Array,
        y_zero: Array | None = None,
    ) -> Array:
        check_broadcast(a, b, a_scale)
        y = ufunc(dequantize_linear(a, a_scale, a_zero), dequantize_linear(b, b_scale, b_zero))
        return _like(a, y, y_scale, y_zero)

    return compute


kernel("com.microsoft::QLinearAdd")(_binary(np.add))
kernel("com.microsoft::QLinearMul")(_binary(np.multiply))


@kernel("com.microsoft::QLinearSigmoid")
def qlinear_sigmoid(x: Array, scale: Array, zero: Array | None, y_scale: Array, y_zero: Array | None = None) -> Array:
    return _like(x, sigmoid(dequantize_linear(x, scale, zero)), y_scale, y_zero)


@kernel("com.microsoft::QLinearLeakyRelu")
def qlinear_leaky_relu(
    x: Array, scale: Array, zero: Array | None, y_scale: Array, y_zero: Array | None = None, *, alpha: float = 0.01
) -> Array:
    return _like(x, leaky_relu(dequantize_linear(x, scale, zero), alpha=alpha), y_scale, y_zero)


@kernel("com.microsoft::QLinearGlobalAveragePool")
def qlinear_global_average_pool(
    x: Array, scale: Array, zero: Array, y_scale: Array, y_zero: Array, *, channels_last: int = 0
) -> Array:
    axes = range(1, x.ndim - 1) if channels_last else range(2, x.ndim)
    return _like(x, average(dequantize_linear(x, scale, zero), tuple(axes)), y_scale, y_zero)


@kernel("com.microsoft::QLinearConcat")
def qlinear_concat(y_scale: Array, y_zero: Array, *triples: Array, axis: int) -> Array:
    require(all(part is not None for part in triples), "each tensor needs its scale and zero point")
    parts = list(map(dequantize_linear, triples[::3], triples[1::3], triples[2::3]))
    return quantize_linear(np.concatenate(parts, axis), y_scale, y_zero)


@kernel("com.microsoft::QGemm")
def qgemm(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    c: Array | None = None,
    y_scale: Array | None = None,
    y_zero: Array | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    sums = centered_product(a.T if transA else a, b.T if transB else b, a_zero, b_zero) + (0 if c is None else c)
    if y_scale is None or y_zero is None:
        return sums.astype(np.float32) * (alpha * a_scale * b_scale)
    return requantize(sums, alpha * a_scale * b_scale / y_scale, y_zero)


@kernel("com.microsoft::MatMulIntegerToFloat", widens=True)
def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Array:
    y = centered_product(a, b, a_zero, b_zero).astype(np.float32) * (a_scale * b_scale)
    return y if bias is None else y + bias


@kernel("com.microsoft::DynamicQuantizeMatMul", widens=True)
def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero: Array | None = None, bias: Array | None = None
) -> Array:
    quantized, a_scale, a_zero = dynamic_quantize_linear(a)
    return matmul_integer_to_float(quantized, b, a_scale, b_scale, a_zero, b_zero, bias)


def _unpacked(packed: Array, rows: int, bits: int) -> Array:
    """Each byte holds its first value in the lowest bits."""
    values = packed.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return values.reshape(rows, -1).astype(np.float32)


@kernel("com.microsoft::MatMulNBits", widens=True)
def matmul_n_bits(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    g_idx: None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    accuracy_level: int = 0,  # the least precision that a runtime may compute in
    bits: Literal[2, 4, 8] = 4,
    block_size: int,
    weight_prepacked: Literal[0] = 0,
) -> Array:
    blocks = -(-K // block_size)
    zeros: Array | int = 2 ** (bits - 1)
    if zero_points is not None:
        zeros = _unpacked(zero_points, N, bits) if zero_points.dtype == np.uint8 else zero_points.reshape(N, blocks)
        zeros = zeros[:, :blocks, None]
    weights = (_unpacked(b, N, bits).reshape(N, blocks, block_size) - zeros) * scales.reshape(N, blocks, 1)
    y = matmul(a, weights.reshape(N, -1)[:, :K].T)
    return y if bias is None else y + bias
