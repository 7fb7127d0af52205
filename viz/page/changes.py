"""The nodes that a step has changed, as the stops of "next change"."""

from bisect import bisect_left, bisect_right

from compiler.ir.graph import file_position
from compiler.ir.node import Node
from viz.drawing.moment import Moment
from viz.page.sight import Sight
from viz.recent import Recent

_stops: Recent[list[Node]] = Recent.shared(4)


def has_changes(moment: Moment) -> bool:
    return bool(moment.marks or moment.diff.retyped)


def stops(sight: Sight) -> list[Node]:
    """In the file's order. A step that marks no node stops at those with new types."""
    moment, subject = sight.drawn, sight.whole

    def find() -> list[Node]:
        nodes = filter(None, map(moment.node, moment.marks or moment.diff.retyped))
        drawn = {node.id: node for node in map(subject.drawn_as, nodes)}
        shown = (node for node in drawn.values() if subject.show_removed or node.id in moment.after.nodes)
        return sorted(shown, key=file_position)

    return _stops.get((moment, subject.show_removed, subject.constants_apart, subject.guarders_apart), find)


def next_stop(sight: Sight, direction: int) -> Node | None:
    """From the selection. After the last comes the first."""
    if not (nodes := stops(sight)):
        return None
    if not sight.selected:
        return nodes[0 if direction > 0 else -1]
    here = file_position(sight.selected[0])
    place = (
        bisect_right(nodes, here, key=file_position)
        if direction > 0
        else bisect_left(nodes, here, key=file_position) - 1
    )
    return nodes[place % len(nodes)]


def place_text(sight: Sight) -> str:
    """Such as "12 of 396", while the selection is a stop."""
    nodes = stops(sight) if sight.selected else []
    place = bisect_left(nodes, file_position(sight.selected[0]), key=file_position) if nodes else 0
    return f"{place + 1:,} of {len(nodes):,}" if place < len(nodes) and nodes[place].id == sight.selected[0].id else ""
