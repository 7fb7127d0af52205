"""Which nodes would mean something else at a later opset, or be invalid there."""

from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import find_schema

# The opset at which an op last changed in a way that no attribute of the node gives away.
_LAST_CHANGE = {
    "BatchNormalization": 7,
    "Cast": 6,
    "Clip": 11,
    "Concat": 4,
    "DFT": 20,
    "Dropout": 10,
    "GlobalLpPool": 2,
    "GridSample": 20,
    "GroupNormalization": 21,
    "HammingWindow": 29,
    "Hardmax": 13,
    "LogSoftmax": 13,
    "LpPool": 2,
    "OneHot": 11,
    "PRelu": 7,
    "Reshape": 5,
    "Resize": 13,
    "RoiAlign": 16,
    "Scan": 9,
    "Selu": 6,
    "Softmax": 13,
    "Split": 2,
    "Tile": 6,
}
# These were dropped in opset 10, and have no schema any more.
_EXPERIMENTAL = frozenset(
    {
        "ATen",
        "Affine",
        "ConstantFill",
        "Crop",
        "DynamicSlice",
        "GRUUnit",
        "GivenTensorFill",
        "ImageScaler",
        "ParametricSoftplus",
        "Scale",
        "ScaledTanh",
    }
)
_REMOVED = _EXPERIMENTAL | {"Scatter", "Upsample"}
# Models used these, with today's meaning, before they entered the standard.
_ADOPTED = frozenset({"LayerNormalization", "ThresholdedRelu"})


def has_changed(node: Node, old: int, new: int) -> bool:
    """Whether a node of the default domain, written for opset `old`, needs converting for opset `new`."""
    if old == new:
        return False
    op = node.op_type
    before, after = find_schema("", op, old), find_schema("", op, new)
    if op in _REMOVED or after is None:
        return op in _REMOVED or before is not None
    if before is None:
        return op not in _ADOPTED
    if before.since_version == after.since_version or old > new:
        return before.since_version != after.since_version
    return (
        old < _LAST_CHANGE.get(op, 0) <= new
        or any(name in before.attributes and name not in after.attributes for name in node.attrs)
        or (op == "Split" and old < 18 and node.input(1) == ABSENT)
        or (op == "BatchNormalization" and old < 14 and len(node.outputs) > 1)
    )


def is_convertible(node: Node, new: int) -> bool:
    """Whether a node is pinned to an older opset, in which its op had a meaning."""
    old = node.pinned_opset
    if old is None or old >= new:
        return False
    was_experimental = node.op_type in _EXPERIMENTAL or node.op_type == "MeanVarianceNormalization"
    return old < 10 if was_experimental else find_schema("", node.op_type, old) is not None
