"""The tree of name scopes that a drawing folds, and which of them are open."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from compiler.ir.graph import file_position
from compiler.ir.lowered import Subgraph
from compiler.ir.node import BodyId, Node, NodeId

# A scope with more members than this is split into parts.
MOST_MEMBERS = 200
MOST_BODY_INPUTS = 16
# A box with this share of the nodes is the whole model, whatever else is drawn around it.
_NEARLY_ALL = 0.7
# The path of the scope that gathers them. No node's name can give it.
VARIABLES = "/variables"

Position: TypeAlias = tuple[int, int]
# Where scopes are split, by their path and more. Reusing the file's cuts keeps the parts the same in every stage.
Cuts: TypeAlias = dict[tuple[str | int, ...], list[Position]]
# Gives the nodes that a node reads from.
Sources: TypeAlias = Callable[[Node], Iterable[NodeId]]
# Gives the path of the scope around a node.
Home: TypeAlias = Callable[[Node], str]
Member: TypeAlias = "Node | Scope"


@dataclass(eq=False)
class Scope:
    # Such as "encoder/layer.0". The root's is empty.
    path: str
    label: str
    nodes: list[Node] = field(default_factory=list)
    children: list["Scope"] = field(default_factory=list)
    # Whether we made it up, as a stretch of a crowded scope is, so that it has no name in the model.
    is_part: bool = False
    # If it stands for one. Its path is then the name scope that its nodes share.
    subgraph: Subgraph | None = None
    # The keys of the body and the subgraph around it, since another scope may have its path.
    within: str = ""
    # With `body`, it stands for that body of this control node. Without, it frames the node and its bodies.
    owner: Node | None = None
    body: BodyId | None = None
    # Whether it is the same everywhere, and so opens only on request.
    is_routine: bool = False
    # How many boxes the inputs of its body take.
    inputs: int = 0
    # Of a row of like blocks, and of each part of it, the label of the block that stands for them.
    like: str = ""
    # Of that block, how many there are in all.
    first_of: int = 0

    def add(self, *members: Member) -> None:
        for member in members:
            self.children.append(member) if isinstance(member, Scope) else self.nodes.append(member)

    @property
    def key(self) -> str:
        if self.subgraph:
            return subgraph_key(self.subgraph.index)
        if self.owner:
            return f"n{self.owner.id}_frame" if self.body is None else body_key(self.body)
        data = (f"{self.within}//{self.path}" if self.within else self.path).encode(errors="replace")
        return f"s{zlib.crc32(data):08x}{zlib.adler32(data) & 0xFFFF:04x}"

    @cached_property
    def contents(self) -> list[Node]:
        """Its nodes at every depth, but not those of their bodies."""
        return self._gathered(enters_bodies=False)

    @cached_property
    def everything(self) -> list[Node]:
        """With those of their bodies."""
        return self._gathered(enters_bodies=True)

    def _gathered(self, enters_bodies: bool) -> list[Node]:
        nodes, waiting = list(self.nodes), self.children[::-1]
        while waiting:
            if (scope := waiting.pop()).body is None or enters_bodies:
                nodes += scope.nodes
                waiting += scope.children[::-1]
        return nodes

    @property
    def copies(self) -> int:
        """Of a row, the number of its blocks."""
        return sum(child.copies if child.like else child.owner is None for child in self.children)

    def recount(self) -> None:
        """After its members have changed."""
        vars(self).pop("contents", None)

    @cached_property
    def position(self) -> Position:
        return max([*map(file_position, self.nodes), *(child.position for child in self.children)])

    @property
    def is_always_open(self) -> bool:
        """A subgraph of one node would hide it, and save no room. So would a control node's frame or an empty body."""
        if self.owner:
            return self.body is None or not self.everything
        return self.subgraph is not None and len(self.contents) == 1

    @property
    def size(self) -> int:
        """The boxes that it shows when it is open."""
        return self._own_boxes + sum(child.size if child.is_always_open else 1 for child in self.children)

    @property
    def _own_boxes(self) -> int:
        """A control node and a body each end in one more."""
        return self.inputs + len(self.nodes) + (self.owner is not None)

    def descendants(self) -> Iterator["Scope"]:
        waiting = self.children[::-1]
        while waiting:
            yield (scope := waiting.pop())
            waiting += scope.children[::-1]

    # These are for the root of a finished tree.

    @cached_property
    def _parents(self) -> dict["Scope", "Scope"]:
        return {child: scope for scope in self.descendants() for child in scope.children}

    @cached_property
    def _holders(self) -> dict[NodeId, "Scope"]:
        return {node.id: scope for scope in self.descendants() for node in scope.nodes}

    @cached_property
    def _by_key(self) -> dict[str, "Scope"]:
        return {scope.key: scope for scope in reversed(list(self.descendants()))}

    def find(self, key: str) -> "Scope | None":
        return self._by_key.get(key)

    def way_to(self, key: str) -> list["Scope"]:
        """A scope and those around it, outermost first."""
        return self._way_to(self.find(key))

    def _way_to(self, scope: "Scope | None") -> list["Scope"]:
        return [] if scope is None else [*self._way_to(self._parents.get(scope)), scope]

    def around(self, nodes: Iterable[NodeId]) -> list["Scope"]:
        """The scopes that must be open for these nodes to show, each after the one around it."""
        return list(dict.fromkeys(scope for node in nodes for scope in self._way_to(self._holders.get(node))))

    def boxes(self, opened: Container[str]) -> int:
        inner = (child.boxes(opened) if child.key in opened or child.is_always_open else 1 for child in self.children)
        return self._own_boxes + sum(inner)


def subgraph_key(index: int) -> str:
    return f"sg{index}"


def subgraph_in(key: str) -> int | None:
    found = re.fullmatch(r"sg([0-9]{1,18})", key)
    return int(found[1]) if found else None


def body_key(body: BodyId) -> str:
    return f"sb{body}"


def body_in(key: str) -> BodyId | None:
    """The key of a name scope is longer."""
    found = re.fullmatch(r"sb([0-9]{1,10})", key)
    return int(found[1]) if found else None


def open_within(root: Scope, budget: int, at_least: int = 0, but: Container[Scope] = ()) -> set[str]:
    """The scopes to open, outermost first, for at most `budget` boxes, unless fewer than `at_least` would show.

    Scopes that differ only in their numbers, as the layers of a network do, open together or not at all.
    """
    opened: set[str] = set()
    boxes, level = root.size, list(root.children)
    while level:
        alike = defaultdict(list)
        for scope in level:
            if scope.is_always_open:  # its boxes are counted already, and its children are of this level
                opened.add(scope.key)
                level += scope.children
                continue
            if scope.is_routine or scope in but:
                continue
            is_dull = scope.like or (scope.path == VARIABLES and root.size > 1)
            if is_dull and budget < scope.size + boxes + MOST_MEMBERS:
                continue  # it opens only where there is room to spare
            alike[_likeness(scope)].append(scope)
        level = []
        for group in sorted(alike.values(), key=lambda group: -sum(len(scope.everything) for scope in group)):
            if boxes + sum(scope.size - 1 for scope in group) > budget:
                hides_all = at_least and len(group[0].everything) > _NEARLY_ALL * len(root.everything)
                group = group[:1] if (boxes < at_least and not level) or hides_all else []
            for scope in group:
                opened.add(scope.key)
                boxes += scope.size - 1
                level += scope.children
    return opened


def _likeness(scope: Scope) -> Hashable:
    if scope.subgraph:
        return scope.subgraph.factor, len(scope.contents)
    if scope.owner:
        return scope.owner.id
    if scope.is_part:
        return scope.path
    outer, _, own = re.sub(r"\d+", "0", scope.path).rpartition("/")
    # As the query, key and value of an attention are.
    return (outer, own) if "0" in own or not outer else (outer, scope.size, len(scope.everything))


def overview(root: Scope, earlier: set[str], budget: int, at_least: int) -> set[str]:
    """The scopes to open at first. They are those that were open in an earlier stage, as far as that reads well."""
    subgraphs = [scope for scope in root.descendants() if scope.subgraph]
    if len(subgraphs) > 1 or any(scope.is_always_open for scope in subgraphs):
        # A big subgraph would push the rest of the split out of view.
        return open_within(root, budget, at_least, but={x for x in subgraphs if len(x.contents) > budget // 2})
    opened = earlier | {scope.key for scope in subgraphs}
    return opened if root.boxes(opened) >= at_least else opened | open_within(root, budget, at_least)
