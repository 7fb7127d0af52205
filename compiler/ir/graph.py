"""A graph as a set of tables, and the questions that can be asked of it."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from compiler.ir.index import Index
from compiler.ir.node import ABSENT, CALLEE, MAIN, Body, BodyId, Node, NodeId, ValueId, held_constant
from compiler.ir.tensor import Array, Tensor
from compiler.ir.types import UNKNOWN, Type

K = TypeVar("K")
V = TypeVar("V")

# Older models are raised to this version of ONNX's operator set. Newer ones keep their own.
WORKING_OPSET = 21
# The one edge that may close a cycle: it carries a value into the next iteration of a TensorFlow 1 loop.
BACK_EDGE_OPS = frozenset({"tf::NextIteration", "tf::RefNextIteration"})


@dataclass(frozen=True, eq=False)
class Table(Generic[K, V]):
    """The typed key of one table. A pass adds a side table by declaring one of these."""

    name: str


NODES: Table[NodeId, Node] = Table("nodes")
BODIES: Table[BodyId, Body] = Table("bodies")
NAMES: Table[ValueId, str] = Table("names")
TYPES: Table[ValueId, Type] = Table("types")
# Weights. They have no node, and are visible from every body.
CONSTANTS: Table[ValueId, Tensor] = Table("constants")
# The elements of small computed tensors, as far as they are known. See compiler/inference/contents.py.
CONTENTS: Table[ValueId, Array] = Table("contents")
OPSETS: Table[str, int] = Table("opsets")
METADATA: Table[str, str] = Table("metadata")
# The line of the program that made a node of the file, where its exporter tells.
SOURCE_LINES: Table[NodeId, str] = Table("source lines")

VALUE_TABLES: tuple[Table[ValueId, Any], ...] = (NAMES, TYPES, CONSTANTS, CONTENTS)

Tables = dict[Table[Any, Any], dict[Any, Any]]
_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Graph:
    """A model at one moment, with all of its nested graphs and functions. It never changes; an Editor does."""

    def __init__(self, tables: Tables, next_id: int) -> None:
        self._tables = tables
        self.next_id = next_id
        self.nodes: Mapping[NodeId, Node] = tables.setdefault(NODES, {})
        self.bodies: Mapping[BodyId, Body] = tables.setdefault(BODIES, {})
        self.names: Mapping[ValueId, str] = tables.setdefault(NAMES, {})
        self.types: Mapping[ValueId, Type] = tables.setdefault(TYPES, {})
        self.constants: Mapping[ValueId, Tensor] = tables.setdefault(CONSTANTS, {})
        self.opsets: Mapping[str, int] = tables.setdefault(OPSETS, {})

    def table(self, table: Table[K, V]) -> Mapping[K, V]:
        """Stages that leave a table alone share it, so `is` tells at once that nothing in it has changed."""
        return self._tables.get(table, _EMPTY)

    @property
    def tables(self) -> list[Table[Any, Any]]:
        return list(self._tables)

    def with_tables(self, changed: Tables, next_id: int) -> "Graph":
        """A graph that shares the other tables with this one, and the index too if no node or body differs."""
        graph = Graph(self._tables | changed, next_id)
        if NODES not in changed and BODIES not in changed and "index" in vars(self):
            graph.index = self.index
        return graph

    def copy_tables(self) -> Tables:
        return {table: dict(entries) for table, entries in self._tables.items()}

    @cached_property
    def index(self) -> Index:
        return Index(self.nodes.values(), self.bodies.values())

    @property
    def main(self) -> Body:
        return self.bodies[MAIN]

    def opset_of(self, node: Node) -> int | None:
        return node.pinned_opset or self.opsets.get(node.domain)

    def producer(self, value: ValueId) -> Node | None:
        node = self.index.producer.get(value)
        return None if node is None else self.nodes[node]

    def users(self, value: ValueId) -> list[Node]:
        return [self.nodes[node] for node in self.index.users.get(value, ())]

    def use_count(self, value: ValueId) -> int:
        """The nodes that read a value, and the bodies that return it."""
        return len(self.index.users.get(value, ())) + len(self.index.returned_by.get(value, ()))

    def constant(self, value: ValueId) -> Tensor | None:
        """The tensor behind a weight, or behind the output of a constant node."""
        if (tensor := self.constants.get(value)) is not None:
            return tensor
        producer = self.index.producer.get(value)
        return None if producer is None else held_constant(self.nodes[producer])

    def type_of(self, value: ValueId) -> Type:
        tensor = self.constant(value)
        return self.types.get(value, UNKNOWN) if tensor is None else tensor.type

    def members(self, body: BodyId) -> list[Node]:
        return [self.nodes[node] for node in self.index.members.get(body, ())]

    def nodes_with_op(self, op: str) -> list[Node]:
        return [self.nodes[node] for node in self.index.with_op.get(op, ())]

    def callers(self, body: BodyId) -> list[Node]:
        """The node that owns a nested graph, or the nodes that call a function."""
        return [self.nodes[node] for node in self.index.callers.get(body, ())]

    def callee(self, node: Node) -> Body | None:
        """The function that a node stands for, if it is a call."""
        body = self.bodies[node.bodies[CALLEE]] if CALLEE in node.bodies else None
        return body if body and body.is_function else None

    def owned_bodies(self, node: Node) -> list[Body]:
        return [self.bodies[body] for body in node.bodies.values() if not self.bodies[body].is_function]

    def home(self, value: ValueId) -> BodyId | None:
        """The body that defines a value. Weights and dangling values have none."""
        producer = self.producer(value)
        return self.index.input_of.get(value) if producer is None else producer.parent

    def captures(self, body: BodyId) -> list[ValueId]:
        """The values that a body uses but does not define, weights included."""
        used = dict.fromkeys(value for node in self.members(body) for value in self.reads(node))
        used.update(dict.fromkeys(self.bodies[body].outputs))
        return [value for value in used if self.home(value) != body]

    def reads(self, node: Node) -> list[ValueId]:
        """Every value that a node needs: its inputs, and what its nested graphs capture."""
        values = [value for value in node.inputs if value != ABSENT]
        if node.bodies:
            values += [value for body in self.owned_bodies(node) for value in self.captures(body.id)]
        return values

    def predecessors(self, node: Node) -> list[Node]:
        """The nodes of the same body that a node depends on, by data or by control."""
        index, nodes = self.index, self.nodes
        known = index.predecessors.get(node.id)
        if known is None or known[0] is not node:
            ids = dict.fromkeys([*map(index.producer.get, self.reads(node)), *node.control])
            found = [nodes[x] for x in ids if x is not None and x in nodes and nodes[x].parent == node.parent]
            known = index.predecessors[node.id] = node, found
        return known[1].copy()

    def order(self, body: BodyId = MAIN) -> list[Node]:
        """A body's nodes in topological order, as near to the file's as can be. Nodes on a cycle come last."""
        if body not in self.index.orders:
            self.index.orders[body] = self._sorted(body)
        return list(self.index.orders[body])

    def _sorted(self, body: BodyId) -> list[Node]:
        members = self.members(body)
        waiting: dict[NodeId, int] = {}
        followers: dict[NodeId, list[Node]] = {node.id: [] for node in members}
        for node in members:
            before = [earlier for earlier in self.predecessors(node) if earlier.op not in BACK_EDGE_OPS]
            waiting[node.id] = len(before)
            for earlier in before:
                followers[earlier.id].append(node)
        ready = sorted(file_position(node) for node in members if not waiting[node.id])
        ordered = []
        while ready:
            node = self.nodes[heapq.heappop(ready)[1]]
            ordered.append(node)
            for follower in followers[node.id]:
                waiting[follower.id] -= 1
                if not waiting[follower.id]:
                    heapq.heappush(ready, file_position(follower))
        return ordered + sorted((node for node in members if waiting[node.id]), key=file_position)

    def walk(self, body: BodyId = MAIN) -> Iterator[Node]:
        """The nodes of a body in order, each followed by those of its nested graphs. Calls are not entered."""
        for node in self.order(body):
            yield node
            if node.bodies:
                for nested in self.owned_bodies(node):
                    yield from self.walk(nested.id)

    def __repr__(self) -> str:
        return f"<Graph {self.main.name!r}: {len(self.nodes)} nodes>"


def file_position(node: Node) -> tuple[int, NodeId]:
    return (node.origins[-1] if node.origins else node.id, node.id)
