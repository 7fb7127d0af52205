"""The order of the passes."""

from compiler.listed import listed
from compiler.passes.driver import Pass

PIPELINE = listed(
    Pass,
    "compiler.passes",
    "prune",
    "inline",
    "raise_frames",
    "state.variable_states:variable_states",
    "state.to_values:state_to_values",
    "state.freeze:freeze",
    "translate:translate_tensorflow",
    "raise_opset",
    "bind_dims",
    "infer_shapes",
    "fold_constants",
    "remove_no_ops",
    "merge_common",
    "sink_transposes",
    "fuse",
    "remove_dead_code",
)
