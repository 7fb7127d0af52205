"""Places between the members of a scope, which hold in every stage since they refer to the file's order."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from compiler.ir.graph import file_position
from compiler.ir.node import Node
from viz.drawing.scopes import Member, Position, Scope, Sources


def position_of(member: Member) -> Position:
    return member.position if isinstance(member, Scope) else file_position(member)


def nodes_in(member: Member) -> Sequence[Node]:
    return member.contents if isinstance(member, Scope) else [member]


def in_order(scope: Scope) -> list[Member]:
    return sorted([*scope.nodes, *scope.children], key=position_of)


def cut_before(members: Sequence[Member], place: int) -> Position:
    """As early as can be: a scope's position is that of its last node, which a pass may remove."""
    if not place:
        return -1, -1
    earlier = position_of(members[place - 1])
    later = position_of(members[place]) if place < len(members) else None
    return later if later and later[0] == earlier[0] else (earlier[0] + 1, -1)


def between(members: Iterable[Member], cuts: Sequence[Position]) -> dict[int, list[Member]]:
    """The members of each stretch, by the number of cuts ahead of it."""
    stretches = defaultdict(list)
    for member in members:
        stretches[bisect_right(cuts, position_of(member))].append(member)
    return stretches


def crossings(members: Sequence[Member], sources: Sources) -> list[int]:
    """How many edges would cross a cut ahead of each member."""
    inside = list(map(nodes_in, members))
    place_of = {node.id: place for place, nodes in enumerate(inside) for node in nodes}
    starts_and_ends = [0] * (len(members) + 1)
    for place, nodes in enumerate(inside):
        for other in [place_of.get(source, place) for node in nodes for source in sources(node)]:
            if other != place:
                starts_and_ends[min(place, other) + 1] += 1
                starts_and_ends[max(place, other) + 1] -= 1
    return list(accumulate(starts_and_ends))


def inner_path(scope: Scope, name: str | int) -> str:
    """For a scope that we make up."""
    return f"{scope.path}/[{name}]".removeprefix("/")


def name_of(member: Member) -> str:
    return member.label if isinstance(member, Scope) else member.name.rpartition("/")[2]
