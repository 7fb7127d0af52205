"""Removes the nodes that give back their input.

A rule must not fire unless the result is the input bit for bit, with its dtype and shape, for every input that the
types allow. So constants are matched exactly, a broadcast that might enlarge the result keeps its node, and so does
x + 0.0, which turns -0.0 into 0.0.
"""

from compiler.listed import listed
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.rule import Rule

_AT_ANY_OPSET = listed(
    Rule,
    __name__,
    "copies:remove_identity",
    "copies:remove_no_op",
)
_AT_WORKING_OPSET = listed(
    Rule,
    __name__,
    "copies:remove_inference_dropout",
    "copies:remove_same_type_cast",
    "copies:remove_cast_round_trip",
    "copies:remove_lone_operand",
    "movement:remove_same_shape_reshape",
    "movement:merge_reshapes",
    "movement:remove_identity_transpose",
    "movement:remove_same_shape_expand",
    "movement:remove_whole_slice",
    "movement:remove_empty_pad",
    "movement:remove_single_tile",
    "movement:remove_single_split",
    "movement:remove_empty_concat_inputs",
    "arithmetic:remove_neutral_operand",
    "arithmetic:remove_double_negation",
)


@compiler_pass("remove_no_ops", optimizing=True)
def remove_no_ops(gate: Gate) -> None:
    """Removes the nodes that change nothing, such as Identity, Dropout at inference, or a multiplication by 1."""
    gate.apply((*_AT_ANY_OPSET, *(_AT_WORKING_OPSET if gate.admits(_AT_WORKING_OPSET) else ())))
