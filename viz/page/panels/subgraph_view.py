"""The selected subgraph, with its dot dump."""

from functools import partial
from itertools import takewhile

from dash import html

from compiler.errors import counted
from compiler.ir.graph import Graph
from compiler.ir.lowered import PERMUTE, POSITIONS, Subgraph, bytes_of, edges_of
from compiler.ir.node import MAIN, ValueId
from compiler.ir.parts import body_title
from viz.drawing.scopes import subgraph_key
from viz.drawing.wording import bytes_text, op_counts, seconds_text, shortened, type_text
from viz.page.graphdef_files import GRAPHDEF_FORMATS
from viz.page.paging import paged
from viz.page.panels.placement_view import factor_name
from viz.page.panels.top_bar import export_row
from viz.page.sight import Sight
from viz.page.widgets import Child, button, chip, code, does, facts, heading, link, muted, node_link, section


def level_chips(level: int) -> list[Child]:
    titles = {1: "Without constants", 2: "With constants"}
    return [chip(f"Level {x}", does("set_field", field="level", value=x), x == level, titles[x]) for x in titles]


def subgraph_view(sight: Sight, subgraph: Subgraph) -> list[Child]:
    graph = sight.moment.after
    nodes, (inputs, outputs) = [graph.nodes[node] for node in subgraph.nodes], edges_of(graph, subgraph)
    details: list[tuple[Child, Child]] = [
        ("Runs on", factor_name(subgraph.factor, graph)),
        ("Ops", op_counts(nodes, 12)),
    ]
    if nodes[0].op == PERMUTE:
        size, kind = bytes_of(graph, nodes[0].outputs[0]), nodes[0].attrs["kind"].replace("_TO_", " → ")
        details[1] = ("Permute", f"{kind}, of {'a size that a run will tell' if size is None else bytes_text(size)}")
    if subgraph.body != MAIN:
        details.append(("Inside", body_title(graph, subgraph.body)))
    if (position := graph.table(POSITIONS).get(subgraph.index)) is not None:
        details.append(("Linear order", f"step {position:,}"))
    if (run := sight.last_run.of_nodes) and (runs := run.trace.subgraph_runs[subgraph.index]):
        time = seconds_text(run.trace.subgraph_seconds[subgraph.index])
        details.append(("Last run", time + f", over {runs:,} runs" * (runs > 1)))
    return [
        heading(f"Subgraph {subgraph.index}", counted(len(nodes), "node")),
        facts(details),
        _dump(sight, subgraph),
        export_row("Export it as a GraphDef", "subgraph", GRAPHDEF_FORMATS),
        section("Inputs", paged(sight.view, "inputs", inputs, partial(_value, graph))),
        section("Outputs", paged(sight.view, "outputs", outputs, partial(_value, graph))),
        section("Nodes", paged(sight.view, "nodes", nodes, node_link), aside="in order"),
    ]


def _dump(sight: Sight, subgraph: Subgraph) -> Child:
    dump, is_drawn = sight.dump_of(subgraph), sight.dumped == subgraph
    draw = does("show_dump", value="" if is_drawn else subgraph_key(subgraph.index))
    controls = [
        chip("Draw it", draw, is_drawn, "In the graph's place"),
        *level_chips(sight.view.level),
        button("Copy", does("copy", value=".dot-text"), "chip"),
    ]
    return section(
        "Dot dump",
        html.Div(controls, className="chips"),
        html.Pre(_with_defaults_hidden(dump.dot), className="dot-text dump-text"),
        muted(dump.note) if dump.note else None,
        export_row("Export the dump", "subgraph"),
    )


def _with_defaults_hidden(dot: str) -> list[Child]:
    """They would fill the box. Copy still takes them."""
    first, *lines = dot.splitlines(keepends=True)
    defaults = list(takewhile(lambda line: line.lstrip().startswith(("graph [", "node [", "edge [")), lines))
    return [first, html.Span(html.Span(defaults, hidden=True), className="elided"), "".join(lines[len(defaults) :])]


def _value(graph: Graph, value: ValueId) -> list[Child]:
    name, size = graph.names[value], bytes_of(graph, value)
    type_ = type_text(graph.type_of(value)) + ("" if size is None else f" {bytes_text(size)}")
    return [link(shortened(name, 44), does("reveal", value=f"v{value}"), name), code(type_)]
