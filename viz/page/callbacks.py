"""Connects the browser to the actions and the panels."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from dash import ClientsideFunction, Dash, Input, Output, State, no_update
from dash.exceptions import PreventUpdate

from compiler.ir.entry import Format
from viz.drawing.value_colourings import VALUE_COLOURINGS
from viz.page import actions, parts
from viz.page.debugging.marks import debug_marks, phase
from viz.page.drawer import drawer
from viz.page.ids import Ids
from viz.page.lookahead import Lookahead
from viz.page.panels import side
from viz.page.panels.dialogs import sample_cards
from viz.page.panels.matches import matches
from viz.page.panes.bars import pane_style
from viz.page.panes.drawing import drawings
from viz.page.sight import Sight
from viz.page.tensorflow_export import inquiries
from viz.page.tour import tour_cards
from viz.page.view import View
from viz.page.workspace import Workspace

Stored = Mapping[str, Any]
# When one of these is refused, what was typed stays on screen, to be corrected.
_LONG_FORMS = ("replace_value", "replace_element", "give_rows", "feed")
# To redraw the whole page would take several times as long as the step itself.
_STEPS = ("move_debugger", "follow_debugger")
_OF_A_STEP = ("move", "followed", "aim", "notice")
_OF_FOLDING = ("open", "closed", "aim")


def answer(workspace: Workspace, pending: Sequence[Stored], stored: Stored | None) -> Stored:
    """Apply the actions that the stored view has not seen.

    Dash drops a request when a newer one starts, so the browser sends each action until its number is answered.
    """
    view, answered = (View.from_query(stored["query"]), stored["answered"]) if stored else (View(), 0)
    notice, refused_in, before = "", "", view
    kinds = {entry["action"]["kind"] for entry in pending if entry["number"] > answered}
    has_stepped, has_folded = kinds.issubset(_STEPS), kinds == {"toggle_scope"}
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
        # Whether only the drawing has to change.
        "hasFolded": has_folded and view.tab == "stage" and view.without(*_OF_FOLDING) == before.without(*_OF_FOLDING),
        "parts": None if view.model else {Ids.TOUR: tour_cards(), Ids.SAMPLES: sample_cards()},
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
        Ids.RUN_STATE: ("" if is_running else sight.view.run + sight.view.feeding) + ("" if is_reading else read),
        Ids.INQUIRY_STATE: " ".join(str(key) for key, is_done in asked if is_done) + late,
    }


def work_and_parts(sight: Sight, answered: int, with_devices: bool, surrounded: str | None) -> Stored:
    """`surrounded` tells which surroundings the browser has, so that a poll need not make them again."""
    state, progress = work_state(sight), sight.compilation.progress
    key = f"{answered} {with_devices} {id(progress)} {len(progress.done)} {progress.finished}"
    around = {} if key == surrounded else parts.surroundings(sight, with_devices)
    return {**state, "surrounded": key, "parts": around | parts.progress(sight)}


def connect(app: Dash, workspace: Workspace) -> None:
    on_view, on_answer = Input(Ids.VIEW, "data"), Input(Ids.INQUIRY_STATE, "data")
    on_change, on_run, the_view = Input(Ids.SURROUNDINGS, "data"), Input(Ids.RUN_STATE, "data"), State(Ids.VIEW, "data")
    lookahead = Lookahead()

    def sight_of(stored: Stored | None) -> Sight:
        if not stored or not stored["hasModel"]:
            raise PreventUpdate
        return Sight(workspace, View.from_query(stored["query"]))

    @app.callback(
        *(Output(store, "data") for store in (Ids.VIEW, Ids.SCENE, Ids.SURROUNDINGS)),
        Output(Ids.PANEL, "children", allow_duplicate=True),
        Input(Ids.ACTIONS, "data"),
        State(Ids.VIEW, "data"),
    )
    def act(pending: Sequence[Stored], stored: Stored | None) -> tuple[Any, ...]:
        new = answer(workspace, pending, stored)
        scene = no_update if new["marks"] else new["answered"]
        if new["hasStepped"]:
            return new, scene, no_update, side.side_panel(sight_of(new))
        return new, scene, no_update if new["hasFolded"] else new["answered"], no_update

    @app.callback(Output(Ids.DRAWING, "data"), Input(Ids.SCENE, "data"), on_run, the_view, State(Ids.DRAWN, "data"))
    def show_graph(_scene: object, _run: object, stored: Stored, drawn: Sequence[str] | None) -> Stored:
        sight = sight_of(stored)
        drawing = drawings(sight, drawn) | {"answered": stored["answered"], "parts": parts.around_the_drawing(sight)}
        workspace.traffic.expect(0)
        lookahead.start_from(sight)
        return drawing

    @app.callback(Output(Ids.PANEL, "children"), Output(Ids.PANELLED, "data"), on_change, on_run, on_answer, the_view)
    def show_panel(_change: object, _run: object, _answer: object, stored: Stored) -> tuple[Any, ...]:
        sight = sight_of(stored)
        panelled = {"answered": stored["answered"], "parts": {Ids.TABS: side.tabs(sight)}}
        return no_update if stored["keepsPanel"] else side.side_panel(sight), panelled

    @app.callback(
        Output(Ids.WORK, "data"),
        Input(Ids.POLL, "data"),
        on_change,
        Input(Ids.BACKEND_BUTTON, "n_clicks"),
        the_view,
    )
    def follow_work(poll: Stored | None, _change: object, menu_openings: int | None, stored: Stored) -> Stored:
        return work_and_parts(sight_of(stored), stored["answered"], bool(menu_openings), (poll or {}).get("surrounded"))

    @app.callback(
        Output(Ids.DRAWER, "children"),
        Output(Ids.CHARTED, "data"),
        Input(Ids.DRAWER_DUE, "data"),
        on_run,
        on_answer,
        the_view,
        State(Ids.CHARTED, "data"),
    )
    def show_drawer(_due: object, _run: object, _answer: object, stored: Stored, shown: str | None) -> tuple[Any, ...]:
        sight = sight_of(stored)
        key = drawer.charted(sight)
        return no_update if key and key == shown else drawer.drawer(sight), key

    @app.callback(Output(Ids.FOUND, "data"), Input(Ids.SEARCH, "value"), Input(Ids.SEARCH_DUE, "data"), the_view)
    def show_matches(query: str | None, _due: object, stored: Stored) -> Stored:
        return {Ids.MATCHES: matches(sight_of(stored), query or "")}

    app.clientside_callback(ClientsideFunction("passlens", "showParts"), Input(Ids.FOUND, "data"))
    for chart in (Ids.CHART, Ids.ERROR_CHART, Ids.LAYER_CHART, Ids.SLICE_CHART, Ids.WATCH_CHART):
        app.clientside_callback(
            ClientsideFunction("passlens", "clickChart"), Input(chart, "clickData"), State(chart, "id")
        )
    app.clientside_callback(ClientsideFunction("passlens", "checkPanel"), Input(Ids.PANELLED, "data"))
    app.clientside_callback(ClientsideFunction("passlens", "followWork"), Input(Ids.WORK, "data"))
    app.clientside_callback(
        ClientsideFunction("passlens", "showView"), Output(Ids.SHELL, "className"), on_view, prevent_initial_call=False
    )
    app.clientside_callback(
        ClientsideFunction("passlens", "showDrawing"), Output(Ids.DRAWN, "data"), Input(Ids.DRAWING, "data")
    )
