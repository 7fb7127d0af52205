"""The frames and titles of the panes, and the menu and the dialog that open the second."""

import dash_mantine_components as dmc
from dash import html

from compiler.compilation.switches import FILE_STAGE
from viz.drawing.wording import shortened
from viz.page.ids import Ids
from viz.page.panels.top_bar import menu
from viz.page.panes.pairing import STEP_BEFORE
from viz.page.sight import Sight
from viz.page.view import View
from viz.page.widgets import Child, button, does, dropdown, link, menu_item


def panes() -> list[Child]:
    def pane(title: Ids, graph: Ids, style: str) -> Child:
        frame = html.Div(html.Div(id=graph), className="pane-frame")
        return html.Div([html.Div(id=title, className="pane-title"), frame], className=style)

    return [pane(Ids.PANE_TITLE, Ids.GRAPH, "pane"), pane(Ids.OTHER_TITLE, Ids.OTHER_GRAPH, "pane other")]


def pane_style(view: View) -> str:
    return "" if not view.beside else "two-models" if view.second else "two-stages"


def pane_menu() -> Child:
    items = [
        menu_item("The step before", "It follows as you step (|)", does("compare_stages", value=STEP_BEFORE)),
        menu_item("The file, or any other stage", "Choose it above its pane", does("compare_stages", value=FILE_STAGE)),
        menu_item("A second model…", "A converted or quantized copy", does("show_dialog", value=Ids.SECOND_DIALOG)),
        dmc.MenuItem("Back to one pane", className="with-panes", **does("close_panes")),
    ]
    return menu("Side by side", items, 260)


def second_dialog() -> Child:
    attributes = {"aria-label": "Path of the second model", "data-autofocus": "true"}
    path = dmc.TextInput(name="value", placeholder="/path/to/copy.onnx", flex=1, spellCheck=False, **attributes)
    hint = "A converted, optimized or quantized copy. Add any external data or checkpoint files."
    drop_zone = [html.B("Choose a file, or drop one here"), html.Div(hint, className="muted")]
    content = [
        html.Form([path, html.Button("Open", className="button primary", type="submit")], **does("open_second")),
        button(drop_zone, does("upload", value="second"), "drop-zone"),
    ]
    form = html.Div(content, className="open-form")
    return dmc.Modal(form, id=Ids.SECOND_DIALOG, title="Open a second model, beside this one", size="lg")


def _place(sight: Sight) -> str:
    return f"{sight.stage.index} {sight.stage.name}" + f", rewrite {sight.rewrite:,}" * bool(sight.rewrite)


def pane_names(sight: Sight) -> tuple[str, str]:
    """Of the left pane, and of the right."""
    other = sight.other
    if not sight.view.second:
        return _place(other), _place(sight)
    names = [shortened(x.source.name, 40) + f" at {x.stage.name}" * bool(x.stage.index) for x in (sight, other)]
    return (names[0], names[1]) if names[0] != names[1] else (names[0], f"the second {names[1]}")


def pane_titles(sight: Sight) -> tuple[Child, Child]:
    """Of the main pane, and of the other."""
    if sight.pairing is None:
        return None, None
    view, other = sight.view, sight.other
    choices = (
        {} if view.second else {STEP_BEFORE: "The step before" + f": {_place(other)}" * (view.beside == STEP_BEFORE)}
    )
    choices |= {name: f"{index} {name}" for index, name in enumerate(other.compilation.stage_names)}
    chosen = view.beside if view.beside == STEP_BEFORE else other.stage.name
    stages = dropdown("Stage of the other pane", choices, chosen, key=view.second)
    close = link("×", does("close_panes"), "Back to one pane (|)")
    if not view.second:
        return html.B(_place(sight)), [stages, close]
    own, theirs = (html.B(x.source.name, title=x.view.model) for x in (sight, other))
    return [own, html.Span(_place(sight), className="muted")], [theirs, stages, close]
