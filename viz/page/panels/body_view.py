"""The nested graphs of the selected node, and one that is selected itself."""

from dash import html

from compiler.errors import counted
from compiler.ir.control import COND_GRAPH, branches_of
from compiler.ir.node import BodyId, Node
from compiler.ir.parts import body_title
from viz.drawing.scopes import Scope, body_key
from viz.drawing.wording import op_counts, shortened
from viz.page.graphdef_files import GRAPHDEF_FORMATS
from viz.page.panels.control_view import output_table
from viz.page.panels.top_bar import export_row
from viz.page.sight import Sight
from viz.page.widgets import Child, button, chip, does, facts, heading, link, node_link, rows, section, toolbar


def outcome(sight: Sight, body: BodyId) -> Child:
    """What the last run did with it."""
    marks = sight.last_run.marks
    if marks is None or not (label := marks.label(body)):
        return None
    return html.Span(label, className="outcome" + " taken" * bool(marks.runs(body)))


def body_rows(sight: Sight, node: Node) -> Child:
    graph = sight.moment.after
    if node.id not in graph.nodes:
        return None
    labels = [*branches_of(graph, node), *(label for label in node.bodies if label == COND_GRAPH)]

    def row(label: str, body: BodyId) -> list[Child]:
        size = counted(len(graph.members(body)), "node")
        enter = link(f"Enter {shortened(label, 20)}", does("enter", value=body), size)
        files = [
            chip(format_.upper(), does("export", value=f"{body_key(body)}.{format_}"), title="Export it alone")
            for format_ in ("svg", "dot", "pb")
        ]
        return [html.Div([enter, " ", outcome(sight, body)]), html.Span(files, className="chips")]

    return section("Nested graphs", rows([row(x, node.bodies[x]) for x in labels[: sight.view.rows]], len(labels)))


def body_view(sight: Sight, scope: Scope) -> list[Child]:
    assert scope.body is not None
    assert scope.owner is not None
    graph = sight.moment.after
    if scope.body not in graph.bodies:
        return [heading(scope.label, "This step removes it."), node_link(scope.owner)]
    nodes, last_run = graph.members(scope.body), outcome(sight, scope.body)
    details = [("Of", node_link(scope.owner)), ("Nodes", f"{len(nodes):,}"), ("Ops", op_counts(nodes, 30))]
    toggle = button("Close" if scope.key in sight.folding.opened else "Open", does("toggle_scope", value=scope.key))
    return [
        heading("Nested graph", body_title(graph, scope.body)),
        toolbar(button("Enter", does("enter", value=scope.body)), None if scope.is_always_open else toggle),
        facts(details + [("Last run", last_run)] * (last_run is not None)),
        export_row("Export it alone", scope.key),
        export_row("As a GraphDef", scope.key, GRAPHDEF_FORMATS),
        output_table(sight, scope.owner),
    ]
