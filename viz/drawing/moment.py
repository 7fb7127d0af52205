"""What a drawing shows: a graph, and the graph from before the latest change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from compiler.compilation.stage import Stage
from compiler.ir.diff import Diff
from compiler.ir.graph import Graph
from compiler.ir.node import CONSTANT_OPS, BodyId, Node, NodeId
from compiler.ir.record import Rewrite
from compiler.ir.verifier import Fault


class Mark(StrEnum):
    ADDED = "+"
    CHANGED = "~"
    REMOVED = "−"


@dataclass(frozen=True, eq=False)
class Moment:
    before: Graph
    after: Graph
    faults: Sequence[Fault] = ()
    # The one rewrite that lies between the two, if that is all.
    rewrite: Rewrite | None = None

    @staticmethod
    def of(stage: Stage, rewrite: int | None = None) -> "Moment":
        """A whole stage, or one of its rewrites, counted from 1."""
        if not rewrite:
            return Moment(stage.before, stage.graph, stage.faults)
        after = stage.graph_after(rewrite)
        return Moment(stage.graph_after(rewrite - 1), after, stage.faults, stage.rewrites[rewrite - 1])

    @cached_property
    def diff(self) -> Diff:
        return Diff(self.before, self.after)

    @cached_property
    def marks(self) -> dict[NodeId, Mark]:
        if self.before is self.after:
            return {}
        kinds = ((self.diff.changed, Mark.CHANGED), (self.diff.added, Mark.ADDED), (self.diff.removed, Mark.REMOVED))
        return {node.id: mark for nodes, mark in kinds for node in nodes}

    def node(self, node: NodeId) -> Node | None:
        return self.after.nodes.get(node) or self.before.nodes.get(node)

    def graph_of(self, node: Node) -> Graph:
        return self.after if node.id in self.after.nodes else self.before

    def members(self, body: BodyId, removed: bool) -> Iterator[Node]:
        yield from self.after.members(body)
        if removed and self.marks:
            yield from (node for node in self.diff.removed if node.parent == body)

    def nested_in(self, nodes: Iterable[Node]) -> list[NodeId]:
        """The nodes of their nested graphs and functions at every depth, before or after."""
        found: dict[NodeId, None] = {}
        waiting, seen = [body for node in nodes for body in node.bodies.values()], set()
        while waiting:
            if (body := waiting.pop()) not in seen:
                seen.add(body)
                for member in self.members(body, removed=True):
                    found[member.id] = None
                    waiting += member.bodies.values()
        return list(found)

    def host(self, node: Node) -> Node | None:
        """A constant node is drawn inside the nodes that use it, if it has any and no control edges. The first."""
        graph = self.graph_of(node)
        if node.op not in CONSTANT_OPS or node.control or graph.index.control_users.get(node.id) or not node.outputs:
            return None
        if graph.constant(node.outputs[0]) is None or graph.index.returned_by.get(node.outputs[0]):
            return None
        return next(iter(graph.users(node.outputs[0])), None)
