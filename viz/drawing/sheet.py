"""The boxes of a scene, and which of them shows each node and body."""

from collections.abc import Iterable
from itertools import repeat

from compiler.ir.graph import Graph
from compiler.ir.node import BodyId, Node, NodeId, ValueId
from compiler.ir.state import STATE_INPUTS
from viz.drawing.elements import Box
from viz.drawing.insides import Inside
from viz.drawing.subject import Subject

_MOST_STATE_PORTS = 12


class Sheet:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.boxes: dict[str, Box] = {}
        # The box that shows, or hides, each node.
        self.box_of: dict[NodeId, str] = {}
        # The body that each box or cluster lies in. That of a body is itself.
        self.level: dict[str, BodyId] = {}
        # The control node of each body that has a box or a cluster of its own.
        self.owners: dict[BodyId, Node] = {}
        # The closed boxes that hold several branches each, with their control node.
        self.parts: dict[str, Node] = {}
        # The box that the outputs of each control node leave from.
        self.ends: dict[NodeId, str] = {}
        # The box that takes the results of each open body, and the one that hides each other body.
        self.returns: dict[BodyId, str] = {}
        self.hidden_in: dict[BodyId, str] = {}
        # The one box for the rest of an open body's inputs, where it has too many.
        self.other_inputs: dict[ValueId, str] = {}
        # What the closed boxes hide, and the nodes that have a box of their own.
        self.closed: list[Inside] = []
        self.shown: list[NodeId] = []

    def add(self, box: Box, parent: str | None, level: BodyId, nodes: Iterable[NodeId] = ()) -> str:
        self.boxes[box.key], self.level[box.key], box.parent = box, level, parent
        self.box_of.update(zip(nodes, repeat(box.key)))
        return box.key

    def exit_of(self, node: NodeId) -> str | None:
        return self.ends.get(node) or self.box_of.get(node)

    def is_inside_user(self, graph: Graph, value: ValueId) -> bool:
        """Constants are, and so are the inputs that stand for variables, where a model has many."""
        producer, stored = graph.producer(value), graph.table(STATE_INPUTS)
        if self.subject.constants_apart or not (
            graph.constant(value) or (value in stored and len(stored) > _MOST_STATE_PORTS)
        ):
            return False
        return producer is None or (producer.id not in self.box_of and self.subject.moment.host(producer) is not None)
