"""What lies around the drawing and the panel, by the id of its host. assets/parts.js shows those that have changed."""

from viz.page.checking.jobs import progress_text
from viz.page.drawer.drawer import drawer_tabs
from viz.page.ids import Ids
from viz.page.panels import backend_menu, canvas, top_bar
from viz.page.panels.optimizer_menu import optimizer_items
from viz.page.panels.stage_list import stage_list
from viz.page.panes.bars import pane_titles
from viz.page.pipeline import bars
from viz.page.sight import Sight
from viz.page.tour import tour_guide
from viz.page.widgets import Child


def around_the_drawing(sight: Sight) -> dict[Ids, Child]:
    title, other_title = pane_titles(sight)
    return {
        Ids.CRUMBS: canvas.crumbs(sight),
        Ids.CAPTION: canvas.caption(sight),
        Ids.LEGEND: canvas.legend(sight),
        Ids.DISPLAY: canvas.display_options(sight),
        Ids.PANE_TITLE: title,
        Ids.OTHER_TITLE: other_title,
    }


def surroundings(sight: Sight, with_devices: bool) -> dict[Ids, Child]:
    """None of these waits for a pass."""
    view = sight.view
    return {
        Ids.STAGES: stage_list(sight),
        Ids.GUIDE: tour_guide(view.tour),
        Ids.MODEL: top_bar.model_title(sight),
        Ids.ENTRY: bars.epochs_menu(sight) if sight.is_pipeline else top_bar.entry_menu(sight),
        Ids.BACKEND: backend_menu.backend_label(view),
        Ids.BACKENDS: backend_menu.backend_items(view, with_devices),
        Ids.EXECUTOR: view.lowering.executor,
        Ids.EXPORTS: (bars if sight.is_pipeline else top_bar).export_menu(sight),
        Ids.DRAWER_TABS: drawer_tabs(view, sight.is_pipeline),
        Ids.OPTIMIZER: view.optimizer or "passlens",
        Ids.OPTIMIZERS: optimizer_items(sight),
    }


def progress(sight: Sight) -> dict[Ids, Child]:
    return {
        Ids.RUN: top_bar.run_label(sight.running),
        Ids.RUNNING: top_bar.run_progress(sight.running, sight.feeding),
        Ids.PROFILING: sight.profiling and sight.profiling.progress,
        Ids.CHECKING: progress_text(sight.checking, sight.reducing),
        Ids.PLACE: bars.place(sight),
    }
