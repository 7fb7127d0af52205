"""Changes of signature: attributes that became inputs, were renamed or went away, and defaults that changed."""

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.passes.raise_opset.rebuild import rebuilt, required
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, rule

_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
_OPS_WITH_HINTS = (
    *("Abs", "Ceil", "Elu", "Exp", "Floor", "HardSigmoid", "InstanceNormalization", "LeakyRelu", "Log", "Max", "Mean"),
    *("Min", "Neg", "Reciprocal", "Relu", "Sigmoid", "Sqrt", "Sum", "Tanh", "GRU", "LSTM", "RNN"),
)


@rule(*(f"{op}@" for op in _OPS_WITH_HINTS))
def drop_hints(b: Rewriter, node: Node) -> list[Value]:
    """The attributes `consumed_inputs` and `output_sequence` are gone. They never changed a result."""
    return rebuilt(b, node)


@rule("Squeeze@", "Unsqueeze@", *(f"Reduce{kind}@" for kind in _REDUCTIONS))
def axes_become_an_input(b: Rewriter, node: Node) -> list[Value]:
    """Op(x, axes=a) -> Op(x, a)"""
    axes = node.attrs.get("axes", ())
    return rebuilt(b, node, [*b.inputs(node), axes if axes or node.op_type == "Unsqueeze" else None], axes=None)


@rule("Slice@")
def slice_bounds_become_inputs(b: Rewriter, node: Node) -> list[Value]:
    """Slice(x, starts=s, ends=e, axes=a) -> Slice(x, s, e, a)"""
    bounds = required(node, "starts"), required(node, "ends"), node.attrs.get("axes") or None
    return rebuilt(b, node, [*b.inputs(node), *bounds], starts=None, ends=None, axes=None)


@rule("Reshape@")
def shape_becomes_an_input(b: Rewriter, node: Node) -> list[Value]:
    """Reshape(x, shape=s) -> Reshape(x, s)"""
    return rebuilt(b, node, [*b.inputs(node), required(node, "shape")], shape=None)


@rule("TopK@")
def k_becomes_an_input(b: Rewriter, node: Node) -> list[Value]:
    """TopK(x, k=n) -> TopK(x, [n])"""
    return rebuilt(b, node, [*b.inputs(node), [required(node, "k")]], k=None)


@rule("Clip@")
def clip_bounds_become_inputs(b: Rewriter, node: Node) -> list[Value]:
    """Clip(x, min=a, max=b) -> Clip(x, a, b)"""
    # The default bounds are those of float32, which only a wider type can pass.
    attrs = b.attrs(node) if b.inputs(node)[0].dtype is DType.DOUBLE else node.attrs
    with np.errstate(over="ignore"):  # exporters write the largest float32 even for float16 data
        return rebuilt(b, node, [*b.inputs(node), attrs.get("min"), attrs.get("max")], min=None, max=None)


@rule("Pad@")
def pads_become_an_input(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Pad(x, pads=p, value=v) -> Pad(x, p, v)"""
    pads = required(node, "paddings" if node.pinned_opset == 1 else "pads")
    if node.pinned_opset == 1 and pads != pads[::2] + pads[1::2]:
        return Declined("the text and the example of Pad in opset 1 disagree on the order of `paddings`")
    fill = node.attrs.get("value") if node.attrs.get("mode", "constant") == "constant" else None
    with np.errstate(over="ignore"):
        return rebuilt(b, node, [*b.inputs(node), pads, fill], pads=None, paddings=None, value=None)


@rule("Split@")
def split_states_its_parts(b: Rewriter, node: Node) -> list[Value]:
    """Split(x, split=s) -> Split(x, s), and a split into equal parts says `num_outputs`."""
    sizes = node.attrs.get("split") or None
    if (given := b.optional(node, 1)) is not None:  # in opset 1, a tensor of the data's type
        sizes = b.op("Cast", given, to=DType.INT64)
    parts = len(node.outputs) if sizes is None else None
    return rebuilt(b, node, [b.optional(node, 0), sizes], split=None, num_outputs=parts)


@rule("DFT@")
def dft_axis_becomes_an_input(b: Rewriter, node: Node) -> list[Value]:
    """DFT(x, n, axis=a) -> DFT(x, n, a). The default axis was 1, and is now the last of the signal."""
    return rebuilt(b, node, [b.optional(node, 0), b.optional(node, 1), np.int64(b.attrs(node)["axis"])], axis=None)


@rule("Gemm@")
def gemm_always_broadcasts(b: Rewriter, node: Node) -> list[Value]:
    """Gemm now broadcasts its bias without being asked."""
    return rebuilt(b, node, broadcast=None)


@rule("Cast@")
def cast_target_becomes_a_number(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Cast(x, to="FLOAT") -> Cast(x, to=1)"""
    target = required(node, "to")
    if isinstance(target, str) and target.upper() not in DType.__members__:
        return Declined(f"{target!r} is no element type of ONNX")
    return rebuilt(b, node, to=DType[target.upper()] if isinstance(target, str) else target)


@rule("LpPool@", "GlobalLpPool@")
def norm_becomes_an_integer(b: Rewriter, node: Node) -> list[Value] | Declined:
    """The `p` of an Lp pool was a float, and is now an integer."""
    p = b.attrs(node)["p"]
    if not float(p).is_integer():
        return Declined(f"p is {p}, and later opsets take only whole numbers")
    return rebuilt(b, node, p=int(p), kernel_shape=required(node, "kernel_shape") if node.op_type == "LpPool" else None)


@rule("Concat@")
def concat_states_its_axis(b: Rewriter, node: Node) -> list[Value]:
    """The axis of Concat was 1 by default, and now has no default."""
    return rebuilt(b, node, axis=node.attrs.get("axis", 1))


@rule("Selu@")
def selu_keeps_its_constants(b: Rewriter, node: Node) -> list[Value]:
    """The default constants of Selu gained digits in opset 6, so the old ones are written out."""
    return rebuilt(b, node, **b.attrs(node))


@rule("RoiAlign@")
def roi_align_keeps_its_pixel_centres(b: Rewriter, node: Node) -> list[Value]:
    """From opset 16, RoiAlign shifts by half a pixel unless it is told not to."""
    return rebuilt(b, node, coordinate_transformation_mode="output_half_pixel")


@rule("GridSample@")
def grid_sample_modes_are_renamed(b: Rewriter, node: Node) -> list[Value]:
    """The modes `bilinear` and `bicubic` are now `linear` and `cubic`."""
    return rebuilt(b, node, mode=str(b.attrs(node)["mode"]).removeprefix("bi"))


@rule("Scatter@")
def scatter_is_renamed(b: Rewriter, node: Node) -> list[Value]:
    """Scatter -> ScatterElements"""
    return rebuilt(b, node, op="ScatterElements")


RULES = (
    drop_hints,
    axes_become_an_input,
    slice_bounds_become_inputs,
    shape_becomes_an_input,
    k_becomes_an_input,
    clip_bounds_become_inputs,
    pads_become_an_input,
    split_states_its_parts,
    dft_axis_becomes_an_input,
    gemm_always_broadcasts,
    cast_target_becomes_a_number,
    norm_becomes_an_integer,
    concat_states_its_axis,
    selu_keeps_its_constants,
    roi_align_keeps_its_pixel_centres,
    grid_sample_modes_are_renamed,
    scatter_is_renamed,
)
