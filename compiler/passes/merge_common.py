"""Merges the nodes that compute the same thing.

It must not fire on a random or effectful node, on a node with nested graphs, or on two nodes that differ in their
control inputs. Weights and attributes are compared bit for bit, so 0.0 is not -0.0.
"""

from collections import ChainMap
from collections.abc import Callable, Hashable
from typing import Any

from compiler.errors import PasslensError
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, MAIN, BodyId, Node, attribute_key
from compiler.ir.ops import Effect, attrs_of, effect_of
from compiler.ir.tensor import Tensor
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome

_COMMUTATIVE_OPS = frozenset({"Add", "Mul", "And", "Or", "Xor", "Equal"})
_SAMPLED_ELEMENTS = 64
# Above this, two weights count as the same only if they are one weight.
_MOST_COMPARED_BYTES = 2**22


@compiler_pass("merge_common", optimizing=True)
def merge_common(gate: Gate) -> None:
    """Where two nodes apply the same op to the same inputs, keeps the first and lets it serve for both."""
    _merge_within(gate, MAIN, ChainMap())


def merge_duplicate(b: Rewriter, node: Node, twin: Node) -> Outcome:
    """A pure node with the op, attributes and inputs of an earlier one gives the same results.

    Equal weights count as the same input. The earlier node may be in a graph around this one.
    """
    if effect_of(b.graph, node) is Effect.RANDOM:
        return Declined(f"{node.name!r} looks like {twin.name!r}, but draws its own random values")
    inputs = "the same inputs" if set(node.inputs) == set(twin.inputs) else "the same inputs and equal weights"
    b.because(f"{node.name!r} repeats {twin.name!r}: the same {node.op_type} of {inputs}.")
    b.twin = twin
    return [None if value == ABSENT else b.value(value) for value in twin.outputs]


def _merge_within(gate: Gate, body: BodyId, seen: ChainMap[Hashable, Node]) -> None:
    graph = gate.graph
    for node_id in [node.id for node in graph.order(body)]:
        if (node := graph.nodes.get(node_id)) is None:
            continue
        for nested in graph.owned_bodies(node):
            _merge_within(gate, nested.id, seen.new_child())
        if node.bodies or not node.outputs or effect_of(graph, node) is Effect.EFFECTFUL:
            continue
        twin = _first_alike(graph, node, seen)
        if twin is not node and twin.id in graph.nodes:
            gate.attempt(merge_duplicate, node, graph.nodes[twin.id])


def _first_alike(graph: Graph, node: Node, seen: ChainMap[Hashable, Node]) -> Node:
    """Weights are told apart by type, then by a few elements, then by hash: each only where the one before ties."""
    first = node
    for summary in (_type, _sample, _digest):
        if first is not node:
            seen.setdefault(_key(graph, first, summary), first)
        first = seen.setdefault(_key(graph, node, summary), node)
        if first is node or (first.inputs == node.inputs and not _holds_tensors(node)):
            break
    return first


def _key(graph: Graph, node: Node, summary: Callable[[Tensor], Hashable]) -> Hashable:
    def attribute(value: Any) -> Hashable:
        if isinstance(value, tuple):
            return tuple(map(attribute, value))
        return summary(value) if isinstance(value, Tensor) else attribute_key(value)

    inputs = tuple(summary(graph.constants[value]) if value in graph.constants else value for value in node.inputs)
    return (
        summary,
        node.op,
        frozenset(inputs) if node.op in _COMMUTATIVE_OPS and "axis" not in node.attrs else inputs,
        frozenset((name, attribute(value)) for name, value in attrs_of(graph, node).items()),
        tuple(value == ABSENT for value in node.outputs),
        frozenset(node.control),
    )


def _holds_tensors(node: Node) -> bool:
    items = (item for value in node.attrs.values() for item in (value[:1] if isinstance(value, tuple) else [value]))
    return any(isinstance(item, Tensor) for item in items)


def _type(tensor: Tensor) -> Hashable:
    return tensor.type


def _sample(tensor: Tensor) -> Hashable:
    if not _is_comparable(tensor):
        return tensor
    sample = tensor.array.flat[:: max(tensor.size // _SAMPLED_ELEMENTS, 1)]
    return tensor.type, tuple(sample) if tensor.dtype is DType.STRING else sample.tobytes()


def _digest(tensor: Tensor) -> Hashable:
    return tensor.digest if _is_comparable(tensor) else tensor


def _is_comparable(tensor: Tensor) -> bool:
    try:
        return tensor.nbytes <= _MOST_COMPARED_BYTES and tensor.array is not None
    except PasslensError:
        return False
