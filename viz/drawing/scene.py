"""The boxes and edges of one drawing, before they are laid out."""

from collections.abc import Container

from compiler.errors import counted
from compiler.ir.control import BRANCH_DONE, GUARDERS, INNER_NET_OUTPUT, SORTED, WAIT_ANYONE
from compiler.ir.node import BodyId, Node
from compiler.ir.pipelines import is_pipeline
from viz.drawing.boxes import BoxMaker
from viz.drawing.colourings import BY_FAMILY, Colouring, usual_colouring
from viz.drawing.control_boxes import end_box, input_boxes, return_box
from viz.drawing.control_wording import value_text
from viz.drawing.courses import courses
from viz.drawing.elements import Box, Kind, legend_of
from viz.drawing.insides import inside
from viz.drawing.palette import Tone
from viz.drawing.pipeline_faults import mark_shared
from viz.drawing.pipeline_looks import signs
from viz.drawing.pipeline_marks import PipelineMarks
from viz.drawing.pipeline_scene import PipelineScene
from viz.drawing.pipeline_scopes import is_tree
from viz.drawing.run_marks import RunMarks
from viz.drawing.scopes import MOST_BODY_INPUTS, Scope
from viz.drawing.sheet import Sheet
from viz.drawing.state_marks import Arrow, StateMarks
from viz.drawing.subject import Subject
from viz.drawing.thinning import thinned
from viz.drawing.wiring import Wiring
from viz.drawing.wording import constant_text, input_label, shortened


class Scene:
    def __init__(
        self,
        subject: Subject,
        root: Scope,
        opened: Container[str],
        colouring: Colouring | None = None,
        states: StateMarks | None = None,
        run: RunMarks | None = None,
        pipeline: PipelineMarks | None = None,
    ) -> None:
        self._sheet = sheet = Sheet(subject)
        self.boxes, self.box_of = sheet.boxes, sheet.box_of
        # The open scopes, each after the one around it.
        self.clusters: list[Box] = []
        self.subject = subject
        self._moment = moment = subject.moment
        self._opened = opened
        colouring = colouring or usual_colouring(moment)
        # An op's name tells its family.
        self.needs_legend = colouring is not BY_FAMILY or is_pipeline(moment.after)
        self._maker = BoxMaker(moment, colouring, subject.constants_apart or subject.guarders_apart)
        self._add_scope(root, None, subject.body, "")
        self.pipeline = PipelineScene(sheet, pipeline or PipelineMarks()) if is_tree(moment.after) else None
        edges = self.pipeline.edges if self.pipeline else Wiring(sheet).edges()
        self.courses = courses(sheet, edges)
        self.edges = edges if self.pipeline else thinned(edges, self.boxes, self.courses)
        self.flows_up = is_pipeline(moment.after)
        if self.flows_up and not self.pipeline:
            self.edges = mark_shared(sheet, self.edges)
        self.arrows = self._mark_states(states or StateMarks.of(moment.after, subject.body))
        self._run = run
        if run:
            self._mark_run(run)

    @property
    def legend(self) -> list[Tone]:
        return legend_of(self.boxes.values(), self.clusters)

    @property
    def signs(self) -> list[tuple[str, str, str]]:
        """Of a pipeline, each with its colour and meaning."""
        return signs(self.pipeline, self.boxes.values()) if self.pipeline else []

    @property
    def event_keys(self) -> list[str]:
        """The boxes between which a reading's event travels."""
        return self.pipeline.event_keys if self.pipeline else []

    @property
    def news(self) -> list[str]:
        """The keys of what shows a change: boxes, or failing those, clusters, or failing those, edges."""
        return (
            (self.pipeline.news if self.pipeline else [])
            or [key for key, box in self.boxes.items() if box.mark or box.news or box.marks_inside]
            or [box.key for box in self.clusters if box.mark]
            or [f"v{edge.value}" for edge in self.edges if edge.changed]
        )

    @property
    def outcomes(self) -> list[str]:
        """The keys of the bodies that a run entered, and of the closed scopes that hide one."""
        run, sheet = self._run, self._sheet
        if run is None:
            return []
        opened = {box.body: box.key for box in self.clusters if box.body is not None}
        keys = (key for body, key in (opened | sheet.hidden_in).items() if run.label(body) and run.runs(body))
        return list(dict.fromkeys(keys))

    def _mark_states(self, states: StateMarks) -> list[tuple[str, str, Arrow]]:
        """Returns the arrows that join two boxes, with the keys of those."""
        for node in filter(self.box_of.__contains__, {**states.lines, **states.warnings}):
            box = self.boxes[self.box_of[node]]
            if box.kind is Kind.OP:
                box.lines[:0] = states.lines.get(node, ())
            if (hazard := states.warnings.get(node)) is not None and not box.fault:
                box.fault, box.tooltip = hazard.kind, f"{box.tooltip}\n{hazard}"
        for key in filter(None, (self.box_of.get(node.id) for node in states.highlighted)):
            self.boxes[key].highlighted = True
        ends = {(self.box_of.get(x.source), self.box_of.get(x.target), x.is_cure): x for x in states.arrows}
        return [
            (source, target, x) for (source, target, _), x in ends.items() if source and target and source != target
        ]

    def _mark_run(self, run: RunMarks) -> None:
        for box in (*self.boxes.values(), *self.clusters):
            box.is_dimmed = run.runs(self._sheet.level[box.key]) == 0
            if box.body is not None:
                box.outcome = run.label(box.body)
        for node_id in self._sheet.shown:
            box, node = self.boxes[self.box_of[node_id]], self._moment.node(node_id)
            if node and box.kind is Kind.OP and run.slept(node):
                box.is_dimmed = True
                box.lines += ["did not run"] * (node.op != BRANCH_DONE)
        faulty = map(self.subject.drawn_as, filter(None, map(self._moment.node, run.faulty)))
        for box in (self.boxes[key] for key in {self.box_of[x.id] for x in faulty if x.id in self.box_of}):
            box.fault, box.tooltip = run.fault_kind, f"{box.tooltip}\n{run.fault}"
        for edge in (*self.edges, *self.courses):
            edge.is_dimmed = self.boxes[edge.source].is_dimmed or self.boxes[edge.target].is_dimmed

    def _add_scope(self, scope: Scope, parent: str | None, level: BodyId, path: str) -> None:
        """`level` is the body that its nodes lie in, and `path` the name scope that their boxes need not repeat."""
        sheet = self._sheet
        for node in scope.nodes:
            sheet.add(self._op_box(node, path), parent, level, [node.id])
            sheet.shown.append(node.id)
        for child in scope.children:
            is_open = child.key in self._opened or child.is_always_open
            box, inner = self._maker.of_scope(child, is_open), level if child.body is None else child.body
            if child.owner and child.body is not None:
                sheet.owners[child.body] = child.owner
            if not is_open:
                sheet.closed.append(hidden := inside(child, self._moment))
                sheet.add(box, parent, inner, hidden.ids)
                sheet.hidden_in.update((body, box.key) for body in (child.body, *hidden.bodies) if body is not None)
                if child.is_part and scope.owner and scope.body is None and child.body is None:
                    sheet.parts[box.key] = scope.owner
                continue
            box.parent, sheet.level[box.key] = parent, inner
            self.clusters.append(box)
            if child.owner and child.body is not None:
                self._add_inputs(child.owner, child.body, box.key)
            # The frame of a subgraph or a control node does not name the scope of its nodes.
            is_frame = child.subgraph or (child.owner and child.body is None)
            self._add_scope(child, box.key, inner, path if is_frame else child.path)
            if child.owner:
                self._add_ending(child, child.owner, inner)

    def _add_inputs(self, owner: Node, body: BodyId, cluster: str) -> None:
        inputs = list(input_boxes(self._moment, body, self.subject.show_removed).items())
        for _, box in inputs[:MOST_BODY_INPUTS]:
            self._sheet.add(box, cluster, body)
        if rest := inputs[MOST_BODY_INPUTS:]:
            box = Box(
                f"n{owner.id}_in{body}", Kind.ENDING, counted(len(rest), "more input"), "Enter the body to see them."
            )
            self._sheet.other_inputs.update((value, box.key) for value, _ in rest)
            self._sheet.add(box, cluster, body)

    def _add_ending(self, scope: Scope, owner: Node, level: BodyId) -> None:
        sheet = self._sheet
        if scope.body is None:
            sheet.ends[owner.id] = sheet.add(end_box(self._moment, owner), scope.key, level)
            self._tell_guarders(self.boxes[sheet.ends[owner.id]], owner)
        elif last := [node for node in scope.nodes if node.op in (INNER_NET_OUTPUT, WAIT_ANYONE)]:
            sheet.returns[level] = self.box_of[last[0].id]
        else:
            sheet.returns[level] = sheet.add(return_box(self._moment, owner, level), scope.key, level)

    def _op_box(self, node: Node, path: str) -> Box:
        graph, box = self._moment.graph_of(node), self._maker.of_node(node, path, names_bodies=False)
        for slot, value in enumerate(() if node.op == INNER_NET_OUTPUT else node.inputs):
            if self._sheet.is_inside_user(graph, value):
                label, tensor = input_label(graph, node, slot), graph.constant(value)
                text = constant_text(tensor) if tensor else f"variable {graph.type_of(value)}"
                is_copy = tensor is not None and self._moment.buffers.notes(value)
                box.lines.append(shortened(f"{label}: " * bool(label) + text, 32) + " (copy)" * bool(is_copy))
                if facts := self._moment.buffers.facts(value):
                    box.tooltip += f"\n{graph.names[value]}: {'; '.join(facts)}"
        if not node.bodies:
            self._tell_guarders(box, node)
        return box

    def _tell_guarders(self, box: Box, node: Node) -> None:
        """Of those without a box, where they are new or have just got their place in the order."""
        moment, graph = self._moment, self._moment.after
        for value in node.outputs:
            guarder = graph.table(GUARDERS).get(value)
            if guarder is None or self.subject.drawn_as(graph.nodes[guarder]).id == guarder:
                continue
            if guarder not in moment.before.nodes:
                box.news.append("+ guarder" + f" of {value_text(graph, value)}" * (len(node.outputs) > 1))
            elif moment.shows_order and guarder in graph.table(SORTED):
                box.news.append(f"#{graph.table(SORTED)[guarder]} frees {value_text(graph, value)}")
