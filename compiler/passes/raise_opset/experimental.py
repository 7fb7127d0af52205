"""The experimental ops of opsets 1 to 9, which ONNX has since dropped. Early converters wrote them."""

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.passes.raise_opset.rebuild import rebuilt, required
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, rule

_TO_THE_END = 2**63 - 1


@rule("Affine@")
def expand_affine(b: Rewriter, node: Node) -> Value:
    """Affine(x) -> alpha * x + beta"""
    return b.inputs(node)[0] * node.attrs.get("alpha", 1.0) + node.attrs.get("beta", 0.0)


@rule("Scale@")
def expand_scale(b: Rewriter, node: Node) -> Value:
    """Scale(x) -> scale * x"""
    return b.inputs(node)[0] * node.attrs.get("scale", 1.0)


@rule("ScaledTanh@", "ParametricSoftplus@")
def expand_scaled_activation(b: Rewriter, node: Node) -> Value:
    """ScaledTanh(x) -> alpha * Tanh(beta * x), and ParametricSoftplus likewise with Softplus."""
    activation = "Tanh" if node.op_type == "ScaledTanh" else "Softplus"
    return b.op(activation, b.inputs(node)[0] * required(node, "beta")) * required(node, "alpha")


@rule("ImageScaler@")
def expand_image_scaler(b: Rewriter, node: Node) -> Value:
    """ImageScaler(x) -> scale * x + bias, with one bias for each channel."""
    scaled = b.inputs(node)[0] * node.attrs.get("scale", 1.0)
    return scaled + [[[bias]] for bias in node.attrs["bias"]] if node.attrs.get("bias") else scaled


@rule("Crop@")
def crop_becomes_slice(b: Rewriter, node: Node) -> Value | Declined:
    """Crop -> Slice of the rows and columns inside `border`, or of `scale` many from its top left corner."""
    border, size = required(node, "border"), node.attrs.get("scale", ())
    if len(border) != 4 or len(size) not in (0, 2):
        return Declined("`border` needs four numbers, and `scale` two")
    left, top, right, bottom = border
    ends = [top + size[0], left + size[1]] if size else [-bottom or _TO_THE_END, -right or _TO_THE_END]
    return b.op("Slice", b.inputs(node)[0], [top, left], ends, [2, 3])


@rule("DynamicSlice@")
def dynamic_slice_is_renamed(b: Rewriter, node: Node) -> list[Value]:
    """DynamicSlice -> Slice"""
    return rebuilt(b, node, op="Slice")


@rule("MeanVarianceNormalization@")
def normalization_states_its_axes(b: Rewriter, node: Node) -> Value:
    """The first MeanVarianceNormalization had flags in place of axes. As in ONNX Runtime, it spans the batch."""
    x = b.inputs(node)[0]
    axes = [0, 1, 2, 3] if node.attrs.get("across_channels") else [0, 2, 3]
    if node.attrs.get("normalize_variance", 1):
        return b.op("MeanVarianceNormalization", x, axes=axes)
    return x - b.op("ReduceMean", x, axes)


@rule("ConstantFill@")
def constant_fill_is_renamed(b: Rewriter, node: Node) -> Value | Declined:
    """ConstantFill -> ConstantOfShape. The shape is an attribute, the input itself, or the input's shape."""
    dtype = DType.from_onnx(node.attrs.get("dtype", DType.FLOAT.onnx))
    if dtype is None or dtype is DType.STRING:
        return Declined("its `dtype` is no numeric type")
    if (x := b.optional(node, 0)) is None:
        shape = b.constant(required(node, "shape"), DType.INT64)
    else:
        shape = b.op("Cast", x, to=DType.INT64) if node.attrs.get("input_as_shape") else b.op("Shape", x)
    if extra := node.attrs.get("extra_shape"):
        shape = b.op("Concat", shape, extra, axis=0)
    return b.op("ConstantOfShape", shape, value=np.array([node.attrs.get("value", 0.0)]).astype(dtype.numpy))


RULES = (
    expand_affine,
    expand_scale,
    expand_scaled_activation,
    expand_image_scaler,
    crop_becomes_slice,
    dynamic_slice_is_renamed,
    normalization_states_its_axes,
    constant_fill_is_renamed,
)
