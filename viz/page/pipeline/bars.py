"""What a pipeline puts around the graph: its menus in the top bar, and the buttons that step through its reading."""

import dash_mantine_components as dmc
from dash import html

from compiler.errors import counted
from compiler.ir import pipelines as p
from compiler.ir.lowered import WARNINGS
from viz.page.ids import Ids
from viz.page.panels.top_bar import export_row, menu
from viz.page.pipeline import parts
from viz.page.pipeline.event_log import Unit
from viz.page.sight import Sight
from viz.page.widgets import Child, button, does, link, menu_item

_KEYS = {Unit.EVENT: "E", Unit.ROW: "R", Unit.RESET: "S", Unit.EPOCH: "P"}


def reading_bar() -> Child:
    steps = [
        html.Div(
            [
                button("‹", does("step_reading", name=unit, value=-1), title=f"Previous {unit} (Shift {key})"),
                button(
                    f"{unit.capitalize()} ›", does("step_reading", name=unit, value=1), title=f"Next {unit} ({key})"
                ),
            ],
            className="button-pair",
        )
        for unit, key in _KEYS.items()
    ]
    restart = button("Restart", does("restart_reading"), title="Forget what was read, and start afresh (0)")
    stop = button("Stop", does("stop_reading"), "button stop", "A later step goes on from there")
    place = html.Div(id=Ids.PLACE, className="place", role="status")
    return html.Div([html.B("Read"), *steps, place, stop, restart], className="reading-bar for-pipeline")


def place(sight: Sight) -> Child:
    if sight.reading is None:
        return "Nothing is read yet"
    if sight.reading.is_busy:
        return html.Span(f"Reading: {counted(sight.reading.log.last, 'event')}", className="busy")
    if not sight.past:
        return "Before the first event"
    now, last = sight.past[-1], sight.log.last
    behind = f" of {last:,}" * (sight.step < last)
    return f"Event {sight.step:,}{behind} · {counted(now.rows, 'row')} · {counted(now.epochs, 'epoch')} done"


def epochs_menu(sight: Sight) -> Child:
    epochs = parts.epochs_of(sight)
    notes = {1: "With no EpochCtrl", p.WITHOUT_END: "Every generator then needs a reset ancestor"}
    items = [
        menu_item(_epochs_text(n), notes.get(n), does("set_epochs", value=n), n == epochs)
        for n in dict.fromkeys([1, 2, 3, p.WITHOUT_END, epochs])
    ]
    other = menu_item("Another number, or a Repeat's count…", None, parts.to_tab("setup"), False)
    return menu([html.Span("Epochs", className="muted"), _epochs_text(epochs)], [*items, dmc.MenuDivider(), other], 310)


def _epochs_text(epochs: int) -> str:
    return "endless" if epochs == p.WITHOUT_END else f"{epochs:,}"


def export_menu(sight: Sight) -> Child:
    has_selection = any(key[0] == "n" for key in sight.view.select)
    return [
        export_row("A report to share", "report", ("html",)),
        dmc.MenuDivider(),
        dmc.MenuLabel("Drawing, with this stage's reset edges"),
        export_row("What is on screen", "screen"),
        export_row("The whole stage", "stage"),
        export_row("Selected operators", "selection", hint="" if has_selection else "Select some first"),
        dmc.MenuDivider(),
        export_row("This stage as IR text", "stage", ("txt",)),
    ]


def signposts(sight: Sight) -> list[Child]:
    """Above the graph, in every stage."""
    last, found = sight.last_stage, []
    if not last.graph.table(p.RESET_ANCESTORS):
        found += [] if sight.compilation.progress.failure else [html.Span("No reset edges", className="muted")]
    elif sight.stage is not last:
        edges = counted(len(last.graph.table(p.RESET_ANCESTORS)), "reset edge")
        found.append(link(f"Show the {edges} ›", does("show_links"), "Go to link_resets (L)"))
    if warnings := last.graph.table(WARNINGS):
        found.append(button(counted(len(warnings), "warning"), does("show_links"), "badge", next(iter(warnings))))
    return found
