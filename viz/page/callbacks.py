"""Connects the browser to the actions and the panels."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from dash import ClientsideFunction, Dash, Input, Output, State, no_update
from dash.exceptions import PreventUpdate

from compiler.ir.entry import Format
from viz.drawing.value_colourings import VALUE_COLOURINGS
from viz.page import actions
from viz.page.checking.jobs import progress_text
from viz.page.debugging.marks import debug_marks, phase
from viz.page.drawer import drawer
from viz.page.ids import Ids
from viz.page.lookahead import Lookahead
from viz.page.panels import backend_menu, canvas, side, top_bar
from viz.page.panels.optimizer_menu import optimizer_items
from viz.page.panels.stage_list import stage_list
from viz.page.panes.bars import pane_style, pane_titles
from viz.page.panes.drawing import drawings
from viz.page.pipeline import bars
from viz.page.sight import Sight
from viz.page.tensorflow_export import inquiries
from viz.page.view import View
from viz.page.workspace import Workspace

Stored = Mapping[str, Any]
# When one of these is refused, what was typed stays on screen, to be corrected.
_LONG_FORMS = ("replace_value", "replace_element", "give_rows", "feed")
# To redraw the whole page would take several times as long as the step itself.
_STEPS = ("move_debugger", "follow_debugger")
_OF_A_STEP = ("move", "followed", "aim", "notice")


def answer(workspace: Workspace, pending: Sequence[Stored], stored: Stored | None) -> Stored:
    """Apply the actions that the stored view has not seen.

    Dash drops a request when a newer one starts, so the browser sends each action until its number is answered.
    """
    view, answered = (View.from_query(stored["query"]), stored["answered"]) if stored else (View(), 0)
    notice, refused_in, before = "", "", view
    has_stepped = all(entry["action"]["kind"] in _STEPS for entry in pending if entry["number"] > answered)
    for entry in pending:
        if entry["number"] > answered:
            view, answered = actions.apply(workspace, view, entry["action"]), entry["number"]
            notice = view.notice or notice
            refused_in = view.tab if view.notice and entry["action"]["kind"] in _LONG_FORMS else refused_in
    source = workspace.compiling(view).compilation.source if view.model else None
    query, url = view.to_query(), view.to_query(for_url=True)
    has_stepped &= bool(view.debug) and view.without(*_OF_A_STEP, "open") == before.without(*_OF_A_STEP, "open")
    has_stepped = has_stepped and phase(Sight(workspace, view)) == "paused"
    is_drawn = has_stepped and view.open == before.open and view.colour not in VALUE_COLOURINGS
    return {
        "hasStepped": has_stepped,
        # If they are all that changes on the canvas, they come at once.
        "marks": debug_marks(Sight(workspace, view)) if is_drawn else None,
        "query": query,
        "url": url,
        "answered": answered,
        "notice": notice,
        "keepsPanel": refused_in == view.tab,
        "title": f"{source.name} · passlens" if source else "passlens",
        "hasModel": bool(view.model),
        "panes": pane_style(view),
        "isPipeline": source is not None and source.format is Format.PIPELINE,
    }


def work_state(sight: Sight) -> Stored:
    """While it is `busy`, the browser asks again. When one of the others changes, it redraws what shows that."""
    progress, running, profiling = sight.compilation.progress, sight.running or sight.feeding, sight.profiling
    is_running, finished = running is not None and not running.done.is_set(), progress.finished
    is_reading = sight.reading is not None and sight.reading.is_busy
    # A quick step needs no second drawing, so only the slow ones count.
    read = f"{sight.view.reading}{sight.reading.slow_steps}" if sight.reading and sight.reading.slow_steps else ""
    asked = [(id(inquiry), inquiry.done.is_set()) for inquiry in inquiries(sight)]
    is_asking = not all(is_done for _, is_done in asked)
    view, debugging, search = sight.view, sight.debugging, sight.nan_search
    is_searching = search is not None and not search.done.is_set()
    is_asking |= is_searching or sight.is_moving or (debugging is not None and debugging.is_busy)
    checks = [task for task in (sight.checking, sight.reducing) if task is not None]
    asked += [(id(task), task.done.is_set()) for task in checks[1:]]
    is_checked = sight.checking is not None and sight.checking.done.is_set()
    has_stages = sight.is_listing and sight.workspace.compiling(view).is_listed()
    # Until the view has taken up the result, since the browser holds that action back while another is under way.
    is_asking |= sight.is_listing or not all(is_done for _, is_done in asked) or bool(checks and not view.check_shown)
    for task in (running, profiling, debugging, search, *checks):
        if task is not None:
            task.last_polled = time.monotonic()
    late = f" {view.debug} {debugging.late_answers}" if debugging and debugging.late_answers else ""
    has_arrived = debugging is not None and not sight.is_moving and view.followed < view.move
    has_found = search is not None and not is_searching and not view.nan_shown
    due = "follow_debugger" if has_arrived else "show_nan" if has_found else ""
    due = due or ("take_stages" if has_stages else "take_check" * (is_checked and not view.check_shown))
    return {
        # New each time, or Dash would not pass it on.
        "busy": time.monotonic() if is_running or is_reading or is_asking or profiling or not finished else None,
        # The action that takes up some finished work.
        "due": "take_profile" if profiling is not None and profiling.done.is_set() else due,
        # A paused run is ended once its tab no longer asks.
        "held": time.monotonic() if debugging else None,
        Ids.COMPILE_STATE: f"{id(progress)} {len(progress.done)} {finished}",
        Ids.RUN_STATE: ("" if is_running else sight.view.run + sight.view.feeding) + ("" if is_reading else read),
        Ids.INQUIRY_STATE: " ".join(str(key) for key, is_done in asked if is_done) + late,
    }


def connect(app: Dash, workspace: Workspace) -> None:
    on_view, on_answer = Input(Ids.VIEW, "data"), Input(Ids.INQUIRY_STATE, "data")
    on_change, the_view = Input(Ids.SURROUNDINGS, "data"), State(Ids.VIEW, "data")
    lookahead = Lookahead()

    def sight_of(stored: Stored | None) -> Sight:
        if not stored or not stored["hasModel"]:
            raise PreventUpdate
        return Sight(workspace, View.from_query(stored["query"]))

    def children(*ids: Ids) -> list[Output]:
        return [Output(id_, "children") for id_ in ids]

    @app.callback(
        *(Output(store, "data") for store in (Ids.VIEW, Ids.SCENE, Ids.SURROUNDINGS)),
        Output(Ids.PANEL, "children", allow_duplicate=True),
        Input(Ids.ACTIONS, "data"),
        State(Ids.VIEW, "data"),
    )
    def act(pending: Sequence[Stored], stored: Stored | None) -> tuple[Any, ...]:
        new = answer(workspace, pending, stored)
        scene = no_update if new["marks"] else new["answered"]
        if not new["hasStepped"]:
            return new, scene, new["answered"], no_update
        return new, scene, no_update, side.side_panel(sight_of(new))

    @app.callback(
        Output(Ids.DRAWING, "data"),
        *children(Ids.CRUMBS, Ids.CAPTION, Ids.LEGEND, Ids.DISPLAY, Ids.PANE_TITLE, Ids.OTHER_TITLE),
        Input(Ids.SCENE, "data"),
        Input(Ids.RUN_STATE, "data"),
        the_view,
        State(Ids.DRAWN, "data"),
    )
    def show_graph(_scene: object, _run: object, stored: Stored, drawn: Sequence[str] | None) -> tuple[Any, ...]:
        sight = sight_of(stored)
        drawing = drawings(sight, drawn) | {"answered": stored["answered"]}
        workspace.traffic.expect(0)
        lookahead.start_from(sight)
        around = (canvas.crumbs, canvas.caption, canvas.legend, canvas.display_options)
        return drawing, *(part(sight) for part in around), *pane_titles(sight)

    @app.callback(
        *children(Ids.STAGES, Ids.MODEL, Ids.ENTRY, Ids.BACKEND, Ids.EXECUTOR, Ids.EXPORTS, Ids.DRAWER_TABS),
        *children(Ids.OPTIMIZER, Ids.OPTIMIZERS),
        on_change,
        Input(Ids.COMPILE_STATE, "data"),
        the_view,
    )
    def show_surroundings(_change: object, _progress: object, stored: Stored) -> tuple[Any, ...]:
        sight = sight_of(stored)
        view = sight.view
        return (
            stage_list(sight),
            top_bar.model_title(sight),
            bars.epochs_menu(sight) if sight.is_pipeline else top_bar.entry_menu(sight),
            backend_menu.backend_label(view),
            view.lowering.executor,
            (bars if sight.is_pipeline else top_bar).export_menu(sight),
            drawer.drawer_tabs(view, sight.is_pipeline),
            view.optimizer or "passlens",
            optimizer_items(sight),
        )

    @app.callback(Output(Ids.BACKENDS, "children"), on_change, Input(Ids.BACKEND_BUTTON, "n_clicks"), the_view)
    def show_backends(_: object, times_opened: int | None, stored: Stored) -> Any:
        return backend_menu.backend_items(sight_of(stored).view, devices=bool(times_opened))

    @app.callback(
        Output(Ids.DRAWER, "children"),
        Output(Ids.CHARTED, "data"),
        on_change,
        Input(Ids.RUN_STATE, "data"),
        on_answer,
        the_view,
        State(Ids.CHARTED, "data"),
    )
    def show_drawer(
        _change: object, _run: object, _answer: object, stored: Stored, shown: str | None
    ) -> tuple[Any, ...]:
        sight = sight_of(stored)
        key = drawer.charted(sight)
        return no_update if key and key == shown else drawer.drawer(sight), key

    @app.callback(
        *children(Ids.TABS, Ids.PANEL),
        Output(Ids.PANELLED, "data"),
        on_change,
        Input(Ids.RUN_STATE, "data"),
        on_answer,
        the_view,
    )
    def show_panel(_change: object, _run: object, _answer: object, stored: Stored) -> tuple[Any, ...]:
        sight = sight_of(stored)
        return side.tabs(sight), no_update if stored["keepsPanel"] else side.side_panel(sight), [stored["answered"]]

    @app.callback(Output(Ids.MATCHES, "children"), Input(Ids.SEARCH, "value"), on_change, the_view)
    def show_matches(query: str | None, _: object, stored: Stored) -> Any:
        return canvas.matches(sight_of(stored), query or "")

    @app.callback(
        Output(Ids.WORK, "data"),
        *children(Ids.RUN, Ids.RUNNING, Ids.PROFILING, Ids.CHECKING, Ids.PLACE),
        Input(Ids.POLL, "data"),
        on_change,
        the_view,
    )
    def follow_work(_poll: object, _change: object, stored: Stored) -> tuple[Any, ...]:
        sight = sight_of(stored)
        profiling = sight.profiling and sight.profiling.progress
        state, running = work_state(sight), top_bar.run_progress(sight.running, sight.feeding)
        checking = progress_text(sight.checking, sight.reducing)
        return state, top_bar.run_label(sight.running), running, profiling, checking, bars.place(sight)

    for chart in (Ids.CHART, Ids.ERROR_CHART, Ids.LAYER_CHART):
        app.clientside_callback(
            ClientsideFunction("passlens", "clickChart"), Input(chart, "clickData"), State(chart, "id")
        )
    app.clientside_callback(ClientsideFunction("passlens", "clickSlice"), Input(Ids.SLICE_CHART, "clickData"))
    app.clientside_callback(ClientsideFunction("passlens", "clickWatch"), Input(Ids.WATCH_CHART, "clickData"))
    app.clientside_callback(ClientsideFunction("passlens", "checkPanel"), Input(Ids.PANELLED, "data"))
    app.clientside_callback(ClientsideFunction("passlens", "followWork"), Input(Ids.WORK, "data"))
    app.clientside_callback(
        ClientsideFunction("passlens", "showView"), Output(Ids.SHELL, "className"), on_view, prevent_initial_call=False
    )
    app.clientside_callback(
        ClientsideFunction("passlens", "showDrawing"), Output(Ids.DRAWN, "data"), Input(Ids.DRAWING, "data")
    )
