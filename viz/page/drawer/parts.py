"""What the drawer's pages share: their frame, their linked chart, and what they say when there is no run."""

from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from compiler.ir.graph import Graph
from compiler.ir.lowered import DEVICES, PERMUTE
from compiler.ir.node import Node
from viz.drawing.palette import PERMUTE_TONE, Tone, backend_tone
from viz.drawing.scopes import subgraph_key
from viz.page.charts import TOOLTIP, figure, plain, walkable
from viz.page.identity import id_in
from viz.page.ids import Ids
from viz.page.jobs import Running
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, does, link, muted, small

# The browser draws each bar as an element of its own.
MOST_BARS = 1500
AS_IT_IS = "TensorFlow ran the file as it is, in one call."
GREY = Tone("", "#8791a0", "#8791a0")


def page(main: Child, *aside: Child) -> list[Child]:
    return [html.Div(main, className="drawer-main"), html.Div(list(aside), className="drawer-aside")]


def nothing(*children: Child) -> list[Child]:
    return [html.Div(list(children), className="drawer-empty")]


def linked_chart(traces: Sequence[dict[str, Any]], by_row: bool = False, **axes: dict[str, Any]) -> Child:
    """A click on a bar or a point sends the action that is its `customdata`. Dragging zooms.

    With `by_row`, the bars are stacked, and the whole of a row answers the mouse.
    """
    plot = figure(traces, None, **axes).update_layout(
        barmode="stack" if by_row else "overlay",
        hovermode="y unified" if by_row else "closest",
        hoverdistance=6,
        hoverlabel=TOOLTIP,
        yaxis_showspikes=False,
        font_size=11,
        margin={"l": 4, "r": 10, "t": 8, "b": 4},
        bargap=0.25,
    )
    config: Any = {"displayModeBar": False, "showTips": False}
    graph = dcc.Graph(id=Ids.CHART, figure=plot, config=config, responsive=True, style={"height": "100%"})
    return walkable(graph, height="100%")


def bars(tone: Tone, tips: Sequence[Sequence[str]], hatched: bool = False, **data: Any) -> dict[str, Any]:
    """Each of `tips` holds the lines of one bar's tooltip."""
    marker: dict[str, Any] = {"color": f"{_rgba(tone.line)},0.55)", "line": {"color": tone.line, "width": 1}}
    if hatched:
        marker |= {
            "color": "rgba(0,0,0,0)",
            "pattern": {"shape": "/", "fgcolor": tone.line, "size": 6, "solidity": 0.2},
        }
    return {
        "type": "bar",
        "marker": marker,
        "hovertext": ["<br>".join(map(plain, lines)) for lines in tips],
        "hoverinfo": "text",
        **data,
    }


def _rgba(colour: str) -> str:
    return "rgba({},{},{}".format(*bytes.fromhex(colour.removeprefix("#")))


def tone_of(graph: Graph, backend: str, first: Node) -> Tone:
    return PERMUTE_TONE if first.op == PERMUTE else backend_tone(backend, graph.table(DEVICES))


def swatch(tone: Tone, hatched: bool = False) -> Child:
    style = {"borderColor": tone.line} | ({} if hatched else {"background": tone.fill})
    return html.Span([html.I(className="swatch" + " hatched" * hatched, style=style), tone.label], className="backend")


def click_on(sight: Sight, graph: Graph, nodes: Sequence[Node], subgraph: int | None = None) -> str:
    """The action and key that show these nodes of a run's graph, or their subgraph."""
    key = f"n{nodes[0].id}" if subgraph is None or len(nodes) == 1 else subgraph_key(subgraph)
    if sight.last_run.is_of_split:
        return f"show_in_split {key}"
    if sight.last_run.is_of_nodes and (sight.subgraph(key) or id_in(key, "n") in sight.moment.after.nodes):
        return f"reveal {key}"
    # Of another split's ids, only those of the file mean anything here. A permute stands for what it copies.
    node = nodes[0]
    near = [*graph.predecessors(node), *(user for value in node.outputs for user in graph.users(value))]
    origins = node.origins or next((x.origins for x in near), ())
    is_same_file = sight.running is not None and sight.running.view.file == sight.view.file
    return f"reveal n{node.id if node.id in origins else origins[0]}" if origins and is_same_file else ""


def simulation_note(graph: Graph) -> Child:
    simulated = [(name, x.simulated_on) for name, x in graph.table(DEVICES).items() if x.simulated_on]
    notes = [f"{name}'s times are those of {real} on this machine." for name, real in simulated]
    return small(" ".join(notes)) if notes else None


def run_problem(running: Running, advice: str = "") -> Child:
    """A run that the user stopped is no error."""
    if running.was_cancelled:
        return callout(f"{running.error.rstrip('.')} ({running.progress}).", "warning")
    return callout(running.error + advice, "error")


def without_run(sight: Sight, offer: str = "Run the model to see where its time goes.") -> list[Child]:
    running = sight.running
    if running is not None and not running.done.is_set():
        return nothing(muted("Running…"))
    problem = run_problem(running) if running else muted(offer)
    return nothing(problem, button("Run the lowered graph", does("run_split"), "button primary"))


def other_split_note(sight: Sight) -> Child:
    """Nothing, if the last run was of the split that the lowering stages show."""
    if sight.last_run.is_of_split or sight.running is None or sight.last_run.record is None:
        return None
    ran = sight.running.view
    again = link("Run the lowered graph", does("run_split"))
    if (ran.file, ran.options) != (sight.view.file, sight.view.options):
        return callout(["The last run had other settings. ", again], "warning")
    if sight.last_run.is_as_it_is:
        offer = None if sight.moved_to(ran).has_final_split else again
        return callout([f"{AS_IT_IS} ", offer], "warning")
    if sight.moved_to(ran).has_final_split:
        return callout("The last run was compiled anew for its inputs or variables, and has its own split.", "warning")
    return callout([f"The last run was of the stage {ran.stage!r}, and has its own split. ", again], "warning")
