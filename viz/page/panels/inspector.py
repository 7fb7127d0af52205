"""The selected node, value or scope."""

from collections import Counter

from dash import html

from compiler.compilation.history import history_of
from compiler.errors import PasslensError, counted
from compiler.ir.control import BOOKKEEPING
from compiler.ir.graph import CONTENTS, SOURCE_LINES, Graph
from compiler.ir.node import ABSENT, Node, ValueId
from compiler.ir.ops import attrs_of
from compiler.ir.printer import attribute_text
from compiler.ir.tensor import Tensor
from compiler.ir.types import UNKNOWN
from compiler.runtime.statistics import statistics_of
from viz.drawing.buffers import Buffers
from viz.drawing.moment import Mark
from viz.drawing.scopes import Scope
from viz.drawing.wording import constant_text, input_label, op_counts, op_title, shortened, type_text
from viz.page.debugging.breakpoint_list import selection_chips
from viz.page.drawer.references import counts_link
from viz.page.graphdef_files import GRAPHDEF_FORMATS
from viz.page.identity import id_in
from viz.page.lineage import as_last_known, successor
from viz.page.paging import paged
from viz.page.panels.body_view import body_rows, body_view
from viz.page.panels.control_view import output_table, why_there
from viz.page.panels.node_def_view import node_def_button, node_def_section
from viz.page.panels.node_state_view import touched_states
from viz.page.panels.placement_view import node_pins, pin_row, placement_section
from viz.page.panels.subgraph_view import subgraph_view
from viz.page.panels.tensor_view import range_text, tensor_view
from viz.page.panels.top_bar import export_row
from viz.page.panes.panel import counterpart_section
from viz.page.sight import Sight
from viz.page.tensors.lens import Lens
from viz.page.widgets import (
    Child,
    button,
    callout,
    code,
    does,
    facts,
    heading,
    link,
    muted,
    node_link,
    rows,
    section,
    show_more,
    small,
    toolbar,
)

_MOST_ELEMENTS, _FIRST_USERS = 30, 4
# A bigger weight is read only when it is selected itself.
_MOST_BYTES_SUMMARIZED = 16 * 2**20
_FOCUS = button("Focus", does("focus"), title="Draw only its neighbourhood (N)")


def inspector(sight: Sight) -> list[Child]:
    keys = sight.view.select
    if not keys:
        return [muted("Click a node, an edge or an input to inspect it. Shift-click selects several, or a scope.")]
    if len(keys) > 1:
        nodes = sight.nodes_of(keys)
        listed = paged(sight.view, "selected", nodes, node_link)
        return [
            heading(f"{counted(len(nodes), 'node')} selected"),
            toolbar(_FOCUS),
            export_row("Export", "selection"),
            listed,
        ]
    if sight.selected:
        return _node(sight, sight.selected[0])
    if (elsewhere := counterpart_section(sight)) is not None:
        return [elsewhere]
    if (subgraph := sight.subgraph(keys[0])) is not None:
        return subgraph_view(sight, subgraph)
    if (scope := sight.scope(keys[0])) is not None:
        return _scope(sight, scope) if scope.body is None else body_view(sight, scope)
    for graph in (sight.moment.after, sight.moment.before):
        if (value := id_in(keys[0], "v")) is not None and value in graph.names:
            return _value(sight, graph, value)
    return _absent(sight, keys[0])


def _absent(sight: Sight, key: str) -> list[Child]:
    node_id = id_in(key, "n")
    node = None if node_id is None else as_last_known(sight.compilation.progress.done, node_id)
    if node is None:
        return [muted("The selection is not in this stage.")]
    return [heading(op_title(node), node.name), callout(["It is not in this stage. ", *_removal(sight, node)])]


def _removal(sight: Sight, node: Node) -> list[Child]:
    for stage in sight.compilation.progress.done[: sight.stage.index + 1]:
        for number, rewrite in enumerate(stage.rewrites, 1):
            if any(gone.id == node.id for gone in rewrite.removed):
                step = link(rewrite.rule, does("go_to", stage=stage.name, rewrite=number))
                return ["It was removed by ", step, f" in {stage.name}. {rewrite.reason}"]
    return []


def _node(sight: Sight, node: Node) -> list[Child]:
    graph, most = sight.moment.graph_of(node), sight.view.rows
    notes = [callout(fault.message, "error") for fault in sight.moment.faults if node.id in fault.nodes]
    if sight.moment.marks.get(node.id) is Mark.REMOVED:
        heir = None if node.id in graph.table(BOOKKEEPING) else successor(sight.moment.after, node)
        notes.append(
            callout(
                [*_removal(sight, node), *([" Its work is now done by ", node_link(heir)] if heir else [])], "warning"
            )
        )
    elif f"n{node.id}" != sight.view.select[0]:
        notes.append(callout("In this stage, this node stands for the one that you selected."))
    # The stages after the split keep its tensors, so the last can tell their blocks too.
    buffers = Buffers(sight.last_stage.graph if sight.has_final_split and not sight.rewrite else graph)
    inputs = [_input(graph, buffers, node, slot) for slot, value in enumerate(node.inputs[:most]) if value != ABSENT]
    outputs = [_output(graph, buffers, value) for value in node.outputs[:most] if value != ABSENT]
    control = [node_link(graph.nodes[earlier]) for earlier in node.control[:most] if earlier in graph.nodes]
    refusals = [
        muted([code(refusal.rule), f" in {stage.name}: {refusal.reason}"])
        for stage in sight.compilation.progress.done[: sight.stage.index + 1]
        for refusal in stage.refusals
        if refusal.node == node.id
    ]
    is_bookkeeping = node.id in graph.table(BOOKKEEPING)
    lowering = [] if is_bookkeeping else [placement_section(sight, node), node_pins(sight, node)]
    return [
        heading(
            [op_title(node), html.Span(node.domain or f"opset {graph.opset_of(node)}", className="aside")], node.name
        ),
        *notes,
        why_there(graph, node),
        counterpart_section(sight),
        toolbar(_FOCUS, node_def_button(sight)),
        None if is_bookkeeping or sight.is_pipeline else selection_chips(sight),
        body_rows(sight, node),
        output_table(sight, node),
        *(lowering[:1] if sight.is_lowering else ()),
        node_def_section(sight, node),
        *(lowering[1:] if sight.is_lowering else ()),
        section("Attributes", _attributes(graph, node)),
        section("Inputs", rows(inputs, sum(value != ABSENT for value in node.inputs))),
        section("Runs after", rows(control, len(node.control))),
        section("Outputs", rows(outputs, sum(value != ABSENT for value in node.outputs))),
        touched_states(sight, node),
        section("Rules that declined", *refusals),
        *(() if sight.is_lowering else lowering),
        _history(sight, node),
    ]


def _attributes(graph: Graph, node: Node) -> Child:
    def shown(name: str, value: object) -> Child:
        remark = "" if name in node.attrs else " default"
        if isinstance(value, tuple) and len(value) > _MOST_ELEMENTS:
            value, remark = value[:_MOST_ELEMENTS], f" first {_MOST_ELEMENTS} of {len(value):,}"
        return [code(shortened(attribute_text(value), 400)), html.Span(remark, className="muted")]

    return facts((name, shown(name, value)) for name, value in sorted(attrs_of(graph, node).items())[:100])


def _value_line(graph: Graph, value: ValueId, label: str = "") -> Child:
    type_ = graph.type_of(value)
    name = link(shortened(graph.names[value], 44), does("reveal", value=f"v{value}"), graph.names[value])
    return html.Div(
        [html.Span([html.B(f"{label} "), name]), None if type_ == UNKNOWN else code(type_text(type_))], className="line"
    )


def _input(graph: Graph, buffers: Buffers, node: Node, slot: int) -> Child:
    value = node.inputs[slot]
    tensor, producer = graph.constant(value), graph.producer(value)
    origin = _weight_summary(tensor) if tensor else ["from ", node_link(producer)] if producer else None
    return html.Div(
        [_value_line(graph, value, input_label(graph, node, slot)), muted(origin), *_buffer(buffers, value)]
    )


def _weight_summary(tensor: Tensor) -> str:
    text = constant_text(tensor)
    if text != str(tensor.type):
        return f"constant {text}"
    try:
        return "constant" + (
            f", {range_text(statistics_of(tensor.array))}" if tensor.nbytes <= _MOST_BYTES_SUMMARIZED else ""
        )
    except PasslensError as error:
        return str(error)


def _output(graph: Graph, buffers: Buffers, value: ValueId) -> Child:
    users = graph.users(value)
    first = [muted(["to ", node_link(user)]) for user in users[:_FIRST_USERS]]
    more = link(f"and {len(users) - len(first):,} more", does("reveal", value=f"v{value}"), "List all that read it")
    rest = muted(more) if len(users) > len(first) else None
    return html.Div([_value_line(graph, value), *first, rest, *_buffer(buffers, value)])


def _buffer(buffers: Buffers, value: ValueId) -> list[Child]:
    return [html.P(text, className="buffer") for text in buffers.facts(value)]


def _history(sight: Sight, node: Node) -> Child:
    stages = sight.compilation.progress.done[: sight.stage.index + 1]
    history = history_of(node, stages, sight.rewrite or None)
    lines = sight.source.graph.table(SOURCE_LINES)

    def origin(of_file: Node) -> Child:
        notes = (small(text) for text in (of_file.module, lines.get(of_file.id)) if text)
        return html.Div([node_link(of_file, stage="file"), *notes])

    origins = paged(sight.view, "origins", history.origins, origin)
    steps = [
        html.Li(
            [
                link(
                    [html.B(step.stage.name), f" {step.rewrite.rule}"],
                    does("go_to", stage=step.stage.name, rewrite=step.number),
                ),
                muted(step.rewrite.reason),
            ]
        )
        for step in reversed(history.steps[-sight.view.rows :])
    ]
    skipped = len(history.steps) - len(steps)
    gap = [html.Li(show_more(counted(skipped, "earlier rewrite")))] if skipped else []
    timeline = html.Ol([*steps, *gap, html.Li([html.B("In the file"), origins])], className="timeline")
    return section("History", timeline, aside="newest first")


def _value(sight: Sight, graph: Graph, value: ValueId) -> list[Child]:
    tensor, producer, users = graph.constant(value), graph.producer(value), graph.users(value)
    kind = "Constant" if tensor else "Input" if value in graph.index.input_of else "Value"
    details: list[tuple[Child, Child]] = [("Type", code(type_text(graph.type_of(value))))]
    if (known := graph.table(CONTENTS).get(value)) is not None and not tensor:
        details.append(("Known to be", code(", ".join("?" if x is None else str(x) for x in known.flat))))
    try:
        data = tensor_view(tensor.array, Lens(sight.view.lens), f"v{value}") if tensor else []
    except PasslensError as error:
        data = [callout(f"It has no data: {error}", "error")]
    return [
        heading(kind, graph.names[value]),
        facts(details),
        section("Buffer", *_buffer(Buffers(graph), value), None if tensor else counts_link(graph.names[value])),
        *data,
        section("From", rows([node_link(producer)] if producer else [])),
        section("Read by", paged(sight.view, "users", users, node_link)),
    ]


def _scope(sight: Sight, scope: Scope) -> list[Child]:
    marks = sight.moment.marks
    present = [node for node in scope.contents if marks.get(node.id) is not Mark.REMOVED]
    changed = [node for node in scope.contents if node.id in marks]
    tally = Counter(marks[node.id] for node in changed)
    toggle = button("Close" if scope.key in sight.folding.opened else "Open", does("toggle_scope", value=scope.key))
    return [
        heading("Scope", scope.label if scope.is_part else scope.path),
        toolbar(toggle, _FOCUS),
        None if sight.is_pipeline else selection_chips(sight),
        facts([("Nodes", f"{len(present):,}"), ("Ops", op_counts(present, 30))]),
        export_row("Export this scope", "selection"),
        None if scope.is_part else export_row("As a GraphDef", "selection", GRAPHDEF_FORMATS),
        None if scope.is_part else section("Pin to a backend", pin_row(sight, "scopes", scope.path, "This scope")),
        section(
            "Changes",
            paged(
                sight.view,
                "changes",
                changed,
                lambda x: html.Span([html.B(marks[x.id], className="mark"), node_link(x)]),
            ),
            aside=", ".join(f"{count} {mark.name.lower()}" for mark, count in tally.items()),
        ),
    ]
