"""Finds the scope of nodes that have none in their names, as those of a scripted function in an export from PyTorch."""

from collections.abc import Iterator, Sequence

from compiler.ir.node import Node, NodeId
from viz.drawing.moment import Moment
from viz.drawing.wording import shared_names

# With fewer nodes, every scope starts open, and a node is easier to find where its name says.
_FEWEST_NODES = 100


def stray_homes(moment: Moment, nodes: Sequence[Node]) -> dict[NodeId, str]:
    """Connected nodes belong to a scope if all their edges come from it and lead back into it."""
    strays = {node.id: node for node in nodes if "/" not in node.name and not node.module}
    if len(nodes) <= _FEWEST_NODES or len(strays) > len(nodes) // 2:
        return {}
    homes: dict[NodeId, str] = {}
    waiting = dict(strays)
    while waiting:
        group = [waiting.popitem()[1]]
        beyond: dict[bool, list[Node]] = {True: [], False: []}
        for node in group:
            for other, is_source in _neighbours(moment, node):
                if other.id not in strays:
                    beyond[is_source].append(other)
                elif waiting.pop(other.id, None):
                    group.append(other)
        if all(beyond.values()) and (path := "/".join(shared_names([*beyond[True], *beyond[False]]))):
            homes.update((node.id, path) for node in group)
    return homes


def _neighbours(moment: Moment, node: Node) -> Iterator[tuple[Node, bool]]:
    graph = moment.graph_of(node)
    yield from ((source, True) for source in graph.predecessors(node) if source.inputs or source.scope)
    yield from ((user, False) for value in node.outputs for user in graph.users(value))
