"""Replaces a group of nodes with the one op that computes the same formula.

A fusion may change how results are rounded, and nothing else. So it must not fire on a constant that is only close,
on a broadcast along other axes than the op's own, where it would change the precision, or where a value inside the
group is needed elsewhere.
"""

from compiler.listed import listed
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.rule import Rule

RULES = listed(
    Rule,
    __name__,
    "layer_norm:fuse_layer_norm",
    "gelu:fuse_erf_gelu",
    "gelu:fuse_tanh_gelu",
    "convolution:fuse_batch_norm_into_conv",
    "convolution:fuse_bias_into_conv",
    "convolution:fuse_scale_into_conv",
    "gemm:fuse_add_into_matmul",
    "padding:fuse_pad_into_conv",
    "padding:fuse_pad_into_average_pool",
    "padding:fuse_pad_into_max_pool",
)


@compiler_pass("fuse", optimizing=True)
def fuse(gate: Gate) -> None:
    """Joins nodes into one: a convolution with its padding, bias or batch norm, a Gemm, a layer norm or a GELU."""
    if gate.admits(RULES):
        gate.apply(RULES)
