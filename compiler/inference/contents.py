"""The elements of small tensors, as far as they are known before a run.

Models compute shapes with ordinary ops: Shape, Gather, Concat, and so on. Following those is what gives a Reshape its
type. Contents that are wholly known are an array of the value's own dtype. Partly known ones are an object array whose
elements are numbers, names of sizes, or None.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from compiler.backends.numpy.evaluate import evaluate, refusal
from compiler.errors import PasslensError
from compiler.inference import dims
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import MOVEMENT_OPS, Effect, effect_of
from compiler.ir.tensor import Array
from compiler.ir.types import Dim, TensorType

MAX_ELEMENTS = 128
_SIZE_DTYPES = (DType.INT32, DType.INT64, DType.BOOL)
_MOVES_FIRST_INPUT = MOVEMENT_OPS | {"Gather", "Slice", "Split", "Expand", "Tile"}


def is_tracked(type_: TensorType) -> bool:
    return type_.dtype not in (None, DType.STRING) and type_.size is not None and type_.size <= MAX_ELEMENTS


def is_whole(contents: Array | None) -> bool:
    return contents is not None and contents.dtype != object


def infer_contents(
    graph: Graph,
    node: Node,
    input_types: Sequence[TensorType],
    inputs: Sequence[Array | None],
    output_types: Sequence[TensorType],
) -> Sequence[Array | None] | None:
    if node.bodies or not all(map(is_tracked, output_types)):
        return None
    try:
        if all(is_whole(x) or value == ABSENT for x, value in zip(inputs, node.inputs, strict=True)):
            computable = effect_of(graph, node) is Effect.PURE and refusal(graph, node) is None
            return evaluate(graph, node, inputs) if computable else None
        if node.domain or any(type_.dtype not in _SIZE_DTYPES for type_ in output_types):
            return None
        results = _partial(graph, node, input_types, inputs)
        if results is None:
            return None
        return [_settled(result, type_) for result, type_ in zip(results, output_types, strict=True)]
    except (PasslensError, OverflowError):  # the run reports it, if it gets that far
        return None


def _settled(elements: Any, type_: TensorType) -> Array | None:
    assert type_.dtype and type_.static_shape is not None
    array = np.asarray(elements, object).reshape(type_.static_shape)
    if not any(element is None or isinstance(element, str) for element in array.flat):
        return array.astype(type_.dtype.numpy)
    return array if any(element is not None for element in array.flat) else None


def _partial(graph: Graph, node: Node, types: Sequence[TensorType], inputs: Sequence[Array | None]) -> Any:
    op, shape = node.op_type, types[0].shape if types else None
    if op == "Shape" and shape is not None:
        return [shape[node.attrs.get("start", 0) : node.attrs.get("end")]]
    if op == "Size" and shape is not None:
        return [dims.product(shape)]
    moved = len(inputs) if op == "Concat" or op in _ELEMENTWISE else 1
    data = [_as_objects(x, type_) for x, type_ in zip(inputs[:moved], types, strict=False)]
    settings = [x for x, value in zip(inputs[moved:], node.inputs[moved:], strict=True) if value != ABSENT]
    if not data or any(x is None for x in data) or not all(map(is_whole, settings)):
        return None
    if op in _ELEMENTWISE:
        return None if "axis" in node.attrs else [np.frompyfunc(_ELEMENTWISE[op], len(data), 1)(*data)]
    if op in _MOVES_FIRST_INPUT or op == "Concat":
        return None if refusal(graph, node) else evaluate(graph, node, [*data, *inputs[moved:]])
    if op == "Cast" and types[0].dtype is not DType.BOOL and node.attrs["to"] != DType.BOOL.onnx:
        may_wrap = any(isinstance(x, int) and abs(x) >= 2**31 for x in np.asarray(data[0]).flat)
        return None if may_wrap else data
    if op == "ReduceProd" and types[0].rank == 1 and not node.attrs.get("noop_with_empty_axes"):
        return [dims.product(np.asarray(data[0]))]
    return None


def _as_objects(contents: Array | None, type_: TensorType) -> Array | None:
    if type_.dtype not in _SIZE_DTYPES or type_.static_shape is None or not is_tracked(type_):
        return None
    return np.full(type_.static_shape, None, object) if contents is None else contents.astype(object)


def _sum(sign: Callable[[int, int], int]) -> Callable[[Dim, Dim], Dim]:
    def combine(left: Dim, right: Dim) -> Dim:
        if isinstance(left, int) and isinstance(right, int):
            return sign(left, right)
        return left if right == 0 else right if left == 0 and sign is operator.add else None

    return combine


def _equal(left: Dim, right: Dim) -> bool | None:
    if left is None or right is None:
        return None
    if left == right or (isinstance(left, int) and isinstance(right, int)):
        return left == right
    # Exporters test sizes against -1, which no size is.
    return False if any(isinstance(side, int) and side < 0 for side in (left, right)) else None


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": _sum(operator.add),
    "Sub": _sum(operator.sub),
    "Mul": lambda left, right: dims.product((left, right)),
    "Div": lambda left, right: dims.quotient([left], [right]),
    "Equal": _equal,
    "Where": lambda test, yes, no: None if test is None else yes if test else no,
}
