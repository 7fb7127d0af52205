"""All that one browser tab has chosen. It travels as a query string, so the URL can restore it."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import parse_qs, urlencode

from compiler.backends.registry import FALLBACKS
from compiler.compilation.options import Options
from compiler.errors import BadInput
from compiler.export.tensorflow.mapping import OpMapping
from compiler.ir.pipelines import DataOptions
from compiler.lowering.options import TIMES_FILE, Lowering, Scheduler
from compiler.lowering.pins import Pins
from sample_models import default_backend, default_fed_model
from viz.assignments import parse_backend_options, parse_dims, parse_pins, parse_shapes
from viz.page.fields import Fields
from viz.page.pipeline.choices import parse_count, parse_counts
from viz.page.plugins import plugins_of

# People bookmark URLs. Version 1 is the one that names no version.
URL_VERSION = 1
# These mean something only to the server that is running now.
_NOT_IN_URL = (
    *("revision", "files_revision", "run", "profile", "aim", "notice", "rows", "turned", "owner"),
    *("reading", "unit", "goal", "feeding", "debug", "move", "followed", "nan", "nan_shown", "breakpoint_form"),
    *("listing", "plugins", "second_revision", "check", "check_shown", "reduction", "gap"),
)
FED_FIELDS = ("fed_model", "fed_signature", "fed_fetch", "fed_target", "fed_init", "column")
PIPELINE_FIELDS = ("epochs", "count", "stand_ins", "sources", "source", "max_rows", "max_steps", "batches", *FED_FIELDS)
# A target file brings the name of a backend, so it comes before all that may use the name.
LOWERING_FIELDS = (
    *("target_file", "backend", "backend_option", "pins", "pin", "pin_scope", "pin_op", "times", "scheduler"),
    *("fine", "chain_fine", "executor", "sequences", "max_sequence_nodes", "planner"),
)


@dataclass(frozen=True)
class View(Fields):
    @property
    def time_file(self) -> str:
        return self.times or (TIMES_FILE if self.scheduler == Scheduler.HEFT else "")

    @cached_property
    def lowering(self) -> Lowering:
        from_files = _read_files(self.target_file, self.pins, self.time_file, self.files_revision)
        own = Pins(*map(parse_pins, (self.pin, self.pin_scope, self.pin_op)))
        chosen = replace(from_files, pins=from_files.pins.merged(own)).changed(
            backend=self.backend,
            backend_options=parse_backend_options(self.backend_option),
            scheduler=self.scheduler,
            fines=(self.fine, self.chain_fine),
            executor=self.executor,
            sequences=self.sequences,
            max_sequence_nodes=self.max_sequence_nodes,
            planner=self.planner,
        )
        return chosen.or_backend(default_backend(self.model))

    @property
    def preferred(self) -> list[str]:
        """The backends that come before the fallbacks."""
        return list(self.lowering.backend or [target.name for target in self.lowering.targets])

    @property
    def backend_order(self) -> list[str]:
        return list(dict.fromkeys([*self.preferred, *FALLBACKS]))

    @property
    def lowering_choices(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*LOWERING_FIELDS, "files_revision")}

    @cached_property
    def options(self) -> Options:
        """A pipeline's sources are the workspace's to add."""
        epochs = parse_count(self.epochs, "The number of epochs") if self.epochs else None
        return Options(
            signature=self.signature or None,
            fetch=self.fetch,
            feed=self.feed,
            targets=self.target,
            dims=parse_dims(self.dim),
            shapes=parse_shapes(self.shape),
            optimizer=self.optimizer or None,
            plugins=plugins_of(self.plugins, self.model),
            disable=sorted(self.off),
            max_fold_bytes=self.max_fold_bytes,
            mapping=_read_mapping(self.mapping, self.files_revision),
            for_tensorflow=self.for_tensorflow,
            data=DataOptions(epochs, parse_counts(self.count), None, self.stand_ins),
            lowering=self.lowering,
        )

    @property
    def rows_key(self) -> tuple[object, ...]:
        """All that decides which rows a pipeline gives."""
        data = (self.epochs, self.count, self.sources, self.source, self.stand_ins, self.files_revision)
        return self.file, data, self.off, self.seed, self.max_rows, self.max_steps

    @property
    def fed(self) -> str:
        return self.fed_model or default_fed_model(self.model)

    def without(self, *names: str) -> "View":
        return replace(self, **{name: getattr(View, name) for name in names})

    @property
    def file(self) -> tuple[str, ...]:
        """All that decides which model is read."""
        return self.model, self.revision, self.checkpoint, self.tags

    def to_query(self, for_url: bool = False) -> str:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        kept = {
            name: x for name, x in given.items() if x != getattr(View, name) and not (for_url and name in _NOT_IN_URL)
        }
        plain = {name: int(value) if isinstance(value, bool) else value for name, value in kept.items()}
        return urlencode(plain, doseq=True, safe="/:,", errors="surrogateescape")

    @staticmethod
    def from_query(query: str, is_url: bool = False) -> "View":
        """Parameters that are unknown or malformed are ignored."""
        given = parse_qs(query.removeprefix("?"), errors="surrogateescape")
        if given.get("v", [str(URL_VERSION)]) != [str(URL_VERSION)]:
            raise BadInput("This link was made by a newer passlens.")
        view = View()
        for name in (field.name for field in fields(View)):
            if name in given and not (is_url and name in _NOT_IN_URL):
                with suppress(ValueError):
                    view = view.with_text(name, *given[name])
        return view

    def with_text(self, name: str, *texts: str) -> "View":
        """With one field set from text. Raises ValueError if a number is malformed or negative."""
        kind = type(getattr(View, name))
        value: Any = texts if kind is tuple else texts[-1] if kind is str else int(texts[-1])
        if isinstance(value, int) and value < 0:
            raise ValueError(value)
        return replace(self, **{name: kind(value)})


@lru_cache(maxsize=64)
def _read_files(targets: tuple[str, ...], pins: str, times: str, revision: str) -> Lowering:
    """Once for each revision, so that a file that is being edited cannot break a tab that uses it."""
    lowering = Lowering().changed(target_files=targets, times=times or None)
    return lowering.changed(pins=pins) if pins else lowering


@lru_cache(maxsize=64)
def _read_mapping(files: tuple[str, ...], revision: str) -> OpMapping:
    return OpMapping.read(files)
