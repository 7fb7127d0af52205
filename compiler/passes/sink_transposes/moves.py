"""Which nodes a transpose can move across, and what it is on the other side."""

from dataclasses import dataclass

from compiler.inference.facts import Facts
from compiler.inference.shape_rules import BROADCASTING_OPS
from compiler.ir.node import ABSENT, Node, ValueId
from compiler.ir.ops import attrs_of
from compiler.ir.types import as_tensor
from compiler.passes.operands import known_integers, normalized_axes, same_size
from compiler.passes.sink_transposes.perms import Perm, with_axes, without_axes

# Only the first input holds data. Any others are scalars, or matter only for their dtype.
UNARY_OPS = frozenset(
    {"Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt", "Exp", "Expm1", "Log", "Log1p", "Erf"}
    | {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"}
    | {"Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "Gelu", "Mish", "Swish", "Shrink", "Clip"}
    | {"Sigmoid", "HardSigmoid", "HardSwish", "Softplus", "Softsign"}
    | {"Identity", "Cast", "CastLike", "Not", "BitwiseNot", "IsNaN", "IsInf"}
)
ELEMENTWISE_OPS = UNARY_OPS | BROADCASTING_OPS | {"PRelu"}
QUANTIZING_OPS = frozenset({"QuantizeLinear", "DequantizeLinear"})
# Each works along its `axis` attribute.
AXIS_OPS = frozenset(
    {"Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "Concat", "Split", "TopK", "Gather", "ArgMax", "ArgMin"}
)
REDUCING_OPS = frozenset(
    f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
)


@dataclass(frozen=True)
class Move:
    """op(Transpose(x, before)) = Transpose(op'(x), after), where op' works on the axes of x."""

    before: Perm
    # Empty where the result needs no transpose.
    after: Perm
    # The axes of x that op' names.
    axes: tuple[int, ...] = ()


def data_inputs(node: Node) -> tuple[ValueId, ...]:
    """The inputs that must all be in one axis order."""
    return node.inputs if node.op in BROADCASTING_OPS or node.op in ("PRelu", "Concat") else node.inputs[:1]


def move_across(facts: Facts, node: Node, perm: Perm) -> Move | None:
    """None if the node depends on the order of its axes in a way that we cannot follow."""
    ranks = [as_tensor(facts.type_of(value)).rank for value in data_inputs(node)]
    if node.op in ELEMENTWISE_OPS:
        return Move(perm, perm) if all(rank is not None and rank <= len(perm) for rank in ranks) else None
    if any(rank != len(perm) for rank in ranks):
        return None
    if node.op in ("Shape", "Size"):
        return Move(perm, ())
    if node.op == "Unsqueeze":
        added = known_integers(facts, node.input(1)) or []
        if not (places := normalized_axes(added, len(perm) + len(added))):
            return None
        after = with_axes(perm, places)
        return Move(perm, after, tuple(after[axis] for axis in places))
    if (axes := normalized_axes(_named_axes(facts, node, len(perm)), len(perm))) is None:
        return None
    sources = tuple(perm[axis] for axis in axes)
    if node.op == "Resize" and not _can_resize(facts, node, perm):
        return None
    drops_axes = node.op == "Squeeze" or not attrs_of(facts.graph, node).get("keepdims", 1)
    return Move(perm, without_axes(perm, axes) if drops_axes else perm, sources)


def _named_axes(facts: Facts, node: Node, rank: int) -> list[int] | None:
    """The axes of its input that a node works along, or for which its other inputs list values."""
    attrs, every = attrs_of(facts.graph, node), list(range(rank))

    def given(position: int, default: list[int] | None) -> list[int] | None:
        return default if node.input(position) == ABSENT else known_integers(facts, node.input(position))

    second = as_tensor(facts.type_of(node.input(1)))
    if node.op in QUANTIZING_OPS:
        return None if attrs["block_size"] else [] if second.size == 1 else [attrs["axis"]] if second.rank else None
    if node.op in AXIS_OPS:
        return [attrs["axis"]] if node.op != "Gather" or second.rank == 1 else None
    if node.op in REDUCING_OPS:
        axes = given(1, [])
        return axes if axes != [] else None if attrs["noop_with_empty_axes"] else every
    if node.op == "Squeeze":
        return given(1, None) or None
    if node.op == "Slice":
        return given(3, every[: second.size] if second.size is not None and second.size <= rank else None)
    if node.op == "Pad":
        return given(3, every)
    return list(attrs.get("axes", every)) if node.op in ("Resize", "Tile") else None


def _can_resize(facts: Facts, resize: Node, perm: Perm) -> bool:
    """Runtimes interpolate only along the last axes, though they pick the nearest element along any."""
    before, after = (as_tensor(facts.type_of(value)).shape for value in (resize.inputs[0], resize.outputs[0]))
    if attrs_of(facts.graph, resize)["mode"] == "nearest":
        return True
    if before is None or after is None or len(after) != len(before):
        return False
    return all(same_size(before[axis], after[axis]) for axis, source in enumerate(perm) if source < 2)
