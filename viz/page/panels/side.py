"""The tabs on the right."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

from viz.page.sight import Sight
from viz.page.widgets import Child, button, does


class _Tab(NamedTuple):
    # A function from a `Sight` to components, as `module:function` within this page.
    panel: str
    is_offered: Callable[[Sight], object] = lambda _: True


_TABS = {
    "stage": _Tab("panels.stage_panel:stage_panel"),
    "node": _Tab("panels.inspector:inspector"),
    "variables": _Tab("panels.variables_panel:variables_panel", lambda sight: sight.compilation.variables.declared),
    "lowering": _Tab("panels.lowering_panel:lowering_panel"),
    "run": _Tab("panels.run_panel:run_panel"),
    "debug": _Tab("debugging.panel:debug_panel"),
    "check": _Tab("checking.panel:check_panel"),
    "diff": _Tab("panes.panel:diff_panel", lambda sight: sight.view.beside),
    "dot": _Tab("panels.dot_panel:dot_panel"),
}
_PIPELINE_TABS = {
    "stage": _Tab("pipeline.stage_panel:stage_panel"),
    "node": _Tab("pipeline.node_panel:node_panel"),
    "setup": _Tab("pipeline.setup_panel:setup_panel"),
    "rows": _Tab("pipeline.rows_panel:rows_panel"),
    "feed": _Tab("pipeline.feed_panel:feed_panel"),
    "dot": _TABS["dot"],
}


def tabs(sight: Sight) -> list[Child]:
    known = _PIPELINE_TABS if sight.is_pipeline else _TABS
    chosen = sight.view.tab if sight.view.tab in known else "stage"
    return [
        button(
            name.capitalize(),
            does("set_field", field="tab", value=name) | {"role": "tab", "aria-selected": str(name == chosen).lower()},
            "tab",
        )
        for name, tab in known.items()
        if tab.is_offered(sight)
    ]


def side_panel(sight: Sight) -> list[Child]:
    known = _PIPELINE_TABS if sight.is_pipeline else _TABS
    return resolve_name(f"viz.page.{known.get(sight.view.tab, known['stage']).panel}")(sight)
