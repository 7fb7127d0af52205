"""Folds the nodes whose inputs are all weights."""

from typing import cast

import numpy as np

from compiler.backends.numpy.evaluate import prepare, refusal
from compiler.errors import listing
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import ABSENT, Node, held_constant
from compiler.ir.ops import MOVEMENT_OPS, Effect, effect_of
from compiler.ir.reloadable import Reloadable
from compiler.ir.tensor import Array, Tensor
from compiler.ir.types import TensorType
from compiler.passes.operands import weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule

_DEQUANTIZING_OPS = frozenset({"DequantizeLinear", "DequantizePacked"})
# Their results' sizes depend on the data, but are at most this many int64 for each element and axis of the input.
_SELECTING_OPS = {"NonZero": 1, "Compress": 2, "Unique": 5}
# Their work and scratch memory can be far above the sizes of their operands and results.
_COSTLY_OPS = frozenset(
    {"Conv", "ConvInteger", "QLinearConv", "ConvTranspose", "DeformConv", "MaxPool", "AveragePool", "LpPool"}
    | {"RNN", "GRU", "LSTM", "Attention", "LinearAttention", "RoiAlign", "DFT", "STFT", "Einsum"}
)
_DEFERRED_OPS = MOVEMENT_OPS | {"Cast", "Add", "Sub", "Mul", "Neg", "Concat"}
# Each use of a deferred result may compute all of its operands again.
_MOST_DEFERRED = 4
_SHOWN_ELEMENTS = 8


@rule("Constant", "Constant@")
def constant_to_weight(b: Rewriter, node: Node) -> Outcome:
    """A Constant node becomes a weight."""
    if (tensor := held_constant(node)) is None:
        return None
    b.because(f"{node.name!r} holds {describe(tensor)}, which becomes a weight.")
    return b.constant(tensor)


@rule("Identity")
def forward_weight(b: Rewriter, node: Node) -> Outcome:
    """Identity(weight) -> weight

    The weight is shared, where a fold would copy it.
    """
    (x,) = b.inputs(node)
    if weight_of(b, x) is None:
        return None
    b.because(f"{node.name!r} only passes on the weight {x.name!r}.")
    return x


@rule("CastLike")
def cast_weight_directly(b: Rewriter, node: Node) -> Outcome:
    """CastLike(weight, y) -> Cast(weight, the dtype of y), which can then be folded."""
    x, like = b.inputs(node)
    if weight_of(b, x) is None or like.dtype is None:
        return None
    b.because(f"{node.name!r} reads {like.name!r} only for its dtype, which is {like.dtype}.")
    return b.op("Cast", x, to=like.dtype, **node.attrs)


@rule()
def fold_constant_inputs(b: Rewriter, node: Node) -> Outcome:
    """A pure node whose inputs are all weights is computed now, by the numpy backend.

    Its results may be as big as `max_fold_bytes`, or as its biggest operand, so that a weight of any size can be
    transposed or scaled. That is decided from the types, before anything is loaded or computed. A big result of a
    weight in external data is computed only when it is needed.
    """
    if not node.inputs or any(value != ABSENT and b.graph.constant(value) is None for value in node.inputs):
        return None
    types = [b.type_of(value) for value in node.outputs if value != ABSENT]
    results = [type_ for type_ in types if isinstance(type_, TensorType)]
    if node.bodies or not results or results != types or effect_of(b.graph, node) is not Effect.PURE:
        return None
    operands = [None if value == ABSENT else weight_of(b, b.value(value)) for value in node.inputs]
    given = [tensor for tensor in operands if tensor is not None]
    if reason := _reason_to_keep(b, node, given, results):
        return Declined(reason)
    compute = prepare(b.graph, node)

    def arrays() -> list[Array | None]:
        found = compute([None if tensor is None else tensor.array for tensor in operands])
        return [None if array is None else np.asarray(array, order="C") for array in found]

    folded: list[Tensor | None]
    if depth := _depth_if_deferred(b, node, given, results):
        (result,) = results
        assert result.dtype is not None
        folded = [
            Reloadable(result.dtype, cast(tuple[int, ...], result.shape), lambda: cast(Array, arrays()[0]), depth)
        ]
    else:
        # A sparse or splat operand takes its full size only when it is loaded.
        biggest = max(tensor.nbytes for tensor in given)
        b.budget.spend(biggest if biggest > b.budget.left else _most_bytes(node, given, results) or 0)
        # A view would keep all of an operand that could otherwise leave memory.
        copy = any(isinstance(tensor, Reloadable) for tensor in given) or None
        folded = [None if array is None else Tensor.of(np.asarray(array, copy=copy)) for array in arrays()]
    gives = " and ".join(describe(tensor) for tensor in folded[:_SHOWN_ELEMENTS] if tensor is not None)
    b.because(f"{node.name!r} reads only weights ({listing(x.name for x in b.inputs(node))}), and gives {gives}.")
    return [None if tensor is None else b.constant(tensor) for tensor in folded]


def _reason_to_keep(b: Rewriter, node: Node, operands: list[Tensor], results: list[TensorType]) -> str | None:
    if node.op_type in _DEQUANTIZING_OPS:
        return f"folding {node.name!r} would store its quantized weight as floats"
    if missing := _missing_weight(b, b.inputs(node)):
        return missing
    if node.op_type in _COSTLY_OPS:
        return f"a {node.op_type} can take far more time and memory than its operands show"
    if cause := refusal(b.graph, node):
        return f"the numpy backend cannot compute {node.name!r}: {cause}"
    if any(type_.dtype is DType.STRING for type_ in results) or not operands:
        return f"the size of the text that {node.name!r} gives is not known in advance"
    nbytes = _most_bytes(node, operands, results)
    if nbytes is None:
        return f"the size of {node.name!r} is not known in advance"
    biggest = max(tensor.nbytes for tensor in operands)
    if nbytes > max(b.settings.max_fold_bytes, biggest):
        return f"{node.name!r} would take {nbytes:,} bytes, and max_fold_bytes is {b.settings.max_fold_bytes:,}"
    return None


def _depth_if_deferred(b: Rewriter, node: Node, operands: list[Tensor], results: list[TensorType]) -> int:
    """As `Reloadable.depth`, or 0 to compute it now. Only ops that no data can make fail are put off."""
    biggest = max(operands, key=lambda tensor: tensor.nbytes)
    is_big = type(biggest) is Reloadable and biggest.nbytes > b.settings.max_fold_bytes
    if not (is_big and node.op in _DEFERRED_OPS and results[0].size is not None and results[0].dtype):
        return 0
    depth = 1 + max(tensor.depth for tensor in operands if isinstance(tensor, Reloadable))
    return depth if depth <= _MOST_DEFERRED else 0


def _missing_weight(b: Rewriter, operands: list[Value]) -> str | None:
    for value in operands:
        if (tensor := weight_of(b, value)) is not None and tensor.missing:
            return f"the weight {value.name!r} has no data: {tensor.missing}"
    return None


def _most_bytes(node: Node, operands: list[Tensor], results: list[TensorType]) -> int | None:
    sizes = [type_.size * type_.dtype.numpy.itemsize for type_ in results if type_.size is not None and type_.dtype]
    if len(sizes) == len(results):
        return sum(sizes)
    if node.op_type in _SELECTING_OPS:
        return 8 * _SELECTING_OPS[node.op_type] * operands[0].size * max(len(operands[0].shape), 1)
    return None


def describe(tensor: Tensor) -> str:
    """Its type, and its elements if they are few."""
    if tensor.size > _SHOWN_ELEMENTS or tensor.missing or tensor.dtype is DType.STRING:
        return str(tensor.type)
    return f"{tensor.type} = [{', '.join(map(str, tensor.array.flat))}]"
