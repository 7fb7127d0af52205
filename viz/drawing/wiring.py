"""The edges between the boxes of a scene, and the boxes for the values that enter or leave it."""

from compiler.ir.control import GUARDERS, INNER_DATA, net_output
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node, ValueId
from viz.drawing.control_boxes import owner_of
from viz.drawing.control_wording import input_role, result_role
from viz.drawing.elements import Box, Edge, Kind
from viz.drawing.moment import Mark
from viz.drawing.sheet import Sheet
from viz.drawing.wording import TypeLabels, constant_text, op_title, own_inputs, shortened, value_tooltip

_MOST_PORTS = 60


class Wiring:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._subject = sheet, sheet.subject
        self._moment = moment = sheet.subject.moment
        self._types = TypeLabels(moment.after if moment.after.main.inputs else moment.before)
        self._links: dict[tuple[str, str, bool], Edge] = {}
        self._ports = 0

    def edges(self) -> list[Edge]:
        """The later graph comes first, so that the earlier one adds only what has gone."""
        moment = self._moment
        shows_before = self._subject.show_removed and moment.before is not moment.after
        for graph in (moment.after, moment.before) if shows_before else (moment.after,):
            if self._subject.body in graph.bodies:
                self._connect(graph)
                self._connect_interface(graph)
        return list(self._links.values())

    def _connect(self, graph: Graph) -> None:
        sheet = self._sheet
        nested = [body for body in (*sheet.returns, *sheet.hidden_in) if body in graph.bodies]
        wired = set(sheet.box_of) if self._subject.only is not None else set(sheet.shown)
        wired.update(*(hidden.border(graph) for hidden in sheet.closed))
        members = (graph.index.members.get(body, ()) for body in (self._subject.body, *nested))
        for node in [graph.nodes[node] for ids in members for node in filter(wired.__contains__, ids)]:
            box = sheet.box_of[node.id]
            for value in dict.fromkeys(self._read_by(graph, node)):
                self._read(graph, value, box, node)
            for earlier in node.control:
                self._link(graph, sheet.exit_of(earlier), box, None)
            if self._subject.only is not None and node.parent == self._subject.body and graph is self._moment.after:
                self._add_exits(graph, node, sheet.exit_of(node.id) or box)
        for body in nested:
            for value in graph.bodies[body].outputs:
                self._read(graph, value, sheet.returns.get(body) or sheet.hidden_in[body])

    def _read_by(self, graph: Graph, node: Node) -> list[ValueId]:
        """A captured value leads to the node inside that takes it, not to the control node."""
        if node.op == INNER_DATA and (owner := owner_of(graph, node.parent)):
            slot = node.attrs.get("index")
            first = 0 if node.parent == self._subject.body else len(own_inputs(owner))
            return [owner.inputs[slot]] if isinstance(slot, int) and first <= slot < len(owner.inputs) else []
        return [value for value in (own_inputs(node) if node.bodies else node.inputs) if value != ABSENT]

    def _read(self, graph: Graph, value: ValueId, box: str, user: Node | None = None) -> None:
        sheet = self._sheet
        if graph is not self._moment.after and self._is_in_new_body(box):
            return
        if not (sheet.is_inside_user(graph, value) or (graph.constant(value) and sheet.boxes[box].kind is Kind.SCOPE)):
            self._link(graph, self._source(graph, value), box, value, user)

    def _is_in_new_body(self, box: str) -> bool:
        """The edges that such a node had outside would cross all of the drawing."""
        return self._sheet.level[box] not in self._moment.before.bodies

    def _connect_interface(self, graph: Graph) -> None:
        subject, after = self._subject, self._moment.after
        body, owner = graph.bodies[subject.body], owner_of(graph, subject.body)
        has_node_instead = owner and graph is not after and net_output(after, body.id)
        for slot, value in enumerate(() if has_node_instead else body.outputs):
            if subject.only is None or graph.index.producer.get(value) in self._sheet.box_of:
                name = body.output_names[slot] if body.output_names else graph.names[value]
                role = result_role(graph, owner, body, slot) if owner else ""
                port = self._port(graph, f"v{value}_out{slot}", Kind.PORT, value, name, role)
                self._link(graph, self._source(graph, value), port, value)
        for slot, value in enumerate(body.inputs if subject.only is None else ()):
            if not self._sheet.is_inside_user(graph, value) and self._source(graph, value) == f"v{value}" and owner:
                box = self._sheet.boxes[f"v{value}"]
                box.subtitle = box.subtitle or input_role(graph, owner, body, slot)

    def _add_exits(self, graph: Graph, node: Node, box: str) -> None:
        for value in node.outputs:
            users = (x for x in graph.users(value) if x.id not in self._sheet.box_of and self._subject.drawn_as(x) is x)
            if value != ABSENT and (beyond := list(users)):
                name = op_title(beyond[0]) if len(beyond) == 1 else f"{len(beyond)} more nodes"
                self._link(graph, box, self._port(graph, f"v{value}_exit", Kind.OUTSIDE, value, name), value)

    def _source(self, graph: Graph, value: ValueId) -> str:
        sheet = self._sheet
        for known in (graph, self._moment.after):  # a node that is drawn may have taken the value over
            if box := sheet.exit_of(known.index.producer.get(value, ABSENT)):
                return box
        body = graph.index.input_of.get(value)
        if value in sheet.other_inputs:
            return sheet.other_inputs[value]
        if body in sheet.hidden_in:
            return sheet.hidden_in[body]
        is_input = body == self._subject.body
        kind = Kind.PORT if is_input else Kind.OUTSIDE if graph.constant(value) is None else Kind.WEIGHT
        is_captured = kind is Kind.OUTSIDE and graph.home(value) not in (None, self._subject.body)
        return self._port(graph, f"v{value}", kind, value, graph.names[value], "captured" * is_captured)

    def _port(self, graph: Graph, key: str, kind: Kind, value: ValueId, name: str, role: str = "") -> str:
        sheet, body = self._sheet, self._subject.body
        if key in sheet.boxes:
            return key
        self._ports += kind is not Kind.WEIGHT
        if kind is not Kind.WEIGHT and self._ports > _MOST_PORTS:  # some models have thousands of outputs
            key = "more_out" if "_" in key else "more_in"
            if key not in sheet.boxes:
                sheet.add(Box(key, Kind.OUTSIDE, "other values", "The inspector lists each node's values."), None, body)
            return key
        box = Box(key, kind, shortened(name), self._tooltip(graph, value), subtitle=role)
        if (tensor := graph.constant(value)) is not None:
            box.subtitle, box.lines = shortened(constant_text(tensor)), self._moment.buffers.notes(value)
        elif graph.home(value) is None:
            box.fault = "nothing produces it"
        box.mark = None if graph is self._moment.after or self._survives(kind, value) else Mark.REMOVED
        earlier = self._moment.before.bodies.get(body)
        if kind is Kind.PORT and not box.mark and earlier and value not in (*earlier.inputs, *earlier.outputs):
            box.mark = Mark.CHANGED if name in earlier.output_names else Mark.ADDED
        home = graph.home(value) if kind is Kind.OUTSIDE and "_" not in key else None
        return sheet.add(box, None, body if home is None else home)

    def _survives(self, kind: Kind, value: ValueId) -> bool:
        """A value that only a removed edge brings into the drawing may still be in use outside it."""
        after = self._moment.after
        if kind is not Kind.PORT:
            return value in after.names
        body = after.bodies.get(self._subject.body)
        return body is not None and value in (*body.inputs, *body.outputs)

    def _link(
        self, graph: Graph, source: str | None, target: str, value: ValueId | None, user: Node | None = None
    ) -> None:
        moment, boxes, level = self._moment, self._sheet.boxes, self._sheet.level
        if source is None or (source == target and boxes[source].kind is Kind.SCOPE):
            return
        removed = graph is not moment.after
        if removed and (self._is_in_new_body(source) or self._is_in_new_body(target)):
            return
        goes_too = boxes[target].kind is Kind.OP and boxes[target].mark is Mark.REMOVED
        if removed and value in moment.rerouted and not goes_too:
            return
        if (edge := self._links.get((source, target, value is None))) is not None:
            if value != edge.value and removed == edge.removed and (edge.notes or boxes[target].kind is Kind.OP):
                edge.more.add(value)
            return
        edge = self._links[source, target, value is None] = Edge(source, target, value, removed=removed)
        ends = (boxes[source], boxes[target])
        stays = (Kind.OP, Kind.SCOPE, Kind.ENDING)
        edge.ranks = not (removed and all(x.kind in stays and x.mark is not Mark.REMOVED for x in ends))
        if value is None:
            return
        edge.tooltip = self._tooltip(graph, value)
        if removed or graph.constant(value):
            return
        edge.is_capture = level[source] != level[target]
        edge.tooltip += "\ncaptured from an outer graph" * edge.is_capture
        if (guarder := graph.table(GUARDERS).get(value)) is not None:
            edge.is_guarded = self._subject.drawn_as(graph.nodes[guarder]).id != guarder
        edge.label = self._types.of(graph.type_of(value))
        edge.notes, earlier = (x.layout_and_block(value, user) for x in (moment.buffers, moment.earlier_buffers))
        differs = moment.before.type_of(value) != graph.type_of(value) or not set(edge.notes) <= set(earlier)
        edge.changed = value in moment.before.names and (differs or value in moment.touched_values)

    def _tooltip(self, graph: Graph, value: ValueId) -> str:
        return "\n".join([value_tooltip(graph, value), *self._moment.buffers.facts(value)])
