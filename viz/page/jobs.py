"""Compiling and running, off the request thread."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from threading import Condition, Event, Thread

from compiler.compilation.compilation import Compilation
from compiler.compilation.result import RunResult
from compiler.compilation.stage import Stage
from compiler.errors import Cancelled, PasslensError
from compiler.runtime import executor
from compiler.runtime.arrays import read_arrays
from compiler.runtime.expect import Comparison
from viz.assignments import parse_backend_options
from viz.page.view import View

# A browser may let a hidden tab poll only once a minute.
_ABANDONED_SECONDS = 150


class Compiling:
    """Takes a compilation through its passes. Each stage can be shown as soon as it is done."""

    def __init__(self, compilation: Compilation) -> None:
        self.compilation = compilation
        self.cancel = Event()
        self._advanced = Condition()
        self._over = False
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        try:
            with suppress(Cancelled):
                while not self.compilation.progress.finished:
                    self.compilation.progress.advance(self.cancel)
                    with self._advanced:
                        self._advanced.notify_all()
        finally:
            with self._advanced:
                self._over = True
                self._advanced.notify_all()

    def stage(self, index: int) -> Stage:
        """Waits for it. If a pass fails on the way, this is the last stage before that."""
        done = self.compilation.progress.done
        with self._advanced:
            self._advanced.wait_for(lambda: len(done) > index or self._over)
        return done[min(index, len(done) - 1)]


class Running:
    """One run of what a view shows. When it is `done`, it has a `result`, an `error`, or both."""

    def __init__(self, compilation: Compilation, view: View) -> None:
        self.view = view
        self.result: RunResult | None = None
        self.comparisons: list[Comparison] = []
        self.error = ""
        self.jobs_done = 0
        self.last_polled = time.monotonic()
        self.cancel = Event()
        self.done = Event()
        Thread(target=self._work, args=(compilation,), daemon=True).start()

    def _work(self, compilation: Compilation) -> None:
        view = self.view
        try:
            inputs, expected = (read_arrays(Path(x).expanduser()) if x else None for x in (view.inputs, view.expect))
            self.result = compilation.run(
                inputs,
                stage=view.stage,
                rewrites=view.rewrite or None,
                backend=view.backend,
                backend_options=parse_backend_options(view.backend_option),
                seed=view.seed,
                runs=view.runs,
                observer=self._observe,
                cancel=self.cancel,
            )
            self.comparisons = [] if expected is None else self.result.compare(expected)
        except PasslensError as error:
            self.error = str(error)
        except Exception as error:
            self.error = report_bug(error)
        finally:
            self.done.set()

    def _observe(self, event: executor.Event) -> None:
        self.jobs_done += isinstance(event, executor.JobFinished)
        if time.monotonic() - self.last_polled > _ABANDONED_SECONDS:
            self.cancel.set()


def report_bug(error: Exception) -> str:
    """Logs the traceback, and returns a message for the page."""
    logging.getLogger("passlens").error("A bug in passlens", exc_info=error)
    return f"This is a bug in passlens, not a fault of your model: {error!r}. The terminal has the traceback."
