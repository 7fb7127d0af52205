"""Which accesses of a variable are sure to come before a node, by data and control edges."""

from collections import defaultdict
from collections.abc import Iterator

from compiler.errors import Unsupported
from compiler.ir.node import NodeId
from compiler.passes.state.handles import Access, Handles

# At most this many nodes times accesses of written variables, which is a gigabyte or two.
MOST_BITS = 16_000_000_000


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

    def __init__(self, handles: Handles) -> None:
        self.accesses: defaultdict[str, list[Access]] = defaultdict(list)
        # Of the variables that have any.
        self.writes: dict[str, int] = {}
        self.place: dict[Access, int] = {}
        for access in handles.accesses:
            name = access.variable.name
            self.place[access] = len(self.accesses[name])
            self.accesses[name].append(access)
            if access.role.writes:
                self.writes[name] = self.writes.get(name, 0) | 1 << self.place[access]
        # Each written variable's first bit, and a mask as wide as it has accesses.
        self._fields: dict[str, tuple[int, int]] = {}
        own: defaultdict[NodeId, list[int]] = defaultdict(list)
        used = 0
        for name in self.writes:
            self._fields[name] = used, (1 << len(self.accesses[name])) - 1
            for place, access in enumerate(self.accesses[name], used):
                own[access.node.id] += [] if access.is_fetch else [place]
            used += len(self.accesses[name])
        if used * len(handles.order) > MOST_BITS:
            raise Unsupported(f"{used:,} reads and writes among {len(handles.order):,} nodes are too many to order.")
        self._done: dict[NodeId, int] = {}
        for node, earlier in handles.earlier.items() if used else ():
            bits = 0
            for inherited in filter(None, map(self._done.__getitem__, earlier)):
                bits = bits | inherited if bits and bits is not inherited else inherited
            for place in own.get(node, ()):
                bits |= 1 << place
            self._done[node] = bits

    def up_to(self, node: NodeId, name: str) -> int:
        """The accesses of a variable that are done when the node is, its own included."""
        if name not in self._fields:
            return 0
        offset, mask = self._fields[name]
        return self._done[node] >> offset & mask

    def before(self, access: Access) -> int:
        done = self.up_to(access.node.id, access.variable.name)
        return done ^ 1 << self.place[access] if done and not access.is_fetch else done

    def precedes(self, first: Access, second: Access) -> bool:
        """Of two accesses of one written variable."""
        return bool(self.before(second) >> self.place[first] & 1)

    def latest_writes(self, name: str, among: int) -> list[Access]:
        """Those that no other of them comes after, in topological order."""
        latest, left = [], among & self.writes.get(name, 0)
        while left:
            latest.append(self.accesses[name][left.bit_length() - 1])
            left ^= left & self.up_to(latest[-1].node.id, name)
        return latest[::-1]
