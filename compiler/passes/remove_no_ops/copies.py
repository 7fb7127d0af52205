"""Nodes that only hand on their input."""

import numpy as np

from compiler.errors import counted
from compiler.ir.dtypes import DType
from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import NO_OP, draws_random_values
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule


@rule("Identity", "Identity@")
def remove_identity(b: Rewriter, identity: Node) -> Outcome:
    """Identity(x) -> x"""
    (x,) = b.inputs(identity)
    b.because(f"{identity.name!r} only passes on {x.name!r}.")
    return x


@rule(NO_OP)
def remove_no_op(b: Rewriter, no_op: Node) -> Outcome:
    """Whatever waited for a NoOp waits for the NoOp's own control inputs instead."""
    earlier, later = len(no_op.control), len(b.graph.index.control_users.get(no_op.id, ()))
    if earlier * later > earlier + later:
        return Declined(f"{no_op.name!r} joins {earlier} nodes to {later}, which would take {earlier * later} edges")
    b.because(f"{no_op.name!r} computes nothing, and only hands on {counted(earlier, 'control input')}.")
    return []


@rule("Dropout")
def remove_inference_dropout(b: Rewriter, dropout: Node) -> Outcome:
    """Dropout(x) -> x, unless it may be in training mode."""
    if draws_random_values(b.graph, dropout):
        return Declined(f"{dropout.name!r} may be in training mode")
    if any(mask != ABSENT and b.graph.use_count(mask) for mask in dropout.outputs[1:]):
        return Declined(f"the mask of {dropout.name!r} is in use")
    b.because(f"{dropout.name!r} is not in training mode, so it drops nothing.")
    return b.inputs(dropout)[0]


@rule("Cast", "CastLike")
def remove_same_type_cast(b: Rewriter, cast: Node) -> Outcome:
    """Cast(x) -> x, where x already has that dtype."""
    x = b.inputs(cast)[0]
    if x.dtype is None or x.dtype is not b.value(cast.outputs[0]).dtype:
        return None
    if x.dtype is DType.FLOAT8E5M2 and b.attrs(cast)["saturate"]:
        return Declined(f"{cast.name!r} saturates, so it turns an infinity into a number")
    b.because(f"{x.name!r} is already {x.dtype}.")
    return x


@rule("Cast")
def remove_cast_round_trip(b: Rewriter, back: Node) -> Outcome:
    """Cast(Cast(x, wider), the dtype of x) -> x"""
    (between,) = b.inputs(back)
    if (there := b.producer(between, "Cast")) is None:
        return None
    (x,) = b.inputs(there)
    if x.dtype is None or between.dtype is None or x.dtype is not b.value(back.outputs[0]).dtype:
        return None
    if not _holds_all(between.dtype, x.dtype):
        return Declined(f"{there.name!r} casts to {between.dtype}, which may not keep every {x.dtype}")
    b.because(f"{there.name!r} widens {x.name!r} to {between.dtype}, and {back.name!r} narrows it again.")
    return x


def _holds_all(wide: DType, narrow: DType) -> bool:
    if narrow is DType.BFLOAT16:
        return wide in (DType.FLOAT, DType.DOUBLE)
    if not (wide.is_native and narrow.is_native) or DType.STRING in (wide, narrow):
        return False
    # numpy calls it safe to cast int64 to float64, which rounds.
    return wide.numpy.itemsize > narrow.numpy.itemsize and bool(np.can_cast(narrow.numpy, wide.numpy))


@rule("Concat", "Sum", "Mean", "Min", "Max")
def remove_lone_operand(b: Rewriter, node: Node) -> Outcome:
    """Concat(x) -> x, and likewise for the other ops that take any number of operands."""
    if len(node.inputs) != 1:
        return None
    (x,) = b.inputs(node)
    b.because(f"{x.name!r} is the only operand of {node.name!r}.")
    return x
