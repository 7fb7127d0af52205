"""Batch norms and local response normalization."""

from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, dtype_of, like, require
from compiler.passes.translate.sizes import along, product, scalar, size_of
from compiler.passes.translate.translator import translates
from compiler.passes.translate.windows import NHWC, Layout


@translates("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", precise=True)
def batch_norm(
    b: Rewriter,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Value, Value, Value, Value | None, Value | None, Value | None]:
    """ONNX's BatchNormalization, channels first. In training, its statistics are those of the batch itself.

    The last three outputs serve its gradient: in training the batch's mean and variance, and one that nothing reads.
    """
    layout = Layout.of(data_format)
    source = layout.to_onnx(b, x)
    unread = mean if _feeds_only_gradients(b, 5) else None
    if not is_training:
        y = b.op("BatchNormalization", source, scale, offset, mean, variance, epsilon=epsilon)
        return layout.from_onnx(b, y), mean, variance, None, None, unread
    axes = [0, *range(2, layout.rank)]
    batch_mean = b.op("ReduceMean", source, axes, keepdims=0)
    centered = source - along(b, batch_mean, layout.rank - 2)
    batch_variance = b.op("ReduceMean", centered * centered, axes, keepdims=0)
    y = b.op("BatchNormalization", source, scale, offset, batch_mean, batch_variance, epsilon=epsilon)
    # The variance that it reports, unlike the one that it uses, has Bessel's correction.
    count = cast(b, scalar(b, product([size_of(b, source, axis) for axis in axes])), dtype_of(x))
    new_mean, new_variance = batch_mean, batch_variance * (count / b.op("Max", count - 1, 1))
    if exponential_avg_factor != 1:
        new_mean = mean * (1 - exponential_avg_factor) + new_mean * exponential_avg_factor
        new_variance = variance * (1 - exponential_avg_factor) + new_variance * exponential_avg_factor
    return layout.from_onnx(b, y), new_mean, new_variance, batch_mean, batch_variance, unread


def _feeds_only_gradients(b: Rewriter, slot: int) -> bool:
    outputs = b.root.outputs[slot : slot + 1]
    users = [user for value in outputs for user in b.graph.users(value)]
    is_returned = any(b.graph.index.returned_by.get(value) for value in outputs)
    return bool(users) and not is_returned and all(user.op == "tf::FusedBatchNormGradV3" for user in users)


@translates("BatchNormWithGlobalNormalization", precise=True)
def global_batch_norm(
    b: Rewriter,
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    """ONNX's BatchNormalization, channels first. The scale may be switched off."""
    if not scale_after_normalization:
        scale = b.op("Expand", like(scale, 1), b.op("Shape", mean))
    y = b.op("BatchNormalization", NHWC.to_onnx(b, x), scale, offset, mean, variance, epsilon=variance_epsilon)
    return NHWC.from_onnx(b, y)


@translates("LRN", precise=True)
def local_response_norm(
    b: Rewriter, x: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    """ONNX's LRN, channels first. It divides alpha by the size of the window, which TensorFlow does not."""
    require(0 <= depth_radius < 2**30, f"its depth_radius cannot be {depth_radius}")
    size = 2 * depth_radius + 1
    return NHWC.from_onnx(b, b.op("LRN", NHWC.to_onnx(b, x), size=size, bias=bias, alpha=alpha * size, beta=beta))
