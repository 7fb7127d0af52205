"""The fused ops that ONNX Runtime's optimizers write, in the domain com.microsoft."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import axis_of, check_size, require
from compiler.backends.numpy.kernels.activations import NAMED_ACTIVATIONS, gelu, over_trailing_axes, softmax
from compiler.backends.numpy.kernels.convolution import conv
from compiler.backends.numpy.kernels.linear import gemm, matmul
from compiler.backends.numpy.kernels.normalization import rms_normalization, standardize
from compiler.backends.numpy.kernels.windows import AutoPad
from compiler.backends.numpy.registry import kernel
from compiler.ir.node import ABSENT, Node
from compiler.ir.tensor import Array


def _plus(x: Array, addend: Array | None) -> Array:
    return x if addend is None else x + addend


@kernel("com.microsoft::BiasGelu", widens=True)
def bias_gelu(x: Array, bias: Array) -> Array:
    return gelu(x + bias)


@kernel("com.microsoft::FastGelu", widens=True)
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return gelu(_plus(x, bias), approximate="tanh")


@kernel("com.microsoft::BiasSoftmax", widens=True)
def bias_softmax(x: Array, bias: Array, *, axis: int = 1, is_inner_broadcast: int) -> Array:
    """The rows of the bias repeat one by one for an inner broadcast, and as a whole for an outer one."""
    trailing = x.shape[axis_of(axis, x.ndim) :]
    rows = bias.reshape(-1, 1, *trailing) if is_inner_broadcast else bias.reshape(1, -1, *trailing)
    grouped = x.reshape(len(rows), -1, *trailing) if is_inner_broadcast else x.reshape(-1, *rows.shape[1:])
    return over_trailing_axes(softmax)(grouped + rows, axis=2).reshape(x.shape)


def _activated(x: Array, name: str, parameters: Sequence[float | None]) -> Array:
    if name == "Clip":
        low, high = parameters
        return np.clip(x, low, high)
    function, names = NAMED_ACTIVATIONS[name.lower()]
    return function(x, **{key: value for key, value in zip(names, parameters, strict=False) if value is not None})


@kernel("com.microsoft::FusedGemm", widens=True)
def fused_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    activation: Literal[
        "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"
    ],
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    product = gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return _activated(product, activation, (activation_alpha, activation_beta))


@kernel("com.microsoft::FusedConv", widens=True)
def fused_conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    addend: Array | None = None,
    *,
    activation: Literal["", "Clip", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh"] = "",
    activation_params: Sequence[float] = (),
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Array:
    y = conv(
        x,
        w,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return _activated(_plus(y, addend), activation, activation_params) if activation else _plus(y, addend)


def _operand(x: Array, transposed: int, batch_transposed: int) -> Array:
    x = np.moveaxis(x, 0, -2) if batch_transposed else x
    return x.mT if transposed and x.ndim > 1 else x


@kernel("com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul", widens=True)
def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Array:
    return alpha * matmul(_operand(a, transA, transBatchA), _operand(b, transB, transBatchB))


def _gives_statistics(node: Node) -> str | None:
    return "its kernel gives no mean or variance" if any(value != ABSENT for value in node.outputs[1:3]) else None


# SkipLayerNormalization has no kernel here, and so goes to ONNX Runtime. That runtime's kernel is the op's only
# definition, and where a row's mean dwarfs its spread, the kernel's rounding shows: exact arithmetic is 1e-3 away.
@kernel("com.microsoft::SkipSimplifiedLayerNormalization", widens=True, refuses=_gives_statistics)
def skip_simplified_layer_normalization(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float = 1e-12
) -> tuple[Array, None, None, Array]:
    total = _plus(x + skip, bias)
    return rms_normalization(total, gamma, epsilon=epsilon), None, None, total


@kernel("com.microsoft::EmbedLayerNormalization", widens=True)
def embed_layer_normalization(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None = None,
    position_ids: Array | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: Literal[0, 1] = 1,  # 0 says that the second output is not used
) -> tuple[Array, Array, Array]:
    def embedded(table: Array, indices: Array) -> Array:
        require((indices >= 0).all(), "an id is negative")
        return table[indices]

    batch, length = ids.shape
    check_size((batch, length, words.shape[1]), words.dtype)
    total = embedded(words, ids) + embedded(positions, np.arange(length) if position_ids is None else position_ids)
    if segments is not None and segment_ids is not None:
        total = total + embedded(segments, segment_ids)
    counts = np.zeros(batch) if mask is None else (mask == 1).sum(1)
    return standardize(total, (-1,), epsilon)[0] * gamma + beta, counts.astype(np.int32), total
