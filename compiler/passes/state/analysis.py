"""The state of each variable at each node of one entry point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from compiler.errors import listing
from compiler.ir.graph import Graph, Table
from compiler.ir.node import MAIN, Node, NodeId
from compiler.ir.state import Stored, Variable
from compiler.passes.state.handles import Access, Handles
from compiler.passes.state.precedence import Precedence


@dataclass(frozen=True)
class State:
    """One version of one variable."""

    variable: Variable
    # The length of the longest chain of writes behind it. A stored value is the first, and 0 is no value at all.
    counter: int
    # The writes that reach this point, and that no other such write comes after. More than one is a race.
    writes: Sequence[Node]
    # The one that the counter rule picks.
    winner: Node | None
    reason: str

    @property
    def initialized(self) -> bool:
        return self.counter > 0


class Analysis:
    """`stored` is what the variables hold when a run starts."""

    def __init__(self, graph: Graph, stored: Mapping[str, Stored]) -> None:
        self.graph = graph
        self.order = graph.order(MAIN)
        # Control inputs come first, since on a tie the state that is offered first wins.
        self.earlier = {
            node.id: [
                *node.control,
                *(x for value in node.inputs if (x := graph.index.producer.get(value)) is not None),
            ]
            for node in self.order
        }
        self.handles = Handles(graph, self.order, self.earlier)
        self.variables = self.handles.variables
        self.start = {name: x for name, variable in self.variables.items() if (x := variable.starting_value(stored))}
        self.precedence = Precedence(self.order, self.earlier, self.handles.accesses)
        self.counters: dict[Access, int] = {}
        for access in self.handles.accesses:
            if access.role.writes:
                name = access.variable.name
                self.counters[access] = self._counter(name, self.reaching(access)) + 1

    @cached_property
    def accesses_of(self) -> dict[NodeId, list[Access]]:
        found: dict[NodeId, list[Access]] = {}
        for access in self.handles.accesses:
            if not access.is_fetch:
                found.setdefault(access.node.id, []).append(access)
        return found

    def is_written(self, name: str) -> bool:
        return name in self.precedence.writes

    def reaching(self, access: Access) -> list[Access]:
        return self.precedence.latest_writes(access.variable.name, self.precedence.before(access))

    def seen_by(self, access: Access) -> State:
        node = access.node.id
        return self.after(node, access.variable.name) if access.is_fetch else self.before(node, access.variable.name)

    def before(self, node: NodeId, name: str) -> State:
        own = sum(1 << self.precedence.place[x] for x in self.accesses_of.get(node, ()) if x.variable.name == name)
        return self._state(name, self.precedence.up_to(node, name) & ~own, self.earlier[node])

    def after(self, node: NodeId, name: str) -> State:
        return self._state(name, self.precedence.up_to(node, name), self.earlier[node])

    def at_end(self, name: str) -> State:
        main = self.graph.main
        ends = [
            *main.targets,
            *(x for value in main.outputs if (x := self.graph.index.producer.get(value)) is not None),
        ]
        return self._state(name, self.precedence.writes.get(name, 0), ends)

    def _counter(self, name: str, writes: Sequence[Access]) -> int:
        return max((self.counters[write] for write in writes), default=int(name in self.start))

    def _state(self, name: str, done: int, offering: Sequence[NodeId]) -> State:
        writes = self.precedence.latest_writes(name, done)
        counter = self._counter(name, writes)
        tied = [write for write in writes if self.counters[write] == counter]
        winner = self._first_offered(name, tied, offering).node if tied else None
        nodes = [write.node for write in writes]
        if winner is None and name in self.start:
            reason = f"No write comes before this point, so its value comes from {self.start[name].origin}."
        elif winner is None:
            reason = "No write comes before this point, and it has no stored value."
        elif len(nodes) == 1:
            reason = f"{winner.name!r} is the last write before this point."
        else:
            rule = "is offered first among those with the" if tied[1:] else "has the"
            names = listing(node.name for node in nodes)
            reason = f"Nothing orders the writes {names}. {winner.name!r} {rule} highest counter, {counter}."
        if name in self.handles.unknown:
            reason += f" That may not be all: {self.handles.unknown[name]}."
        return State(self.variables[name], counter, nodes, winner, reason)

    def _first_offered(self, name: str, tied: list[Access], offering: Sequence[NodeId]) -> Access:
        """Go up through the first predecessor that has any of the tied writes behind it, until only one is left."""
        while len(tied) > 1:
            behind = ((other, self.precedence.up_to(other, name)) for other in offering if other in self.earlier)
            found = ((other, [x for x in tied if bits >> self.precedence.place[x] & 1]) for other, bits in behind)
            node, offered = next(((other, some) for other, some in found if some), (None, tied[:1]))
            tied, offering = offered, self.earlier.get(node or MAIN, ())
        return tied[0]


# One entry, under MAIN. It stays in the later stages, where it still describes the graph that was analysed.
ANALYSIS: Table[int, Analysis] = Table("variable states")
