"""The drawer's tabs, and which of its pages is open."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

from dash import html

from viz.page.checking.side_by_side import shown_gap
from viz.page.sight import Sight
from viz.page.tensorflow_export import COVERAGE
from viz.page.view import View
from viz.page.widgets import Child, button, does


class _Page(NamedTuple):
    title: str
    # A function from a `Sight` to components, as `module:function` within this page.
    content: str
    # All that its chart depends on. Without this, it is redrawn after every action.
    charted: Callable[[Sight], object] | None = None


def _of_run(sight: Sight) -> object:
    view, running = sight.view, sight.running
    run = (view.run, running is not None and running.done.is_set())
    moment = None if sight.last_run.is_of_split or view.drawer == "memory" else (view.stage, view.rewrite)
    chosen = (view.buffer, view.table_page) if view.drawer == "counts" else view.arena
    return chosen, view.rows, view.turned, id(sight.compilation.progress), run, moment


def _of_check(sight: Sight) -> object:
    view, (gaps, label) = sight.view, shown_gap(sight)
    return view.check, id(gaps.get(label)), list(gaps), bool(view.select), view.lens


_PAGES = {
    "subgraphs": _Page("Subgraphs", "drawer.subgraph_table:subgraph_table"),
    "timeline": _Page("Timeline", "drawer.timeline:timeline", _of_run),
    "ops": _Page("Time by op", "drawer.op_times:op_times", _of_run),
    "memory": _Page("Memory plan", "drawer.memory:memory", _of_run),
    "counts": _Page("Reference counts", "drawer.references:references", _of_run),
    COVERAGE: _Page("To TensorFlow", "drawer.coverage:coverage_table"),
    "tensors": _Page("Tensors", "checking.side_by_side:side_by_side", _of_check),
}
_PIPELINE_PAGES = {
    "timeline": _Page("Timeline", "pipeline.timeline:timeline", lambda x: (x.view.reading, x.step, x.log.last)),
}


def drawer_tabs(view: View, is_pipeline: bool = False) -> list[Child]:
    pages = _PIPELINE_PAGES if is_pipeline else _PAGES
    tabs = [
        button(x.title, does("toggle_drawer", value=name) | {"aria-expanded": str(name == view.drawer).lower()}, "tab")
        for name, x in pages.items()
        if name != "tensors" or view.check or view.drawer == name
    ]
    close = button("▾", does("toggle_drawer", value=view.drawer), "tab", "Close the drawer")
    return [*tabs, html.Span(className="grip", title="Drag to resize"), close] if view.drawer in pages else tabs


def _open_page(sight: Sight) -> _Page | None:
    return (_PIPELINE_PAGES if sight.is_pipeline else _PAGES).get(sight.view.drawer)


def drawer(sight: Sight) -> list[Child] | None:
    return resolve_name(f"viz.page.{page.content}")(sight) if (page := _open_page(sight)) else None


def charted(sight: Sight) -> str:
    """While this stays the same and is not empty, the chart is left as the user has zoomed it."""
    page = _open_page(sight)
    return repr((sight.view.drawer, page.charted(sight))) if page and page.charted else ""
