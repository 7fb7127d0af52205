"""Draws the neighbouring steps while the user looks at this one. It only fills the caches that a request would."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Lock, Thread

from compiler.errors import PasslensError
from viz.page.actions.stepping import go_to
from viz.page.panels.canvas import drawing
from viz.page.parts import surroundings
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
    """One thread, which serves the latest drawing of any tab."""

    def __init__(self) -> None:
        self._latest: Sight | None = None
        self._working = Lock()

    def start_from(self, sight: Sight) -> None:
        view = sight.view
        # It would disturb what is being timed or stepped through.
        is_running = view.debug or view.profile or (sight.running and not sight.running.done.is_set())
        is_wanted = len(sight.source.graph.nodes) > _FEWEST_NODES and not (is_running or view.beside or view.listing)
        self._latest = sight if is_wanted else None
        if is_wanted:
            Thread(target=self._work, args=[sight], daemon=True).start()

    def _work(self, sight: Sight) -> None:
        traffic = sight.workspace.traffic
        with self._working, suppress(PasslensError):  # the request that meets the same error reports it
            for stage, rewrite in _neighbours(sight):
                if not self._await_turn(sight, stage):
                    return
                traffic.enter()
                try:
                    drawing(sight.moved_to(go_to(sight.moved_to(replace(sight.view, aim="")), stage, rewrite)), None)
                finally:
                    traffic.leave()
            if self._await_turn(sight, 0):
                prepare_search(sight.moment.after)

    def _await_turn(self, sight: Sight, stage: int) -> bool:
        """Until the stage is done and no request is under way. False if the user has moved on, or it never comes."""
        progress = sight.compilation.progress
        while self._latest is sight and not sight.compiling.is_cancelled:
            if len(progress.done) > stage and sight.workspace.traffic.is_quiet:
                return True
            if len(progress.done) <= stage and progress.finished:
                break
            time.sleep(_POLL_SECONDS)
        return False


def _neighbours(sight: Sight) -> Iterator[tuple[int, int]]:
    """As stages and rewrites, the likeliest first."""
    stage, stages = sight.stage, len(sight.compilation.stage_names)
    if sight.rewrite:
        near = (sight.rewrite + 1, sight.rewrite - 1)
        yield from ((stage.index, rewrite) for rewrite in near if 1 <= rewrite <= len(stage.rewrites))
    else:
        yield from ((stage.index + step, 0) for step in _STAGES_AHEAD if 0 <= stage.index + step < stages)
