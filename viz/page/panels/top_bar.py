"""The model's name, and the menus to open, run and export."""

from typing import Any

import dash_mantine_components as dmc
from dash import html

from compiler.errors import counted, listing
from compiler.ir.node import MAIN
from sample_models import SAMPLES
from viz.drawing.drawing import FORMATS
from viz.drawing.scopes import subgraph_in
from viz.drawing.wording import shortened
from viz.page.graphdef_files import GRAPHDEF_FORMATS
from viz.page.ids import Ids
from viz.page.jobs import Running
from viz.page.panels.backend_menu import executor_items
from viz.page.pipeline.feeding import Feeding
from viz.page.sight import Sight
from viz.page.tensorflow_export import COVERAGE
from viz.page.widgets import Child, button, does, menu_item

_MOST_SIGNATURES = 100


def menu(target: Child, content: Child, width: int, position: Any = "bottom-end", **button_props: Any) -> Child:
    opener = html.Button(target, className="button has-menu", type="button", **button_props)
    parts = [dmc.MenuTarget(opener), dmc.MenuDropdown(content)]
    return dmc.Menu(parts, position=position, width=width, shadow="md", transitionProps={"duration": 0})


def _chosen(title: str, label: Ids) -> Child:
    return [html.Span(title, className="muted"), html.Span(id=label)]


def top_bar() -> Child:
    samples = [menu_item(x.title, x.look_at, does("tour", value=name)) for name, x in SAMPLES.items()]
    samples[:0] = [menu_item("A short tour", "Seven stops, each with one question.", does("tour", value=1))]
    backends = html.Div(id=Ids.BACKENDS, className="long-menu")
    running = [
        menu(_chosen("Backend", Ids.BACKEND), backends, 360, id=Ids.BACKEND_BUTTON),
        menu(_chosen("Executor", Ids.EXECUTOR), executor_items(), 330),
        html.Button("Run", id=Ids.RUN, className="button primary", title="Run this stage (R)", **does("run")),
        button("Debug", does("debug"), title="Run this stage step by step (D)"),
    ]
    return html.Header(
        [
            html.Div("passlens", className="brand"),
            html.Div(id=Ids.MODEL, className="model-title"),
            button("Open", does("show_dialog", value=Ids.OPEN_DIALOG), title="Open a model (O)"),
            menu("Samples", html.Div(samples, className="long-menu samples"), 700),
            html.Div(
                [
                    html.Div(id=Ids.ENTRY),
                    html.Div(running, className="for-model"),
                    button("Read a row", does("step_reading", name="row", value=1), "button primary for-pipeline"),
                    menu("Export", html.Div(id=Ids.EXPORTS, className="long-menu exports"), 340),
                ],
                className="with-model divided",
            ),
            html.Div(
                [
                    button("?", does("show_dialog", value=Ids.KEYS_DIALOG), "button square", "Keys and mouse (?)"),
                    dmc.ColorSchemeToggle(
                        lightIcon=html.Span("◐"),
                        darkIcon=html.Span("◑"),
                        variant="default",
                        size=30,
                        **{"aria-label": "Switch between light and dark"},
                    ),
                ],
                className="divided",
            ),
        ],
        className="top-bar",
    )


def model_title(sight: Sight) -> Child:
    source = sight.source
    summary = f"{source.format} · {counted(len(source.graph.nodes), 'node')}"
    return [html.B(source.name, title=sight.view.model), html.Span(summary, className="muted")]


def entry_menu(sight: Sight) -> Child:
    """Only a model with signatures or variables has one."""
    view, source = sight.view, sight.source
    if not source.signatures and not sight.compilation.variables.declared:
        return None
    items = [
        menu_item(key, f"{listing(entry.feeds, 3)} → {listing(entry.fetches, 3)}", does("choose_signature", value=key))
        for key, entry in list(source.signatures.items())[:_MOST_SIGNATURES]
    ]
    items += [
        dmc.MenuDivider() if items else None,
        menu_item("Another entry point…", "Name tensors and nodes in the Run tab", does("edit_entry")),
    ]
    current = next((key for key, entry in source.signatures.items() if entry is source.entry), "default")
    label = "your own" if view.fetch or view.target else shortened(current, 22)
    return menu(
        [html.Span("Signature" if source.signatures else "Entry point", className="muted"), label],
        html.Div(items, className="long-menu"),
        320,
    )


def run_label(running: Running | None) -> str:
    if running is None or running.done.is_set():
        return "Run"
    return "Stopping…" if running.cancel.is_set() else "Stop"


def run_progress(running: Running | None, feeding: Feeding | None = None) -> str | None:
    if feeding is not None and not feeding.done.is_set():
        return feeding.progress
    return None if running is None or running.done.is_set() else f"Running. {running.progress}"


def export_row(title: str, part: str, formats: tuple[str, ...] = FORMATS, hint: str = "") -> Child:
    """With a `hint`, the row is disabled."""
    choices = [
        html.Button(format_.upper(), className="chip", disabled=bool(hint), **does("export", value=f"{part}.{format_}"))
        for format_ in formats
    ]
    return html.Div([html.Span([title, html.Div(hint, className="muted small")]), *choices], className="export-row")


def report_rows() -> list[Child]:
    return [
        dmc.MenuLabel("A report to share: every stage, and this tab's findings"),
        export_row("Without weights", "report", ("html",)),
        export_row("With weights", "weights", ("html",)),
        dmc.MenuDivider(),
    ]


def export_menu(sight: Sight) -> Child:
    view = sight.view
    has_selection = any(key[0] in "ns" for key in view.select)
    has_subgraph = view.dump or any(subgraph_in(key) is not None for key in view.select)
    # The menu must not wait for a pass.
    is_foreign = sight.stage_index < len(sight.compilation.progress.done) and bool(sight.untranslated)
    return [
        *report_rows(),
        dmc.MenuLabel("Drawing"),
        export_row("What is on screen", "screen"),
        export_row("The whole stage", "stage"),
        export_row("This nested graph", "graph", hint="" if view.body != MAIN else "Enter one first"),
        export_row("Selected scope or nodes", "selection", hint="" if has_selection else "Select some first"),
        export_row("Selected subgraph's dump", "subgraph", hint="" if has_subgraph else "Select one first"),
        dmc.MenuDivider(),
        dmc.MenuLabel("Model"),
        export_row("This stage as ONNX", "stage", ("onnx",), "It still holds TensorFlow ops" * is_foreign),
        export_row("This stage as IR text", "stage", ("txt",)),
        dmc.MenuDivider(),
        dmc.MenuLabel("TensorFlow GraphDef, binary or text"),
        export_row("This stage", "stage", GRAPHDEF_FORMATS),
        export_row("This nested graph alone", "graph", GRAPHDEF_FORMATS) if view.body != MAIN else None,
        export_row("Selected subgraph alone", "subgraph", GRAPHDEF_FORMATS) if has_subgraph else None,
        menu_item("Coverage and mapping files…", None, does("set_field", field="drawer", value=COVERAGE)),
        dmc.MenuDivider(),
        dmc.MenuLabel("Lowering"),
        export_row("The pins, for --pins", "pins", ("json",), "" if view.lowering.pins.all else "Pin something first"),
        export_row("The last run, as a Chrome trace", "trace", ("json",), "" if view.run else "Run first"),
    ]
