"""Removes what no output needs any more.

It must not remove an effectful node (every unknown op is one), a target, or a node that another waits for.
"""

from dataclasses import replace

from compiler.errors import counted, listing
from compiler.ir.node import ABSENT, MAIN, BodyId, Node
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.splice import is_dead, is_unused


@compiler_pass("remove_dead_code", optimizing=True)
def remove_dead_code(gate: Gate) -> None:
    """Removes the nodes and weights that nothing reads, in nested graphs too."""
    _sweep(gate, MAIN)
    remove_unused_weights(gate)


def _sweep(gate: Gate, body: BodyId) -> None:
    """Readers come first, so one visit finds all."""
    graph = gate.graph
    for node in reversed(graph.order(body)):
        if is_dead(graph, node):
            remove_dead_node(gate, node)
            continue
        if node.outputs and is_unused(graph, node):
            gate.decline(remove_dead_node, node, f"nothing reads {node.name!r}, but it may have an effect")
        if node.op == "If":
            remove_unused_results(gate, node)
        for nested in graph.owned_bodies(node):
            _sweep(gate, nested.id)


def remove_dead_node(gate: Gate, node: Node) -> None:
    """A node without an effect, whose outputs nothing reads, need not run."""
    with gate.rewrite(remove_dead_node, f"Nothing reads {node.name!r}.", node) as graph:
        graph.forget_unused(graph.remove_node(node))


def remove_unused_results(gate: Gate, node: Node) -> None:
    """An output of an If that nothing reads is dropped from both branches, which may leave nodes in them dead."""
    graph, branches = gate.graph, gate.graph.owned_bodies(node)
    kept = [slot for slot, value in enumerate(node.outputs) if graph.use_count(value)]
    unused = [value for value in node.outputs if value != ABSENT and not graph.use_count(value)]
    if not kept or not unused or any(len(branch.outputs) != len(node.outputs) for branch in branches):
        return
    reason = f"Nothing reads {listing(graph.names[value] for value in unused)} of {node.name!r}."
    with gate.rewrite(remove_unused_results, reason, node):
        graph.set_node(replace(node, outputs=tuple(node.outputs[slot] for slot in kept)))
        for branch in branches:
            graph.set_body(replace(branch, outputs=tuple(branch.outputs[slot] for slot in kept)))
        graph.forget_unused([*unused, *(value for branch in branches for value in branch.outputs)])


def remove_unused_weights(gate: Gate) -> None:
    """Weights that no node reads and no graph returns."""
    unused = [value for value in gate.graph.constants if not gate.graph.use_count(value)]
    reason = f"Nothing reads {counted(len(unused), 'weight')}: {listing(gate.graph.names[value] for value in unused)}."
    with gate.rewrite(remove_unused_weights, reason) as graph:
        graph.forget_unused(unused)
