"""Opens the page on a model, with the first settings that the caller gives."""

import webbrowser
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from compiler import worker
from compiler.compilation.options import Options
from compiler.data.sources import GivenSources, as_sources
from compiler.errors import BadInput
from compiler.ir.entry import Format
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.lowering.exec_time import ExecTime
from compiler.lowering.options import TIMES_FILE, Lowering, LoweringArguments
from compiler.model import Loadable, Model, load
from compiler.plugins.loading import Given, load_plugins
from sample_models import PREFIX
from viz.drawing.layout import ENGINE
from viz.page.pipeline.choices import check_counts
from viz.page.plugins import hold, plugins_of
from viz.page.server import LOOPBACK, Server
from viz.page.view import PIPELINE_FIELDS, View

if TYPE_CHECKING:
    from viz.page.workspace import Workspace

# The passes wait this long, at most, for a browser to get its first drawing.
_BROWSER_SECONDS = 5


def ui(
    model: Loadable | Model | None = None,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    block: bool = True,
    checkpoint: str | PathLike[str] | None = None,
    tags: Sequence[str] = (),
    init: Sequence[str] = (),
    inputs: str | PathLike[str] | None = None,
    expect: str | PathLike[str] | None = None,
    mapping: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    seed: int = 0,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
    epochs: int | None = None,
    counts: Mapping[str, int] | None = None,
    sources: GivenSources | None = None,
    stand_ins: bool = False,
    feeds: str | PathLike[str] | Model | None = None,
    columns: Mapping[str, str] | None = None,
    plugins: Given | Sequence[Given] = (),
    **arguments: Any,
) -> Server:
    """Open the page on a path, a sample such as "sample:cnn", or on whatever `load` takes or gives.

    It serves until Ctrl+C, or with `block=False` returns at once. The other arguments are the page's first settings,
    as in `load`, `Model.compile`, and a compilation's `initialize` and `run`. `feeds` is a model for a pipeline to
    feed, and `columns` is as in `run_on`. On another `host` than loopback, the address has a token that admits.
    """
    given: Any = {name: arguments.pop(name) for name in LoweringArguments.__annotations__ if name in arguments}
    given = {name: value for name, value in given.items() if value is not None}
    loaded = load_plugins(plugins, model.plugins if isinstance(model, Model) else ())
    held = hold(loaded, plugins)
    of_sample = model if isinstance(model, str) else ""
    options, lowering = Options(plugins=plugins_of(held, of_sample), **arguments), Lowering().changed(**given)
    if options.max_rewrites is not None:
        raise BadInput("The page steps through every rewrite, so it takes no max_rewrites.")
    start = View(
        checkpoint=str(checkpoint or ""),
        tags=tags if isinstance(tags, str) else ",".join(tags),
        signature=options.signature or "",
        init=(init,) if isinstance(init, str) else tuple(init),
        fetch=tuple(options.fetch),
        feed=tuple(options.feed),
        target=tuple(options.targets),
        dim=tuple(f"{name}={'?' if size is None else size}" for name, size in options.dims.items()),
        shape=tuple(f"{name}={','.join(map(str, shape))}" for name, shape in options.shapes.items()),
        optimizer=options.optimizer or "",
        plugins=held,
        off=tuple(options.disable),
        max_fold_bytes=options.max_fold_bytes,
        mapping=_absolute_all(mapping),
        for_tensorflow=options.for_tensorflow,
        seed=seed,
        max_iterations=max_iterations,
        inputs=_absolute(inputs),
        expect=_absolute(expect),
        epochs="" if epochs is None else str(epochs),
        count=tuple(f"{name}={count}" for name, count in (counts or {}).items()),
        stand_ins=stand_ins,
        column=tuple(f"{column}={name}" for column, name in (columns or {}).items()),
        **_lowering_fields(lowering, given),
    )
    if isinstance(feeds, str | PathLike):
        start = replace(start, fed_model=str(feeds) if str(feeds).startswith(PREFIX) else _absolute(feeds))
    opened = model if isinstance(model, str | PathLike | Model | None) else load(model)
    workspace = _workspace(opened, start, lowering, sources, feeds if isinstance(feeds, Model) else None)
    try:
        server = Server(workspace, host, port)
    except BaseException:
        workspace.close()
        raise
    print(f"passlens is at {server.url}" + " (Ctrl+C ends it)" * block, flush=True)
    if browser:
        Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
    if block:
        server.wait()
    return server


def _workspace(
    model: str | PathLike[str] | Model | None,
    start: View,
    lowering: Lowering,
    sources: GivenSources | None,
    feeds: Model | None,
) -> "Workspace":
    """With the model open, and its settings checked."""
    worker.start_ahead(ENGINE)
    # These import Dash, which `import passlens` need not wait for.
    from viz.page.actions.choosing import with_pins
    from viz.page.actions.configuring import check_backends, check_options
    from viz.page.actions.opening import open_model
    from viz.page.workspace import Workspace

    workspace = Workspace()
    start = with_pins(workspace, start, lowering.pins)
    if lowering.times is not None and not start.times:  # they came as an object
        start = replace(start, times=str(workspace.new_folder() / TIMES_FILE))
        lowering.times.save(start.times)
    if sources is not None:
        is_file = isinstance(sources, str | PathLike)
        named = _absolute(str(sources)) if is_file else workspace.hand_over_sources(as_sources(sources))
        start = replace(start, sources=named)
    if feeds is not None:
        start = replace(start, fed_model=workspace.hand_over(feeds))
    start = workspace.with_files_revision(start)
    if isinstance(model, Model):
        start = replace(start, model=workspace.hand_over(model))
    elif model is not None:
        opened = open_model(workspace, start, str(model), start.checkpoint)
        start = replace(start, model=opened.model, revision=opened.revision, checkpoint=opened.checkpoint)
    elif start.optimizer:
        raise BadInput("An optimizer needs a model. Name one, or choose both in the page.")
    check_backends(start)
    source = workspace.model(start).source if start.model else None
    if (source is None or source.format is not Format.PIPELINE) and start != start.without(*PIPELINE_FIELDS):
        raise BadInput("Epochs, counts, sources, stand-ins and a model to feed are only for a dataset pipeline.")
    if start.fed_model:
        workspace.fed_compilation(start)
    if source is not None:
        check_options(start, source)
        check_counts(source.graph, start.count)
        workspace.traffic.expect(_BROWSER_SECONDS)
        workspace.compiling(start)
    workspace.start = start
    return workspace


def _lowering_fields(lowering: Lowering, given: LoweringArguments) -> dict[str, Any]:
    """A view names the files, where a Lowering holds what they said."""
    files, times = given.get("target_files") or (), given.get("times")
    return {
        "target_file": _absolute_all(files),
        "backend": ",".join(lowering.backend),
        "backend_option": tuple(f"{name}={value}" for name, value in lowering.backend_options.items()),
        "times": "" if isinstance(times, ExecTime) else _absolute(times),
        "fine": lowering.fines[0],
        "chain_fine": lowering.fines[1],
        "max_sequence_nodes": lowering.max_sequence_nodes,
        **{name: getattr(lowering, name).value for name in ("scheduler", "executor", "sequences", "planner")},
    }


def _absolute_all(files: str | PathLike[str] | Sequence[str | PathLike[str]]) -> tuple[str, ...]:
    return tuple(map(_absolute, [files] if isinstance(files, str | PathLike) else files))


def _absolute(path: str | PathLike[str] | None) -> str:
    return str(Path(path).expanduser().absolute()) if path else ""
