"""The reverse look-ups of a graph. Dicts serve as ordered sets, so that every traversal is repeatable."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from compiler.ir.node import ABSENT, Body, BodyId, Node, NodeId, ValueId


class Index:
    def __init__(self, nodes: Iterable[Node], bodies: Iterable[Body]) -> None:
        self.producer: dict[ValueId, NodeId] = {}
        self.users: defaultdict[ValueId, dict[NodeId, None]] = defaultdict(dict)
        self.control_users: defaultdict[NodeId, dict[NodeId, None]] = defaultdict(dict)
        self.members: defaultdict[BodyId, dict[NodeId, None]] = defaultdict(dict)
        self.callers: defaultdict[BodyId, dict[NodeId, None]] = defaultdict(dict)
        self.returned_by: defaultdict[ValueId, dict[BodyId, None]] = defaultdict(dict)
        self.input_of: dict[ValueId, BodyId] = {}
        self.with_op: defaultdict[str, dict[NodeId, None]] = defaultdict(dict)
        # What was asked for since the last change: topological orders, and nodes with their predecessors.
        self.orders: dict[BodyId, list[Node]] = {}
        self.predecessors: dict[NodeId, tuple[Node, list[Node]]] = {}
        for node in nodes:
            self.add_node(node)
        for body in bodies:
            self.add_body(body)

    def add_node(self, node: Node) -> None:
        self.members[node.parent][node.id] = None
        self.with_op[node.op][node.id] = None
        for value in node.inputs:
            if value != ABSENT:
                self.users[value][node.id] = None
        for value in node.outputs:
            if value != ABSENT:
                self.producer[value] = node.id
        for earlier in node.control:
            self.control_users[earlier][node.id] = None
        for body in node.bodies.values():
            self.callers[body][node.id] = None

    def remove_node(self, node: Node) -> None:
        del self.members[node.parent][node.id]
        del self.with_op[node.op][node.id]
        for value in node.inputs:
            self.users[value].pop(node.id, None)
        for value in node.outputs:
            if self.producer.get(value) == node.id:
                del self.producer[value]
        for earlier in node.control:
            self.control_users[earlier].pop(node.id, None)
        for body in node.bodies.values():
            self.callers[body].pop(node.id, None)

    def add_body(self, body: Body) -> None:
        for value in body.inputs:
            self.input_of[value] = body.id
        for value in body.outputs:
            self.returned_by[value][body.id] = None

    def replace_body(self, old: Body, new: Body) -> None:
        """Only what differs, since a graph with thousands of variables changes its interface one value at a time."""
        gone = _difference(old, new)
        # A body may return one value twice, and lose only one of the two.
        still_returned = set(new.outputs) if gone.outputs else ()
        self.remove_body(replace(gone, outputs=tuple(x for x in gone.outputs if x not in still_returned)))
        self.add_body(_difference(new, old))

    def remove_body(self, body: Body) -> None:
        for value in body.inputs:
            self.input_of.pop(value, None)
        for value in body.outputs:
            self.returned_by[value].pop(body.id, None)


def _difference(body: Body, other: Body) -> Body:
    def only(values: tuple[ValueId, ...], others: tuple[ValueId, ...]) -> tuple[ValueId, ...]:
        if values is others or values == others[: len(values)]:
            return ()
        return values[len(others) :] if others == values[: len(others)] else tuple(set(values).difference(others))

    return Body(body.id, body.name, only(body.inputs, other.inputs), only(body.outputs, other.outputs))
