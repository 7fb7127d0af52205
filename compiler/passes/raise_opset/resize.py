"""Upsample, and the first two versions of Resize."""

from compiler.ir.builder import Operand, Value
from compiler.ir.node import Node
from compiler.ir.types import as_tensor
from compiler.passes.raise_opset.rebuild import rebuilt, required
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, rule


def _asymmetric(b: Rewriter, node: Node, x: Value, scales: Operand, rounding: str = "floor") -> Value:
    """The old ops put output `i` at input `i / scale`."""
    mode = str(node.attrs.get("mode", "nearest")).lower().removeprefix("bi")
    return b.op(
        "Resize",
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode=rounding if mode == "nearest" else None,
    )


@rule("Upsample@")
def upsample_becomes_resize(b: Rewriter, node: Node) -> Value:
    """Upsample -> Resize, with asymmetric coordinates that round down."""
    scales: Operand = b.optional(node, 1)
    if "height_scale" in node.attrs:
        scales = [1.0, 1.0, node.attrs["height_scale"], required(node, "width_scale")]
    return _asymmetric(b, node, b.inputs(node)[0], scales or required(node, "scales"))


@rule("Resize@10")
def resize_states_its_coordinates(b: Rewriter, node: Node) -> Value:
    """The first Resize had asymmetric coordinates. For `nearest`, they round down to grow, and up to shrink."""
    x, scales = b.inputs(node)
    known = b.array(scales)
    if node.attrs.get("mode", "nearest") != "nearest" or (known is not None and (known >= 1).all()):
        return _asymmetric(b, node, x, scales)
    if known is not None and (known <= 1).all():
        return _asymmetric(b, node, x, scales, "ceil")
    return _asymmetric(b, node, _asymmetric(b, node, x, b.op("Min", scales, 1.0), "ceil"), b.op("Max", scales, 1.0))


@rule("Resize@11", "Resize@12")
def resize_leaves_out_empty_inputs(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Inputs that do not apply were empty tensors, and are now left out. The mode `tf_half_pixel_for_nn` is gone."""
    given = [b.optional(node, position) for position in range(4)]
    inputs = [None if slot and x and as_tensor(x.type).size == 0 else x for slot, x in enumerate(given)]
    attrs = b.attrs(node)
    if attrs["coordinate_transformation_mode"] != "tf_half_pixel_for_nn":
        return rebuilt(b, node, inputs)
    if (attrs["mode"], attrs["nearest_mode"]) != ("nearest", "floor"):
        return Declined("later opsets can express tf_half_pixel_for_nn only for `nearest` with `floor`")
    # Its coordinates are those of `half_pixel` plus a half.
    return rebuilt(b, node, inputs, coordinate_transformation_mode="half_pixel", nearest_mode="round_prefer_ceil")


RULES = (upsample_becomes_resize, resize_states_its_coordinates, resize_leaves_out_empty_inputs)
