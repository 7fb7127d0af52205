"""What differs between two states of one compilation. Stable ids pair the nodes, so nothing is guessed."""

from collections import defaultdict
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
    def added(self) -> list[Node]:
        return [node for node in self.after.nodes.values() if node.id not in self.before.nodes]

    @cached_property
    def removed(self) -> list[Node]:
        return [node for node in self.before.nodes.values() if node.id not in self.after.nodes]

    @cached_property
    def changed(self) -> list[Node]:
        """Nodes with another op, other attributes or other edges, as they are after."""
        pairs = ((self.before.nodes.get(node.id), node) for node in self.after.nodes.values())
        return [new for old, new in pairs if old is not None and old is not new and _essence(old) != _essence(new)]

    @cached_property
    def retyped(self) -> set[NodeId]:
        """Nodes of both graphs with an output whose type differs."""
        return {
            node.id
            for node in self.after.nodes.values()
            if node.id in self.before.nodes
            and any(self.before.types.get(value) != self.after.types.get(value) for value in node.outputs)
        }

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


def _essence(node: Node) -> tuple[object, ...]:
    return node.op, node.inputs, node.outputs, node.attrs, node.control, node.bodies
