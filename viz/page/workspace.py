"""What the server holds for all tabs: models, compilations, runs and uploads. Views name them by key."""

import glob
import re
import tempfile
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, TypeVar, cast

from compiler.compilation.compilation import Compilation
from compiler.compilation.debugger import Debugger
from compiler.compilation.options import Options
from compiler.compilation.restoring import restore
from compiler.data.sources import as_sources
from compiler.errors import BadInput, Unsupported, listing
from compiler.export.tensorflow.mapping import OpMapping
from compiler.ir.entry import Format
from compiler.ir.pipelines import Rows
from compiler.model import Model
from compiler.runtime.store import VariableStore
from compiler.worker import scratch_folder
from sample_models import load_path_or_sample
from viz.page.checking.jobs import Checks
from viz.page.debugging.nan_search import NanSearch
from viz.page.debugging.session import Debugging
from viz.page.inquiry import Inquiry
from viz.page.jobs import Compiling, Profiling, Running, inputs_of
from viz.page.pipeline.choices import with_typed_rows
from viz.page.pipeline.feeding import Feeding, fed_compilation
from viz.page.pipeline.reading import Reading
from viz.page.traffic import Traffic
from viz.page.view import View
from viz.recent import Recent, forget_shared

T = TypeVar("T")
HANDED_OVER = "python:"
HANDED_SOURCES = HANDED_OVER + "sources"


class Workspace:
    def __init__(self) -> None:
        # What a tab shows when its URL names no model.
        self.start = View()
        self.traffic = Traffic()
        self._handed_over: dict[str, Model] = {}
        self._models: Recent[Model] = Recent(6)
        self._compilations: Recent[Compiling] = Recent(12, lambda job: job.cancel.set())
        self._runs: Recent[Running] = Recent(12, lambda job: job.cancel.set())
        self._profiles: Recent[Profiling] = Recent(12, lambda job: job.cancel.set())
        self._debuggings: Recent[Debugging] = Recent(6, Debugging.close)
        self._nan_searches: Recent[NanSearch] = Recent(6, lambda job: job.cancel.set())
        self.checks = Checks(self.traffic)
        self._handed_sources: Sequence[Rows | None] | None = None
        self._readings: Recent[Reading] = Recent(12, Reading.cancel)
        self._feedings: Recent[Feeding] = Recent(6, lambda job: job.cancel.set())
        # Few of the slow kind, so that stepping on ends those that are left behind.
        self._inquiries: dict[str, Recent[Inquiry[Any]]] = {
            kind: Recent(size, lambda job: job.cancel.set()) for kind, size in (("node_defs", 32), ("coverage", 4))
        }
        self._stores: Recent[VariableStore] = Recent(32)
        self._initializing: dict[Hashable, View] = {}
        self._first_tab = ""
        self._cleanup = ExitStack()
        self._uploads = self._cleanup.enter_context(scratch_folder())

    def hand_over(self, model: Model) -> str:
        """The reference for a model that has no file."""
        self._handed_over[HANDED_OVER + model.name] = model
        return HANDED_OVER + model.name

    def hand_over_sources(self, sources: Sequence[Rows | None]) -> str:
        self._handed_sources = sources
        return HANDED_SOURCES

    def sources(self, view: View) -> Sequence[Rows | None] | None:
        if view.sources == HANDED_SOURCES and self._handed_sources is None:
            raise BadInput("Those sources came from a Python session that has ended.")
        is_file = view.sources not in ("", HANDED_SOURCES)
        given = as_sources(Path(view.sources)) if is_file else self._handed_sources if view.sources else None
        return with_typed_rows(self.model(view).graph, given, view.source) if view.source else given

    def revision(self, reference: str) -> str:
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(reference).expanduser()
            file = next(path.glob("saved_model.pb*"), path) if path.is_dir() else path
            # Exporters name a model's external data after it.
            data = (x for x in file.parent.glob(f"{glob.escape(file.stem)}*data") if x.is_file())
            return " ".join(f"{x.st_mtime_ns}-{x.st_size}" for x in map(Path.stat, [file, *sorted(data)]))
        return ""

    def with_files_revision(self, view: View) -> View:
        """So that the mapping, target, pins, time and sources files are read again if they have changed."""
        files = filter(None, (*view.mapping, *view.target_file, view.pins, view.time_file, view.sources))
        return replace(view, files_revision=" ".join(map(self.revision, files)))

    def model(self, view: View) -> Model:
        if view.model in self._handed_over:
            return self._handed_over[view.model]
        if view.model.startswith(HANDED_OVER):
            raise BadInput("That model came from a Python session that has ended.")
        return self._models.get(view.file, lambda: load_path_or_sample(view.model, view.checkpoint or None, view.tags))

    def owner(self, tab: str) -> str:
        """The first tab to come gets the model's own variables, which are being compiled, or which a script has set."""
        self._first_tab = self._first_tab or tab
        return "" if tab == self._first_tab else tab

    def variables(self, view: View) -> VariableStore:
        model = self.model(view)
        if not model.variables.declared:
            return model.variables
        key, own = (view.file, view.owner, view.init), not view.owner and not view.init
        # New inputs must not drop the values that runs have left. They serve the initializers after the next reset.
        self._initializing[key] = view
        return self._stores.get(
            key, lambda: model.variables if own else _new_store(model, lambda: self._initializing[key])
        )

    def compiling(self, view: View) -> Compiling:
        """It starts again when a run or a reset has changed a variable that it relied on."""
        options, variables = _options(self.model(view), view), self.variables(view)
        state = (variables if variables.declared else None, view.init and view.inputs)
        family = (view.file, repr(view.options.before_lowering), state, view.sources, view.source)
        key = (family, options.disable, tuple(view.lowering_choices.values()))
        if (known := self._compilations.peek(key)) is not None and not known.compilation.is_current:
            self._compilations.drop(key, known)

        def start() -> Compiling:
            # Of the same family if there is one. Another may still differ only in a switch.
            others = sorted(self._compilations.newest_first(), key=lambda pair: cast(Any, pair[0])[0] != family)
            kin = (x.compilation for known, x in others if cast(Any, known)[0][0] == view.file)
            whole = replace(options, data=replace(options.data, sources=self.sources(view)))
            return Compiling(Compilation(self.model(view).source, whole, variables, like=next(kin, None)), self.traffic)

        return self._compilations.get(key, start)

    def start_run(self, view: View) -> Running:
        """Starting the same run twice starts it once: the browser may send an action again."""
        return self._runs.get(view.run, lambda: Running(self.compiling(view), view, self.traffic))

    def run(self, view: View) -> Running | None:
        return self._runs.peek(view.run)

    def stop_run(self, view: View) -> None:
        """Of a pipeline, the feeding."""
        for task in filter(None, (self.run(view), self.feeding(view))):
            task.cancel.set()

    def start_profile(self, view: View) -> Profiling:
        compiling = self.compiling(view)
        return self._profiles.get(view.profile, lambda: Profiling(compiling, view, self.traffic, self.new_folder()))

    def profile(self, view: View) -> Profiling | None:
        return self._profiles.peek(view.profile)

    def profile_notes(self, view: View) -> Sequence[str]:
        """Of the profile that measured the view's times, if one did."""
        return next((x.notes for _, x in self._profiles.newest_first() if str(x.path) == view.times), ())

    def stop_profile(self, view: View) -> None:
        if (profiling := self.profile(view)) is not None:
            profiling.cancel.set()

    def start_debugging(self, view: View) -> Debugging:
        compilation = self.compiling(view).compilation

        def start(cancel: Event) -> Debugger:
            return compilation.debug(
                inputs_of(compilation, view, cancel),
                stage=view.stage,
                seed=view.seed,
                max_iterations=view.max_iterations,
                history_bytes=view.history_mib << 20,
                cancel=cancel,
            )

        return self._debuggings.get(view.debug, lambda: Debugging(view, start))

    def debugging(self, view: View) -> Debugging | None:
        return self._debuggings.peek(view.debug)

    def end_debugging(self, view: View) -> None:
        if (debugging := self.debugging(view)) is not None:
            self._debuggings.drop(view.debug, debugging)
            debugging.close()

    def start_nan_search(self, view: View) -> NanSearch:
        return self._nan_searches.get(view.nan, lambda: NanSearch(self.compiling(view), view, self.traffic))

    def nan_search(self, view: View) -> NanSearch | None:
        return self._nan_searches.peek(view.nan)

    def stop_nan_search(self, view: View) -> None:
        if (search := self.nan_search(view)) is not None:
            search.cancel.set()

    def read(self, view: View) -> None:
        """As far as the view has stepped. Like a run, a reading that is started twice starts once."""
        self._readings.get(view.reading, lambda: Reading(self.compiling(view), view)).read_to(view.unit, view.goal)

    def reading(self, view: View) -> Reading | None:
        return self._readings.peek(view.reading)

    def end_reading(self, view: View) -> None:
        if (reading := self.reading(view)) is not None:
            self._readings.drop(view.reading, reading)
            reading.cancel()

    def fed_compilation(self, view: View) -> Compilation:
        """Of the model that a pipeline feeds. No pass has run yet."""
        model = self.model(View(model=view.fed, revision=self.revision(view.fed)))
        if model.source.format is Format.PIPELINE:
            raise BadInput(f"{model.name} is a pipeline, and only a model can be fed.")
        return fed_compilation(model, view, from_script=view.fed in self._handed_over)

    def start_feeding(self, view: View) -> Feeding:
        compiling = self.compiling(view)
        return self._feedings.get(
            view.feeding, lambda: Feeding(compiling, view, self.traffic, self.fed_compilation(view))
        )

    def feeding(self, view: View) -> Feeding | None:
        return self._feedings.peek(view.feeding)

    def inquire(self, kind: str, key: Hashable, work: Callable[[Event], T]) -> Inquiry[T]:
        return self._inquiries[kind].get(key, lambda: Inquiry(work))

    def new_folder(self) -> Path:
        """For uploads and exports. It is removed when the server ends."""
        return Path(tempfile.mkdtemp(dir=self._uploads))

    def without_folders(self, message: str) -> str:
        """The user knows an upload by its name alone."""
        return re.sub(re.escape(str(self._uploads)) + r"[/\\]\w+[/\\]", "", message)

    def close(self) -> None:
        self._compilations.clear()
        self._runs.clear()
        self._profiles.clear()
        self._debuggings.clear()
        self._nan_searches.clear()
        self.checks.close()
        self._readings.clear()
        self._feedings.clear()
        for recent in self._inquiries.values():
            recent.clear()
        self._cleanup.close()
        forget_shared()


def _options(model: Model, view: View) -> Options:
    """A sample's own mapping lies under the user's."""
    return replace(view.options, mapping=OpMapping({**model.mapping.own, **view.options.mapping.own}))


def _new_store(model: Model, latest: Callable[[], View]) -> VariableStore:
    def fill(store: VariableStore) -> None:
        restore(model.source, store)
        view = latest()
        inputs = Path(view.inputs).expanduser() if view.inputs else None
        try:
            Compilation(model.source, _options(model, view), store).initialize(
                view.init, inputs, seed=view.seed, max_iterations=view.max_iterations
            )
        except (BadInput, Unsupported) as error:
            raise type(error)(f"Running {listing(view.init, 3)} first has failed. {error}") from None

    return VariableStore(model.variables.declared, fill)
