"""Replaces a group of nodes with the one op that computes the same formula.

A fusion may change how results are rounded, and nothing else. So it must not fire on a constant that is only close,
on a broadcast along other axes than the op's own, where it would change the precision, or where a value inside the
group is needed elsewhere.
"""

from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.fuse.convolution import fuse_batch_norm_into_conv, fuse_bias_into_conv, fuse_scale_into_conv
from compiler.passes.fuse.gelu import fuse_erf_gelu, fuse_tanh_gelu
from compiler.passes.fuse.gemm import fuse_add_into_matmul
from compiler.passes.fuse.layer_norm import fuse_layer_norm
from compiler.passes.fuse.padding import fuse_pad_into_average_pool, fuse_pad_into_conv, fuse_pad_into_max_pool

RULES = (
    fuse_layer_norm,
    fuse_erf_gelu,
    fuse_tanh_gelu,
    fuse_batch_norm_into_conv,
    fuse_bias_into_conv,
    fuse_scale_into_conv,
    fuse_add_into_matmul,
    fuse_pad_into_conv,
    fuse_pad_into_average_pool,
    fuse_pad_into_max_pool,
)


@compiler_pass("fuse", optimizing=True)
def fuse(gate: Gate) -> None:
    """Joins nodes into one: a convolution with its padding, bias or batch norm, a Gemm, a layer norm or a GELU."""
    if gate.admits(RULES):
        gate.apply(RULES)
