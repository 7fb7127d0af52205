"""The drawer's tabs, and which of its pages is open."""

from collections.abc import Callable

from dash import html

from viz.page.checking.side_by_side import shown_gap, side_by_side
from viz.page.drawer.coverage import coverage_table
from viz.page.drawer.memory import memory
from viz.page.drawer.op_times import op_times
from viz.page.drawer.references import references
from viz.page.drawer.subgraph_table import subgraph_table
from viz.page.drawer.timeline import timeline
from viz.page.pipeline.timeline import timeline as event_timeline
from viz.page.sight import Sight
from viz.page.tensorflow_export import COVERAGE
from viz.page.view import View
from viz.page.widgets import Child, button, does

_PAGES: dict[str, tuple[str, Callable[[Sight], list[Child]]]] = {
    "subgraphs": ("Subgraphs", subgraph_table),
    "timeline": ("Timeline", timeline),
    "ops": ("Time by op", op_times),
    "memory": ("Memory plan", memory),
    "counts": ("Reference counts", references),
    COVERAGE: ("To TensorFlow", coverage_table),
    "tensors": ("Tensors", side_by_side),
}
_PIPELINE_PAGES: dict[str, tuple[str, Callable[[Sight], list[Child]]]] = {"timeline": ("Timeline", event_timeline)}


def drawer_tabs(view: View, is_pipeline: bool = False) -> list[Child]:
    pages = _PIPELINE_PAGES if is_pipeline else _PAGES
    tabs = [
        button(title, does("toggle_drawer", value=name) | {"aria-expanded": str(name == view.drawer).lower()}, "tab")
        for name, (title, _) in pages.items()
        if name != "tensors" or view.check or view.drawer == name
    ]
    close = button("▾", does("toggle_drawer", value=view.drawer), "tab", "Close the drawer")
    return [*tabs, html.Span(className="grip", title="Drag to resize"), close] if view.drawer in pages else tabs


def drawer(sight: Sight) -> list[Child] | None:
    pages = _PIPELINE_PAGES if sight.is_pipeline else _PAGES
    return pages[sight.view.drawer][1](sight) if sight.view.drawer in pages else None


def charted(sight: Sight) -> str:
    """All that a chart depends on. The tables follow the selection too, so they have no such key."""
    view, running = sight.view, sight.running
    if sight.is_pipeline:
        return repr((view.drawer, view.reading, sight.step, sight.log.last))
    if view.drawer in ("subgraphs", COVERAGE):
        return ""
    if view.drawer == "tensors":
        gaps, label = shown_gap(sight)
        return repr((view.drawer, view.check, id(gaps.get(label)), list(gaps), bool(view.select), view.lens))
    run = (view.run, running is not None and running.done.is_set())
    moment = None if sight.last_run.is_of_split or view.drawer == "memory" else (view.stage, view.rewrite)
    chosen = (view.buffer, view.table_page) if view.drawer == "counts" else view.arena
    return repr((view.drawer, chosen, view.rows, view.turned, id(sight.compilation.progress), run, moment))
