"""Makes all that enters or leaves a nested graph pass through its control node."""

from dataclasses import replace

from compiler.errors import counted, listing
from compiler.ir.control import INNER_DATA, INNER_NET_OUTPUT, branches_of, is_conditional
from compiler.ir.graph import Graph
from compiler.ir.lowered import LEFT_OUT
from compiler.ir.node import ABSENT, Body, Node, ValueId
from compiler.lowering.bookkeeping import add_bookkeeping, alias_of, control_nodes
from compiler.lowering.buffers import why_handed_on
from compiler.lowering.control_checks import capture_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.passes.driver import Gate, has_bodies

_LABELS = {"then_branch": "then_graph", "else_branch": "else_graph"}


@lowering_pass("explicit_captures", capture_faults, has_work=has_bodies)
def explicit_captures(gate: Gate, context: Context) -> None:
    """Makes the outer values that a nested graph uses inputs of its control node, and gives its results a node."""
    graph = gate.graph
    nodes = list(control_nodes(graph))
    # Only now is it easy to see which they are: from here on, aliases stand between a value and its use.
    handed_on = {node.id: {x: why_handed_on(graph, x) for x in _interface(graph, node)} for node in nodes}
    for node in nodes:
        capture_values(gate, graph.nodes[node.id], handed_on[node.id])


def capture_values(gate: Gate, node: Node, handed_on: dict[ValueId, str | None]) -> None:
    """Each captured value is appended to the node's inputs once, and all its nested graphs share that slot.

    Inside, an InnerData with that index stands for it. A graph's results become the inputs of one InnerNetOutput.
    Weights are visible everywhere, and need no slot.
    """
    graph = gate.graph
    bodies = {_LABELS.get(label, label): body for label, body in branches_of(graph, node).items()}
    captures = {label: _captures(graph, body) for label, body in bodies.items()}
    captured = dict.fromkeys(value for values in captures.values() for value in values)
    slots = {value: slot for slot, value in enumerate(captured, len(node.inputs))}
    reason = f"{node.name!r} captures {counted(len(slots), 'value')}: {listing(graph.names[x] for x in slots)}."
    with gate.rewrite(capture_values, reason if slots else f"{node.name!r} captures no value.", node):
        for value, cause in handed_on.items():
            graph.put(LEFT_OUT, value, cause)
        outputs = _all_outputs(gate, node)
        for label, body in bodies.items():
            results = body.outputs[: len(outputs)] if is_conditional(node) else body.outputs
            _close(gate, node, label, body, results, {value: slots[value] for value in captures[label]})
        attrs, labelled = {**node.attrs, "captures": len(slots)}, {label: body.id for label, body in bodies.items()}
        op, inputs = f"passlens::{node.op_type}", (*node.inputs, *slots)
        graph.set_node(replace(node, op=op, inputs=inputs, outputs=outputs, attrs=attrs, bodies=labelled))


def _interface(graph: Graph, node: Node) -> list[ValueId]:
    values = [*node.inputs, *(value for body in graph.owned_bodies(node) for value in body.outputs)]
    return [value for value in values if value != ABSENT and graph.constant(value) is None]


def _captures(graph: Graph, body: Body) -> list[ValueId]:
    return [x for x in graph.captures(body.id) if graph.home(x) is not None and graph.constant(x) is None]


def _all_outputs(gate: Gate, node: Node) -> tuple[ValueId, ...]:
    """A result that nothing reads needs a value too, for its guarder."""
    body = gate.graph.owned_bodies(node)[0]
    count = len(node.outputs) if is_conditional(node) else len(body.outputs) - (node.op_type == "Loop")
    given = [*node.outputs, *[ABSENT] * (count - len(node.outputs))]
    return tuple(gate.graph.new_value(gate.names.claim(f"{node.name}_unused")) if x == ABSENT else x for x in given)


def _close(
    gate: Gate, node: Node, label: str, body: Body, results: tuple[ValueId, ...], slots: dict[ValueId, int]
) -> None:
    graph, inner = gate.graph, {value: alias_of(gate, value, "in") for value in slots}
    for member in graph.members(body.id):
        if not inner.keys().isdisjoint(member.inputs):
            graph.set_node(replace(member, inputs=tuple(inner.get(value, value) for value in member.inputs)))
    for value, slot in slots.items():
        reason = f"{label} uses {graph.names[value]!r}, which is input {slot} of {node.name!r}"
        name = f"{graph.names[inner[value]]}_data"
        add_bookkeeping(gate, INNER_DATA, name, reason, body.id, node, outputs=[inner[value]], attrs={"index": slot})
    reason = f"{label} gives {counted(len(results), 'result')} to {node.name!r}"
    returned = [inner.get(value, value) for value in results]
    add_bookkeeping(gate, INNER_NET_OUTPUT, f"{node.name}_{label}_output", reason, body.id, node, returned)
    graph.set_body(replace(body, outputs=()))
