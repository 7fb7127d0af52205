"""The table of subgraphs, and what the permutes among them cost."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from dash import html

from compiler.compilation.split import Split, SubgraphRow
from compiler.errors import counted, listing
from compiler.ir.graph import Graph
from compiler.ir.lowered import SUBGRAPH_OF, SUBGRAPHS
from compiler.ir.node import MAIN
from compiler.ir.parts import body_title
from compiler.runtime.events import Conversion
from compiler.runtime.trace import Trace
from viz.drawing.palette import PERMUTE_TONE
from viz.drawing.scopes import subgraph_key
from viz.drawing.wording import bytes_text, op_counts, seconds_text, shortened
from viz.page.drawer.parts import nothing, other_split_note, page, simulation_note, swatch
from viz.page.paging import Page
from viz.page.panels.placement_view import backend_name, problems
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, does, facts, link, muted, small

PAGE_SIZE = 50
_ORDERS: dict[str, Callable[[SubgraphRow], Any]] = {
    "number": lambda row: row.index,
    "backend": lambda row: (not row.is_permute, row.backend),
    "nodes": lambda row: -len(row.nodes),
    "size": lambda row: -(row.output_bytes or 0),
    "time": lambda row: -(row.seconds or 0),
}
# Each column's title, the order that a click on it gives, its style and its tooltip.
_COLUMNS = (
    ("Step", "order", "figure muted", "Its place in the linear order of its graph. Sort by it."),
    ("#", "number", "figure", "Its number. Sort by it."),
    ("Backend", "backend", "", "Sort by backend, with the permutes first"),
    ("Layout", "", "", ""),
    ("Nodes", "nodes", "wide", "Sort by the number of nodes"),
    ("Output", "size", "figure", "The size of its outputs. Sort by it."),
    ("Time", "time", "figure", "In the last run, without compiling. Sort by it."),
)


@lru_cache(maxsize=4)
def _rows(graph: Graph, trace: Trace | None) -> list[SubgraphRow]:
    return Split(graph, trace).subgraphs


def subgraph_table(sight: Sight) -> list[Child]:
    """Of the stage on screen. If that has no subgraphs, or the final ones, it is of the last stage, with the order."""
    view, is_here = sight.view, bool(sight.moment.after.table(SUBGRAPHS))
    is_own = is_here and (sight.rewrite or not sight.has_final_split)
    graph = sight.moment.after if is_own else sight.last_stage.graph
    run = sight.last_run.of_nodes if is_own else sight.last_run.of_split
    rows = _rows(graph, run and run.trace)
    if not rows:
        return nothing(*problems(sight), muted("There are no subgraphs."))
    if view.sort in _ORDERS:
        rows = sorted(rows, key=_ORDERS[view.sort])
    chosen = _selected(sight) if is_here else set()
    of_selection = next((place for place, row in enumerate(rows) if row.index in chosen), 0) // PAGE_SIZE + 1
    shown = Page(
        rows, view.table_page or of_selection, PAGE_SIZE, lambda to: does("set_field", field="table_page", value=to)
    )
    lines = [_line(graph, row, row.index in chosen) for row in shown.items]
    table = html.Table([html.Thead(_head(view.sort)), html.Tbody(lines)], className="table")
    return page(
        [html.Div(table, className="scrolls"), shown.pager()],
        None if run else _why_no_times(sight),
        *_totals(graph, rows, run.trace.conversions if run else ()),
        simulation_note(graph) if run else None,
        None if is_here else small("This is the split at the end of lowering."),
        *problems(sight),
    )


def _selected(sight: Sight) -> set[int | None]:
    subgraphs = {subgraph.index for key in sight.view.select if (subgraph := sight.subgraph(key))}
    return {*subgraphs, *(sight.moment.after.table(SUBGRAPH_OF).get(node.id) for node in sight.selected)}


def _head(sort: str) -> Child:
    def title(text: str, order: str, tip: str) -> Child:
        action = does("sort_table", value=order) | {"aria-pressed": str(order == sort).lower()}
        return button(text + " ↓" * (order == sort), action, "", tip) if order else text

    return html.Tr([html.Th(title(text, order, tip), className=style) for text, order, style, tip in _COLUMNS])


def _line(graph: Graph, row: SubgraphRow, is_chosen: bool) -> Child:
    subgraph = graph.table(SUBGRAPHS)[row.index]
    nodes = [graph.nodes[node] for node in subgraph.nodes]
    if row.is_permute:
        contents = f"of {shortened(graph.names[nodes[0].inputs[0]], 200)}"
    else:
        contents = op_counts(nodes, 6) if nodes[1:] else f"{nodes[0].op_type} {nodes[0].name}"
    inside = "" if subgraph.body == MAIN else f"in {shortened(body_title(graph, subgraph.body), 20)} · "
    time = "" if row.seconds is None else seconds_text(row.seconds)
    text: Child = [html.Span(inside, className="muted"), contents]
    cells: list[Child] = [
        row.position,
        row.index,
        swatch(PERMUTE_TONE) if row.is_permute else backend_name(row.backend, graph, brief=True),
        row.layout.replace("_TO_", "→"),
        html.Span(html.Bdi(text), title=inside + contents, className="keeps-end" * row.is_permute),
        "?" if row.output_bytes is None else bytes_text(row.output_bytes),
        [html.Span(f"{row.runs:,} runs, " * (row.runs > 1), className="muted"), time],
    ]
    return html.Tr(
        [html.Td(cell, className=column[2]) for cell, column in zip(cells, _COLUMNS, strict=True)],
        className="permute" * row.is_permute + " current" * is_chosen,
        **does("show_in_split", value=subgraph_key(row.index)),
    )


def _why_no_times(sight: Sight) -> Child:
    running = sight.running
    if running is not None and not running.done.is_set():
        return muted("Running…")
    if running is not None and running.error:
        return callout(running.error, "error")
    return other_split_note(sight) or html.P([link("Run the lowered graph", does("run_split")), " for the times."])


def _totals(graph: Graph, rows: Sequence[SubgraphRow], conversions: Sequence[Conversion]) -> list[Child]:
    """A control node's time is that of its bodies over again, so it is left out."""
    permutes = [row for row in rows if row.is_permute]
    working = [row for row in rows if not row.is_permute and not row.is_control]
    whole = _seconds([*working, *permutes])
    lines = []
    for backend in Counter(row.backend for row in working):
        own = [row for row in working if row.backend == backend]
        figure = seconds_text(_seconds(own)) if whole else counted(sum(len(row.nodes) for row in own), "node")
        lines.append((backend_name(backend, graph), figure))
    return [
        html.H3(counted(len(rows), "subgraph")),
        facts(lines),
        _permutes(permutes, whole),
        _conversions(conversions),
    ]


def _conversions(conversions: Sequence[Conversion]) -> Child:
    """They belong to no subgraph, and may still be the largest copies."""
    if not conversions:
        return None
    size, time = bytes_text(sum(x.bytes for x in conversions)), seconds_text(sum(x.seconds for x in conversions))
    names = listing((shortened(x.name) for x in conversions), 3)
    text = f" of layout at the model's edge, of {size}, in {time}: {names}."
    return html.P([html.B(counted(len(conversions), "conversion")), text], className="conversions")


def _seconds(rows: Sequence[SubgraphRow]) -> float:
    return sum(row.seconds or 0 for row in rows)


def _permutes(permutes: Sequence[SubgraphRow], whole: float) -> Child:
    if not permutes:
        return small("There is no permute: nothing is copied between subgraphs.")
    unknown = sum(row.output_bytes is None for row in permutes)
    size = bytes_text(sum((row.output_bytes or 0) * (row.runs if whole else 1) for row in permutes))
    moved = (
        "sizes that a run will tell"
        if unknown == len(permutes)
        else size + f" and {unknown:,} unknown sizes" * bool(unknown)
    )
    time = (
        f", in {seconds_text(_seconds(permutes))}: {_seconds(permutes) / whole:.1%} of the jobs' time" if whole else ""
    )
    return html.P([html.B(counted(len(permutes), "permute")), f" of {moved}{time}."], className="permutes")
