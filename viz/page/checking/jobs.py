"""Verifying, comparing and reducing, off the request thread."""

from enum import StrEnum
from typing import Any

from compiler.compilation.compilation import Compilation
from compiler.diagnose.compare import compare
from compiler.diagnose.reduce import reduce
from compiler.diagnose.reduced import Reduced
from compiler.diagnose.reports import Report
from compiler.diagnose.verify import verify
from compiler.errors import BadInput
from compiler.model import Model
from viz.drawing.wording import shortened
from viz.page.jobs import Compiling, Task, inputs_of
from viz.page.traffic import Traffic
from viz.page.view import View
from viz.recent import Recent


class Checked(StrEnum):
    PASSES = "passes"
    BACKEND = "backend"
    MODEL = "model"


def tolerances(view: View) -> dict[str, float | None]:
    bounds: dict[str, float | None] = {}
    for name, text in (("rtol", view.rtol), ("atol", view.atol)):
        try:
            bounds[name] = bound = float(text) if text else None
            if bound is not None and not 0 <= bound < float("inf"):
                raise ValueError(text)
        except ValueError:
            raise BadInput(f"{name} must be a number from 0, such as 1e-4, but got {shortened(text)!r}.") from None
    return bounds


def settings_of(view: View) -> tuple[object, ...]:
    """All that a check's result depends on."""
    inputs = (view.seed, view.inputs, view.value, view.init, view.max_iterations)
    sides = {Checked.BACKEND: view.against, Checked.MODEL: (view.second, view.second_revision)}
    return view.file, view.options, inputs, view.rtol, view.atol, view.checked, sides.get(Checked(view.checked))


class _Search(Task):
    is_timed = False
    progress = "starting"

    def _say(self, doing: str) -> None:
        self.progress = doing
        self._end_if_abandoned()


class Checking(_Search):
    """When it is `done`, it has a `report` or an `error`."""

    def __init__(self, compiling: Compiling, view: View, traffic: Traffic, second: Model | None) -> None:
        self.report: Report | None = None
        self.second = second
        super().__init__(compiling, view, traffic)

    def _work(self, compilation: Compilation) -> None:
        view = self.view
        trial: dict[str, Any] = {"seed": view.seed, "max_iterations": view.max_iterations, **tolerances(view)}
        trial |= {"inputs": inputs_of(compilation, view, self.cancel), "progress": self._say, "cancel": self.cancel}
        if view.checked == Checked.PASSES:
            self.report = verify(compilation, **trial)
        elif view.checked == Checked.BACKEND:
            self.report = compare(compilation, against=view.against, **trial)
        else:
            self.report = compare(compilation, self.second, **trial)


class Reducing(_Search):
    def __init__(self, compiling: Compiling, view: View, traffic: Traffic, report: Report) -> None:
        self.reduced: Reduced | None = None
        self._report = report
        super().__init__(compiling, view, traffic)

    def _work(self, compilation: Compilation) -> None:
        self.reduced = reduce(self._report, progress=self._say, cancel=self.cancel)


class Checks:
    """Those of all tabs. Starting the same one twice starts it once: the browser may send an action again."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        # A report holds every tensor of two runs.
        self._checks: Recent[Checking] = Recent(4, lambda job: job.cancel.set())
        self._reductions: Recent[Reducing] = Recent(4, lambda job: job.cancel.set())

    def start(self, compiling: Compiling, view: View, second: Model | None) -> None:
        self._checks.get(view.check, lambda: Checking(compiling, view, self._traffic, second))

    def start_reduction(self, compiling: Compiling, view: View, report: Report) -> None:
        self._reductions.get(view.reduction, lambda: Reducing(compiling, view, self._traffic, report))

    def of(self, view: View) -> tuple[Checking | None, Reducing | None]:
        return self._checks.peek(view.check), self._reductions.peek(view.reduction)

    def end(self, view: View) -> None:
        checking, reducing = self.of(view)
        if checking is not None:
            self._checks.drop(view.check, checking)
            checking.cancel.set()
        if reducing is not None:
            self._reductions.drop(view.reduction, reducing)
            reducing.cancel.set()

    def close(self) -> None:
        self._checks.clear()
        self._reductions.clear()


def progress_text(checking: Checking | None, reducing: Reducing | None) -> str | None:
    for title, task in (("Checking", checking), ("Reducing", reducing)):
        if task is not None and not task.done.is_set():
            return f"{title}: {shortened(task.progress, 90)}"
    return None
