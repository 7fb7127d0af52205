"""What differs between two states of one compilation. Stable ids pair the nodes, so nothing is guessed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from compiler.ir.control import OWNERSHIP
from compiler.ir.graph import Graph
from compiler.ir.lowered import POSITIONS, SUB_TENSORS
from compiler.ir.node import Node, NodeId
from compiler.ir.pipelines import is_pipeline
from compiler.ir.printer import Printer


@dataclass(frozen=True)
class Diff:
    before: Graph
    after: Graph

    @cached_property
    def _new_records(self) -> list[Node]:
        return [self.after.nodes[node] for node in _differing(self.after.nodes, self.before.nodes)]

    @cached_property
    def added(self) -> list[Node]:
        return [node for node in self._new_records if node.id not in self.before.nodes]

    @cached_property
    def removed(self) -> list[Node]:
        old, new = self.before.nodes, self.after.nodes
        return [] if len(old) + len(self.added) == len(new) else [node for node in old.values() if node.id not in new]

    @cached_property
    def changed(self) -> list[Node]:
        """Nodes with another op, other attributes or other edges, as they are after."""
        old = self.before.nodes
        return [new for new in self._new_records if new.id in old and _essence(old[new.id]) != _essence(new)]

    @cached_property
    def moved(self) -> list[Node]:
        """Nodes that lie in another body."""
        old = self.before.nodes
        return [new for new in self._new_records if new.id in old and old[new.id].parent != new.parent]

    @cached_property
    def retyped(self) -> set[NodeId]:
        """Nodes of both graphs with an output whose type differs."""
        old, new = self.before.types, self.after.types
        values = [value for value in _differing(new, old) if value not in old or old[value] != new[value]]
        values += () if old is new else old.keys() - new.keys()
        return self.before.nodes.keys() & set(map(self.after.index.producer.get, values))

    def lines(self) -> list[str]:
        """The lines of the text form that differ, each starting with "-" or "+"."""
        printers = Printer(self.before), Printer(self.after)
        suspects = self._suspects(printers[0].renamed_since(printers[1]))
        old, new = (dict(printer.lines(suspects)) for printer in printers)
        # A removed line is shown ahead of the next line that survives.
        removed_ahead: defaultdict[tuple[str, int] | None, list[str]] = defaultdict(list)
        survivor = None
        for key in reversed(old):
            if key in new:
                survivor = key
            else:
                removed_ahead[survivor].append(f"-{old[key]}")
        lines: list[str] = []
        added: list[str] = []
        for key, text in new.items():
            if key not in old:
                added.append(f"+{text}")
                continue
            lines += reversed(removed_ahead[key])
            if old[key].strip() == text.strip():
                lines += added
            else:
                lines += [f"-{old[key]}", *added, f"+{text}"]
            added = []
        return [*lines, *reversed(removed_ahead[None]), *added]

    def _suspects(self, renamed: set[int]) -> set[int] | None:
        """The nodes and weights whose lines may differ, since printing all is slow. None if it may be any."""
        before, after = self.before, self.after
        if before.table(POSITIONS) != after.table(POSITIONS) or before.table(OWNERSHIP) != after.table(OWNERSHIP):
            return None
        if is_pipeline(after) or (renamed and after.table(SUB_TENSORS)):
            return None
        keys = set(renamed)
        for table in {*before.tables, *after.tables}:
            old, new = before.table(table), after.table(table)
            keys.update(_differing(new, old), () if old is new else old.keys() - new.keys())
        for graph in (before, after):
            index = graph.index
            keys.update(*index.callers.values(), *(body.outputs for body in graph.bodies.values()))
            keys.update(*(x.get(key, ()) for key in renamed for x in (index.users, index.control_users)))
            keys.update([index.producer[key] for key in keys if key in index.producer])
        nodes = [graph.nodes[key] for graph in (before, after) for key in keys if key in graph.nodes]
        return keys.union(*(node.inputs for node in nodes))

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _differing(table: Mapping[int, object], other: Mapping[int, object]) -> list[int]:
    """The keys of the entries that the other table does not share."""
    return [] if table is other else [key for key, entry in table.items() if other.get(key) is not entry]


def _essence(node: Node) -> tuple[object, ...]:
    return node.op, node.inputs, node.outputs, node.attrs, node.control, node.bodies
