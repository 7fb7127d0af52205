"""What differs between two states of one compilation. Stable ids pair the nodes, so nothing is guessed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from compiler.ir.graph import Graph
from compiler.ir.node import Node, NodeId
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
        old, new = dict(Printer(self.before).lines()), dict(Printer(self.after).lines())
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

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _differing(table: Mapping[int, object], other: Mapping[int, object]) -> list[int]:
    """The keys of the entries that the other table does not share."""
    return [] if table is other else [key for key, entry in table.items() if other.get(key) is not entry]


def _essence(node: Node) -> tuple[object, ...]:
    return node.op, node.inputs, node.outputs, node.attrs, node.control, node.bodies
