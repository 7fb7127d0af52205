"""Chooses what runs each node."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compiler.backends.registry import Backends
from compiler.errors import BadInput, Unsupported, counted
from compiler.ir.graph import Graph
from compiler.ir.node import Node, NodeId, held_constant
from compiler.ir.ops import CHECK_SHAPE, NO_OP, draws_random_values, schema_of, summarize_ops
from compiler.ir.record import Refusal
from compiler.ir.types import TensorType, as_tensor
from compiler.limits import MAX_TENSOR_BYTES

CONTROL_OPS = frozenset({"If", "Loop", "Scan", "SequenceMap"})
# Control flow and random values are the executor's own work, so that they are the same on every backend.
RUNTIME = "runtime"


@dataclass(frozen=True)
class Placement:
    backend: str
    # Why each backend that was preferred to it did not take the node.
    refusals: Mapping[str, str] = field(default_factory=dict)


def place(graph: Graph, backends: Backends, declined: Mapping[NodeId, Refusal]) -> dict[NodeId, Placement]:
    """The first backend that can run each node. Constants need none. `declined` tells why a pass left a node."""
    placements: dict[NodeId, Placement] = {}
    stuck: list[tuple[Node, str]] = []
    for node in graph.walk():
        if held_constant(node) is not None or node.op == NO_OP:
            continue
        if huge := [type_ for type_ in map(graph.type_of, node.outputs) if _is_too_big(as_tensor(type_))]:
            stuck.append((node, f"its result, {huge[0]}, is over the limit of {MAX_TENSOR_BYTES >> 30} GiB"))
            continue
        if _runs_in_executor(graph, node):
            placements[node.id] = Placement(RUNTIME)
            continue
        if (is_untranslated := node.domain == "tf" or node.op == CHECK_SHAPE) or node.bodies:
            cause = "it has no translation" if is_untranslated else _NESTED
            stuck.append((node, declined[node.id].reason if node.id in declined else cause))
            continue
        refusals: dict[str, str] = {}
        for name in backends.order:
            if (refusal := backends.get(name).refusal(graph, node)) is None:
                placements[node.id] = Placement(name, refusals)
                break
            refusals[name] = refusal
        else:
            stuck.append((node, "; ".join(f"{name}: {refusal}" for name, refusal in refusals.items())))
    # A fault of the file is the cause of whatever is stuck behind it, so it is told alone.
    if faulty := [(node, cause) for node, cause in stuck if node.id in declined and declined[node.id].bad_input]:
        node, cause = faulty[0]
        others = f" {counted(len(faulty) - 1, 'more node')} cannot run either." if faulty[1:] else ""
        raise BadInput(f"{node.op_type} {node.name!r}: {cause.rstrip('.')}.{others}")
    if stuck:
        raise Unsupported(_describe(stuck))
    return placements


_NESTED = "the executor cannot run its nested graph"


def _runs_in_executor(graph: Graph, node: Node) -> bool:
    if graph.callee(node) or schema_of(graph, node) is None or node.domain:
        return False
    if node.op_type == "Scan":  # its first version had a batch axis and lengths
        return (graph.opset_of(node) or 0) > 8
    return node.op_type in CONTROL_OPS or draws_random_values(graph, node)


def _is_too_big(type_: TensorType) -> bool:
    return (type_.size or 0) * (type_.dtype.numpy.itemsize if type_.dtype else 1) > MAX_TENSOR_BYTES


def _describe(stuck: list[tuple[Node, str]], most: int = 12) -> str:
    by_op: dict[str, list[tuple[Node, str]]] = {}
    for node, cause in stuck:
        by_op.setdefault(node.op, []).append((node, cause))
    lines = [f"  {summarize_ops(node for node, _ in group)}: {group[0][1].rstrip('.')}." for group in by_op.values()]
    if hidden := lines[most:]:
        lines[most:] = [f"  ... and {len(hidden)} more."]
    advice = "  Choose outputs that come before these nodes to run the rest."
    return "\n".join([f"{counted(len(by_op), 'op type')} cannot be run.", *lines, advice])
