"""The variable states around a selected node, which may be of any stage."""

from dataclasses import dataclass

from compiler.ir.node import Node
from compiler.passes.state.analysis import Analysis, State


@dataclass(frozen=True)
class Around:
    before: State
    after: State
    # Whether the node itself reads or writes the variable.
    touches: bool


def analysed_nodes(analysis: Analysis, node: Node) -> list[Node]:
    """The node itself, the copies that inlining made of it, or the nodes that it was later made from."""
    if (same := analysis.graph.nodes.get(node.id)) is not None and same.id in analysis.earlier:
        return [same]
    origins = set(node.origins)
    return [x for x in analysis.order if node.id in x.origins] or [
        x for x in analysis.order if origins.issuperset(x.origins)
    ]


def states_around(analysis: Analysis, nodes: list[Node]) -> list[Around]:
    """Of every variable, before and after a group of nodes. Those that the group touches, or any write does, come first."""
    inside = {node.id for node in nodes}
    feeding = list(dict.fromkeys(x for node in nodes for x in analysis.earlier[node.id] if x not in inside))
    touched = {access.variable.name for node in nodes for access in analysis.accesses_of.get(node.id, ())}
    names = sorted(analysis.variables, key=lambda name: (name not in touched, not analysis.is_written(name)))
    last = [node.id for node in reversed(nodes)]
    return [Around(analysis.when_done(feeding, x), analysis.when_done(last, x), x in touched) for x in names]
