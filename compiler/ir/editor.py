"""A mutable graph that keeps its index up to date, and can record or undo what is done to it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from compiler.errors import CompilerBug, Unsupported
from compiler.ir.graph import BODIES, NAMES, NODES, TYPES, VALUE_TABLES, Graph, K, Table, V
from compiler.ir.index import Index
from compiler.ir.node import MAIN, Body, Node, ValueId
from compiler.ir.record import Change, Replacement
from compiler.ir.types import UNKNOWN, Type
from compiler.limits import MAX_NODES


class Editor(Graph):
    """Starts empty, or from a copy of a graph. A `gated` editor can be changed only between `begin` and `commit`."""

    def __init__(self, graph: Graph | None = None, gated: bool = False) -> None:
        if graph is None:
            super().__init__({BODIES: {MAIN: Body(MAIN, "main")}}, MAIN + 1)
        else:
            super().__init__(graph.copy_tables(), graph.next_id)
        self._original = None if isinstance(graph, Editor) else graph
        self._touched: set[Table[Any, Any]] = set()
        # A graph's index serves until a node or a body changes, which passes that only fill tables never do.
        self._borrows_index = self._original is not None and "index" in vars(self._original)
        if self._original is not None and self._borrows_index:
            self.index = self._original.index
        self._gated = gated
        self._journal: dict[tuple[Table[Any, Any], Any], Any] | None = None
        # Since `begin`.
        self.replaced: list[Replacement] = []

    def freeze(self) -> Graph:
        if self._original is None:
            return Graph(self.copy_tables(), self.next_id)
        changed = {table: dict(entries) for table, entries in self._tables.items() if table in self._touched}
        return self._original.with_tables(changed, self.next_id)

    def begin(self) -> None:
        self._journal, self.replaced = {}, []

    def commit(self) -> tuple[Change, ...]:
        """The net changes since `begin`."""
        journal, self._journal = self._journal or {}, None
        tables = self._tables
        return tuple(
            [Change(x, key, old, new) for (x, key), old in journal.items() if (new := tables[x].get(key)) is not old]
        )

    def rollback(self) -> None:
        journal, self._journal = self._journal or {}, None
        # Clear first: an old node and its replacement may claim the same output.
        for table, key in journal:
            self._store(table, key, None)
        for (table, key), old in journal.items():
            self._store(table, key, old)

    def undo(self, changes: Iterable[Change]) -> None:
        """Take back the last changes that were committed."""
        self._journal = {(table, key): old for table, key, old, _ in changes}
        self.rollback()

    def put(self, table: Table[K, V], key: K, value: V | None) -> None:
        """Set one entry, or remove it with None. Every other edit is made of these."""
        if self._journal is not None:
            self._journal.setdefault((table, key), self.table(table).get(key))
        elif self._gated:
            raise CompilerBug(f"A pass changed the {table.name} table outside a recorded rewrite.")
        self._store(table, key, value)

    def _store(self, table: Table[Any, Any], key: Any, value: Any) -> None:
        is_structure = table is NODES or table is BODIES
        if is_structure and self._borrows_index:
            self.index, self._borrows_index = Index(self.nodes.values(), self.bodies.values()), False
        self._touched.add(table)
        entries = self._tables.setdefault(table, {})
        old = entries.get(key)
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = value
        # The index is built on first use, so that reading a file does not pay for it.
        if not is_structure or "index" not in self.__dict__:
            return
        self.index.orders.clear()
        self.index.predecessors.clear()
        if table is BODIES and old is not None and value is not None:
            self.index.replace_body(old, value)
        else:
            if old is not None:
                self.index.remove_node(old) if table is NODES else self.index.remove_body(old)
            if value is not None:
                self.index.add_node(value) if table is NODES else self.index.add_body(value)

    def new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def new_value(self, name: str, type_: Type = UNKNOWN) -> ValueId:
        value = self.new_id()
        self.put(NAMES, value, name)
        if type_ != UNKNOWN:
            self.put(TYPES, value, type_)
        return value

    def expect_nodes(self, count: int) -> None:
        """A reader tells how many are to come, and so is refused before it has made any."""
        if len(self.nodes) + count > MAX_NODES:
            raise Unsupported(f"The graph is over the limit of {MAX_NODES:,} nodes.")

    def set_node(self, node: Node) -> None:
        self.expect_nodes(1)
        self.put(NODES, node.id, node)

    def set_body(self, body: Body) -> None:
        self.put(BODIES, body.id, body)

    def replace_uses(self, old: ValueId, new: ValueId) -> None:
        def swapped(values: tuple[ValueId, ...]) -> tuple[ValueId, ...]:
            return tuple(new if value == old else value for value in values)

        if self._journal is not None and old != new:
            self.replaced.append(Replacement(old, new, self.use_count(new) > 0))
        for user in self.users(old):
            self.set_node(replace(user, inputs=swapped(user.inputs)))
        for body in [self.bodies[body] for body in self.index.returned_by.get(old, ())]:
            self.set_body(replace(body, outputs=swapped(body.outputs)))

    def remove_node(self, node: Node) -> list[ValueId]:
        """Remove a node with its nested graphs. Returns the values that they touched, for `forget_unused`."""
        touched = [*node.inputs, *node.outputs]
        self.put(NODES, node.id, None)
        for body in self.owned_bodies(node):
            touched += self.remove_body(body)
        return touched

    def remove_body(self, body: Body) -> list[ValueId]:
        touched = [*body.inputs, *body.outputs]
        for member in self.members(body.id):
            touched += self.remove_node(member)
        self.put(BODIES, body.id, None)
        return touched

    def forget_unused(self, values: Iterable[ValueId]) -> None:
        """Drop the table entries, weights included, of those values that nothing defines or uses any more."""
        for value in values:
            if value in self.names and self.home(value) is None and not self.use_count(value):
                for table in VALUE_TABLES:
                    self.put(table, value, None)
