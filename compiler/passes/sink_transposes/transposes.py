"""The rules that match at a Transpose itself, and the ways to build one."""

import numpy as np

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import BodyId, Node, ValueId
from compiler.ir.types import TensorType
from compiler.passes.operands import is_shared, new_weight, weight_of
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Outcome, rule
from compiler.passes.sink_transposes.perms import Perm, as_reshape, composed, is_identity, perm_of

# Looking through all the readers of a mask, for each of them, would take quadratic time.
_MOST_READERS_SEARCHED = 32


@rule("Transpose")
def merge_transposes(b: Rewriter, outer: Node) -> Outcome:
    """Transpose(Transpose(x, p), q) -> Transpose(x, p[q]), or x itself where q undoes p."""
    inner = b.producer(b.inputs(outer)[0], "Transpose")
    first, second = perm_of(b.graph, inner), perm_of(b.graph, outer)
    if inner is None or first is None or second is None or len(first) != len(second):
        return None
    both = composed(first, second)
    outcome = "cancel" if is_identity(both) else f"make {list(both)}"
    b.because(f"{inner.name!r} {list(first)} and {outer.name!r} {list(second)} together {outcome}.")
    return transposed(b, b.inputs(inner)[0], both)


@rule("Transpose")
def hoist_over_pad(b: Rewriter, transpose: Node) -> Outcome:
    """Conv(Transpose(Pad(x))) -> Conv(Pad(Transpose(x)))

    This is the one move upward. It puts the Pad beside the convolution or pool that it can be fused into.
    """
    (padded,) = b.inputs(transpose)
    pad, perm = b.producer(padded, "Pad"), perm_of(b.graph, transpose)
    if pad is None or perm is None or is_shared(padded) or b.attrs(pad)["mode"] != "constant" or pad.inputs[3:]:
        return None
    readers = b.graph.users(transpose.outputs[0])
    if not readers or any(reader.op not in ("Conv", "AveragePool", "MaxPool") for reader in readers):
        return None
    x, pads, *fill = b.inputs(pad)
    b.because(f"{transpose.name!r} stands between {pad.name!r} and {readers[0].name!r}, which may absorb it.")
    return b.op("Pad", transposed(b, x, perm), reordered(b, pads, perm, rows=2), *fill)


@rule("Transpose")
def transpose_to_reshape(b: Rewriter, transpose: Node) -> Outcome:
    """A Transpose that moves only axes of size 1 leaves the elements in their order, so it is a Reshape."""
    (x,) = b.inputs(transpose)
    perm = perm_of(b.graph, transpose)
    if perm is None or x.shape is None or (target := as_reshape(x.shape, perm)) is None:
        return None
    b.because(f"{x.name!r} is {x.type}, so {transpose.name!r} moves only axes of size 1.")
    return b.op("Reshape", x, b.constant(target, DType.INT64))


def transposed(b: Rewriter, x: Value, perm: Perm) -> Value:
    return x if is_identity(perm) else b.op("Transpose", x, perm=perm)


def existing_transpose(graph: Graph, value: ValueId, perm: Perm, body: BodyId) -> Node | None:
    if graph.use_count(value) > _MOST_READERS_SEARCHED:
        return None
    nearby = (user for user in graph.users(value) if user.parent == body and not user.control)
    return next((user for user in nearby if perm_of(graph, user) == perm), None)


def reordered(b: Rewriter, vector: Value, order: Perm, rows: int = 1) -> Value:
    """A vector with an entry for each axis, in another order. Pads have two such rows, end to end."""
    places = np.array([row * len(order) + axis for row in range(rows) for axis in order], np.int64)
    if TensorType(shape=vector.shape).static_shape not in (None, places.shape):
        raise Unsupported(f"{vector.name!r} is {vector.type}, but should have {len(places)} entries")
    if (tensor := weight_of(b, vector)) is None:
        return b.op("Gather", vector, places)
    return new_weight(b, vector, tensor.array[places], "reordered")
