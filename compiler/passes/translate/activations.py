"""Biases, activations and losses, with their gradients."""

from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, chosen, dtype_of, int64, rank_of, require_float
from compiler.passes.translate.sizes import along, arange, size_of
from compiler.passes.translate.translator import Results, translates
from compiler.passes.translate.windows import CHANNELS_LAST

SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772


@translates("BiasAdd", "BiasAddV1")
def bias_add(b: Rewriter, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    """Adds a number to each channel."""
    if not chosen("data_format", data_format, CHANNELS_LAST):
        bias = along(b, bias, rank_of(x) - 2)
    return x + bias


@translates("BiasAddGrad", precise=True)
def bias_add_grad(b: Rewriter, gradient: Value, *, data_format: str = "NHWC") -> Value:
    """Sums over every axis but the channels."""
    rank = rank_of(gradient)
    channels = rank - 1 if chosen("data_format", data_format, CHANNELS_LAST) else 1
    return b.op("ReduceSum", gradient, [axis for axis in range(rank) if axis != channels], keepdims=0)


@translates("Relu", "Elu", "Selu", "Softplus", "Softsign", "Softmax", "LogSoftmax")
def same_activation(b: Rewriter, x: Value) -> Value:
    """ONNX has the same activation, with the same defaults."""
    return b.op(b.root.op_type, x)


@translates("Relu6")
def relu6(b: Rewriter, x: Value) -> Value:
    """Clip(x, 0, 6)"""
    return b.op("Clip", x, 0, 6)


@translates("LeakyRelu")
def leaky_relu(b: Rewriter, x: Value, *, alpha: float = 0.2) -> Value:
    """ONNX has the same activation, with another default slope."""
    return b.op("LeakyRelu", x, alpha=alpha)


@translates("ReluGrad")
def relu_grad(b: Rewriter, gradient: Value, x: Value) -> Value:
    """The gradient where x > 0, and else 0."""
    return gradient * cast(b, b.op("Greater", x, 0), dtype_of(x))


@translates("Relu6Grad")
def relu6_grad(b: Rewriter, gradient: Value, x: Value) -> Value:
    """The gradient where 0 < x < 6, and else 0."""
    return gradient * cast(b, b.op("And", b.op("Greater", x, 0), b.op("Less", x, 6)), dtype_of(x))


@translates("LeakyReluGrad")
def leaky_relu_grad(b: Rewriter, gradient: Value, x: Value, *, alpha: float = 0.2) -> Value:
    """The gradient where x > 0, and else alpha times it."""
    require_float(x)
    return b.op("Where", b.op("Greater", x, 0), gradient, gradient * alpha)


@translates("EluGrad")
def elu_grad(b: Rewriter, gradient: Value, y: Value) -> Value:
    """The slope is y + 1 where the output y is negative, and else 1."""
    return b.op("Where", b.op("Less", y, 0), gradient * (y + 1), gradient)


@translates("SeluGrad")
def selu_grad(b: Rewriter, gradient: Value, y: Value) -> Value:
    """The slope is y + scale * alpha where the output y is negative, and else the scale."""
    return gradient * b.op("Where", b.op("Less", y, 0), y + SELU_SCALE * SELU_ALPHA, SELU_SCALE)


@translates("SoftplusGrad", precise=True)
def softplus_grad(b: Rewriter, gradient: Value, x: Value) -> Value:
    """gradient / (1 + exp(-x))"""
    return gradient / (b.op("Exp", -x) + 1)


@translates("SoftsignGrad", precise=True)
def softsign_grad(b: Rewriter, gradient: Value, x: Value) -> Value:
    """gradient / (1 + |x|)²"""
    base = b.op("Abs", x) + 1
    return gradient / (base * base)


@translates("SigmoidGrad")
def sigmoid_grad(b: Rewriter, y: Value, gradient: Value) -> Value:
    """gradient * y * (1 - y)"""
    return gradient * y * (1 - y)


@translates("TanhGrad")
def tanh_grad(b: Rewriter, y: Value, gradient: Value) -> Value:
    """gradient * (1 - y²)"""
    return gradient * (1 - y * y)


@translates("SqrtGrad")
def sqrt_grad(b: Rewriter, y: Value, gradient: Value) -> Value:
    """gradient / (2 * y)"""
    return gradient * 0.5 / y


@translates("RsqrtGrad")
def rsqrt_grad(b: Rewriter, y: Value, gradient: Value) -> Value:
    """-gradient * y³ / 2"""
    return gradient * y * -0.5 * (y * y)


@translates("ReciprocalGrad", "InvGrad")
def reciprocal_grad(b: Rewriter, y: Value, gradient: Value) -> Value:
    """-gradient * y²"""
    return -gradient * y * y


@translates("L2Loss", precise=True)
def l2_loss(b: Rewriter, x: Value) -> Value:
    """sum(x²) / 2"""
    return b.op("ReduceSum", x * x, keepdims=0) * 0.5


@translates("SoftmaxCrossEntropyWithLogits", precise=True)
def cross_entropy(b: Rewriter, logits: Value, labels: Value) -> Results:
    """Each row's loss is -sum(labels * log_softmax(logits)). Its gradient is softmax(logits) - labels."""
    if logits.shape is None or logits.shape != labels.shape:
        logits = b.op("Expand", logits, b.op("Shape", labels))
    loss = -b.op("ReduceSum", labels * b.op("LogSoftmax", logits), [-1], keepdims=0)
    return loss, b.op("Softmax", logits) - labels


@translates("SparseSoftmaxCrossEntropyWithLogits", precise=True)
def sparse_cross_entropy(b: Rewriter, logits: Value, labels: Value) -> Results:
    """Each row's loss is -log_softmax(logits) at its label. Its gradient is softmax(logits) - one_hot(labels)."""
    column = along(b, int64(b, labels), 1)
    loss = -b.op("Squeeze", b.op("GatherElements", b.op("LogSoftmax", logits), column, axis=1), [1])
    one_hot = cast(b, b.op("Equal", column, arange(b, size_of(b, logits, 1))), dtype_of(logits))
    return loss, b.op("Softmax", logits) - one_hot
