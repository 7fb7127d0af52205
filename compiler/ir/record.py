"""The record of what passes did. Stepping, history and diffs of single rewrites all come from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from compiler.ir.graph import NODES, Graph, Table, Tables
from compiler.ir.node import Node, NodeId, ValueId


class Change(NamedTuple):
    """One table entry before and after. None stands for no entry."""

    table: Table[Any, Any]
    key: Any
    old: Any
    new: Any


class Replacement(NamedTuple):
    """All that read one value now read another."""

    old: ValueId
    new: ValueId
    # Whether the new one had readers of its own.
    was_used: bool


@dataclass(frozen=True, slots=True)
class Rewrite:
    """One step of a pass."""

    rule: str
    reason: str
    # The node at which the rule matched, as it was before.
    root: Node | None
    changes: tuple[Change, ...]
    # The rule's code, for its docstring and source. Another tool's rule has only a docstring.
    function: Callable[..., Any]
    replaced: tuple[Replacement, ...] = ()

    @property
    def removed(self) -> list[Node]:
        return [change.old for change in self.changes if change.table is NODES and change.new is None]

    @property
    def added(self) -> list[Node]:
        return [change.new for change in self.changes if change.table is NODES and change.old is None]

    @property
    def touched(self) -> list[Node]:
        """The nodes that it removed or altered, as they were. Not those that merely read a replaced value."""
        swaps = {(old, new) for old, new, _ in self.replaced}

        def is_bystander(old: Node, new: Node) -> bool:
            if (old.op, old.attrs, len(old.inputs)) != (new.op, new.attrs, len(new.inputs)):
                return False
            return all(a == b or (a, b) in swaps for a, b in zip(old.inputs, new.inputs, strict=True))

        nodes = [(change.old, change.new) for change in self.changes if change.table is NODES and change.old]
        return [old for old, new in nodes if new is None or not is_bystander(old, new)] or [old for old, _ in nodes]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A rule that nearly matched, and why it left the node alone."""

    rule: str
    node: NodeId
    reason: str
    # Whether the model or its files are at fault, and not a limit of ours.
    bad_input: bool = False


def replay(graph: Graph, rewrites: Iterable[Rewrite], next_id: int) -> Graph:
    """The graph as it was after these rewrites."""
    tables: Tables = {}
    for rewrite in rewrites:
        for table, key, _, new in rewrite.changes:
            if (entries := tables.get(table)) is None:
                entries = tables[table] = dict(graph.table(table))
            if new is None:
                del entries[key]
            else:
                entries[key] = new
    return graph.with_tables(tables, next_id)
