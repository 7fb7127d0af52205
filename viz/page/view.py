"""All that one browser tab has chosen. It travels as a query string, so the URL can restore it."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any
from urllib.parse import parse_qs, urlencode

from compiler.compilation.options import Options
from compiler.errors import BadInput
from compiler.ir.node import MAIN
from viz.assignments import parse_dims, parse_shapes

# People bookmark URLs. Version 1 is the one that names no version.
URL_VERSION = 1
# These mean something only to the server that is running now.
_NOT_IN_URL = ("revision", "run", "aim", "notice", "rows", "owner")


@dataclass(frozen=True)
class View:
    # A path, `sample:NAME`, or `python:NAME` for a model that a script handed over.
    model: str = ""
    # Tells apart the states of a file that changes while a tab has it open.
    revision: str = ""
    checkpoint: str = ""
    tags: str = ""
    # Whose variables these are: each browser tab has its own.
    owner: str = ""

    signature: str = ""
    init: tuple[str, ...] = ()
    fetch: tuple[str, ...] = ()
    feed: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    dim: tuple[str, ...] = ()
    shape: tuple[str, ...] = ()
    off: tuple[str, ...] = ()
    max_fold_bytes: int = Options.max_fold_bytes

    stage: str = "file"
    # From 1. With 0, the whole stage is shown.
    rewrite: int = 0
    # Whether the stage list shows the stage's rewrites, and which page of them if not that of `rewrite`.
    steps: bool = False
    page: int = 0

    body: int = MAIN
    # Keys of boxes: see `Box.key`.
    select: tuple[str, ...] = ()
    variable: str = ""
    variable_filter: str = ""
    # The user's departures from the default folding, oldest first.
    open: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()
    # Only the nodes within `radius` edges of these are drawn.
    focus: tuple[str, ...] = ()
    radius: int = 2
    removed: bool = True
    constants: bool = False
    colour: str = "family"
    tab: str = "stage"
    # How many rows of each list the tab shows.
    rows: int = 30
    # What the canvas should scroll to, once: "selection", "change" or a scope's key.
    aim: str = ""
    notice: str = ""

    backend: str = "onnxruntime"
    backend_option: tuple[str, ...] = ()
    seed: int = 0
    runs: int = 1
    inputs: str = ""
    expect: str = ""
    run: str = ""
    output: str = ""

    @property
    def options(self) -> Options:
        return Options(
            signature=self.signature or None,
            fetch=self.fetch,
            feed=self.feed,
            targets=self.target,
            dims=parse_dims(self.dim),
            shapes=parse_shapes(self.shape),
            disable=sorted(self.off),
            max_fold_bytes=self.max_fold_bytes,
        )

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
