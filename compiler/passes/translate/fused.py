"""The ops that Grappler, TensorFlow's optimizer, fuses. They are taken apart, and later passes fuse them anew."""

from collections.abc import Callable, Sequence
from functools import partial

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate import unary
from compiler.passes.translate.activations import bias_add, relu6
from compiler.passes.translate.convolution import conv, depthwise_conv
from compiler.passes.translate.matrices import mat_mul
from compiler.passes.translate.normalization import batch_norm
from compiler.passes.translate.operands import cast, chosen, dtype_of, require
from compiler.passes.translate.padding import mirror_pad
from compiler.passes.translate.resize import resize_bilinear
from compiler.passes.translate.translator import Ints, Results, translates

Names = tuple[str, ...]


def _plain(op: str, b: Rewriter, x: Value, **attrs: str) -> Value:
    return b.node(op, [x], attrs)[0]


_FUNCTIONS: dict[str, Callable[[Rewriter, Value], Value]] = {
    **{op: partial(_plain, op) for op in (*unary.SAME_IN_ONNX, "Identity", "Relu", "Elu", "Selu", "Softplus")},
    "Relu6": relu6,
    "GeluExact": partial(_plain, "Gelu"),
    "GeluApproximate": partial(_plain, "Gelu", approximate="tanh"),
    "_FusedHardSwish": partial(_plain, "HardSwish"),
    "_MklSwish": lambda b, x: x * b.op("Sigmoid", x),
    "Square": unary.square,
    "Rsqrt": unary.rsqrt,
    "Log1p": unary.log1p,
    "Expm1": unary.expm1,
    **dict.fromkeys(("Reciprocal", "Inv"), unary.reciprocal),
    **dict.fromkeys(("Round", "Rint"), unary.round_to_even),
}
_OPERAND_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}


def _followed_by(
    b: Rewriter, y: Value, ops: Names, operands: Sequence[Value], data_format: str, epsilon: float, alpha: float
) -> Value:
    """Each op in turn takes the result so far, and the next of the operands."""
    needed = sum(_OPERAND_COUNTS.get(op, 0) for op in ops)
    require(needed == len(operands), f"its fused_ops {list(ops)} take {needed} operands, but it has {len(operands)}")
    rest = iter(operands)
    for op in ops:
        if op == "BiasAdd":
            y = bias_add(b, y, next(rest), data_format=data_format)
        elif op == "Add":
            y += next(rest)
        elif op == "FusedBatchNorm":
            statistics = next(rest), next(rest), next(rest), next(rest)
            y = batch_norm(b, y, *statistics, epsilon=epsilon, data_format=data_format, is_training=False)[0]
        elif op == "LeakyRelu":
            y = b.op("LeakyRelu", y, alpha=alpha)
        elif op in _FUNCTIONS:
            y = _FUNCTIONS[op](b, y)
        else:
            raise Unsupported(f"its fused op {op!r} has no translation")
    return y


@translates("_FusedMatMul")
def fused_mat_mul(
    b: Rewriter,
    x: Value,
    y: Value,
    operands: list[Value],
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Names = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Value:
    """A MatMul, and then each of the fused ops."""
    product = mat_mul(b, x, y, transpose_a=transpose_a, transpose_b=transpose_b)
    return _followed_by(b, product, fused_ops, operands, "NHWC", epsilon, leakyrelu_alpha)


@translates("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative", ignores=["num_args"])
def fused_conv(
    b: Rewriter,
    x: Value,
    filters: Value,
    operands: list[Value],
    host_operands: Sequence[Value] = (),
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    padding_list: Ints = (),
    data_format: str = "NHWC",
    filter_format: str = "HWIO",
    dilations: Ints = (),
    fused_ops: Names = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Value:
    """A convolution, and then each of the fused ops."""
    if host_operands or padding_list or filter_format != "HWIO" or not dtype_of(b.value(b.root.inputs[0])).is_float:
        raise Unsupported("it is in a form that only one kind of device knows")
    convolve = depthwise_conv if "Depthwise" in b.root.op_type else conv
    y = convolve(
        b,
        x,
        filters,
        strides=strides,
        padding=padding,
        explicit_paddings=explicit_paddings,
        data_format=data_format,
        dilations=dilations,
    )
    return _followed_by(b, y, fused_ops, operands, data_format, epsilon, leakyrelu_alpha)


@translates("_FusedBatchNormEx", precise=True)
def fused_batch_norm_ex(
    b: Rewriter,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    side_inputs: list[Value],
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    activation_mode: str = "Identity",
    data_format: str = "NHWC",
    is_training: bool = True,
) -> Results:
    """A batch norm, plus any side input, and then the activation."""
    y, new_mean, new_variance, *_ = batch_norm(
        b,
        x,
        scale,
        offset,
        mean,
        variance,
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    total = sum(side_inputs, y)
    rectifies = chosen("activation_mode", activation_mode, {"Identity": False, "Relu": True})
    return b.op("Relu", total) if rectifies else total, new_mean, new_variance


@translates("_UnaryOpsComposition")
def unary_composition(b: Rewriter, x: Value, *, op_names: Names) -> Value:
    """Each of the functions in turn."""
    for name in op_names:
        x = chosen("function", name, _FUNCTIONS)(b, x)
    return x


@translates("FusedPadConv2D")
def fused_pad_conv(
    b: Rewriter, x: Value, paddings: Value, filters: Value, *, mode: str, strides: Ints, padding: str
) -> Value:
    """A mirror pad, and then a convolution."""
    return conv(b, mirror_pad(b, x, paddings, mode=mode), filters, strides=strides, padding=padding)


@translates("FusedResizeAndPadConv2D")
def fused_resize_and_pad_conv(
    b: Rewriter,
    x: Value,
    size: Value,
    paddings: Value,
    filters: Value,
    *,
    mode: str,
    strides: Ints,
    padding: str,
    resize_align_corners: bool = False,
) -> Value:
    """A bilinear resize, a mirror pad, and then a convolution."""
    resized = cast(b, resize_bilinear(b, x, size, align_corners=resize_align_corners), dtype_of(x))
    return fused_pad_conv(b, resized, paddings, filters, mode=mode, strides=strides, padding=padding)
