"""Removes what only served the variables, once they are plain values: control edges, and the handles themselves."""

from dataclasses import replace

from compiler.errors import counted
from compiler.frontends.tensorflow.effects import has_effect
from compiler.ir.node import MAIN, Node, NodeId
from compiler.passes.driver import Gate
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.handles import DECLARING_OPS


def drop_spent_control_edges(gate: Gate, converted: bool) -> None:
    """Data edges now order the reads and writes. A control edge matters only if it waits for some other effect.

    Left in place, the others would keep nodes from fusing.
    """
    graph = gate.graph
    effects: set[NodeId] = set()
    for node in graph.order(MAIN) if converted else ():
        is_effect = node.op not in DECLARING_OPS and has_effect(node)
        if is_effect or any(earlier.id in effects for earlier in graph.predecessors(node)):
            effects.add(node.id)
        kept = tuple(earlier for earlier in node.control if earlier in effects or earlier not in graph.nodes)
        if spent := len(node.control) - len(kept):
            reason = f"{node.name!r} has {counted(spent, 'control input')} with no effect left to wait for."
            with gate.rewrite(drop_spent_control_edges, reason, node):
                graph.set_node(replace(node, control=kept))
    targets = tuple(target for target in graph.main.targets if target in effects or not converted)
    if targets != graph.main.targets:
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
