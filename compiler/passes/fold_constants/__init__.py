"""Computes ahead of time whatever does not depend on the inputs' data.

It must not fire on a random or effectful node, on DequantizeLinear (the model would stop being quantized), or where
the result would be big. A node that cannot be computed stays, so that the run reports it.
"""

from compiler.listed import listed
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.fold_constants.sharpen import Sharpener
from compiler.passes.rule import Rule

RULES = listed(
    Rule,
    __name__,
    "weights:constant_to_weight",
    "weights:forward_weight",
    "weights:cast_weight_directly",
    "weights:fold_constant_inputs",
    "shapes:fold_known_value",
    "shapes:fold_reshape_target",
    "branches:take_known_branch",
    "branches:remove_idle_loop",
)


@compiler_pass("fold_constants", optimizing=True)
def fold_constants(gate: Gate) -> None:
    """Replaces with weights the nodes whose results are known before a run, such as arithmetic on shapes."""
    gate.apply(RULES, before_each=Sharpener(gate).visit)
