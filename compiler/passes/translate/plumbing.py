"""Constants, and ops that compute nothing."""

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.ops import NO_OP
from compiler.ir.tensor import Tensor
from compiler.passes.checks import fail_unless_zero
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, flat
from compiler.passes.translate.translator import Results, translates


@translates("Const", "HostConst", ignores=["dtype"])
def const(b: Rewriter, *, value: Tensor) -> Value:
    """A constant becomes a weight. One with control inputs stays a node, so that it can keep them."""
    return b.op("Constant", value=value) if b.root.control else b.constant(value)


@translates("Identity", "Snapshot", "DeepCopy", "GuaranteeConst", "_EagerConst")
def identity(b: Rewriter, x: Value) -> Value:
    """It passes its input on."""
    return b.op("Identity", x)


@translates("StopGradient", "PreventGradient", "DebugGradientIdentity")
def stop_gradient(b: Rewriter, x: Value) -> Value:
    """It matters only while gradients are being built, and passes its input on."""
    return b.op("Identity", x)


@translates("EnsureShape", "CheckNumerics", "CheckNumericsV2", ignores=["shape"])
def unchecked(b: Rewriter, x: Value) -> Value:
    """It passes its input on. TensorFlow's check of that input is dropped."""
    return b.op("Identity", x)


@translates("PlaceholderWithDefault", ignores=["shape"])
def placeholder_with_default(b: Rewriter, default: Value) -> Value:
    """Nothing feeds this placeholder, so it has its default."""
    return b.op("Identity", default)


@translates("IdentityN")
def identity_n(b: Rewriter, values: list[Value]) -> Results:
    """It passes each of its inputs on."""
    return [b.op("Identity", value) for value in values]


@translates("NoOp")
def no_op(b: Rewriter) -> Results:
    """It only joins control edges."""
    return b.node(NO_OP, outputs=0)


@translates("Assert")
def assertion(b: Rewriter, condition: Value, _data: list[Value]) -> Results:
    """An assertion that is known to hold does nothing. Any other becomes a look-up that fails if it does not hold."""
    holds = b.array(condition)
    if holds is not None and holds.all():
        return b.node(NO_OP, outputs=0)
    position = cast(b, b.op("Not", flat(b, condition)), DType.INT64)
    return b.node(NO_OP, outputs=0, after=[fail_unless_zero(b, position, f"{b.root.name}_failed")])
