"""The graph after one pass, with the record of how it got there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

from compiler.errors import BadInput, counted
from compiler.ir.graph import CONSTANTS, NODES, TYPES, Graph, Table
from compiler.ir.record import Refusal, Rewrite, replay
from compiler.ir.verifier import Fault

Entry: TypeAlias = tuple[Table[Any, Any], int]


@dataclass(frozen=True, eq=False)
class Stage:
    index: int
    name: str
    description: str = field(repr=False)
    graph: Graph
    # The graph of the stage ahead of this one. Stage 0 has its own.
    before: Graph = field(repr=False)
    faults: Sequence[Fault] = field(default=(), repr=False)
    rewrites: Sequence[Rewrite] = field(default=(), repr=False)
    refusals: Sequence[Refusal] = field(default=(), repr=False)
    seconds: float = field(default=0.0, repr=False)
    optimizing: bool = field(default=False, repr=False)
    # A pass that is switched off keeps its place, so that stage numbers stay the same.
    disabled: bool = field(default=False, repr=False)
    # Whether it has a switch. A few required passes have one too.
    switchable: bool = field(default=False, repr=False)
    # The name that `disable` takes. Another tool may run one pass several times, as stages that share a switch.
    switch: str = field(default="", repr=False)

    # Set by the layer that can draw.
    drawer: ClassVar[Callable[["Stage"], str] | None] = None

    def _repr_svg_(self) -> str | None:
        return Stage.drawer(self) if Stage.drawer else None

    @cached_property
    def rewrites_of(self) -> Mapping[Entry, list[int]]:
        """The numbers, from 1, of the rewrites that changed each node, type and weight."""
        numbers: dict[Entry, list[int]] = {}
        for number, rewrite in enumerate(self.rewrites, 1):
            for table, key, _, new in rewrite.changes:
                # A shared weight goes with its last user, which is no step of the others.
                if table is NODES or table is TYPES or (table is CONSTANTS and new is not None):
                    numbers.setdefault((table, key), []).append(number)
        return numbers

    def graph_after(self, rewrites: int) -> Graph:
        """The graph when this many of the stage's rewrites were done."""
        if not 0 <= rewrites <= len(self.rewrites):
            raise BadInput(f"The stage {self.name!r} has {counted(len(self.rewrites), 'rewrite')}, not {rewrites}.")
        if rewrites == len(self.rewrites):
            return self.graph
        return replay(self.before, self.rewrites[:rewrites], self.graph.next_id) if rewrites else self.before
