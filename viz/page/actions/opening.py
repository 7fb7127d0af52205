"""Actions that choose the model. They are the only ones that work without one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compiler.compilation.applicable import need_model
from compiler.data.sources import is_sources_file
from compiler.errors import BadInput, PasslensError
from compiler.ir.entry import Format, Source
from sample_models import PREFIX, SAMPLES
from viz.page.actions.configuring import check_backends, check_options, check_settings
from viz.page.actions.keys import absolute
from viz.page.actions.piping import open_sources
from viz.page.debugging.breakpoints import breakpoints_in
from viz.page.panes.pairing import STEP_BEFORE, second_view
from viz.page.pipeline.choices import check_counts
from viz.page.plugins import reloaded
from viz.page.sight import Sight
from viz.page.tour import stop_of
from viz.page.view import LOWERING_FIELDS, PIPELINE_FIELDS, View
from viz.page.workspace import Workspace

# Names depend on the signature, and a shape may be that of a feed, so the order matters.
_ENTRY_FIELDS = ("signature", "fetch", "feed", "target", "init", "dim", "shape")
_OPTION_FIELDS = (
    "mapping",
    *_ENTRY_FIELDS,
    "optimizer",
    "off",
    *LOWERING_FIELDS,
    "epochs",
    "count",
    "sources",
    "source",
)
# Pins name the nodes of one model. The other choices serve the next one too.
_OF_ONE_MODEL = ("pins", "pin", "pin_scope")


def restore(workspace: Workspace, view: View, value: str, tab: str = "") -> View:
    """From the URL's query. What does not fit the model is left out, with a notice."""
    problem = ""
    try:
        workspace.start = replace(workspace.start, plugins=reloaded(workspace.start.plugins))
    except BadInput as error:
        problem = f"{error} The page keeps the version that it had."
    restored = _restored(workspace, view, value, tab)
    return replace(restored, notice="\n".join(filter(None, [problem, restored.notice])))


def _restored(workspace: Workspace, view: View, value: str, tab: str) -> View:
    wanted = View.from_query(value, is_url=True) if value.strip("?") else workspace.start
    model = wanted.model or workspace.start.model
    wanted = replace(wanted, model=model, revision=workspace.revision(model), owner=workspace.owner(tab))
    wanted = replace(wanted, plugins=workspace.start.plugins, second_revision=workspace.revision(wanted.second))
    wanted = workspace.with_files_revision(wanted)
    if not model:
        return _with_valid_options(workspace, wanted.without(*PIPELINE_FIELDS), None)
    if wanted.file == view.file:  # the browser's Back button
        wanted = replace(wanted, run=view.run, profile=view.profile, feeding=view.feeding)
        wanted = replace(wanted, debug=view.debug, move=view.move, followed=view.followed)
        wanted = replace(wanted, nan=view.nan, nan_shown=view.nan_shown)
        wanted = replace(wanted, check=view.check, check_shown=view.check_shown, reduction=view.reduction)
        wanted = replace(wanted, reading=view.reading, unit=view.unit, goal=view.goal)
    source = workspace.model(wanted).source
    foreign = _ENTRY_FIELDS if source.format is Format.PIPELINE else PIPELINE_FIELDS
    wanted = _with_valid_options(workspace, wanted.without(*foreign), source)
    problems = [wanted.notice] if wanted.notice else []
    kept = breakpoints_in(wanted.breakpoint)
    problems += [
        f"The link's breakpoint={x} was left out: it is malformed." for x in wanted.breakpoint if x not in kept
    ]
    wanted = replace(wanted, breakpoint=tuple(kept))
    wanted = _with_valid_comparison(workspace, wanted, source, problems)
    compiling = workspace.compiling(wanted)
    if not compiling.is_listed():
        return replace(wanted, listing=True, aim="selection", notice="\n".join(problems))
    try:
        index = compiling.compilation.progress.index_of(wanted.stage)
    except PasslensError as error:
        index = 0
        problems.append(f"The link's stage={wanted.stage} was left out. {error}")
    rewrite = wanted.rewrite and min(wanted.rewrite, len(compiling.stage(index).rewrites))
    return replace(
        wanted,
        stage=compiling.compilation.stage_names[index],
        rewrite=rewrite,
        steps=wanted.steps or bool(rewrite),
        aim="change" if rewrite else "selection",
        notice="\n".join(problems),
    )


def _with_valid_comparison(workspace: Workspace, view: View, source: Source, problems: list[str]) -> View:
    """Adds to `problems` what it leaves out of the other pane and of the Check tab."""
    try:
        check_settings(view)
    except BadInput as error:
        view = view.without("checked", "against", "rtol", "atol")
        problems.append(f"The link's settings of the Check tab were left out. {error}")
    try:
        if view.beside or view.second:
            need_model(source, "have a second pane")
            other = second_view(view) if view.second else view
            compiling = workspace.compiling(other)
            need_model(compiling.compilation.source, "be compared")
            if view.beside and (view.second or view.beside != STEP_BEFORE) and compiling.is_listed():
                compiling.compilation.progress.index_of(view.beside)
    except PasslensError as error:
        view = view.without("beside", "second", "second_revision")
        problems.append(f"The link's other pane was left out. {error}")
    return view


def _with_valid_options(workspace: Workspace, wanted: View, source: Source | None) -> View:
    view, problems = wanted.without(*_OPTION_FIELDS), []
    for name in _OPTION_FIELDS:
        given = getattr(wanted, name)
        is_list = isinstance(given, tuple)
        for text in given if is_list else [str(given)] * (given != getattr(View, name)):
            tried = view.with_text(name, *(getattr(view, name) if is_list else ()), text)
            try:
                check_options(tried, source) if source else check_backends(tried)
                if source and name in PIPELINE_FIELDS:
                    check_counts(source.graph, tried.count)
                    workspace.sources(tried)
            except BadInput as error:
                problems.append(f"The link's {name}={text} was left out. {error}")
            else:
                view = tried
    return replace(view, notice="\n".join(problems))


def open_model(workspace: Workspace, view: View, value: str, checkpoint: str = "", tags: str = "") -> View:
    if not (reference := value if value.startswith(PREFIX) else absolute(value)):
        raise BadInput("Give the path of a model file, or of a SavedModel's folder.")
    lasting = [name for name in view.lowering_choices if name not in _OF_ONE_MODEL or not view.model]
    lasting += ["mapping", "for_tensorflow", "node_def", "removed", "constants", "guarders", "drawer", "owner"]
    lasting += ["plugins", "rtol", "atol"]
    kept = {name: getattr(view, name) for name in lasting}
    opened = View(
        model=reference,
        revision=workspace.revision(reference),
        checkpoint=absolute(checkpoint),
        tags=tags.strip(),
        **kept,
    )
    return workspace.with_files_revision(opened) if view.sources else opened


def tour(workspace: Workspace, view: View, value: str) -> View:
    """With none of the tab's own choices, which could hide what the stop is about."""
    if (stop := stop_of(value)) is None:
        raise BadInput(f"The tour has no stop {value!r}.")
    sample = SAMPLES[stop.sample]
    there = View(model=PREFIX + stop.sample, stage=sample.stage, tab=sample.tab, owner=view.owner, tour=value)
    there = replace(there, plugins=view.plugins, **stop.view)
    nodes = Sight(workspace, there).stage.graph.nodes.values()
    return replace(there, select=tuple(f"n{x.id}" for x in nodes if x.op == stop.op)[:1], aim="selection")


def open_uploaded(workspace: Workspace, view: View, value: Sequence[str]) -> View:
    """The first of the files that is a model. The others may be its external data, or its checkpoint.

    With no model among them, a sources file goes to the pipeline that is open.
    """
    problems = []
    for path in sorted(
        value, key=lambda path: Path(path).suffix.lower() not in (".onnx", ".pb", ".pbtxt", ".zip", ".meta", ".json")
    ):
        opened = open_model(workspace, view, path)
        try:
            workspace.model(opened)
        except PasslensError as error:
            problems.append(error)
        else:
            return opened
    if view.model and (sight := Sight(workspace, view)).is_pipeline:
        for path in value:
            if is_sources_file(Path(path)):
                return replace(open_sources(sight, path), tab="setup")
    raise problems[0] if problems else BadInput("No file was uploaded.")
