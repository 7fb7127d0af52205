"""What lowering knows of each value's buffer, in words."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from compiler.errors import counted
from compiler.ir.control import GUARDERS
from compiler.ir.graph import Graph
from compiler.ir.lowered import (
    ARENAS,
    BLOCKS,
    LEFT_OUT,
    LOWER_INFO,
    PERMUTE,
    PLACEMENTS,
    SUB_TENSORS,
    Factor,
    Layout,
    layout_of,
)
from compiler.ir.node import MAIN, BodyId, Node, ValueId
from compiler.ir.types import as_tensor
from viz.drawing.wording import bytes_text, shortened
from viz.recent import Recent, Same

_NOTE_WIDTH = 30
_known_copies: Recent[dict[ValueId, int]] = Recent.shared(4)


class Buffers:
    def __init__(self, graph: Graph, is_planned: bool = True) -> None:
        self._graph = graph
        self._is_planned = is_planned

    def facts(self, value: ValueId) -> list[str]:
        """In full, for a tooltip."""
        graph, facts = self._graph, []
        if (info := graph.table(LOWER_INFO).get(value)) is not None:
            facts += [f"{verb} on {_factors(x)}" for verb, x in (("made", info.defs), ("used", info.uses)) if x]
        if copies := self._copies.get(value):
            facts.append(f"one of {copies} copies of a constant")
        if (view := graph.table(SUB_TENSORS).get(value)) is not None:
            facts.append(f"a view of {graph.names[view.parent]}, from {view.start} along axis {view.axis}")
        if (block := graph.table(BLOCKS).get(value)) is not None:
            facts.append(f"block: {block.size:,} bytes at offset {block.offset:,} on {block.arena.backend}")
            facts.append(f"live from step {block.first} to {block.last}")
        if (reason := graph.table(LEFT_OUT).get(value)) is not None:
            facts.append(f"left out of the memory plan: {reason}")
        if (guarder := graph.table(GUARDERS).get(value)) is not None:
            facts.append(f"its guarder {graph.nodes[guarder].name} frees it after its last user")
        return facts

    def notes(self, value: ValueId, with_cause: bool = True) -> list[str]:
        """In short, for a box of its own."""
        notes, reason = self.layout_and_block(value, None), self._why_no_block(value)
        if reason is None:
            return notes
        return notes + (textwrap.wrap(f"no block: {reason}", _NOTE_WIDTH) if with_cause else ["no block"])

    def _why_no_block(self, value: ValueId) -> str | None:
        """Control flow rules some blocks out long before the memory is planned."""
        return self._graph.table(LEFT_OUT).get(value) if self._is_planned else None

    def layout_and_block(self, value: ValueId, user: Node | None) -> list[str]:
        """For an edge. With open dimensions hardly any tensor has a block, so only the legend tells of those."""
        graph, notes = self._graph, self._crossing(value, user) if user else []
        if graph.constant(value) is not None:
            return [f"copy for {_factors(graph.table(LOWER_INFO)[value].uses, 24)}"] if value in self._copies else []
        if not notes and layout_of(graph, value) is Layout.NHWC and as_tensor(graph.type_of(value)).rank in (4, None):
            notes.append("stored NHWC")
        if (view := graph.table(SUB_TENSORS).get(value)) is not None:
            notes.append(f"view of {shortened(graph.names[view.parent], 16)}, axis {view.axis} from {view.start}")
        if (block := graph.table(BLOCKS).get(value)) is not None:
            notes.append(f"{bytes_text(block.size)} at {shortened(block.arena.backend, 14)}+{block.offset:,}")
        return notes

    def _crossing(self, value: ValueId, user: Node) -> list[str]:
        """A note, if the node uses the value in another factor than it was made in."""
        info, placement = self._graph.table(LOWER_INFO).get(value), self._graph.table(PLACEMENTS).get(user.id)
        if not (info and info.defs and placement) or user.op == PERMUTE or self._graph.constant(value) is not None:
            return []
        made, used = info.defs[0], placement.factor
        return [f"{_short(made)} → {_short(used)}"] if used in info.uses and used not in info.defs else []

    def arenas(self, body: BodyId) -> list[str]:
        arenas = ((key.backend, arena) for key, arena in self._graph.table(ARENAS).items() if key.body == body)
        lines = [f"arena of {shortened(backend)}: {bytes_text(x.size)} ({x.planner})" for backend, x in arenas]
        causes = Counter(self._graph.table(LEFT_OUT).values() if self._is_planned and body == MAIN else ())
        return lines + [f"no block for {counted(count, 'value')}: {cause}" for cause, count in causes.most_common(4)]

    @cached_property
    def _copies(self) -> dict[ValueId, int]:
        graph = self._graph
        return _known_copies.get(Same(graph.constants, graph.table(LOWER_INFO)), lambda: _copies_in(graph))


def _copies_in(graph: Graph) -> dict[ValueId, int]:
    """The weights that hold one tensor for different factors, each with how many do."""
    infos, twins = graph.table(LOWER_INFO), defaultdict(list)
    holders = Counter(graph.constants.values() if infos else ())
    for value, tensor in graph.constants.items() if 0 < len(holders) < len(graph.constants) else ():
        if holders[tensor] > 1 and value in infos:
            twins[tensor].append(value)
    copied = (values for values in twins.values() if len({infos[value].uses for value in values}) > 1)
    return {value: len(values) for values in copied for value in values}


def _short(factor: Factor) -> str:
    return shortened(factor.backend, 14) + " NHWC" * (factor.layout is Layout.NHWC)


def _factors(factors: Iterable[Factor], most: int = 200) -> str:
    return shortened(", ".join(map(str, factors)), most)
