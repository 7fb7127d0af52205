import numpy as np
import pytest

from tests.backends.numpy.one_node import assert_agrees, f32, floats, grid, integers


def bytes_of(*shape, dtype=np.uint8, seed=0):
    return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype, seed=seed)


def scales(*shape):
    return np.abs(floats(*shape)) / 50 + np.float32(0.01)


def quantized(*shape, dtype=np.uint8, seed=0):
    """A tensor with its scale and zero point."""
    return bytes_of(*shape, dtype=dtype, seed=seed), f32(0.0213 + seed / 77), bytes_of(dtype=dtype, seed=seed)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize(("shape", "attrs"), [((), {}), ((5,), {"axis": -1}), ((4, 3), {"axis": 1, "block_size": 2})])
def test_quantize_and_dequantize(dtype, shape, attrs):
    parameters = scales(*shape), bytes_of(*shape, dtype=dtype)
    assert_agrees("QuantizeLinear", floats(4, 5) * 3, *parameters, **attrs)
    assert_agrees("DequantizeLinear", bytes_of(4, 5, dtype=dtype), *parameters, **attrs)


def test_quantizing_rounds_to_even_and_saturates_beyond_32_bits():
    assert_agrees("QuantizeLinear", f32([0.5, 1.5, 2.5, 1e12, -1e12, np.inf]), f32(1))


@pytest.mark.parametrize("x", [floats(20), np.abs(floats(20)), -np.abs(floats(20)), np.zeros(3, np.float32)])
def test_dynamic_quantization(x):
    assert_agrees("DynamicQuantizeLinear", x, outputs=3)


def test_integer_products():
    assert_agrees("MatMulInteger", bytes_of(2, 3, 40), bytes_of(40, 5), np.uint8(7), bytes_of(5))
    assert_agrees("QLinearMatMul", *quantized(3, 9), bytes_of(9, 5), scales(5), bytes_of(5), f32(0.3), np.uint8(99))
    window = {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": 2}
    assert_agrees("ConvInteger", bytes_of(1, 4, 6, 6), bytes_of(6, 2, 3, 3), np.uint8(9), np.uint8(100), **window)
    weights = bytes_of(6, 2, 3, 3), scales(6), np.full(6, 128, np.uint8)
    bias = integers(6, low=-999, high=999, dtype=np.int32)
    assert_agrees("QLinearConv", *quantized(1, 4, 6, 6), *weights, f32(0.3), np.uint8(99), bias, **window)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_microsoft_ops_on_quantized_tensors(dtype):
    x, other, result = (
        quantized(2, 3, 4, 5, dtype=dtype),
        quantized(2, 3, 4, 5, dtype=dtype, seed=1),
        (f32(0.0771), dtype(3)),
    )
    for op in ("QLinearAdd", "QLinearMul"):
        assert_agrees(f"com.microsoft::{op}", *x, *other, *result)
    for op in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"):
        assert_agrees(f"com.microsoft::{op}", *x, *result)
    assert_agrees("com.microsoft::QLinearGlobalAveragePool", *x, *result, channels_last=1)
    assert_agrees("com.microsoft::QLinearConcat", *result, *x, *other, axis=1)
    assert_agrees("com.microsoft::QuantizeLinear", floats(9), *result)
    assert_agrees("com.microsoft::DequantizeLinear", *x)


def test_microsoft_integer_products():
    a, a_scale, a_zero = quantized(4, 4)
    b, b_scale, b_zero = bytes_of(4, 4, seed=1), scales(4), bytes_of(4)
    assert_agrees("com.microsoft::MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, floats(4))
    assert_agrees("com.microsoft::DynamicQuantizeMatMul", floats(2, 3, 4), b, b_scale, b_zero, floats(4))
    for attrs in grid(transA=[0, 1], transB=[0, 1], alpha=[0.7]):
        operands = a, a_scale, a_zero, b, b_scale, b_zero, integers(4, dtype=np.int32)
        assert_agrees("com.microsoft::QGemm", *operands, **attrs)
        assert_agrees("com.microsoft::QGemm", *operands, f32(0.3), np.uint8(99), **attrs)


@pytest.mark.parametrize("bits", [4, 8])
def test_weights_of_a_few_bits(bits):
    weights = bytes_of(5, 3, 16 * bits // 8), scales(5, 3)
    for zero_points in (None, bytes_of(5, -(-3 * bits // 8))):
        inputs = floats(2, 3, 40), *weights, zero_points, None, floats(5)
        assert_agrees("com.microsoft::MatMulNBits", *inputs, K=40, N=5, bits=bits, block_size=16)
