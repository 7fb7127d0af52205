"""Compiling, running and profiling, off the request thread."""

import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Condition, Event, Thread

from compiler.backends.base import RunValue
from compiler.backends.registry import TENSORFLOW
from compiler.compilation.compilation import Compilation
from compiler.compilation.result import RunResult
from compiler.compilation.running import FaultyRun
from compiler.compilation.stage import Stage
from compiler.errors import BufferFault, Cancelled, PasslensError, Unsupported, counted
from compiler.ir.control import is_conditional
from compiler.ir.graph import Graph
from compiler.lowering.options import TIMES_FILE
from compiler.runtime import events
from compiler.runtime.arrays import read_arrays
from compiler.runtime.buffers import MAX_COUNT_CHANGES
from compiler.runtime.expect import Comparison
from compiler.runtime.generate import generate_inputs
from compiler.runtime.trace import Trace
from viz.drawing.wording import shortened
from viz.page.traffic import GivingWay, Traffic
from viz.page.typed_inputs import small_inputs, typed_arrays
from viz.page.view import View

# A browser may let a hidden tab poll only once a minute.
_ABANDONED_SECONDS = 150
_PATIENCE_SECONDS = 5


class Compiling:
    """Takes a compilation through its passes. Each stage can be shown as soon as it is done."""

    def __init__(self, compilation: Compilation, traffic: Traffic) -> None:
        self.compilation = compilation
        self._wanted = 0
        self.cancel = GivingWay(traffic, lambda: self._wanted >= len(compilation.progress.done))
        self._advanced = Condition()
        self._listed = Event()
        self._over = False
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        try:
            with suppress(Cancelled):
                self.compilation.progress.list_steps(self.cancel)
                self._listed.set()
                while not self.compilation.progress.finished:
                    self.compilation.progress.advance(self.cancel)
                    with self._advanced:
                        self._advanced.notify_all()
        finally:
            with self._advanced:
                self._over = True
                self._advanced.notify_all()

    @property
    def is_cancelled(self) -> bool:
        return self.cancel.wait(0)

    def is_listed(self, patience: float = 0) -> bool:
        """Whether the names of the stages are known, or come to be within so many seconds."""
        return self.compilation.progress.listed or self._listed.wait(patience)

    def stage(self, index: int) -> Stage:
        """Waits for it. If a pass fails on the way, this is the last stage before that."""
        done = self.compilation.progress.done
        with self._advanced:
            self._wanted = max(self._wanted, index)
            self._advanced.wait_for(lambda: len(done) > index or self._over)
        return done[min(index, len(done) - 1)]


class Task(ABC):
    """Work that a tab asked for, and polls until it is `done`."""

    # Whether it measures times, and so waits for other work to end.
    is_timed = True

    def __init__(self, compiling: Compiling, view: View, traffic: Traffic) -> None:
        self.view = view
        self.error = ""
        self.was_cancelled = False
        self.last_polled = time.monotonic()
        self.cancel = Event()
        self.done = Event()
        # A browser that asked for it will now redraw the page, and poll.
        redrawing = traffic if traffic.is_busy else None
        Thread(target=self._guarded, args=(compiling, redrawing, self.last_polled), daemon=True).start()

    @abstractmethod
    def _work(self, compilation: Compilation) -> None: ...

    def _guarded(self, compiling: Compiling, redrawing: Traffic | None, began: float) -> None:
        def is_disturbed() -> bool:
            is_drawn = redrawing is None or (self.last_polled > began and redrawing.is_quiet)
            return self.is_timed and not (is_drawn and compiling.compilation.progress.finished)

        try:
            # Passes and drawings hold the GIL, and their time would be counted as that of some job.
            while is_disturbed() and time.monotonic() - began < _PATIENCE_SECONDS and not self.cancel.wait(0.02):
                pass
            self._work(compiling.compilation)
        except Exception as error:
            self.error, self.was_cancelled = message_for(error), isinstance(error, Cancelled)
        finally:
            self.done.set()

    def _end_if_abandoned(self) -> None:
        if time.monotonic() - self.last_polled > _ABANDONED_SECONDS:
            self.cancel.set()


@dataclass(frozen=True)
class Record:
    """What a run did, up to its end or to a buffer's fault."""

    graph: Graph
    trace: Trace
    fault: BufferFault | None = None
    # Whether TensorFlow ran the file's own nodes in one call, which tells nothing of bodies or buffers.
    is_as_it_is: bool = False

    @property
    def lacks_counts(self) -> bool:
        """Whether the run changed more counts than were kept."""
        return len(self.trace.counts) >= MAX_COUNT_CHANGES


class Running(Task):
    """One run of what a view shows. When it is `done`, it has a `result`, an `error`, or both."""

    def __init__(self, compiling: Compiling, view: View, traffic: Traffic) -> None:
        self.result: RunResult | None = None
        self.record: Record | None = None
        self.comparisons: list[Comparison] = []
        self._jobs_done = 0
        self._is_importing = False
        # The loops that are going, outermost first, each with its iteration.
        self._loops: tuple[tuple[str, int], ...] = ()
        # Whether the run ended at the iteration limit.
        self.limit_reached = False
        super().__init__(compiling, view, traffic)

    @property
    def progress(self) -> str:
        if self._is_importing:
            return "Importing TensorFlow, which takes some seconds"
        loops = [f"{shortened(name, 24)}: iteration {iteration + 1:,}" for name, iteration in self._loops[:3]]
        return " › ".join(loops) or f"{counted(self._jobs_done, 'job')} done"

    def _work(self, compilation: Compilation) -> None:
        view = self.view
        inputs, expected = inputs_of(compilation, view, self.cancel), _arrays(view.expect)
        index, passes = compilation.progress.index_of(view.stage), compilation.progress.passes
        # These run as the last stage does, and only that one can fall back to the file.
        if index and not view.rewrite and not any(step.optimizing for step in passes[index:]):
            index = len(passes)
        try:
            result = compilation.run(
                inputs,
                stage=index,
                rewrites=view.rewrite or None,
                seed=view.seed,
                runs=view.runs,
                max_iterations=view.max_iterations,
                observer=self._observe,
                cancel=self.cancel,
            )
        except FaultyRun as fault:
            self.record = Record(fault.plan.graph, fault.trace, fault)
            raise
        except Unsupported:
            self.limit_reached = any(iteration + 1 == view.max_iterations for _, iteration in self._loops)
            raise
        self.result = result
        is_as_it_is = compilation.runs_as_it_is(index) or result.stage != compilation.stage_names[index]
        self.record = Record(result.plan.graph, result.trace, is_as_it_is=is_as_it_is)
        self.comparisons = [] if expected is None else result.compare(expected)

    def _observe(self, event: events.Event) -> None:
        match event:
            case events.JobStarted(job=job) if job.backend == TENSORFLOW:
                self._is_importing = TENSORFLOW not in sys.modules
            case events.JobFinished(job=job, frame=frame):
                self._jobs_done += 1
                self._is_importing &= job.backend != TENSORFLOW
                if job.is_control:
                    self._loops = self._loops[: len(frame.iteration)]
            case events.BodyEntered(frame=frame) if frame.owner and not is_conditional(frame.owner):
                self._loops = (*self._loops[: len(frame.iteration) - 1], (frame.owner.name, frame.iteration[-1]))
        self._end_if_abandoned()


class Profiling(Task):
    """Adds measurements to a copy of the view's time file. The user's own file is never written."""

    def __init__(self, compiling: Compiling, view: View, traffic: Traffic, folder: Path) -> None:
        self.path = folder / TIMES_FILE
        self.progress = "Profiling…"
        self.notes: Sequence[str] = ()
        super().__init__(compiling, view, traffic)

    def _work(self, compilation: Compilation) -> None:
        view = self.view
        profile = compilation.profile(
            inputs_of(compilation, view, self.cancel),
            times=view.lowering.times,
            backend=view.backend_order,
            seed=view.seed,
            max_iterations=view.max_iterations,
            progress=self._report,
            cancel=self.cancel,
        )
        profile.times.save(self.path)
        self.notes = profile.notes

    def _report(self, text: str) -> None:
        self.progress = f"Profiling. {text}"
        self._end_if_abandoned()


def inputs_of(compilation: Compilation, view: View, cancel: Event) -> Mapping[str, RunValue] | None:
    given = _arrays(view.inputs)
    if not view.value:
        return given
    stages = compilation.variant().progress.plain
    typed = typed_arrays(view.value, small_inputs(stages.get("prune", cancel).graph))
    if given is None:
        given = generate_inputs(stages.get("infer_shapes", cancel).graph, view.seed, but=typed)
    return {**given, **typed}


def _arrays(path: str) -> Mapping[str, RunValue] | None:
    return read_arrays(Path(path).expanduser()) if path else None


def message_for(error: Exception) -> str:
    """For the page. The traceback of a bug goes to the log."""
    if isinstance(error, PasslensError):
        return str(error)
    logging.getLogger("passlens").error("A bug in passlens", exc_info=error)
    return f"This is a bug in passlens, not a fault of your model: {error!r}. The terminal has the traceback."
