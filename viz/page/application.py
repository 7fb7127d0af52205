"""Assembles the Dash application."""

import contextlib
import io
import os
from pathlib import Path

os.environ["REACT_VERSION"] = "19.2.4"  # Mantine needs React 19. Dash reads this on import, and prints that it did.

with contextlib.redirect_stdout(io.StringIO()):
    from dash import Dash, dcc, html, set_props

import dash_mantine_components as dmc

from compiler.errors import PasslensError
from viz.page.callbacks import connect
from viz.page.ids import Ids
from viz.page.jobs import report_bug
from viz.page.panels.canvas import canvas
from viz.page.panels.dialogs import dialogs, welcome
from viz.page.panels.top_bar import top_bar
from viz.page.routes import add_routes
from viz.page.widgets import Child
from viz.page.workspace import Workspace

_ASSETS = Path(__file__).parents[2] / "assets"
_STORES = (Ids.ACTIONS, Ids.VIEW, Ids.WORK, Ids.POLL, Ids.COMPILE_STATE, Ids.RUN_STATE, Ids.DRAWING, Ids.DRAWN)


def create_app(workspace: Workspace) -> Dash:
    app = Dash(
        __name__,
        title="passlens",
        update_title=None,
        assets_folder=str(_ASSETS),
        prevent_initial_callbacks=True,
        add_log_handler=False,
        on_error=_show_error,
    )
    app.layout = _layout()
    connect(app, workspace)
    add_routes(app.server, workspace)
    return app


def _layout() -> Child:
    side = [html.Div(id=Ids.TABS, className="tabs", role="tablist"), html.Div(id=Ids.PANEL, className="panel")]
    work = [
        html.Nav([html.H3("Stages"), html.Div(id=Ids.STAGES)], className="stage-list"),
        canvas(),
        html.Div(className="splitter", title="Drag to resize"),
        html.Aside(side, className="side"),
    ]
    shell = html.Div([top_bar(), html.Div(work, className="work"), welcome()], id=Ids.SHELL, className="shell")
    notices = dmc.NotificationContainer(id=Ids.NOTICE, position="bottom-center", containerWidth=560, limit=2)
    parts = [shell, notices, *dialogs(), *(dcc.Store(id=store) for store in _STORES)]
    return dmc.MantineProvider(parts, defaultColorScheme="auto")


def _show_error(error: Exception) -> None:
    message = str(error) if isinstance(error, PasslensError) else report_bug(error)
    notice = {"action": "show", "message": message, "color": "red", "autoClose": False, "withBorder": True}
    set_props(Ids.NOTICE, {"sendNotifications": [notice]})
