"""Folds by structure: repeats among loose nodes into blocks, like blocks into a row, and the glue between scopes."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count, groupby, takewhile

from viz.drawing.cuts import between, crossings, cut_before, in_order, inner_path, name_of, nodes_in
from viz.drawing.periods import periodic_stretches
from viz.drawing.scopes import MOST_MEMBERS, Cuts, Member, Position, Scope, Sources

# A row is worth a box of its own from this many blocks, if they hold more than that many nodes.
FEWEST_ALIKE, _FEWEST_NODES = 8, 100
# Loose nodes are glue where there are more than this many, and their scope holds that many times as much.
_MOST_LOOSE, _GLUE_SHARE, _SHORTEST_RUN = 24, 5, 8
_BLOCKS, _ROWS, _GLUE = "blocks", "rows", "glue"


def gather_blocks(scope: Scope, sources: Sources, cuts: Cuts) -> None:
    if (scope.path, _BLOCKS, 0) not in cuts:
        if len(scope.nodes) + len(scope.children) <= MOST_MEMBERS:
            return
        _note(cuts, scope, _BLOCKS, _block_cuts(in_order(scope), sources))
    numbers: dict[int, int] = {}
    places: list[Position] = []
    for stretch in _noted(cuts, scope, _BLOCKS):
        numbers |= {len(places) + step: len(numbers) + step for step in range(1, len(stretch))}
        places += stretch
    for stretch_number, members in _take(scope, places).items():
        home = scope
        if (number := numbers.get(stretch_number)) is not None:
            scope.add(home := Scope(inner_path(scope, f"block {number}"), f"block {number}", is_part=True))
        home.add(*members)


def gather_rows(scope: Scope, cuts: Cuts) -> None:
    """The first block of a row stays outside the box, to show what they all look like."""
    if (scope.path, _ROWS, 0) not in cuts:
        if len(scope.children) < FEWEST_ALIKE:
            return
        _note(cuts, scope, _ROWS, _row_cuts(in_order(scope)))
    places = [place for row in _noted(cuts, scope, _ROWS) for place in row]
    for number, members in _take(scope, places).items():
        blocks = [member for member in members if isinstance(member, Scope)]
        if number % 2 == 0 or len(blocks) < 3:
            scope.add(*members)
            continue
        first, blocks[0].first_of = members.index(blocks[1]), len(blocks)
        label = f"{name_of(blocks[1])} … {name_of(blocks[-1])}"
        row = Scope(inner_path(scope, f"row {number}"), label, is_part=True, like=blocks[0].label)
        row.add(*members[first:])
        scope.add(*members[:first], row)


def gather_glue(scope: Scope, cuts: Cuts) -> None:
    """Long runs of loose nodes would push the big scopes between them out of view."""
    if (scope.path, _GLUE, 0) not in cuts:
        if len(scope.nodes) <= _MOST_LOOSE or len(scope.contents) < _GLUE_SHARE * len(scope.nodes):
            return
        _note(cuts, scope, _GLUE, _glue_cuts(in_order(scope)))
    places = [place for run in _noted(cuts, scope, _GLUE) for place in run]
    for number, members in _take(scope, places).items():
        home = scope
        if number % 2 and members[1:]:
            label = f"{name_of(members[0])} … {name_of(members[-1])}"
            scope.add(home := Scope(inner_path(scope, f"run {number}"), label, is_part=True))
        home.add(*members)


def _take(scope: Scope, places: Sequence[Position]) -> dict[int, list[Member]]:
    if not places:
        return {}
    members, scope.nodes, scope.children = in_order(scope), [], []
    return between(members, places)


def _note(cuts: Cuts, scope: Scope, kind: str, stretches: Iterator[list[Position]]) -> None:
    """An empty one ends the list, and so tells later stages not to search again."""
    cuts.update(((scope.path, kind, number), places) for number, places in enumerate([*stretches, []]))


def _noted(cuts: Cuts, scope: Scope, kind: str) -> list[list[Position]]:
    return list(takewhile(bool, (cuts[scope.path, kind, number] for number in count())))


def _ops(member: Member) -> Hashable:
    return tuple([node.op for node in member.contents]) if isinstance(member, Scope) else member.op


def _block_cuts(members: Sequence[Member], sources: Sources) -> Iterator[list[Position]]:
    """For each periodic stretch, the cuts around its blocks. They lie where the fewest edges cross."""
    stretches = periodic_stretches(map(_ops, members))
    crossing = crossings(members, sources) if stretches else []
    for start, end, period in stretches:
        first = min(range(start, start + period), key=lambda place: crossing[place + period])
        yield [cut_before(members, place) for place in range(first, end + 1, period)]


def _row_cuts(members: Sequence[Member]) -> Iterator[list[Position]]:
    place = 0
    for _, group in groupby(members, _ops):
        row = list(group)
        is_long = len(row) >= FEWEST_ALIKE and len(row) * len(nodes_in(row[0])) > _FEWEST_NODES
        if is_long and isinstance(row[0], Scope):
            yield [cut_before(members, place), cut_before(members, place + len(row))]
        place += len(row)


def _glue_cuts(members: Sequence[Member]) -> Iterator[list[Position]]:
    place = 0
    for is_scope, group in groupby(members, lambda member: isinstance(member, Scope) or bool(member.bodies)):
        length = len(list(group))
        if not is_scope and length >= _SHORTEST_RUN:
            yield [cut_before(members, place), cut_before(members, place + length)]
        place += length
