"""Which accesses of a variable are sure to come before a node, by data and control edges."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from compiler.ir.node import Node, NodeId
from compiler.passes.state.handles import Access


def members(bits: int) -> Iterator[int]:
    """The places of the set bits, highest first."""
    while bits:
        place = bits.bit_length() - 1
        yield place
        bits ^= 1 << place


class Precedence:
    """A set of one variable's accesses is an integer, with a bit for each in topological order.

    Each node has one such integer for all variables together, shared with its predecessor if it adds nothing. Variables
    that are never written need no bits, so a serving graph costs nothing.
    """

    def __init__(
        self, order: Sequence[Node], earlier: Mapping[NodeId, Sequence[NodeId]], accesses: Sequence[Access]
    ) -> None:
        self.accesses: defaultdict[str, list[Access]] = defaultdict(list)
        self.writes: defaultdict[str, int] = defaultdict(int)
        self.place: dict[Access, int] = {}
        for access in accesses:
            name = access.variable.name
            self.place[access] = len(self.accesses[name])
            self.accesses[name].append(access)
            if access.role.writes:
                self.writes[name] |= 1 << self.place[access]
        self._offsets: dict[str, int] = {}
        own: defaultdict[NodeId, int] = defaultdict(int)
        used = 0
        for name in self.writes:
            self._offsets[name] = used
            for place, access in enumerate(self.accesses[name]):
                own[access.node.id] |= 0 if access.is_fetch else 1 << (used + place)
            used += len(self.accesses[name])
        self._done: dict[NodeId, int] = {}
        for node in order if used else ():
            bits = own.get(node.id, 0)
            for other in earlier[node.id]:
                if inherited := self._done.get(other, 0):
                    bits = bits | inherited if bits and bits is not inherited else inherited
            self._done[node.id] = bits

    def up_to(self, node: NodeId, name: str) -> int:
        """The accesses of a variable that are done when the node is, its own included."""
        if name not in self._offsets:
            return 0
        return (self._done[node] >> self._offsets[name]) & ((1 << len(self.accesses[name])) - 1)

    def before(self, access: Access) -> int:
        return self.up_to(access.node.id, access.variable.name) & ~(1 << self.place[access])

    def latest_writes(self, name: str, among: int) -> list[Access]:
        """Those that no other of them comes after, in topological order."""
        latest, left = [], among & self.writes.get(name, 0)
        while left:
            latest.append(self.accesses[name][left.bit_length() - 1])
            left &= ~self.up_to(latest[-1].node.id, name)
        return latest[::-1]
