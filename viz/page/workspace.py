"""What the server holds for all tabs: models, compilations, runs and uploads. Views name them by key."""

import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Generic, TypeVar

from compiler.compilation.compilation import Compilation
from compiler.errors import BadInput
from compiler.model import Model
from sample_models import load_path_or_sample
from viz.page.jobs import Compiling, Running
from viz.page.view import View

T = TypeVar("T")
HANDED_OVER = "python:"


class _Recent(Generic[T]):
    """Keeps the most recently used. Models and results are big, and whatever is dropped can be made again."""

    def __init__(self, size: int, on_drop: Callable[[T], object] = lambda _: None) -> None:
        self._size = size
        self._on_drop = on_drop
        self._lock = RLock()
        self.items: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            item = self.items.pop(key) if key in self.items else None
            if item is not None:
                self.items[key] = item
                return item
        made = make()  # outside the lock, so that one tab's slow file does not hold up the others
        with self._lock:
            item = self.items.setdefault(key, made)
            if item is not made:
                self._on_drop(made)
            while len(self.items) > self._size:
                self._on_drop(self.items.pop(next(iter(self.items))))
            return item

    def clear(self) -> None:
        with self._lock:
            while self.items:
                self._on_drop(self.items.popitem()[1])


class Workspace:
    def __init__(self) -> None:
        # What a tab shows when its URL names no model.
        self.start = View()
        self._handed_over: dict[str, Model] = {}
        self._models: _Recent[Model] = _Recent(6)
        self._compilations: _Recent[Compiling] = _Recent(12, lambda job: job.cancel.set())
        self._runs: _Recent[Running] = _Recent(12, lambda job: job.cancel.set())
        self._uploads = tempfile.TemporaryDirectory(prefix="passlens-")

    def hand_over(self, model: Model) -> str:
        """The reference for a model that has no file."""
        self._handed_over[HANDED_OVER + model.name] = model
        return HANDED_OVER + model.name

    def revision(self, reference: str) -> str:
        with suppress(OSError, ValueError, RuntimeError):
            status = Path(reference).expanduser().stat()
            return f"{status.st_mtime_ns}-{status.st_size}"
        return ""

    def model(self, view: View) -> Model:
        if view.model in self._handed_over:
            return self._handed_over[view.model]
        if view.model.startswith(HANDED_OVER):
            raise BadInput("That model came from a Python session that has ended.")
        return self._models.get((view.model, view.revision), lambda: load_path_or_sample(view.model))

    def compiling(self, view: View) -> Compiling:
        options = view.options
        key = (view.model, view.revision, repr(options))
        return self._compilations.get(
            key, lambda: Compiling(Compilation(self.model(view).source, options, self.model(view).variables))
        )

    def start_run(self, view: View) -> Running:
        """Starting the same run twice starts it once: the browser may send an action again."""
        return self._runs.get(view.run, lambda: Running(self.compiling(view).compilation, view))

    def run(self, view: View) -> Running | None:
        return self._runs.items.get(view.run)

    def stop_run(self, view: View) -> None:
        if (running := self.run(view)) is not None:
            running.cancel.set()

    def new_folder(self) -> Path:
        """For uploads and exports. It is removed when the server ends."""
        return Path(tempfile.mkdtemp(dir=self._uploads.name))

    def close(self) -> None:
        self._compilations.clear()
        self._runs.clear()
        self._uploads.cleanup()
