"""The ways to colour a drawing: by op family, by backend and by time."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from functools import cached_property

from compiler.ir.control import BOOKKEEPING
from compiler.ir.graph import Graph
from compiler.ir.lowered import DEVICES, PERMUTE, PLACEMENTS, SUBGRAPH_OF, SUBGRAPHS, Subgraph
from compiler.ir.node import Node, NodeId
from compiler.lowering.unplaced import needs_backend
from viz.drawing.moment import Moment
from viz.drawing.palette import BOOKKEEPING_TONE, HEAT, PERMUTE_TONE, Tone, backend_tone, blank_tone, family_tone
from viz.drawing.wording import seconds_text
from viz.recent import Recent, Same

# The shares of a run's time at which the next colour begins.
_HEAT_STEPS = (0.01, 0.03, 0.1, 0.3)


class Colouring:
    """By op family. The other colourings change what they need to."""

    # Ahead of the legend, where its labels need one.
    title = ""

    def tone_of(self, node: Node) -> Tone:
        return PERMUTE_TONE if node.op == PERMUTE else family_tone(node)

    def tone_of_all(self, nodes: Collection[Node]) -> Tone | None:
        """Of a closed box."""
        return None

    def shares(self, nodes: Collection[Node]) -> list[tuple[Tone, int]]:
        """How many of a closed box's nodes have each colour, where it should tell."""
        return []

    def backdrop(self, subgraph: Subgraph) -> Tone | None:
        """Of an open subgraph, in place of its backend's."""
        return None

    def caption(self, nodes: Collection[Node]) -> str:
        """The figure behind the colour of these nodes together."""
        return ""


@dataclass(eq=False)
class _WithIdle(Colouring):
    idle: Container[NodeId]

    def tone_of_all(self, nodes: Collection[Node]) -> Tone | None:
        first = self.tone_of(next(iter(nodes))) if nodes else None
        return first if all(self.tone_of(node) == first for node in nodes) else None

    def tone_of(self, node: Node) -> Tone:
        return Tone("not in this entry point", "#ffffff", "#d3d8df") if node.id in self.idle else super().tone_of(node)


class _ByBackend(Colouring):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._placements = graph.table(PLACEMENTS)
        self._tones: dict[str, Tone] = {}

    def tone_of(self, node: Node) -> Tone:
        if node.op == PERMUTE:
            return PERMUTE_TONE
        if node.id in self._graph.table(BOOKKEEPING):
            return BOOKKEEPING_TONE
        if (placement := self._placements.get(node.id)) is None:
            if not needs_backend(node):
                return blank_tone("needs no backend")
            return blank_tone("no backend" if node.id in self._graph.nodes else "gone before lowering")
        if placement.backend not in self._tones:
            self._tones[placement.backend] = backend_tone(placement.backend, self._graph.table(DEVICES))
        return self._tones[placement.backend]

    def tone_of_all(self, nodes: Collection[Node]) -> Tone | None:
        counts = self._counts(nodes)
        return next(iter(counts)) if len(counts) == 1 else None

    def shares(self, nodes: Collection[Node]) -> list[tuple[Tone, int]]:
        counts = self._counts(nodes)
        return sorted(counts.items()) if len(counts) > 1 else []

    def _counts(self, nodes: Collection[Node]) -> Counter[Tone]:
        """Nodes of one op on one backend share their tone, so it is worked out once for each such group."""
        placed = self._placements
        kinds = [(node.op, placed[node.id].backend) if node.id in placed else node.id for node in nodes]
        examples, counts = dict(zip(kinds, nodes, strict=True)), Counter[Tone]()
        for kind, count in Counter(kinds).items():
            counts[self.tone_of(examples[kind])] += count
        return counts


@dataclass(eq=False)
class _ByTime(Colouring):
    graph: Graph
    node_seconds: Mapping[NodeId, float]
    subgraph_seconds: Mapping[int, float]

    def tone_of(self, node: Node) -> Tone:
        if (tone := self.tone_of_all([node])) is not None:
            return tone
        ran = self.graph.table(SUBGRAPH_OF).get(node.id) in self.subgraph_seconds
        return blank_tone("timed only with its subgraph" if ran else "not timed")

    def tone_of_all(self, nodes: Collection[Node]) -> Tone | None:
        seconds = self._seconds(nodes)
        return None if seconds is None else self._heat(seconds)

    def backdrop(self, subgraph: Subgraph) -> Tone | None:
        nodes = [self.graph.nodes[node] for node in subgraph.nodes if node in self.graph.nodes]
        return None if all(self._seconds([node]) is not None for node in nodes) else self.tone_of_all(nodes)

    def caption(self, nodes: Collection[Node]) -> str:
        seconds = self._seconds(nodes)
        return "" if seconds is None else seconds_text(seconds)

    def _seconds(self, nodes: Collection[Node]) -> float | None:
        """None if they hold a part of a subgraph that was timed as a whole. That time cannot be shared out."""
        subgraph_of, subgraphs = self.graph.table(SUBGRAPH_OF), self.graph.table(SUBGRAPHS)
        counts = Counter(subgraph_of[node.id] for node in nodes if node.id in subgraph_of)
        ran = {index for index in counts if index in self.subgraph_seconds}
        whole = {index for index in ran if counts[index] == len(subgraphs[index].nodes)}
        times = [self.subgraph_seconds[index] for index in whole]
        for node in (node for node in nodes if subgraph_of.get(node.id) not in whole):
            if node.id in self.node_seconds:
                times.append(self.node_seconds[node.id])
            elif subgraph_of.get(node.id) in ran:
                return None
        return sum(times) if times else None

    @cached_property
    def _limits(self) -> list[float]:
        # A control node's time is that of its bodies over again.
        total = self._seconds([node for node in self.graph.nodes.values() if not node.bodies]) or 0.0
        return [share * total for share in _HEAT_STEPS]

    def _heat(self, seconds: float) -> Tone:
        step = bisect_right(self._limits, seconds)
        bound = max(step - 1, 0)
        label = f"{'from' if step else 'under'} {seconds_text(self._limits[bound])} ({_HEAT_STEPS[bound]:.0%})"
        return Tone(label, *HEAT[step], place=step - len(HEAT))


BY_FAMILY = Colouring()
# Stages that share a colouring share the colours of their closed boxes.
_by_backend: Recent[Colouring] = Recent.shared(4)


def with_idle(idle: Container[NodeId]) -> Colouring:
    """By op family, but pale for the nodes that the entry point does not run."""
    return _WithIdle(idle)


def by_backend(lowered: Graph) -> Colouring:
    """It may colour an earlier stage of the same compilation."""
    key = Same(lowered.nodes, lowered.table(PLACEMENTS), lowered.table(DEVICES), lowered.table(BOOKKEEPING))
    return _by_backend.get(key, lambda: _ByBackend(lowered))


def by_time(lowered: Graph, node_seconds: Mapping[NodeId, float], subgraph_seconds: Mapping[int, float]) -> Colouring:
    """By the share of a run's time. Either table may have gaps."""
    return _ByTime(lowered, node_seconds, subgraph_seconds)


def usual_colouring(moment: Moment) -> Colouring:
    return by_backend(moment.after) if moment.is_lowered else BY_FAMILY
