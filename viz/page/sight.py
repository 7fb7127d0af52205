"""What a view shows: its stage, its selection as this stage has it, and its drawing."""

from dataclasses import replace
from functools import lru_cache

from compiler.compilation.result import RunResult
from compiler.compilation.stage import Stage
from compiler.errors import BadInput
from compiler.ir.control import FREE_MEMORY
from compiler.ir.entry import EntryPoint, Format, Source
from compiler.ir.graph import Graph, file_position
from compiler.ir.lowered import SUBGRAPHS, Subgraph
from compiler.ir.node import MAIN, BodyId, Node, NodeId
from compiler.ir.parts import enclosing_bodies
from compiler.passes.prune import needed_by
from compiler.passes.state.analysis import ANALYSIS, Analysis
from compiler.passes.state.hazards import HAZARDS, Hazard
from viz.drawing.colourings import BY_FAMILY, Colouring, by_backend, by_time, with_idle
from viz.drawing.dot import to_dot
from viz.drawing.drawing import Drawing
from viz.drawing.moment import Moment
from viz.drawing.parts import neighbourhood
from viz.drawing.pipeline_marks import PipelineMarks
from viz.drawing.scene import Scene
from viz.drawing.scopes import Scope, subgraph_in
from viz.drawing.state_marks import StateMarks
from viz.drawing.subject import Subject
from viz.drawing.value_colourings import VALUE_COLOURINGS
from viz.page.checking.findings import error_colouring, is_before_the_fault
from viz.page.debugging.values import statistics_in
from viz.page.folding import Folding, tree_of, usually_open, with_choices
from viz.page.identity import id_in
from viz.page.last_run import LastRun
from viz.page.lineage import as_last_known, bodies_drawing, body_for, successor
from viz.page.optimizer import without_tool
from viz.page.panes.pairing import Pairing, other_view, pairing_of
from viz.page.pipeline.event_log import Entry, EventLog, Unit
from viz.page.view import View
from viz.page.workspace import Workspace
from viz.recent import Recent, Same, once

_MOST_REVEALED = 40
# The first stage with the split as it runs, and the last with no bookkeeping nodes.
SPLIT_STAGE = "sub_tensors"
# It has every node that runs, and no blocks on its edges yet.
SORTED_STAGE = "sort_graphs"

_moments: Recent[Moment] = Recent.shared(8)
_idle: Recent[set[NodeId]] = Recent.shared(4)


def _left_out_by(entry: EntryPoint, source: Source) -> set[NodeId]:
    needed, read = needed_by(source.graph, entry, source.bindings)
    return {node.id for node in source.graph.members(MAIN) if node.id not in needed and read.isdisjoint(node.outputs)}


@lru_cache(maxsize=4)
def _dump(graph: Graph, subgraph: int, level: int) -> Drawing:
    return Drawing.of_operands(Subject.of_subgraph(Moment(graph, graph), subgraph, constants_apart=level == 2))


class Sight:
    """Each part is worked out when first asked for. Asking for the stage waits until its pass is done."""

    def __init__(self, workspace: Workspace, view: View) -> None:
        self.workspace = workspace
        self.view = view
        self.is_listing = view.listing or not workspace.compiling(view).is_listed()
        self.compiling = workspace.compiling(without_tool(view) if self.is_listing else view)
        self.compilation = self.compiling.compilation
        self.source = self.compilation.source
        self.running = workspace.run(view)
        self.profiling = workspace.profile(view)
        self.debugging = workspace.debugging(view)
        # Read once, so that all parts of an answer show the same moment.
        self.is_moving = self.debugging is not None and self.debugging.is_moving
        self.paused = self.debugging.state if self.debugging else None
        self.nan_search = workspace.nan_search(view)
        self.checking, self.reducing = workspace.checks.of(view)
        self.report = self.checking.report if self.checking else None
        self.is_pipeline = self.source.format is Format.PIPELINE
        self.reading = workspace.reading(view)
        self.feeding = workspace.feeding(view)
        self.stage_index = 0 if self.is_listing else self.compilation.progress.index_of(view.stage)

    def moved_to(self, view: View) -> "Sight":
        return Sight(self.workspace, view)

    @property
    def stage(self) -> Stage:
        return self.compiling.stage(self.stage_index)

    @property
    def last_stage(self) -> Stage:
        return self.compiling.stage(len(self.compilation.stage_names) - 1)

    @property
    def pruned(self) -> Graph:
        """It has the inputs of the entry point, whatever another tool does."""
        return (
            (self.workspace.compiling(without_tool(self.view)) if self.view.optimizer else self.compiling)
            .stage(1)
            .graph
        )

    @property
    def is_lowering(self) -> bool:
        return self.stage_index > self.compilation.last_before_lowering

    @property
    def has_final_split(self) -> bool:
        """Whether a run of this stage is one of the last stage."""
        return self.stage_index >= self.compilation.progress.index_of(SPLIT_STAGE)

    @property
    def required_off(self) -> list[str]:
        """The passes that are switched off though a run needs them."""
        return [x.name for x in self.compilation.progress.passes if x.name in self.view.off and not x.optimizing]

    @property
    def rewrite(self) -> int:
        return min(self.view.rewrite, len(self.stage.rewrites))

    @property
    def moment(self) -> Moment:
        stage, rewrite = self.stage, self.rewrite
        return _moments.get((stage, rewrite), lambda: Moment.of(stage, rewrite))

    @once
    def other(self) -> "Sight":
        """Of the other pane's stage. `OtherPane` links it to this one."""
        return self.moved_to(other_view(self.view, self.compilation.stage_names[max(self.stage.index - 1, 0)]))

    @once
    def pairing(self) -> Pairing | None:
        if not self.view.beside or self.is_listing:
            return None
        models = (self.workspace.model(self.view), self.workspace.model(self.other.view))
        return pairing_of(self.moment, self.other.moment, models if self.view.second else None)

    @property
    def drawn(self) -> Moment:
        """Beside another pane, the marks are those of the comparison, and not of the step."""
        return self.pairing.main.moment if self.pairing else self.moment

    @once
    def body(self) -> BodyId:
        return body_for(self.compilation.progress.done, self.moment.after, self.view.body)

    def holds(self, node: Node) -> bool:
        """Whether it is in this body, or in one that can be opened in place."""
        return self.body in bodies_drawing(self.moment.graph_of(node), node.parent)

    def body_showing(self, node: Node) -> BodyId:
        """The nearest to this one that holds it."""
        around = enclosing_bodies(self.moment.after, self.body)
        candidates = bodies_drawing(self.moment.graph_of(node), node.parent)
        return next((body for body in reversed(candidates) if body in around), candidates[0])

    def counterpart(self, key: str) -> Node | None:
        """The node that a key names, or else the one that stands for it in this stage."""
        if (node_id := id_in(key, "n")) is None:
            return None
        node = self.drawn.node(node_id) if self.view.removed else self.moment.after.nodes.get(node_id)
        if node is None and (known := as_last_known(self.compilation.progress.done, node_id)) is not None:
            return successor(self.moment.after, known)
        return node

    def nodes_of(self, keys: tuple[str, ...]) -> list[Node]:
        """Those that the keys name in this drawing, with the contents of scopes. They lie in the body of the first."""
        nodes = [node for key in keys if (node := self.counterpart(key)) and self.holds(node)]
        nodes += [node for key in keys if (scope := self.scope(key)) for node in scope.contents]
        return [node for node in nodes if node.parent == nodes[0].parent]

    def scope(self, key: str) -> Scope | None:
        return self.whole_tree.find(key) if key[:1] == "s" else None

    def subgraph(self, key: str) -> Subgraph | None:
        index = subgraph_in(key)
        return None if index is None else self.moment.after.table(SUBGRAPHS).get(index)

    @property
    def dumped(self) -> Subgraph | None:
        return self.subgraph(self.view.dump)

    @property
    def chosen_subgraph(self) -> Subgraph:
        if (found := next(filter(None, [*map(self.subgraph, self.view.select), self.dumped]), None)) is None:
            raise BadInput("Select a subgraph first, in a stage that has it.")
        return found

    def dump_of(self, subgraph: Subgraph) -> Drawing:
        return _dump(self.moment.after, subgraph.index, self.view.level)

    def drawn_as(self, node: Node) -> Node:
        return self.whole.drawn_as(node)

    @once
    def changed(self) -> list[Node]:
        """The nodes that the current rewrite is about. Those that it leaves come first, and constants last."""
        if (rewrite := self.moment.rewrite) is None:
            return []
        ids = [*([rewrite.root.id] if rewrite.root else []), *self.moment.marks][:_MOST_REVEALED]
        nodes = filter(None, map(self.moment.node, dict.fromkeys(ids)))
        return sorted(
            nodes,
            key=lambda node: (
                self.moment.host(node) is not None,
                node.id not in self.moment.after.nodes,
                file_position(node),
            ),
        )

    @once
    def whole(self) -> Subject:
        view, wanted = self.view, (*self.selected, *self.last_run.faulty)
        guarders = frozenset(node.id for node in wanted if node.op == FREE_MEMORY)
        file = self.source.graph if view.optimizer else None
        return Subject(self.drawn, self.body, None, view.removed, view.constants, view.guarders, guarders, file)

    @property
    def _reference(self) -> Graph:
        """The file, until inlining brings the nodes of its functions into view."""
        inlined = (stage for stage in self.compilation.progress.done[: self.stage.index + 1] if stage.name == "inline")
        return next((stage.graph for stage in inlined if stage.rewrites), self.source.graph)

    @property
    def whole_tree(self) -> Scope:
        return tree_of(self.whole, self._reference)

    @once
    def subject(self) -> Subject:
        centres = self.nodes_of(self.view.focus)
        if not centres:
            return self.whole
        removed = [node for node in centres if node.id not in self.moment.after.nodes][:_MOST_REVEALED]
        centres += filter(None, (successor(self.moment.after, node) for node in removed))
        near = neighbourhood(self.drawn, map(self.drawn_as, centres), self.view.radius)
        body = centres[0].parent if centres[0].parent in self.moment.after.bodies else self.body
        return replace(self.whole, body=body, only=near)

    @once
    def tree(self) -> Scope:
        return self.whole_tree if self.subject.only is None else self.subject.tree()

    def scopes_around(self, nodes: list[Node]) -> list[str]:
        return [scope.key for scope in self.whole_tree.around(self.drawn_as(node).id for node in nodes)]

    @once
    def selected(self) -> list[Node]:
        return [node for key in self.view.select if (node := self.counterpart(key))]

    @once
    def folding(self) -> Folding:
        wanted = [*self.selected, *self.changed, *self.last_run.faulty, *self.states.highlighted[:_MOST_REVEALED]]
        usual = usually_open(self.subject, self.tree, self._reference, self.idle)
        return with_choices(self.tree, usual, self.scopes_around(wanted), self.view)

    def coarsen(self) -> bool:
        """After a layout that took too long. False if nothing coarser can be drawn."""
        if self.dumped or not self.folding.coarsen():
            return False
        for name in ("folding", "scene", "dot"):
            vars(self).pop(name, None)
        return True

    @property
    def result(self) -> RunResult | None:
        return self.running.result if self.running else None

    @once
    def last_run(self) -> LastRun:
        return LastRun(self.running, self.view, self.moment.after, self.compilation.progress.done[-1].graph)

    @property
    def colouring(self) -> Colouring:
        run, wanted = self.last_run.of_nodes, "" if self.is_pipeline else self.view.colour
        if wanted == "error" and self.report:
            is_early = is_before_the_fault(self.report, self.stage, self.rewrite)
            return error_colouring(self.report, self.source.graph, self.moment.after, is_early)
        if wanted == "time" and run:
            return by_time(run.plan.graph, run.trace.node_seconds, run.trace.subgraph_seconds)
        if wanted in VALUE_COLOURINGS and self.paused:
            return VALUE_COLOURINGS[wanted](statistics_in(self.moment.after, self.paused))
        if self.is_lowering and wanted != "family":
            return by_backend(self.moment.after)
        if wanted == "backend":
            return by_backend((run.plan if run else self.last_stage).graph)
        return with_idle(self.idle) if self.idle else BY_FAMILY

    @once
    def idle(self) -> set[NodeId]:
        """The nodes of the file's main graph that the entry point does not run, while they are still drawn."""
        if self.stage.index > (0 if self.view.optimizer else 1) or self.body != MAIN or self.is_pipeline:
            return set()
        source, entry = self.source, self.compilation.entry
        return _idle.get(Same(source.graph, entry), lambda: _left_out_by(entry, source))

    @once
    def _analysed(self) -> Graph:
        """Waits for the stage that analyses the variables."""
        names = self.compilation.stage_names
        has_state = self.compilation.variables.declared and "variable_states" in names
        return self.compiling.stage(names.index("variable_states")).graph if has_state else self.source.graph

    @property
    def analysis(self) -> Analysis | None:
        return self._analysed.table(ANALYSIS).get(MAIN)

    @property
    def hazards(self) -> list[Hazard]:
        return list(self._analysed.table(HAZARDS).values())

    @once
    def states(self) -> StateMarks:
        """Stages before the analysis are marked only on request, since their drawing would have to wait for it."""
        if self.view.tab != "variables" and not self.view.variable:
            return StateMarks.of(self.moment.after, self.body)
        return StateMarks(self.moment.after, self.body, self.analysis, self.hazards, self.view.variable)

    @property
    def untranslated(self) -> list[Node]:
        return [node for node in self.moment.after.nodes.values() if node.domain == "tf"]

    @once
    def log(self) -> EventLog:
        """Of a pipeline's reading. It is a copy, since the reading may go on while the page is being drawn."""
        return self.reading.shown if self.reading else EventLog([], {})

    @once
    def step(self) -> int:
        return self.log.step_of(Unit(self.view.unit), self.view.goal)

    @once
    def past(self) -> list[Entry]:
        """The last is the current event."""
        return self.log.until(self.step)

    @once
    def stopped_at(self) -> Node | None:
        return self.reading.stopped_at(self.last_stage.graph) if self.reading else None

    @once
    def pipeline_marks(self) -> PipelineMarks:
        """Only the last stage is read."""
        selected = [node.id for node in self.selected]
        if self.reading is None or self.stage is not self.last_stage or self.rewrite:
            return PipelineMarks(selected)
        # Counters make the boxes taller, and beside the timeline the tree would no longer fit.
        is_cramped = self.view.drawer == "timeline" and self.view.tab == "rows"
        event = self.past[-1].event if self.past else None
        return PipelineMarks(selected, event, None if is_cramped else self.log.counters_at(self.step))

    @once
    def scene(self) -> Scene:
        parts = (self.subject, self.tree, self.folding.opened, self.colouring, self.states, self.last_run.marks)
        return Scene(*parts, pipeline=self.pipeline_marks) if self.is_pipeline else Scene(*parts)

    @once
    def dot(self) -> str:
        return (
            self.dump_of(self.dumped).dot if self.dumped else to_dot(self.scene, is_hasty=self.folding.coarseness > 0)
        )
