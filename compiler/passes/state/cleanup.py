"""Removes what only served the variables, once they are plain values: control edges, and the handles themselves."""

from collections.abc import Container, Iterable
from dataclasses import replace

from compiler.errors import listing
from compiler.frontends.tensorflow.effects import decides, has_effect
from compiler.ir.node import MAIN, Node, NodeId
from compiler.passes.driver import Gate
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.handles import DECLARING_OPS


def drop_spent_control_edges(gate: Gate, accesses_left: Container[NodeId]) -> None:
    """Data edges now order the reads and writes. A control edge matters only if it leads back to some other effect,
    such as an assertion, and then it comes straight from there.

    Left in place, the others would keep nodes from fusing.
    """
    graph = gate.graph
    # The latest effects that are done when a node is. Under a branch or loop, that the node ran at all is one.
    effects: dict[NodeId, frozenset[NodeId]] = {}
    conditional: set[NodeId] = set()

    def behind(nodes: Iterable[NodeId]) -> frozenset[NodeId]:
        found = {effects.get(node, frozenset([node])) for node in nodes} - {frozenset()}
        return found.pop() if len(found) == 1 else frozenset().union(*found)

    def instead_of(waited: tuple[NodeId, ...]) -> tuple[NodeId, ...]:
        return waited if behind(waited) == set(waited) else tuple(sorted(behind(waited)))

    for node in graph.order(MAIN):
        earlier = [other.id for other in graph.predecessors(node)]
        if decides(node) or not conditional.isdisjoint(earlier):
            conditional.add(node.id)
        is_effect = node.id in conditional or node.id in accesses_left or has_effect(node)
        effects[node.id] = frozenset([node.id]) if is_effect and node.op not in DECLARING_OPS else behind(earlier)
        if (control := instead_of(node.control)) != node.control:
            left = listing(graph.nodes[other].name for other in control if other in graph.nodes)
            reason = f"{node.name!r} " + (f"has only {left} to wait for." if control else "has no effect to wait for.")
            with gate.rewrite(drop_spent_control_edges, reason, node):
                graph.set_node(replace(node, control=control))
    if (targets := instead_of(graph.main.targets)) != graph.main.targets:
        with gate.rewrite(drop_spent_control_edges, "The targets' writes are now outputs of the graph."):
            graph.set_body(replace(graph.main, targets=targets))


def remove_handles(gate: Gate, analysis: Analysis) -> None:
    """Nothing reads or writes through this handle any more."""
    graph, variable_of = gate.graph, analysis.handles.variable_of
    for original in reversed(analysis.order):
        node = graph.nodes.get(original.id)
        if node is None or node.op != original.op or original.id in analysis.accesses_of:
            continue
        unused = [value in variable_of and not graph.use_count(value) for value in node.outputs]
        if not any(unused) or graph.index.control_users.get(node.id) or node.id in graph.main.targets:
            continue
        if all(unused) or node.op == "tf::IdentityN":
            with gate.rewrite(remove_handles, f"Nothing uses the handle of {node.name!r}.", node):
                touched = graph.remove_node(node)
                if not all(unused):
                    graph.set_node(_without(node, unused))
                graph.forget_unused(touched)


def _without(copier: Node, unused: list[bool]) -> Node:
    def kept(items: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(item for item, gone in zip(items, unused, strict=False) if not gone)

    attrs = {**copier.attrs, "T": kept(copier.attrs.get("T", ()))}
    return replace(copier, inputs=kept(copier.inputs), outputs=kept(copier.outputs), attrs=attrs)
