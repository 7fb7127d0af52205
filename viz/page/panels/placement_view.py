"""The inspector's part on lowering: where a node runs and why, its subgraph, and the controls that pin it."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from dash import html

from compiler.backends import registry
from compiler.backends.registry import list_backends
from compiler.compilation.result import RunResult
from compiler.errors import PasslensError, counted
from compiler.ir.graph import Graph
from compiler.ir.lowered import (
    DEVICES,
    PERMUTE,
    PLACEMENTS,
    RUNTIME,
    SUBGRAPH_OF,
    SUBGRAPHS,
    WARNINGS,
    Factor,
    Placement,
)
from compiler.ir.node import Node
from compiler.lowering.pins import Pin
from compiler.lowering.unplaced import needs_backend
from viz.drawing.palette import backend_tone
from viz.drawing.scopes import subgraph_key
from viz.drawing.wording import seconds_text, shortened
from viz.page.sight import SPLIT_STAGE, Sight
from viz.page.widgets import Child, button, callout, does, facts, link, muted, rows, section

_MOST_WARNINGS, _MOST_CAUSES = 5, 12


def backend_name(name: str, graph: Graph | None = None, brief: bool = False) -> Child:
    """With its colour. The graph tells whether it is simulated."""
    tone = backend_tone(name, graph.table(DEVICES) if graph else {})
    swatch = html.I(className="swatch", style={"background": tone.fill, "borderColor": tone.line})
    return html.Span([swatch, name if brief else tone.label], className="backend", title=tone.label)


def factor_name(factor: Factor, graph: Graph) -> Child:
    """The runtime takes any layout."""
    return [backend_name(factor.backend, graph), f", in {factor.layout}" * (factor.backend != RUNTIME)]


def warnings(graph: Graph) -> list[Child]:
    shown = [callout(text, "warning") for text in graph.table(WARNINGS).values()]
    if not (rest := shown[_MOST_WARNINGS:]):
        return shown
    return [*shown[:_MOST_WARNINGS], html.Details([html.Summary(counted(len(rest), "more warning")), *rest[:200]])]


def problems(sight: Sight) -> list[Child]:
    """All that is amiss with the split. It waits for the last stage."""
    graph = sight.last_stage.graph
    if failure := sight.compilation.progress.failure:
        return [callout(f"The model cannot be lowered. {failure}", "error")]
    try:
        sight.compilation.check_placed()
    except PasslensError as error:
        return [callout(str(error), "error"), offer_to_run_the_file(sight), *warnings(graph)]
    return warnings(graph)


def offer_to_run_the_file(sight: Sight) -> Child:
    """Only for a TensorFlow file, where TensorFlow is installed."""
    if sight.source.graph_def is None or registry.why_no_last_resort():
        return None
    title = "Choose the tensorflow backend and stage 0. None of our passes then has a part in the answer."
    return html.Div(link("Run the file as it is, on TensorFlow", does("run_file"), title))


def split_summary(graph: Graph) -> Child:
    """How many nodes each backend has, and why the first choice has no more."""
    placements = graph.table(PLACEMENTS)
    nodes = Counter(placed.backend for node, placed in placements.items() if graph.nodes[node].op != PERMUTE)
    refused = defaultdict(list)
    for node, placed in placements.items():
        for backend, why in placed.refusals.items():
            refused[backend, why].append(node)
    causes = [
        html.Div(
            [
                link(counted(len(ids), "node"), does("reveal", value=f"n{ids[0]}"), "Show the first"),
                f" not on {backend}: {why}",
            ]
        )
        for (backend, why), ids in sorted(refused.items(), key=lambda pair: -len(pair[1]))[:_MOST_CAUSES]
    ]
    more = muted(f"and {counted(len(refused) - len(causes), 'more cause')}") if len(refused) > len(causes) else None
    counts = facts((backend_name(name, graph), counted(count, "node")) for name, count in nodes.most_common())
    return section("The split", counts, rows(causes), more)


def placement_section(sight: Sight, node: Node) -> Child:
    """Before lowering, only a run can have placed the node."""
    run = sight.last_run.of_nodes
    graph = sight.moment.after if sight.is_lowering else run.plan.graph if run else None
    placed = graph.table(PLACEMENTS).get(node.id) if graph else None
    if graph is None or placed is None:
        show = link("See where it runs, and why", does("reveal", value=f"n{node.id}", stage=SPLIT_STAGE))
        return (
            _unplaced(sight, node) if sight.is_lowering else section("Backend", show) if needs_backend(node) else None
        )
    if not sight.is_lowering and sight.last_run.is_as_it_is:  # so it has no layout, and no time of its own
        return section("In the last run", facts([("Ran on", backend_name(placed.backend)), ("Because", placed.reason)]))
    details = [("Runs on", factor_name(placed.factor, graph)), ("Because", placed.reason)]
    details += [(f"Not on {name}", why) for name, why in placed.refusals.items()]
    if sight.is_lowering and (index := graph.table(SUBGRAPH_OF).get(node.id)) is not None:
        size = counted(len(graph.table(SUBGRAPHS)[index].nodes), "node")
        details.append(("Subgraph", link(f"{index} ({size})", does("reveal", value=subgraph_key(index)))))
    if run and (time := _time(run, node)):
        details.append(("Last run", time))
    return section("Backend" if sight.is_lowering else "In the last run", facts(details), _costs(graph, placed))


def _unplaced(sight: Sight, node: Node) -> Child:
    choice = sight.compilation.progress.done[sight.compilation.last_before_lowering + 1 :][:1]
    causes = [refusal.reason for stage in choice for refusal in stage.refusals if refusal.node == node.id]
    return callout(f"No backend can run it: {causes[0].rstrip('.')}.", "error") if causes else None


def _time(run: RunResult, node: Node) -> Child:
    trace, graph = run.trace, run.plan.graph
    if (index := graph.table(SUBGRAPH_OF).get(node.id)) is None:
        return None
    if not (runs := trace.subgraph_runs[index]):
        return "it did not run"
    often = f", over {runs:,} runs" * (runs > 1)
    if node.id in trace.node_seconds:
        return seconds_text(trace.node_seconds[node.id]) + often
    whole = seconds_text(trace.subgraph_seconds[index])
    if node.bodies:
        return f"{whole} with its bodies{often}"
    return [f"{whole} for its whole subgraph{often}. ", link("Time each node", does("run_split", value="node"))]


def _costs(graph: Graph, placed: Placement) -> Child:
    """What the time file says of each backend, and what the scheduler made of that."""
    names = sorted({*placed.times, *placed.costs}, key=lambda name: (name != placed.backend, name))
    if not names:
        text = ["For its time on other backends, ", link("profile", does("profile")), " the model."]
        return None if placed.backend == RUNTIME else html.P(text, className="muted small")

    def cell(microseconds: int | None) -> Child:
        return html.Td("" if microseconds is None else seconds_text(microseconds / 1e6), className="figure")

    lines = [
        html.Tr(
            [html.Td(backend_name(name, graph)), cell(placed.times.get(name)), cell(placed.costs.get(name))],
            className="current" * (name == placed.backend),
        )
        for name in names
    ]
    cost = html.Th("Cost", className="figure", title="With transfers and fines. For Parallel, when it would finish.")
    head = html.Tr([html.Th("Backend"), html.Th("Time", className="figure", title="From the time file"), cost])
    return html.Table([html.Thead(head), html.Tbody(lines)], className="table")


def node_pins(sight: Sight, node: Node) -> Child:
    """The runtime keeps control flow and permutes to itself, and a constant runs nowhere."""
    if node.bodies or node.op == PERMUTE or not needs_backend(node):
        return None
    scopes = [pin_row(sight, "scopes", path, f"The scope {shortened(path, 36)}") for path in node.scopes[:12]]
    placed = sight.moment.after.table(PLACEMENTS).get(node.id)
    refusals = placed.refusals if placed else {}
    refused = [pin for pin in sight.view.lowering.pins.matching(node, sight.source.graph) if pin.backend in refusals]
    return section(
        "Pin to a backend",
        *(
            callout(f"The pin of {x} to {x.backend} does not hold: {refusals[x.backend]}", "warning")
            for x in refused[:3]
        ),
        pin_row(sight, "nodes", node.name, "This node", refusals),
        # Pins are matched when the model is lowered, and by then another format's ops have been translated.
        pin_row(sight, "op_types", node.op_type, f"Every {shortened(node.op_type)}") if node.domain != "tf" else None,
        *scopes[:1],
        html.Details([html.Summary("Outer scopes"), *scopes[1:]]) if scopes[1:] else None,
    )


def refused_pins(sight: Sight) -> Counter[Pin]:
    """For how many nodes each does not hold. It waits for the last stage."""
    graph, pins, file = sight.last_stage.graph, sight.view.lowering.pins, sight.source.graph
    refused = ((graph.nodes[node], x.refusals) for node, x in graph.table(PLACEMENTS).items() if x.refusals)
    return Counter(
        pin for node, refusals in refused for pin in set(pins.matching(node, file)) if pin.backend in refusals
    )


def pin_row(sight: Sight, kind: str, name: str, label: str, refusals: Mapping[str, str] = {}) -> Child:
    """A click on the backend that it is pinned to removes the pin."""
    lowering = sight.view.lowering
    current = getattr(lowering.pins, kind).get(name)
    added = sight.view.options.added_backends
    known = {info.name: info for info in list_backends(lowering.targets, devices=False, added=added)}
    chips = []
    for backend in dict.fromkeys([*known, *lowering.backend, *filter(None, [current])]):
        info, is_on = known.get(backend), backend == current
        if info is None or info.installed:
            title = "Unpin" if is_on else f"Pin to {backend}" + " (simulated)" * bool(info and info.simulated)
            action = does("pin", field=kind, name=name, value="" if is_on else backend) | {
                "aria-pressed": str(is_on).lower()
            }
            why = f". It refuses: {refusals[backend]}" if backend in refusals else ""
            chips.append(button(backend, action, "chip" + " refuses" * bool(why), title + why))
    return html.Div([muted(label), html.Div(chips, className="chips")], className="pin-row", title=name)
