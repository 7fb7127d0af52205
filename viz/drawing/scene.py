"""The boxes and edges of one drawing, before they are laid out."""

from collections import Counter
from collections.abc import Collection, Container
from dataclasses import dataclass

from compiler.errors import counted
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, MAIN, BodyId, Node, NodeId, ValueId
from compiler.ir.state import STATE_INPUTS
from viz.drawing.elements import Box, Edge, Kind
from viz.drawing.moment import Mark, Moment
from viz.drawing.palette import BY_FAMILY, Colouring, Tone
from viz.drawing.scopes import VARIABLES, Cuts, Scope, scope_tree
from viz.drawing.state_marks import Arrow, StateMarks
from viz.drawing.thinning import thinned
from viz.drawing.wording import (
    TypeLabels,
    body_label,
    constant_text,
    input_label,
    op_counts,
    op_title,
    shortened,
    value_tooltip,
)

_MOST_PORTS = 60
_MOST_STATE_PORTS = 12


@dataclass(frozen=True)
class Subject:
    """The nodes to draw."""

    moment: Moment
    body: BodyId = MAIN
    # None for all of the body.
    only: Collection[NodeId] | None = None
    show_removed: bool = True
    # Whether constants get boxes of their own, or lines in the nodes that use them.
    constants_apart: bool = False

    def nodes(self) -> list[Node]:
        members = self.moment.members(self.body, self.show_removed)
        chosen = [node for node in members if self.only is None or node.id in self.only]
        drawn = [node for node in chosen if self.constants_apart or self.moment.host(node) is None]
        return drawn or chosen

    def tree(self, cuts: Cuts | None = None) -> Scope:
        def sources(node: Node) -> list[NodeId]:
            return [earlier.id for earlier in self.moment.graph_of(node).predecessors(node)]

        return scope_tree(self.nodes(), sources, {} if cuts is None else cuts)


class Scene:
    def __init__(
        self,
        subject: Subject,
        root: Scope,
        opened: Container[str],
        colouring: Colouring = BY_FAMILY,
        states: StateMarks | None = None,
    ) -> None:
        self.boxes: dict[str, Box] = {}
        # The open scopes, each after the one around it.
        self.clusters: list[Box] = []
        # The box that shows, or hides, each node.
        self.box_of: dict[NodeId, str] = {}
        self._subject = subject
        self._moment = moment = subject.moment
        self._colouring = colouring
        self._types = TypeLabels(moment.after if moment.after.main.inputs else moment.before)
        self._faults = {node: fault for fault in moment.faults for node in fault.nodes}
        self._marks = self._visible_marks()
        self._links: dict[tuple[str, str, bool], Edge] = {}
        self._ports = 0
        self._add_scope(root, None, opened)
        self._connect(moment.after)
        if subject.show_removed and moment.before is not moment.after:
            self._connect(moment.before)
        self.edges = thinned(list(self._links.values()), self.boxes)
        self.arrows = self._mark_states(states or StateMarks.of(moment.after, subject.body))

    @property
    def legend(self) -> list[Tone]:
        return sorted({box.tone for box in self.boxes.values() if box.tone}, key=lambda tone: tone.label)

    def _mark_states(self, states: StateMarks) -> list[tuple[str, str, Arrow]]:
        """Returns the arrows that join two boxes, with the keys of those."""
        for node, key in self.box_of.items():
            box = self.boxes[key]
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

    def _visible_marks(self) -> dict[NodeId, Mark]:
        """A change to a constant shows on the node that holds it."""
        marks = dict(self._moment.marks)
        if not self._subject.constants_apart:
            for node in filter(None, map(self._moment.node, self._moment.marks)):
                if host := self._moment.host(node):
                    marks.setdefault(host.id, Mark.CHANGED)
        return marks

    def _add_scope(self, scope: Scope, parent: str | None, opened: Container[str]) -> None:
        for node in scope.nodes:
            self._add(self._op_box(node, scope, parent), [node])
        for child in scope.children:
            present = [node for node in child.contents if node.id in self._moment.after.nodes]
            tooltip = f"{child.label if child.is_part else child.path}\n{op_counts(present, 8)}"
            box = Box(child.key, Kind.SCOPE, shortened(child.label, 40), tooltip, parent)
            if child.key in opened:
                self.clusters.append(box)
                self._add_scope(child, child.key, opened)
                continue
            box.subtitle, box.is_hub = counted(len(present), "node"), child.path == VARIABLES
            self._sum_up(box, [*(node.id for node in child.contents), *self._moment.nested_in(child.contents)])
            box.mark = None if present else Mark.REMOVED
            if self._colouring is not BY_FAMILY and len(tones := set(map(self._colouring.tone_of, present))) == 1:
                box.tone = tones.pop()
            self._add(box, child.contents)

    def _sum_up(self, box: Box, hidden: Collection[NodeId]) -> None:
        """A box shows the marks and the first fault of the nodes that it hides."""
        box.marks_inside = Counter(self._marks[node] for node in hidden if node in self._marks)
        box.fault = next((self._faults[node].kind for node in hidden if node in self._faults), "")

    def _add(self, box: Box, nodes: Collection[Node] = ()) -> str:
        self.boxes[box.key] = box
        self.box_of.update((node.id, box.key) for node in nodes)
        return box.key

    def _op_box(self, node: Node, scope: Scope, parent: str | None) -> Box:
        graph, title = self._moment.graph_of(node), op_title(node)
        box = Box(f"n{node.id}", Kind.OP, shortened(title), f"{node.name}\n{node.op}", parent)
        own_name = node.name.lstrip("/").removeprefix(f"{scope.path.partition('/[')[0]}/")
        box.subtitle = "" if own_name == title else shortened(own_name)
        box.tone, box.mark = self._colouring.tone_of(node), self._marks.get(node.id)
        self._sum_up(box, self._moment.nested_in([node]))
        if (fault := self._faults.get(node.id)) is not None:
            box.fault, box.tooltip = fault.kind, f"{box.tooltip}\n{fault.message}"
        if node.outputs and (held := graph.constant(node.outputs[0])) is not None:
            box.lines.append(shortened(constant_text(held)))
        for slot, value in enumerate(node.inputs):
            if self._is_inside_user(graph, value):
                label, tensor = input_label(graph, node, slot), graph.constant(value)
                text = constant_text(tensor) if tensor else f"variable {graph.type_of(value)}"
                box.lines.append(shortened(f"{label}: " * bool(label) + text, 32))
        box.lines[:0] = [
            f"» {body_label(key, graph.bodies[body])} ({len(graph.members(body))})" for key, body in node.bodies.items()
        ]
        return box

    def _is_inside_user(self, graph: Graph, value: ValueId) -> bool:
        """Constants are, and so are the inputs that stand for variables, where a model has many."""
        producer, stored = graph.producer(value), graph.table(STATE_INPUTS)
        if self._subject.constants_apart or not (
            graph.constant(value) or (value in stored and len(stored) > _MOST_STATE_PORTS)
        ):
            return False
        return producer is None or (producer.id not in self.box_of and self._moment.host(producer) is not None)

    def _connect(self, graph: Graph) -> None:
        """Add the graph's edges. Called for the later graph first, so that the earlier one adds only what has gone."""
        subject = self._subject
        if subject.body not in graph.bodies:
            return
        for node in graph.members(subject.body):
            if (box := self.box_of.get(node.id)) is None:
                continue
            for value in dict.fromkeys(graph.reads(node)):
                if self._is_inside_user(graph, value) or (graph.constant(value) and self.boxes[box].kind is Kind.SCOPE):
                    continue
                self._link(graph, self._source(graph, value), box, value)
            for earlier in node.control:
                self._link(graph, self.box_of.get(earlier), box, None)
            if subject.only is not None and graph is self._moment.after:
                self._add_exits(graph, node, box)
        body = graph.bodies[subject.body]
        for slot, value in enumerate(body.outputs):
            if subject.only is None or graph.index.producer.get(value) in self.box_of:
                name = body.output_names[slot] if body.output_names else graph.names[value]
                port = self._port(graph, f"v{value}_out{slot}", Kind.PORT, value, name)
                self._link(graph, self._source(graph, value), port, value)
        for value in body.inputs if subject.only is None else ():
            if not self._is_inside_user(graph, value):
                self._source(graph, value)

    def _add_exits(self, graph: Graph, node: Node, box: str) -> None:
        for value in node.outputs:
            if value != ABSENT and (beyond := [x for x in graph.users(value) if x.id not in self.box_of]):
                name = op_title(beyond[0]) if len(beyond) == 1 else f"{len(beyond)} more nodes"
                self._link(graph, box, self._port(graph, f"v{value}_exit", Kind.OUTSIDE, value, name), value)

    def _source(self, graph: Graph, value: ValueId) -> str | None:
        for known in (graph, self._moment.after):  # a node that is drawn may have taken the value over
            if (producer := known.index.producer.get(value)) in self.box_of:
                return self.box_of[producer]
        is_input = graph.index.input_of.get(value) == self._subject.body
        kind = Kind.PORT if is_input else Kind.OUTSIDE if graph.constant(value) is None else Kind.WEIGHT
        return self._port(graph, f"v{value}", kind, value, graph.names[value])

    def _port(self, graph: Graph, key: str, kind: Kind, value: ValueId, name: str) -> str:
        if key in self.boxes:
            return key
        self._ports += kind is not Kind.WEIGHT
        if kind is not Kind.WEIGHT and self._ports > _MOST_PORTS:  # some models have thousands of outputs
            key = "more_out" if "_" in key else "more_in"
            if key not in self.boxes:
                self._add(Box(key, Kind.OUTSIDE, "other values", "The inspector lists each node's values."))
            return key
        box = Box(key, kind, shortened(name), value_tooltip(graph, value))
        if (tensor := graph.constant(value)) is not None:
            box.subtitle = shortened(constant_text(tensor))
        elif graph.home(value) is None:
            box.fault = "nothing produces it"
        box.mark = None if graph is self._moment.after or self._survives(kind, value) else Mark.REMOVED
        earlier = self._moment.before.bodies.get(self._subject.body)
        if kind is Kind.PORT and not box.mark and earlier and value not in (*earlier.inputs, *earlier.outputs):
            box.mark = Mark.CHANGED if name in earlier.output_names else Mark.ADDED
        return self._add(box)

    def _survives(self, kind: Kind, value: ValueId) -> bool:
        """A value that only a removed edge brings into the drawing may still be in use outside it."""
        after = self._moment.after
        if kind is not Kind.PORT:
            return value in after.names
        body = after.bodies.get(self._subject.body)
        return body is not None and value in (*body.inputs, *body.outputs)

    def _link(self, graph: Graph, source: str | None, target: str, value: ValueId | None) -> None:
        if source is None or (source == target and self.boxes[source].kind is Kind.SCOPE):
            return
        removed = graph is not self._moment.after
        if (edge := self._links.get((source, target, value is None))) is not None:
            edge.more += value != edge.value and removed == edge.removed and self.boxes[target].kind is Kind.OP
            return
        edge = self._links[source, target, value is None] = Edge(source, target, value, removed=removed)
        ends = (self.boxes[source], self.boxes[target])
        edge.ranks = not (removed and all(x.kind in (Kind.OP, Kind.SCOPE) and x.mark is not Mark.REMOVED for x in ends))
        if value is not None:
            edge.tooltip = value_tooltip(graph, value)
            edge.label = "" if removed or graph.constant(value) else self._types.of(graph.type_of(value))
            before = self._moment.before
            edge.retyped = value in before.names and before.type_of(value) != graph.type_of(value)
