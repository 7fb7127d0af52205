"""What a drawing shows: a graph, and the graph from before the latest change."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from compiler.compilation.stage import Stage
from compiler.ir.control import (
    BOOKKEEPING,
    FREE_MEMORY,
    GUARDERS,
    INNER_DATA,
    OUTPUT_PLACES,
    OWNERSHIP,
    captured_value,
    net_output,
)
from compiler.ir.diff import Diff
from compiler.ir.graph import NODES, Graph, Table
from compiler.ir.lowered import (
    ARENAS,
    BLOCKS,
    DEVICES,
    LEFT_OUT,
    LOWER_INFO,
    PERMUTE,
    PLACEMENTS,
    POSITIONS,
    SUB_TENSORS,
    SUBGRAPH_OF,
    SUBGRAPHS,
)
from compiler.ir.node import CONSTANT_OPS, BodyId, Node, NodeId, ValueId
from compiler.ir.pipelines import MISSING, SOURCES, STAND_INS, is_pipeline
from compiler.ir.record import Change, Refusal, Rewrite
from compiler.ir.verifier import Fault, verify
from compiler.lowering.chain_conflicts import chain_conflicts
from compiler.lowering.extend_lifetimes import extend_lifetimes
from compiler.lowering.guarders import guarders
from compiler.lowering.plan_memory import plan_memory
from compiler.lowering.sort_graphs import sort_graphs
from compiler.lowering.unplaced import needs_backend
from viz.drawing.buffers import Buffers
from viz.recent import Same

# Guarders are nodes in these stages, as long as their graph has no more than this many.
_GUARDER_STAGES = (guarders.name, extend_lifetimes.name, chain_conflicts.name)
_MOST_GUARDERS = 12


class Mark(StrEnum):
    ADDED = "+"
    CHANGED = "~"
    REMOVED = "−"


@dataclass(frozen=True)
class Unplaced:
    """A node that no backend takes. It is drawn as a fault is."""

    nodes: tuple[NodeId]
    message: str
    kind = "no backend takes it"


@dataclass(frozen=True, eq=False)
class Moment:
    before: Graph
    after: Graph
    faults: Sequence[Fault | Unplaced] = ()
    # The one rewrite that lies between the two, if that is all.
    rewrite: Rewrite | None = None
    # Whether its stage ends with backends chosen.
    is_lowering: bool = False
    stage: Stage | None = None

    @staticmethod
    def of(stage: Stage | Graph, rewrite: int | None = None) -> "Moment":
        """A whole stage, or one of its rewrites, counted from 1."""
        if isinstance(stage, Graph):
            return Moment(stage, stage, [*verify(stage), *_unplaced(stage, ())])
        faults: list[Fault | Unplaced] = [*stage.faults, *_unplaced(stage.graph, stage.refusals)]
        is_lowering = _is_lowered(stage.graph)
        if not rewrite:
            return Moment(stage.before, stage.graph, faults, None, is_lowering, stage)
        after = stage.graph_after(rewrite)
        return Moment(stage.graph_after(rewrite - 1), after, faults, stage.rewrites[rewrite - 1], is_lowering, stage)

    @property
    def is_lowered(self) -> bool:
        return self.is_lowering or _is_lowered(self.after)

    @property
    def shows_order(self) -> bool:
        return self.stage is not None and self.stage.name == sort_graphs.name

    @property
    def shape(self) -> Hashable:
        """Moments that are equal in this have the same nodes to draw, in the same scopes."""
        before, after, guarders = self.before, self.after, self.after.table(GUARDERS)
        is_intricate = len(before.bodies) > 1 or len(after.bodies) > 1 or guarders
        is_marked = self.marks or before.bodies is not after.bodies
        if self.diff.removed or (is_intricate and is_marked) or is_pipeline(after):
            return self
        tables = after.table(SUBGRAPHS), after.table(SUBGRAPH_OF), after.table(BOOKKEEPING)
        shows_guarders = bool(guarders and self.stage and self.stage.name in _GUARDER_STAGES)
        return Same(after.nodes, after.bodies, guarders, *tables), shows_guarders

    def reason_for(self, node: Node) -> str:
        """Why a bookkeeping node is there. It is empty for any other."""
        return self.graph_of(node).table(BOOKKEEPING).get(node.id, "")

    @cached_property
    def removals(self) -> dict[NodeId, str]:
        """Why each bookkeeping node went."""
        rewrites = [self.rewrite] if self.rewrite else self.stage.rewrites if self.stage else ()
        kept = self.before.table(BOOKKEEPING)
        return {node.id: x.reason for x in (rewrites if kept else ()) for node in x.removed if node.id in kept}

    @cached_property
    def fault_of(self) -> dict[NodeId, Fault | Unplaced]:
        return {node: fault for fault in self.faults for node in fault.nodes}

    @cached_property
    def diff(self) -> Diff:
        return Diff(self.before, self.after)

    @cached_property
    def marks(self) -> dict[NodeId, Mark]:
        if self.before is self.after:
            return {}
        kinds = ((self.diff.changed, Mark.CHANGED), (self.diff.added, Mark.ADDED), (self.diff.removed, Mark.REMOVED))
        marks = dict.fromkeys([*self._touched(), *(node.id for node in self.diff.moved)], Mark.CHANGED)
        return marks | {node.id: mark for nodes, mark in kinds for node in nodes}

    @cached_property
    def marks_with_hosts(self) -> dict[NodeId, Mark]:
        """A change to a constant shows on the node that holds it."""
        marked = (node for node in map(self.node, self.marks) if node and node.op != FREE_MEMORY)
        hosts = filter(None, map(self.host, marked))
        return {host.id: Mark.CHANGED for host in hosts} | self.marks

    @cached_property
    def subgraph_marks(self) -> dict[int, Mark]:
        """A whole stage changes every subgraph or none, so only one rewrite marks them."""
        marks = {change.key: Mark.CHANGED for change in self._changes(POSITIONS)}
        for _, index, old, new in self._changes(SUBGRAPHS):
            marks[index] = Mark.ADDED if old is None else Mark.REMOVED if new is None else Mark.CHANGED
        return marks

    @cached_property
    def touched_values(self) -> dict[ValueId, None]:
        """Those whose buffers the one rewrite decided."""
        changes = () if self._changes(BOOKKEEPING) else self._changes(LOWER_INFO, SUB_TENSORS, BLOCKS, LEFT_OUT)
        return dict.fromkeys(change.key for change in changes)

    @cached_property
    def rerouted(self) -> set[ValueId]:
        """Those that now pass through a permute or a bookkeeping node, which stands where their edge was."""
        values: set[ValueId] = set()
        for node in self.diff.added:
            if node.op == PERMUTE or (node.op != FREE_MEMORY and self.reason_for(node)):
                values.update(node.inputs)
            if node.op == INNER_DATA and self.reason_for(node):
                values.add(captured_value(self.after, node.outputs[0]))
        return values

    def _touched(self) -> Iterator[NodeId]:
        """The nodes to mark for a rewrite that changed only tables."""
        if self._changes(NODES):
            return
        yield from (change.key for change in self._changes(PLACEMENTS, SOURCES, MISSING, STAND_INS))
        yield from (self.after.index.producer[change.key] for change in self._changes(OUTPUT_PLACES))
        yield from (x.id for change in self._changes(OWNERSHIP) if (x := net_output(self.after, change.key)))
        for value in self.touched_values:
            producer = self.after.index.producer.get(value)
            yield from self.after.index.users.get(value, ()) if producer is None else [producer]

    def _changes(self, *tables: Table[Any, Any]) -> list[Change]:
        return [change for change in self.rewrite.changes if change.table in tables] if self.rewrite else []

    @cached_property
    def buffers(self) -> Buffers:
        return Buffers(self.after, self.stage is None or self.stage.name == plan_memory.name)

    @cached_property
    def earlier_buffers(self) -> Buffers:
        return Buffers(self.before, self.stage is None or bool(self.before.table(ARENAS)))

    def node(self, node: NodeId) -> Node | None:
        return self.after.nodes.get(node) or self.before.nodes.get(node)

    def graph_of(self, node: Node) -> Graph:
        return self.after if node.id in self.after.nodes else self.before

    def members(self, body: BodyId, removed: bool) -> Iterator[Node]:
        yield from self.after.members(body)
        if removed and self.marks:
            yield from self._removed_from.get(body, ())

    @cached_property
    def _removed_from(self) -> dict[BodyId, list[Node]]:
        removed = defaultdict(list)
        for node in self.diff.removed:
            removed[node.parent].append(node)
        return removed

    def nested_in(self, nodes: Iterable[Node]) -> list[NodeId]:
        """The nodes of their nested graphs and functions at every depth, before or after."""
        found: dict[NodeId, None] = {}
        waiting, seen = [body for node in nodes for body in node.bodies.values()], set()
        while waiting:
            if (body := waiting.pop()) not in seen:
                seen.add(body)
                for member in self.members(body, removed=True):
                    found[member.id] = None
                    waiting += member.bodies.values()
        return list(found)

    def host(self, node: Node) -> Node | None:
        """The node whose box tells of this one.

        For a constant without control edges, that is its first user. For a guarder, it is what makes its tensor.
        """
        graph = self.graph_of(node)
        if node.op == FREE_MEMORY and self.reason_for(node):
            return None if self._is_about_guarder(node) else graph.producer(node.inputs[0])
        if node.op not in CONSTANT_OPS or node.control or graph.index.control_users.get(node.id) or not node.outputs:
            return None
        if graph.constant(node.outputs[0]) is None or graph.index.returned_by.get(node.outputs[0]):
            return None
        return next(iter(graph.users(node.outputs[0])), None)

    def _is_about_guarder(self, guarder: Node) -> bool:
        if guarder.id not in self.after.nodes or (self.rewrite and guarder.id in self.marks):
            return True
        return bool(self.stage and self.stage.name in _GUARDER_STAGES) and guarder.parent not in self._crowded

    @cached_property
    def _crowded(self) -> set[BodyId]:
        """The bodies that have many guarders by the end of the stage."""
        graph = self.stage.graph if self.stage else self.after
        counts = Counter(graph.nodes[guarder].parent for guarder in graph.table(GUARDERS).values())
        return {body for body, count in counts.items() if count > _MOST_GUARDERS}


def _is_lowered(graph: Graph) -> bool:
    return bool(graph.table(DEVICES) or graph.table(PLACEMENTS))


def _unplaced(graph: Graph, refusals: Sequence[Refusal]) -> list[Unplaced]:
    if not _is_lowered(graph):
        return []
    reasons, placed = {refusal.node: refusal.reason for refusal in refusals}, graph.table(PLACEMENTS)
    kept = graph.table(BOOKKEEPING)
    ids = {node for node in graph.nodes.keys() - placed.keys() - kept.keys() if needs_backend(graph.nodes[node])}
    lacking = (node for node in (graph.walk() if ids else ()) if node.id in ids)
    return [Unplaced((x.id,), reasons.get(x.id, "The stage choose_backends says why.")) for x in lacking]
