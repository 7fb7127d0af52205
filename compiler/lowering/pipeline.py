"""The order of the lowering passes."""

from compiler.listed import listed
from compiler.lowering.driver import LoweringPass

LOWERING = listed(
    LoweringPass,
    "compiler.lowering",
    "choose_backends",
    "group_sequences",
    "lower_info",
    "copy_constants",
    "insert_permutes",
    "eliminate_permutes",
    "sub_tensors",
    "explicit_captures",
    "control_frames",
    "guarders",
    "extend_lifetimes",
    "chain_conflicts",
    "place_outputs",
    "linear_order",
    "sort_graphs",
    "plan_memory",
)
