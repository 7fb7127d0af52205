"""Assembles the Dash application."""

from pathlib import Path
from typing import Any

import dash_mantine_components as dmc
from dash import Dash, _dash_renderer, dcc, html, set_props

from viz.page.access import guard
from viz.page.callbacks import connect
from viz.page.ids import Ids
from viz.page.jobs import message_for
from viz.page.panels.canvas import canvas
from viz.page.panels.dialogs import dialogs, welcome
from viz.page.panels.optimizer_menu import optimizer_bar
from viz.page.panels.top_bar import top_bar
from viz.page.routes import add_routes
from viz.page.widgets import Child, button, does, link
from viz.page.workspace import Workspace

_ASSETS = Path(__file__).parents[2] / "assets"
# Mantine's own dark greys are warmer than those of assets/page.css.
_DARK = ["#e1e5eb", "#c4cad3", "#98a2b0", "#77818f", "#333a45", "#282e37", "#1c2027", "#15181d", "#111418", "#0c0e11"]
_THEME: Any = {"colors": {"dark": _DARK}}
_STORES = (
    *(Ids.ACTIONS, Ids.VIEW, Ids.WORK, Ids.POLL, Ids.RUN_STATE, Ids.INQUIRY_STATE),
    *(Ids.SCENE, Ids.SURROUNDINGS, Ids.PANELLED, Ids.DRAWING, Ids.DRAWN, Ids.CHARTED),
    *(Ids.DRAWER_DUE, Ids.SEARCH_DUE, Ids.FOUND),
)


def create_app(workspace: Workspace, token: str | None = None) -> Dash:
    # Mantine needs React 19. The REACT_VERSION variable would come too late if the user has imported Dash already.
    _dash_renderer._set_react_version("19.2.4")
    app = Dash(
        __name__,
        title="passlens",
        update_title=None,
        assets_folder=str(_ASSETS),
        prevent_initial_callbacks=True,
        suppress_callback_exceptions=True,  # the drawer's chart comes and goes
        add_log_handler=False,
        on_error=_show_error,
    )
    app.layout = _layout()
    connect(app, workspace)
    guard(app.server, token, app.csp_hashes())
    add_routes(app.server, workspace)
    return app


def _layout() -> Child:
    side = [
        html.Div(id=Ids.TABS, className="tabs plain", role="tablist"),
        html.Div(
            [html.Span(id=Ids.PROFILING), button("Cancel", does("stop_profile"), "chip")], className="progress-bar"
        ),
        html.Div([html.Span(id=Ids.RUNNING), button("Stop", does("stop_run"), "chip")], className="progress-bar"),
        html.Div([html.Span(id=Ids.CHECKING), button("Cancel", does("stop_check"), "chip")], className="progress-bar"),
        html.Div(id=Ids.GUIDE, className="guide plain"),
        html.Div(id=Ids.PANEL, className="panel"),
    ]
    to_lowering = link("Lowering ↓", does("go_to_split"), "Show how the model is split over the backends (L)")
    to_links = link("Reset edges ↓", does("show_links"), "Show who resets whom (L)")
    asides = [html.Span(to_lowering, className="aside for-model"), html.Span(to_links, className="aside for-pipeline")]
    title = html.H3(["Stages", *asides])
    work = [
        html.Nav([optimizer_bar(), title, html.Div(id=Ids.STAGES, className="plain")], className="stage-list"),
        canvas(),
        html.Div(className="splitter", title="Drag to resize"),
        html.Aside(side, className="side"),
    ]
    shell = html.Div([top_bar(), html.Div(work, className="work"), welcome()], id=Ids.SHELL, className="shell")
    notices = dmc.NotificationContainer(
        id=Ids.NOTICE, position="bottom-center", containerWidth=560, notificationMaxHeight="60vh"
    )
    parts = [shell, notices, *dialogs(), *(dcc.Store(id=store) for store in _STORES)]
    return dmc.MantineProvider(parts, defaultColorScheme="auto", theme=_THEME)


def _show_error(error: Exception) -> None:
    message = message_for(error)
    # As `notify` in assets/page.js does it.
    notice = {"id": "only", "message": message, "color": "red", "autoClose": False, "withBorder": True}
    set_props(Ids.NOTICE, {"sendNotifications": [notice | {"action": action} for action in ("show", "update")]})
