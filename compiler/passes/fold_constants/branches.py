"""Folds an If whose condition is known."""

from dataclasses import replace

from compiler.errors import counted
from compiler.ir.node import Node
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule


@rule("If")
def take_known_branch(b: Rewriter, node: Node) -> Outcome:
    """If(true, then, else) -> the nodes of then, in the graph around it."""
    graph = b.graph
    condition = b.array(b.inputs(node)[0])
    if condition is None or condition.size != 1:
        return None
    label = "then_branch" if condition.item() else "else_branch"
    branch = graph.bodies[node.bodies[label]] if label in node.bodies else None
    if branch is None or branch.inputs or len(branch.outputs) != len(node.outputs):
        return None
    if node.control or graph.index.control_users.get(node.id) or branch.targets:
        return Declined(f"control edges order {node.name!r} as a whole")
    if node.id in graph.bodies[node.parent].targets:
        return Declined(f"{node.name!r} is a target of its graph")
    members = graph.members(branch.id)
    for member in members:
        graph.set_node(replace(member, parent=node.parent))
    moved = counted(len(members), "node")
    b.because(f"{node.name!r} always takes its {label}, whose {moved} can take its place.")
    return [b.value(value) for value in branch.outputs]
