"""What the stages that lower control flow share: adding bookkeeping nodes, and finding the control nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from compiler.ir.control import BOOKKEEPING, GUARDERS, net_output
from compiler.ir.graph import Graph
from compiler.ir.lowered import LOWER_INFO, PLACEMENTS
from compiler.ir.node import MAIN, BodyId, Node, NodeId, ValueId
from compiler.passes.driver import Gate


def control_nodes(graph: Graph, body: BodyId = MAIN) -> Iterator[Node]:
    """Those that can run, in order, each after the ones nested in it. Each is as it is when its turn comes."""
    for node in graph.order(body) if len(graph.bodies) > 1 else ():
        if node.bodies and node.id in graph.table(PLACEMENTS):
            for nested in graph.owned_bodies(node):
                yield from control_nodes(graph, nested.id)
            yield graph.nodes[node.id]


def add_bookkeeping(
    gate: Gate,
    op: str,
    name: str,
    reason: str,
    body: BodyId,
    serving: Node,
    inputs: Sequence[ValueId] = (),
    outputs: Sequence[ValueId] = (),
    attrs: Mapping[str, Any] | None = None,
    after: Sequence[NodeId] = (),
) -> Node:
    """Inside a rewrite. The node takes its origins from the one that it is `serving`."""
    node_id, name = gate.graph.new_id(), gate.names.claim(name)
    node = Node(node_id, name, op, tuple(inputs), tuple(outputs), attrs or {}, body, tuple(after), {}, serving.origins)
    gate.graph.set_node(node)
    gate.graph.put(BOOKKEEPING, node.id, reason)
    return node


def alias_of(gate: Gate, value: ValueId, suffix: str) -> ValueId:
    """A new value for the same buffer."""
    graph = gate.graph
    alias = graph.new_value(gate.names.claim(f"{graph.names[value]}_{suffix}"), graph.type_of(value))
    if graph.constant(value) is None:
        graph.put(LOWER_INFO, alias, graph.table(LOWER_INFO).get(value))
    return alias


def pass_results_through(
    gate: Gate, op: str, name: str, reason: str, body: BodyId, serving: Node, positions: Sequence[int], suffix: str
) -> None:
    """Inside a rewrite, put a node with a slot for each of these positions just ahead of the InnerNetOutput."""
    output = net_output(gate.graph, body)
    assert output is not None
    passed = {position: alias_of(gate, output.inputs[position], suffix) for position in positions}
    taken = [output.inputs[position] for position in passed]
    user = add_bookkeeping(gate, op, name, reason, body, serving, taken, list(passed.values()))
    for value in gate.graph.table(GUARDERS).keys() & taken:
        guarder = gate.graph.nodes[gate.graph.table(GUARDERS)[value]]
        gate.graph.set_node(replace(guarder, control=(*guarder.control, user.id)))
    gate.graph.set_node(replace(output, inputs=tuple(passed.get(x, old) for x, old in enumerate(output.inputs))))
