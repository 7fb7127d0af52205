"""Draws the neighbouring steps while the user looks at this one. It only fills the caches that a request would."""

from collections.abc import Iterator
from contextlib import suppress
from threading import Event, Lock, Thread

from compiler.errors import PasslensError
from viz.drawing.layout import to_svg
from viz.page.actions.stepping import go_to
from viz.page.parts import surroundings
from viz.page.payload import LAYOUT_SECONDS, drawing
from viz.page.search import prepare_search
from viz.page.sight import Sight

# A smaller graph is drawn at once anyway.
_FEWEST_NODES = 200
_STAGES_AHEAD = (1, -1, 2, 3)
_POLL_SECONDS = 0.02


def prepare_first_view(sight: Sight) -> None:
    """While the browser loads the page's scripts."""

    def work() -> None:
        with suppress(PasslensError):
            drawing(sight, None)
            surroundings(sight, with_devices=False)

    Thread(target=work, daemon=True).start()


class Lookahead:
    """Serves the latest drawing of any tab, and drops what it was doing for an earlier one."""

    def __init__(self) -> None:
        self._superseded = Event()
        self._working = Lock()

    def start_from(self, sight: Sight) -> None:
        self._superseded.set()
        view, self._superseded = sight.view, Event()
        # It would disturb what is being timed or stepped through.
        is_running = view.debug or view.profile or (sight.running and not sight.running.done.is_set())
        if len(sight.source.graph.nodes) > _FEWEST_NODES and not (is_running or view.beside or view.listing):
            Thread(target=self._work, args=[sight, self._superseded], daemon=True).start()

    def _work(self, sight: Sight, superseded: Event) -> None:
        traffic = sight.workspace.traffic
        with self._working, suppress(PasslensError):  # the request that meets the same error reports it
            for stage, rewrite in _neighbours(sight):
                if not _await_turn(sight, stage, superseded):
                    return
                traffic.enter()
                try:
                    near = sight.moved_to(go_to(sight, stage, rewrite))
                    to_svg(near.dot, LAYOUT_SECONDS, superseded)
                finally:
                    traffic.leave()
            if _await_turn(sight, 0, superseded):
                prepare_search(sight.moment.after)


def _await_turn(sight: Sight, stage: int, superseded: Event) -> bool:
    """Until the stage is done and no request is under way. False if the user has moved on, or it never comes."""
    progress = sight.compilation.progress
    while not (superseded.is_set() or sight.compiling.is_cancelled):
        if len(progress.done) > stage and sight.workspace.traffic.is_quiet:
            return True
        if len(progress.done) <= stage and progress.finished:
            break
        superseded.wait(_POLL_SECONDS)
    return False


def _neighbours(sight: Sight) -> Iterator[tuple[int, int]]:
    """As stages and rewrites, the likeliest first."""
    stage, stages = sight.stage, len(sight.compilation.stage_names)
    if sight.rewrite:
        near = (sight.rewrite + 1, sight.rewrite - 1)
        yield from ((stage.index, rewrite) for rewrite in near if 1 <= rewrite <= len(stage.rewrites))
    else:
        yield from ((stage.index + step, 0) for step in _STAGES_AHEAD if 0 <= stage.index + step < stages)
