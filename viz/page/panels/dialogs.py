"""Opening a model, in a dialog or on the empty page, and the list of keys."""

import dash_mantine_components as dmc
from dash import html

from sample_models import SAMPLES
from viz.page.debugging.bar import COMMANDS
from viz.page.ids import Ids
from viz.page.panes.bars import second_dialog
from viz.page.widgets import Child, button, does, facts, muted

_KEYS = {
    "← →": "Previous or next stage",
    "Shift ← →": "Previous or next rewrite",
    "↑ ↓": "Select the box above or below",
    "Enter": "Open or close the selected scope, or enter the selected node's body",
    "Ctrl ← ↑ → ↓": "Pan",
    "Tab": "Go to the next control. In a chart, use the arrows and Enter. Esc leads back to the drawing.",
    "G, Shift G": "Next or previous node that this step changed",
    "/": "Search",
    "N": "Focus on the selection's neighbourhood",
    "Esc": "Leave the dump, the focus, the selection, the variable or the nested graph",
    "F": "Fit the drawing to the window",
    "+ −": "Zoom",
    "L": "Show how the model is split over the backends",
    "R": "Run this stage",
    "K": "Start the check that the Check tab has chosen",
    "|": "Open or close the other pane",
    "O": "Open a model",
    "Click": "Select a node or edge, open a scope or a body, or close one by its title",
    "Shift click": "Add a node or scope to the selection",
    "Double click": "Enter a branch, a loop's body or a function",
    "Drag, wheel": "Pan",
    "Ctrl wheel": "Zoom",
}
_DEBUG_KEYS = {
    "D": "Debug this stage",
    "F9 or B": "Set or remove a breakpoint on the selection",
    **{" or ".join(command.keys): command.meaning for command in COMMANDS.values()},
}
_PIPELINE_KEYS = {
    "L": "Show the reset edges",
    "E R S P": "Read to the next event, row, reset or epoch",
    "Shift E R S P": "Go back to the previous one",
    "0": "Restart the reading",
}


def _open_form() -> Child:
    attributes = {"aria-label": "Path of a model", "data-autofocus": "true"}
    path = dmc.TextInput(
        name="value",
        placeholder="/path/to/model.onnx, or a SavedModel's folder",
        flex=1,
        spellCheck=False,
        **attributes,
    )
    fields = [
        dmc.TextInput(name="checkpoint", label="Checkpoint", placeholder="For a GraphDef or MetaGraph", size="xs"),
        dmc.TextInput(name="tags", label="Tags", placeholder="Of a SavedModel. By default, serve.", size="xs"),
    ]
    more = html.Details([html.Summary("Checkpoint and tags"), html.Div(fields)])
    drop_zone = [
        html.B("Choose a file, or drop one anywhere on the page"),
        html.Div(
            "ONNX, a zipped SavedModel, a GraphDef, a MetaGraph, or a MindSpore pipeline's JSON. "
            "Add any external data, checkpoint or text files.",
            className="muted",
        ),
    ]
    return html.Div(
        [
            html.Form(
                [path, html.Button("Open", className="button primary", type="submit"), more], **does("open_model")
            ),
            button(drop_zone, does("upload", value="model"), "drop-zone"),
        ],
        className="open-form",
    )


def sample_cards() -> list[Child]:
    return [
        button([html.B(sample.title), muted(sample.look_at)], does("tour", value=name), "card")
        for name, sample in SAMPLES.items()
    ]


def welcome() -> Child:
    intro = "Open a model, and see what each pass of a compiler does to it. Nothing leaves this machine."
    content = [
        *(html.H1("Step through a graph compiler"), muted(intro), _open_form()),
        *(html.H3("Or take the tour, on small samples"), html.Div(id=Ids.TOUR, className="cards stops plain")),
        html.Details([html.Summary(f"All {len(SAMPLES)} samples"), html.Div(id=Ids.SAMPLES, className="cards plain")]),
    ]
    return html.Div(html.Div(content), className="welcome")


def dialogs() -> list[Child]:
    keys, debugging, pipeline = (
        facts((html.Kbd(key), meaning) for key, meaning in x.items()) for x in (_KEYS, _DEBUG_KEYS, _PIPELINE_KEYS)
    )
    lists = [keys, html.H4("Debugging"), debugging, html.H4("In a dataset pipeline"), pipeline]
    return [
        dmc.Modal(_open_form(), id=Ids.OPEN_DIALOG, title="Open a model", size="lg"),
        second_dialog(),
        dmc.Modal(lists, id=Ids.KEYS_DIALOG, title="Keys and mouse", size="lg"),
    ]
