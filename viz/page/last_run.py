"""How a tab's last run bears on what it shows. Each compilation gives its new nodes and subgraphs ids of its own."""

from functools import cached_property, lru_cache

from compiler.compilation.result import RunResult
from compiler.compilation.switches import FILE_STAGE
from compiler.ir.control import COND_GRAPH, branch_name
from compiler.ir.graph import Graph
from compiler.ir.lowered import SUBGRAPHS
from compiler.ir.node import BodyId, Node, NodeId
from viz.drawing.run_marks import RunMarks
from viz.page.jobs import Record, Running
from viz.page.view import View


def twin_in(graph: Graph, node: Node) -> Node | None:
    """The same control node in another stage, or in another compilation of the file."""
    return _control_nodes(graph).get((node.name, node.origins))


@lru_cache(maxsize=8)
def _control_nodes(graph: Graph) -> dict[tuple[str, tuple[NodeId, ...]], Node]:
    return {(node.name, node.origins): node for node in graph.nodes.values() if graph.owned_bodies(node)}


class LastRun:
    """`shown` is the graph on screen, and `last` that of the last stage which is done."""

    def __init__(self, running: Running | None, view: View, shown: Graph, last: Graph) -> None:
        self._ran = running.view if running else View()
        self._view = view
        self._shown = shown
        # Read once, since the run may end while the page is being drawn.
        self.record: Record | None = running.record if running else None
        self._result = running.result if running and self.record else None
        # Whether it was of the split that the lowering stages show.
        self.is_of_split = self.record is not None and self.record.graph is last
        self.is_as_it_is = self.record is not None and self.record.is_as_it_is

    @cached_property
    def is_of_nodes(self) -> bool:
        """Whether its ids name the nodes and subgraphs that are on screen."""
        ran, view = self._ran, self._view
        if self.is_of_split:
            return True
        if self.record is None or (ran.options, ran.stage, ran.rewrite) != (view.options, view.stage, view.rewrite):
            return False
        if self.is_as_it_is:
            return view.stage == FILE_STAGE
        # The inputs may have needed a compilation of their own.
        shown, planned = self._shown, self.record.graph
        pairs = ((node, planned.nodes[node.id]) for node in shown.nodes.values() if node.id in planned.nodes)
        same_nodes = all(set(node.origins) <= set(twin.origins) for node, twin in pairs)
        return same_nodes and shown.table(SUBGRAPHS).items() <= planned.table(SUBGRAPHS).items()

    @property
    def of_split(self) -> RunResult | None:
        return self._result if self.is_of_split else None

    @property
    def of_nodes(self) -> RunResult | None:
        return self._result if self.is_of_nodes else None

    @property
    def of_model(self) -> Record | None:
        """If it was of this file and entry point. Control flow takes the same course in every stage."""
        ran, shown = ((x.file, x.signature, x.fetch, x.feed, x.target) for x in (self._ran, self._view))
        return self.record if ran == shown and not self.is_as_it_is else None

    @property
    def faulty(self) -> list[Node]:
        """Those on screen that a buffer's fault names."""
        fault = self.record.fault if self.record and self.is_of_nodes else None
        return [self._shown.nodes[node] for node in fault.nodes if node in self._shown.nodes] if fault else []

    @cached_property
    def marks(self) -> RunMarks | None:
        if (record := self.of_model) is None:
            return None
        if self.is_of_nodes:
            return RunMarks(record.graph, record.trace.body_runs, [x.id for x in self.faulty], str(record.fault or ""))
        runs: dict[BodyId, int] = {}
        for node in _control_nodes(self._shown).values():
            if (twin := twin_in(record.graph, node)) is None:
                return None
            labels = (label for label in node.bodies if label != COND_GRAPH)
            runs |= {node.bodies[x]: record.trace.body_runs[twin.bodies[branch_name(x)]] for x in labels}
        return RunMarks(self._shown, runs)
