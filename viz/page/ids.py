"""The ids of the page's components. The scripts in assets/ use some of them too."""

from enum import StrEnum


class Ids(StrEnum):
    # The actions that the server has not yet answered, and the view that it last answered with.
    ACTIONS = "actions"
    VIEW = "view"
    # They change with the view, unless a step of the debugger has left the drawing, or what is around it, as it was.
    SCENE = "scene"
    SURROUNDINGS = "surroundings"
    # How far the background work is, and the poll that finds out.
    WORK = "work"
    RUN_STATE = "run-state"
    INQUIRY_STATE = "inquiry-state"
    POLL = "poll"
    # The drawing for the canvas, and the digests of those that its two panes have.
    DRAWING = "drawing"
    DRAWN = "drawn"
    # The browser sets these, since the drawer and the matches need no redrawing while they are out of sight.
    DRAWER_DUE = "drawer-due"
    SEARCH_DUE = "search-due"
    FOUND = "found"

    SHELL = "shell"
    SAMPLES = "samples"
    MODEL = "model-title"
    ENTRY = "entry-menu"
    BACKEND = "backend-label"
    BACKEND_BUTTON = "backend-button"
    BACKENDS = "backends"
    EXECUTOR = "executor-label"
    RUN = "run"
    EXPORTS = "exports"
    STAGES = "stages"
    OPTIMIZER = "optimizer-label"
    OPTIMIZERS = "optimizers"
    GRAPH = "graph"
    OTHER_GRAPH = "other-graph"
    PANE_TITLE = "pane-title"
    OTHER_TITLE = "other-title"
    CRUMBS = "crumbs"
    DISPLAY = "display-options"
    CAPTION = "caption"
    PLACE = "place"
    LEGEND = "legend"
    SEARCH = "search"
    MATCHES = "matches"
    DRAWER_TABS = "drawer-tabs"
    DRAWER = "drawer"
    # What the drawer's chart is of. While that stays the same, the chart is left as the user has zoomed it.
    CHARTED = "charted"
    CHART = "chart"
    SLICE_CHART = "slice-chart"
    WATCH_CHART = "watch-chart"
    ERROR_CHART = "error-chart"
    LAYER_CHART = "layer-chart"
    CHECKING = "checking"
    PROFILING = "profiling"
    RUNNING = "running"
    TABS = "tabs"
    PANEL = "panel"
    # The number of the action that the panel was last drawn for, other than by a step, and its tabs.
    PANELLED = "panelled"
    OPEN_DIALOG = "open-dialog"
    SECOND_DIALOG = "second-dialog"
    KEYS_DIALOG = "keys-dialog"
    NOTICE = "notice"
