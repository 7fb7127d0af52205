"""What the box of a node, a scope or a subgraph says."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection

from compiler.errors import counted
from compiler.ir.control import INNER_DATA, INNER_NET_OUTPUT, SORTED
from compiler.ir.graph import Graph
from compiler.ir.lowered import DEVICES, PERMUTE, PLACEMENTS, POSITIONS, SUBGRAPHS, Layout, Subgraph
from compiler.ir.node import BodyId, Node, NodeId
from viz.drawing.colourings import Colouring
from viz.drawing.control_boxes import add_results, closed_body_lines
from viz.drawing.control_wording import condition_text
from viz.drawing.elements import Box, Kind
from viz.drawing.insides import inside
from viz.drawing.moment import Mark, Moment
from viz.drawing.palette import BOOKKEEPING_TONE, backend_tone
from viz.drawing.scopes import VARIABLES, Scope, subgraph_key
from viz.drawing.wording import body_label, constant_text, op_counts, op_title, short_name, shortened

_REASON_WIDTH, _REASON_LINES = 34, 4


class BoxMaker:
    def __init__(self, moment: Moment, colouring: Colouring, constants_apart: bool) -> None:
        self._moment = moment
        self._colouring = colouring
        self._all_apart = constants_apart
        self._faults = moment.fault_of
        self._marks = moment.marks if constants_apart else moment.marks_with_hosts

    def of_node(self, node: Node, path: str = "", names_bodies: bool = True) -> Box:
        """`path` is that of the scope around it, which its name need not repeat.

        Without `names_bodies`, it tells only of the functions that it calls, since its own bodies are drawn.
        """
        graph, title = self._moment.graph_of(node), op_title(node)
        box = Box(f"n{node.id}", Kind.OP, shortened(title), f"{node.name}\n{node.op}")
        own_name = node.name.lstrip("/").removeprefix(f"{path.partition('/[')[0]}/")
        box.subtitle = "" if own_name == title else shortened(own_name)
        if node.op == PERMUTE:
            box.is_permute, box.subtitle = True, str(node.attrs.get("kind", ""))
        box.tone, box.mark = self._colouring.tone_of(node), self._marks.get(node.id)
        box.figure = self._colouring.caption([node])
        if (placement := graph.table(PLACEMENTS).get(node.id)) is not None:
            box.tooltip += f"\non {placement.factor}: {placement.reason}"
            if not graph.table(SUBGRAPHS):  # until a frame names the backend, colour alone would
                box.lines.append(f"on {shortened(placement.backend)}" + " NHWC" * (placement.layout is Layout.NHWC))
        if reason := self._moment.reason_for(node):
            self._as_bookkeeping(box, node, reason)
        if (place := graph.table(SORTED).get(node.id)) is not None:
            box.tooltip += f"\n#{place} in the order of its graph"
            box.title = f"#{place} " * self._moment.shows_order + box.title
        named = {key: body for key, body in node.bodies.items() if names_bodies or graph.bodies[body].is_function}
        self._sum_up(box, self._moment.nested_in([node]) if named else ())
        if (fault := self._faults.get(node.id)) is not None:
            box.fault, box.tooltip = fault.kind, f"{box.tooltip}\n{fault.message}"
        if node.outputs and (held := graph.constant(node.outputs[0])) is not None:
            box.lines.append(shortened(constant_text(held)))
        box.lines += [
            f"» {body_label(x, graph.bodies[body])} ({len(graph.members(body))})" for x, body in named.items()
        ]
        return box

    def _as_bookkeeping(self, box: Box, node: Node, reason: str) -> None:
        graph = self._moment.graph_of(node)
        box.is_bookkeeping, box.tone, box.figure, box.subtitle = True, BOOKKEEPING_TONE, "", ""
        if "releases" in node.attrs:
            box.subtitle = short_name(graph.names[node.inputs[0]])
        elif node.op == INNER_DATA or "branch" in node.attrs:
            box.subtitle = ", ".join(f"{name} {value}" for name, value in node.attrs.items())
        if box.mark is Mark.REMOVED:
            reason = self._moment.removals.get(node.id, reason).removeprefix(f"{node.name!r} ")
        box.tooltip += f"\n{reason}"
        add_results(box, self._moment, node)
        if box.mark in (Mark.ADDED, Mark.REMOVED) and node.op != INNER_NET_OUTPUT:
            short = re.sub(r"'([^']+)'", lambda name: f"'{short_name(name[1])}'", reason)
            box.reason = textwrap.wrap(short, _REASON_WIDTH, max_lines=_REASON_LINES, placeholder=" …")

    def _of_body(self, scope: Scope, owner: Node, body: BodyId, is_open: bool) -> Box:
        moment = self._moment
        graph = moment.after if body in moment.after.bodies else moment.before
        owner, present = graph.nodes.get(owner.id, owner), [x for x in scope.everything if x.id in graph.nodes]
        tooltip = f"{owner.name}/{scope.label}\n{op_counts(present, 8)}"
        box = Box(scope.key, Kind.SCOPE, shortened(scope.label), tooltip, body=body)
        box.subtitle = condition_text(owner, scope.label)
        box.mark = Mark.REMOVED if graph is not moment.after else None if body in moment.before.bodies else Mark.ADDED
        if not is_open:
            box.subtitle = ", ".join(filter(None, (box.subtitle, counted(len(present), "node"))))
            box.lines = closed_body_lines(graph, owner, graph.bodies[body])
            self._sum_up(box, self._hidden_by(scope))
            own = [node for node in scope.contents if node.id in moment.after.nodes]
            box.tone, box.figure = self._colouring.tone_of_all(own), self._colouring.caption(own)
            box.shares = self._colouring.shares([node for node in present if not moment.reason_for(node)])
        return box

    def of_scope(self, scope: Scope, is_open: bool) -> Box:
        if scope.owner and scope.body is not None:
            return self._of_body(scope, scope.owner, scope.body, is_open)
        hidden = inside(scope, self._moment)
        present = hidden.present
        if scope.subgraph:
            box = self.of_subgraph(scope.subgraph)
        elif scope.owner:
            box = Box(scope.key, Kind.SCOPE, "", f"{scope.owner.name}\n{scope.owner.op}", is_frame=True)
            box.mark = None if present else Mark.REMOVED
        else:
            tooltip = f"{scope.label if scope.is_part else scope.path}\n{hidden.ops}"
            box = Box(scope.key, Kind.SCOPE, shortened(scope.label, 40), tooltip)
        if is_open:
            box.title += f" (the first of {scope.first_of:,} alike)" * bool(scope.first_of)
            return box
        size = counted(len(present), "node")
        if scope.subgraph:
            box.lines += [f"{size}: {hidden.chief_ops}", *([shortened(scope.path, 34)] if scope.path else [])]
            box.backdrop = None
        else:
            box.subtitle, box.is_hub = size, scope.path == VARIABLES
            box.mark = None if present else Mark.REMOVED
        if scope.like:
            box.is_row, box.subtitle = True, f"× {scope.copies:,} · {size}"
            box.lines.append(f"each like {shortened(scope.like, 24)}")
            box.tooltip += f"\nIn the file, each has the ops of {scope.like}, in the same order."
        elif scope.is_part and not (scope.subgraph or scope.owner or box.is_hub):
            box.lines.append(shortened(hidden.chief_ops, 34))  # a made-up name tells little
        if inner := hidden.subgraphs:
            box.subtitle += f" in {counted(hidden.subgraphs_present, 'subgraph')}"
            box.is_hub = scope.is_part  # an early run may feed every later one
        self._sum_up(box, self._hidden_by(scope))
        box.marks_inside = box.marks_inside or Counter(filter(None, map(self._moment.subgraph_marks.get, inner)))
        tone, box.shares, box.figure = hidden.colours(self._colouring)
        box.tone = tone or box.tone
        return box

    def of_subgraph(self, subgraph: Subgraph) -> Box:
        """As a frame."""
        after, (backend, layout) = self._moment.after, subgraph.factor
        graph: Graph = after if after.table(SUBGRAPHS).get(subgraph.index) == subgraph else self._moment.before
        nodes = list(map(graph.nodes.__getitem__, subgraph.nodes))
        device, position = graph.table(DEVICES).get(backend), graph.table(POSITIONS).get(subgraph.index)
        facts = ["NHWC"] * (layout is Layout.NHWC) + ["simulated"] * bool(device and device.simulated_on)
        facts += [] if position is None else [f"step {position}"]
        tooltip = f"{subgraph.label}\nsubgraph on {subgraph.factor}\n{op_counts(nodes, 8)}"
        if device and device.simulated_on:
            tooltip += f"\nsimulated on {device.simulated_on}"
        box = Box(subgraph_key(subgraph.index), Kind.SCOPE, f"{subgraph.index} [{shortened(backend)}]", tooltip)
        box.subgraph, box.subtitle, box.is_permute = subgraph.index, ", ".join(facts), nodes[0].op == PERMUTE
        box.tone, box.backdrop = backend_tone(backend, graph.table(DEVICES)), self._colouring.backdrop(subgraph)
        box.mark = self._moment.subgraph_marks.get(subgraph.index)
        box.figure = self._colouring.caption(nodes) if len(nodes) > 1 else ""
        return box

    def _hidden_by(self, scope: Scope) -> Collection[NodeId]:
        moment = self._moment
        has_news = self._marks or self._faults or moment.diff.retyped
        return inside(scope, moment).hidden(with_guarders=not self._all_apart) if has_news else ()

    def _sum_up(self, box: Box, hidden: Collection[NodeId]) -> None:
        """A box shows the marks, the new types and the first fault of the nodes that it hides."""
        box.marks_inside = Counter(filter(None, map(self._marks.get, hidden if self._marks else ())))
        box.fault = next((fault.kind for fault in map(self._faults.get, hidden if self._faults else ()) if fault), "")
        if not box.marks_inside and (retyped := len(self._moment.diff.retyped.intersection(hidden))):
            box.news.append(f"{retyped:,} with new types")
