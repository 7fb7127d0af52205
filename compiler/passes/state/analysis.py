"""The state of each variable at each node of one entry point."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from compiler.errors import listing
from compiler.ir.graph import BACK_EDGE_OPS, Graph, Table
from compiler.ir.node import Node, NodeId
from compiler.ir.state import Stored, Variable
from compiler.passes.state.handles import Access, Handles
from compiler.passes.state.precedence import Precedence, members
from compiler.passes.state.semantics import Role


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


@dataclass(frozen=True)
class _Reaching:
    """The latest of some writes."""

    writes: Sequence[Node]
    counter: int
    # The set of those that have this counter, the highest.
    tied: int
    names: str


class Analysis:
    """`stored` is what the variables hold when a run starts."""

    def __init__(self, graph: Graph, stored: Mapping[str, Stored]) -> None:
        self.graph = graph
        self.handles = Handles(graph)
        self.order, self.earlier, self.variables = self.handles.order, self.handles.earlier, self.handles.variables
        self.start = {name: x for name, variable in self.variables.items() if (x := variable.starting_value(stored))}
        self.precedence = Precedence(self.handles)
        self.counters: dict[Access, int] = {}
        # Without these two, each of many reads behind a race would work it out again.
        self._races: dict[tuple[str, int], _Reaching] = {}
        self._winners: dict[tuple[str, NodeId], int] = {}
        self._seen: dict[Access, State] = {}
        self._doubt_guarded_reads()
        self._doubt_order_through_loops()
        for access in self.handles.accesses:
            offering = [access.node.id] if access.is_fetch else self.earlier[access.node.id]
            self._seen[access] = self._state(access.variable.name, self.precedence.before(access), offering)
            if access.role.writes:
                self.counters[access] = self._seen[access].counter + 1

    @cached_property
    def accesses_of(self) -> dict[NodeId, list[Access]]:
        found: dict[NodeId, list[Access]] = {}
        for access in self.handles.accesses:
            if not access.is_fetch:
                found.setdefault(access.node.id, []).append(access)
        return found

    def is_written(self, name: str) -> bool:
        return name in self.precedence.writes

    def seen_by(self, access: Access) -> State:
        return self._seen[access]

    def lacks_value(self, access: Access) -> bool:
        """Whether it needs a value, and no edge makes sure that there is one."""
        return access.role in (Role.READ, Role.UPDATE) and not self._seen[access].initialized

    def possible_first_writes(self, access: Access) -> Iterator[Access]:
        """The writes that need no old value and could be put ahead of an access, in topological order."""
        return (x for x in self._sets.get(access.variable.name, ()) if not self.precedence.precedes(access, x))

    def before(self, node: NodeId, name: str) -> State:
        own = next((x for x in self.accesses_of.get(node, ()) if x.variable.name == name), None)
        return self._seen[own] if own else self._state(name, self.precedence.up_to(node, name), self.earlier[node])

    def after(self, node: NodeId, name: str) -> State:
        return self.when_done([node], name)

    def when_done(self, nodes: Sequence[NodeId], name: str) -> State:
        """What a node would see that waited for these, in this order."""
        return self._state(name, reduce(or_, (self.precedence.up_to(node, name) for node in nodes), 0), nodes)

    def at_end(self, name: str) -> State:
        return self._state(name, self.precedence.writes.get(name, 0), self._ends)

    @cached_property
    def _sets(self) -> dict[str, list[Access]]:
        return {name: [x for x in found if x.role is Role.SET] for name, found in self.precedence.accesses.items()}

    @cached_property
    def _ends(self) -> list[NodeId]:
        main = self.graph.main
        ends = (*main.targets, *map(self.graph.index.producer.get, main.outputs))
        return [node for node in ends if node is not None and node in self.earlier]

    def _doubt_guarded_reads(self) -> None:
        """A branch may read a variable only if it has a value."""
        handles, precedence = self.handles, self.precedence
        probed = {x.variable.name for x in handles.accesses if x.role is Role.PROBE} - self.start.keys()
        for read in handles.accesses:
            is_guarded = read.variable.name in probed and (read.node.id in handles.depths or read.node.bodies)
            if is_guarded and not precedence.before(read) & precedence.writes.get(read.variable.name, 0):
                handles.lose(read.variable, f"{read.node.name!r} reads it inside a branch or loop")

    def _doubt_order_through_loops(self) -> None:
        """What goes into a back edge may come before what comes out of the loop, along a path that we do not follow."""
        handles, precedence = self.handles, self.precedence
        back_edges = [node.id for node in self.order if node.op in BACK_EDGE_OPS]
        for name, writes in precedence.writes.items() if back_edges else ():
            accesses = precedence.accesses[name]
            going_in = reduce(or_, (precedence.up_to(node, name) for node in back_edges))
            pairs = (
                (accesses[place], late)
                for late in accesses
                if late.node.id in handles.looped
                for place in members(going_in & ~precedence.up_to(late.node.id, name))
                if (late.role.writes or writes >> place & 1) and not precedence.precedes(late, accesses[place])
            )
            if pair := next(pairs, None):
                reason = f"if anything orders {pair[0].title} and {pair[1].title}, it is a loop"
                handles.lose(self.variables[name], reason)

    def _reaching(self, name: str, done: int) -> _Reaching:
        done &= self.precedence.writes.get(name, 0)
        if found := self._races.get((name, done)):
            return found
        writes = self.precedence.latest_writes(name, done)
        counter = max((self.counters[write] for write in writes), default=int(name in self.start))
        tied = sum(1 << self.precedence.place[write] for write in writes if self.counters[write] == counter)
        found = _Reaching([write.node for write in writes], counter, tied, listing(x.node.name for x in writes))
        return self._races.setdefault((name, done), found) if writes[1:] else found

    def _state(self, name: str, done: int, offering: Sequence[NodeId]) -> State:
        found = self._reaching(name, done)
        winner = self._first_offered(name, found.tied, offering) if found.tied else None
        if winner is None and name in self.start:
            reason = f"No write comes before this point, so its value comes from {self.start[name].origin}."
        elif winner is None:
            reason = "No write comes before this point, and it has no stored value."
        elif len(found.writes) == 1:
            reason = f"{winner.name!r} is the last write before this point."
        else:
            rule = "is offered first among those with the" if found.tied.bit_count() > 1 else "has the"
            reason = (
                f"Nothing orders the writes {found.names}. {winner.name!r} {rule} highest counter, {found.counter}."
            )
        if name in self.handles.unknown:
            reason += f" That may not be all: {self.handles.unknown[name]}."
        return State(self.variables[name], found.counter, found.writes, winner, reason)

    def _first_offered(self, name: str, tied: int, offering: Sequence[NodeId]) -> Node:
        """Go up through the first predecessor that has any of the tied writes behind it, until only one is left."""
        passed = []
        while tied & (tied - 1):
            # No end of the run waits for a write that a function neither returns nor lists as an effect.
            if (node := next((x for x in offering if tied & self.precedence.up_to(x, name)), None)) is None:
                break
            passed.append((name, node))
            known = self._winners.get(passed[-1])
            tied = tied & self.precedence.up_to(node, name) if known is None else 1 << known
            offering = self.earlier[node]
        place = tied.bit_length() - 1
        self._winners.update(dict.fromkeys(passed, place))
        return self.precedence.accesses[name][place].node


# One entry, under MAIN. It stays in the later stages, where it still describes the graph that was analysed.
ANALYSIS: Table[int, Analysis] = Table("variable states")
