"""Moves what follows a convolution, channel by channel, into its weights and bias."""

from dataclasses import dataclass

import numpy as np

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.ir.tensor import Array
from compiler.ir.types import TensorType
from compiler.passes.operands import broadcasts_into, integers, is_shared, normalized_axes, weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule


@rule("BatchNormalization")
def fuse_batch_norm_into_conv(b: Rewriter, norm: Node) -> Outcome:
    """BatchNormalization(Conv(x, w, bias)) -> Conv(x, w * factor, (bias - mean) * factor + shift)

    Here factor = scale / sqrt(variance + epsilon), one for each output channel.
    """
    result, *statistics = b.inputs(norm)
    if (conv := _Convolution.behind(b, result)) is None:
        return None
    if norm.attrs.get("training_mode"):
        return Declined(f"{norm.name!r} is in training mode, so it uses the statistics of each batch")
    if any(value.shape != (conv.channels,) for value in statistics):
        return Declined(f"{norm.name!r} is not known to have one value for each channel of {conv.node.name!r}")
    scale, shift, mean, variance = (_data(b, value) for value in statistics)
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + b.attrs(norm)["epsilon"])
        shift = shift - mean * factor
    b.because(f"{norm.name!r} scales and shifts each of the {conv.channels} channels of {conv.node.name!r}.")
    return conv.followed_by(factor, shift)


@rule("Add", "Sub")
def fuse_bias_into_conv(b: Rewriter, node: Node) -> Outcome:
    """Add(Conv(x, w, bias), c) -> Conv(x, w, bias + c), where c varies only along the channels."""
    if (found := _conv_and_constant(b, node)) is None:
        return None
    conv, constant = found
    shift = conv.per_channel(constant)
    b.because(f"{node.name!r} shifts each channel of {conv.node.name!r} by {constant.name!r}, as its bias can.")
    return conv.followed_by(None, shift if node.op == "Add" else -shift)


@rule("Mul", "Div")
def fuse_scale_into_conv(b: Rewriter, node: Node) -> Outcome:
    """Mul(Conv(x, w, bias), c) -> Conv(x, w * c, bias * c), where c varies only along the channels."""
    if (found := _conv_and_constant(b, node)) is None:
        return None
    conv, constant = found
    with np.errstate(all="ignore"):
        factor = conv.per_channel(constant) ** (1 if node.op == "Mul" else -1)
    b.because(f"{node.name!r} scales each channel of {conv.node.name!r} by {constant.name!r}, as its weights can.")
    return conv.followed_by(factor, None)


@dataclass(frozen=True)
class _Convolution:
    """A Conv or ConvTranspose. Its methods raise Unsupported, which declines the rule that called them."""

    b: Rewriter
    node: Node
    kernel_shape: tuple[int, ...]
    # TensorFlow writes a 1-D convolution as a 2-D one, and squeezes the spare axis away before it adds the bias.
    squeeze: Node | None
    rank: int

    @staticmethod
    def behind(b: Rewriter, result: Value) -> "_Convolution | None":
        squeeze = b.producer(result, "Squeeze")
        if (node := b.producer(b.inputs(squeeze)[0] if squeeze else result, "Conv", "ConvTranspose")) is None:
            return None
        kernel, groups = b.inputs(node)[1], b.attrs(node)["group"]
        shape = TensorType(shape=kernel.shape).static_shape
        if shape is None:
            raise Unsupported(f"the shape of the kernel {kernel.name!r} is not known")
        dropped = normalized_axes(integers(b, b.optional(squeeze, 1)) or None, len(shape)) if squeeze else []
        is_valid = len(shape) > 2 and 0 not in shape and groups > 0 and shape[0] % groups == 0
        if not is_valid or dropped is None or min(dropped, default=2) < 2:
            return None
        return _Convolution(b, node, shape, squeeze, len(shape) - len(dropped))

    @property
    def channels(self) -> int:
        if self.node.op == "Conv":
            return self.kernel_shape[0]
        return self.kernel_shape[1] * int(self.b.attrs(self.node)["group"])

    def per_channel(self, constant: Value) -> Array:
        """The constant's value for each channel. Broadcasting aligns from the right, so a vector is per column."""
        channel_shape = (1, self.channels, *[1] * (self.rank - 2))
        if not broadcasts_into(constant.shape, channel_shape):
            raise Unsupported(f"{constant.name!r} is {constant.type}, so it does not lie along the channels (axis 1)")
        return _data(self.b, constant).ravel()

    def followed_by(self, factor: Array | None, shift: Array | None) -> Value:
        """The convolution that gives `result * factor + shift`. Each has one value, or one for each channel."""
        b, node = self.b, self.node
        x, kernel, bias = b.inputs(node)[0], b.inputs(node)[1], b.optional(node, 2)
        if any(is_shared(b.value(step.outputs[0])) for step in (node, self.squeeze) if step):
            raise Unsupported(f"the result of {node.name!r} is also needed as it is")
        if bias is not None and bias.shape != (self.channels,):
            raise Unsupported(f"the bias {bias.name!r} is not known to have one value for each channel")
        if factor is not None and kernel.dtype not in (DType.FLOAT, DType.DOUBLE):
            raise Unsupported(f"scaling {kernel.name!r} would round it again, and {kernel.dtype} has too few digits")
        b.budget.spend(8 * self.channels)
        with np.errstate(all="ignore"):
            if bias is not None or shift is not None:
                offsets = np.zeros(self.channels) if bias is None else _data(b, bias)
                offsets = offsets * (1 if factor is None else factor) + (0 if shift is None else shift)
                bias = self._weight(offsets, _fused_name(bias) if bias else f"{node.name}_bias")
            if factor is not None:
                kernel = self._weight(self._scaled(_data(b, kernel), factor), _fused_name(kernel))
        result = b.op(node.op, x, kernel, bias, **node.attrs)
        return b.op("Squeeze", result, b.inputs(self.squeeze)[1]) if self.squeeze else result

    def _scaled(self, kernel: Array, factor: Array) -> Array:
        factor = np.broadcast_to(factor, self.channels)
        if self.node.op == "Conv":
            return (kernel.reshape(self.channels, -1) * factor[:, None]).reshape(kernel.shape)
        # Its kernel is [input channels, output channels of one group, ...].
        groups, outputs = self.b.attrs(self.node)["group"], kernel.shape[1]
        grouped = kernel.reshape(groups, len(kernel) // groups, outputs, -1)
        return (grouped * factor.reshape(groups, 1, outputs, 1)).reshape(kernel.shape)

    def _weight(self, data: Array, name: str) -> Value:
        weight = self.b.constant(data, self.b.inputs(self.node)[1].dtype, name)
        if not np.isfinite(self.b.graph.constants[weight.id].array).all():
            raise Unsupported(f"the new weights of {self.node.name!r} would hold an infinity or NaN")
        return weight


def _conv_and_constant(b: Rewriter, node: Node) -> tuple[_Convolution, Value] | None:
    left, right = b.inputs(node)
    for result, constant in [(left, right), (right, left)][: 2 if node.op in ("Add", "Mul") else 1]:
        if weight_of(b, constant) is not None and (conv := _Convolution.behind(b, result)) is not None:
            return conv, constant
    return None


def _fused_name(weight: Value) -> str:
    return f"{weight.name.partition('_fused')[0]}_fused"


def _data(b: Rewriter, value: Value) -> Array:
    """In double precision, so that a new weight is rounded only once."""
    tensor = weight_of(b, value)
    if tensor is None or not tensor.dtype.is_float:
        raise Unsupported(f"{value.name!r} is not a weight of floats")
    b.budget.spend(tensor.nbytes)
    return tensor.array.astype(np.float64)
