"""What each click and key does to the view. A failed action leaves the view as it was, with a notice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compiler.errors import BadInput, PasslensError
from compiler.ir.entry import Source
from sample_models import PREFIX
from viz.drawing.parts import enclosing_bodies
from viz.drawing.scopes import open_within
from viz.page.jobs import report_bug
from viz.page.sight import MAX_BOXES, Sight, id_in
from viz.page.view import View
from viz.page.workspace import Workspace

_PLAIN_FIELDS = ("tab", "colour", "removed", "constants", "backend", "output", "page", "radius", "steps")
# A shape may be that of a feed, so it comes later.
_OPTION_LISTS = ("fetch", "feed", "target", "dim", "shape", "off")


def apply(workspace: Workspace, view: View, action: Mapping[str, Any]) -> View:
    """`action` has a `kind`, which names a function of this module, and that function's arguments."""
    view = replace(view, aim="", notice="")
    arguments = {name: value for name, value in action.items() if name != "kind"}
    try:
        if action["kind"] in _OPENING:
            changed = _OPENING[action["kind"]](workspace, view, **arguments)
        else:
            changed = _ACTIONS[action["kind"]](Sight(workspace, view), **arguments) if view.model else view
        if changed.model:
            Sight(workspace, changed)  # refuses a file, stage or option that cannot be shown
        if changed.run != view.run:
            workspace.stop_run(view)
            if changed.run:
                workspace.start_run(changed)
        if any(getattr(changed, name) != getattr(view, name) for name in ("stage", "rewrite", "select")):
            changed = replace(changed, rows=View.rows)
        return changed
    except PasslensError as error:
        return replace(view, notice=str(error))
    except Exception as error:
        return replace(view, notice=report_bug(error))


def restore(workspace: Workspace, view: View, value: str) -> View:
    """From the URL's query. What does not fit the model is left out, with a notice."""
    wanted = View.from_query(value, is_url=True) if value.strip("?") else workspace.start
    model = wanted.model or workspace.start.model
    wanted = replace(wanted, model=model, revision=workspace.revision(model))
    if not model:
        return wanted
    if (wanted.model, wanted.revision) == (view.model, view.revision):  # the browser's Back button
        wanted = replace(wanted, run=view.run)
    wanted, problems = _with_valid_options(wanted, workspace.model(wanted).source)
    compiling = workspace.compiling(wanted)
    try:
        index = compiling.compilation.progress.index_of(wanted.stage)
    except BadInput as error:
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


def _with_valid_options(wanted: View, source: Source) -> tuple[View, list[str]]:
    view, problems = wanted, []
    for name in _OPTION_LISTS:
        view = view.with_text(name)
    for name in _OPTION_LISTS:
        for text in getattr(wanted, name):
            tried = view.with_text(name, *getattr(view, name), text)
            try:
                tried.options.settings(source)
            except BadInput as error:
                problems.append(f"The link's {name}={text} was left out. {error}")
            else:
                view = tried
    return view, problems


def open_model(workspace: Workspace, view: View, value: str) -> View:
    # File managers put quotes around a path that is copied.
    reference = value.strip().strip("\"'")
    if not reference:
        raise BadInput("Give the path of a model file.")
    if not reference.startswith(PREFIX):
        reference = str(Path(reference).expanduser().absolute())
    kept = {name: getattr(view, name) for name in ("backend", "backend_option", "removed", "constants")}
    return View(model=reference, revision=workspace.revision(reference), **kept)


def open_uploaded(workspace: Workspace, view: View, value: Sequence[str]) -> View:
    """The first of the files that is a model. The others may be its external data."""
    problems = []
    for path in sorted(value, key=lambda path: Path(path).suffix.lower() not in (".onnx", ".pb", ".pbtxt")):
        opened = open_model(workspace, view, path)
        try:
            workspace.model(opened)
        except PasslensError as error:
            problems.append(error)
        else:
            return opened
    raise problems[0] if problems else BadInput("No file was uploaded.")


def set_field(sight: Sight, field: str, value: str) -> View:
    if field not in _PLAIN_FIELDS:
        raise ValueError(f"{field!r} is no plain field")
    return sight.view.with_text(field, value)


def show_more(sight: Sight) -> View:
    return replace(sight.view, rows=sight.view.rows * 4)


def go_to(sight: Sight, stage: str | int, rewrite: str | int = 0) -> View:
    progress = sight.compilation.progress
    reached = sight.compiling.stage(progress.index_of(stage))
    if reached.index < progress.index_of(stage) and progress.failure:
        raise progress.failure
    view = replace(sight.view, stage=reached.name, rewrite=int(rewrite), page=0)
    if not view.rewrite:
        return view
    tab = "stage" if view.tab == "node" and not view.select else view.tab
    there = sight.moved_to(replace(view, steps=True, aim="change", tab=tab))
    if not there.changed:
        return there.view
    focus = _changed_keys(there) if view.focus else ()
    there = there.moved_to(replace(there.view, body=there.changed[0].parent, focus=focus))
    return _with_open(there.view, (), but_not_closed=there.scopes_around(there.changed))


def list_steps(sight: Sight, stage: str) -> View:
    """Open a stage into its rewrites, or close it."""
    if stage == sight.view.stage:
        return replace(sight.view, steps=not sight.view.steps)
    return replace(go_to(sight, stage), steps=True)


def step_stage(sight: Sight, value: str) -> View:
    index = sight.stage.index + int(value)
    return go_to(sight, index) if 0 <= index < len(sight.compilation.stage_names) else sight.view


def step_rewrite(sight: Sight, value: str) -> View:
    """From a whole stage, the first step goes into it. Idle stages are passed over."""
    direction, stage = int(value), sight.stage
    number = sight.rewrite + direction if sight.rewrite or direction > 0 else len(stage.rewrites)
    while not 1 <= number <= len(stage.rewrites):
        index = stage.index + direction
        if index <= 0:
            return go_to(sight, 0)
        if index >= len(sight.compilation.stage_names) or (stage := sight.compiling.stage(index)).index < index:
            return sight.view
        number = 1 if direction > 0 else len(stage.rewrites)
    return go_to(sight, stage.index, number)


def switch_pass(sight: Sight, stage: str) -> View:
    return _recompiled(sight, replace(sight.view, off=_toggled(sight.view.off, stage)))


def select(sight: Sight, value: str, add: bool = False) -> View:
    """A box that is on screen."""
    keys = _toggled(sight.view.select, value) if add else (value,) if value else ()
    view = replace(
        sight.view, select=keys, tab="node" if keys else "stage" if sight.view.tab == "node" else sight.view.tab
    )
    # A scope that was open only to show a rewrite now stays open.
    return _with_open(view, sight.scopes_around(sight.moved_to(view).selected))


def reveal(sight: Sight, value: str, stage: str | None = None) -> View:
    """Select a node or value wherever it is, and bring it into view."""
    there = sight if stage is None else sight.moved_to(go_to(sight, stage))
    graph, value_id = there.moment.after, id_in(value, "v")
    node = there.counterpart(value)
    if value_id is not None:
        node = graph.producer(value_id) or next(iter(graph.users(value_id)), None)
    view = replace(there.view, select=(value,), tab="node", aim="selection")
    if node is None:
        return view
    in_focus = node.id in (there.subject.only or ())
    focus = view.focus if in_focus or not view.focus else (f"n{node.id}",)
    there = there.moved_to(replace(view, body=node.parent, focus=focus))
    return _with_open(there.view, there.scopes_around([node]))


def toggle_scope(sight: Sight, value: str) -> View:
    view = replace(sight.view, aim=value)
    if value not in sight.folding[0]:
        return _with_open(view, [value])
    return replace(view, open=_without(view.open, [value]), closed=(*view.closed, value))


def fold_all(sight: Sight) -> View:
    return replace(sight.view, open=(), closed=tuple(_without(sorted(sight.folding[0]), open_within(sight.tree, 0, 4))))


def unfold_all(sight: Sight) -> View:
    return replace(sight.view, open=tuple(sorted(open_within(sight.tree, MAX_BOXES))), closed=())


def enter(sight: Sight, value: str) -> View:
    """A body by its id, or the first body of a node by its key."""
    node = sight.counterpart(value)
    bodies = list(node.bodies.values()) if node else [int(value)] if value.isdecimal() else []
    if not bodies or bodies[0] not in sight.moment.after.bodies:
        return sight.view
    return replace(sight.view, body=bodies[0], focus=())


def leave(sight: Sight) -> View:
    """One step out: of the focus, the selection, or the nested graph."""
    view, graph = sight.view, sight.moment.after
    if view.focus:
        return replace(view, focus=(), aim="selection")
    if any(node.parent == sight.body for node in sight.selected) or (view.select and not sight.selected):
        return select(sight, "")
    if owners := graph.callers(sight.body):
        return reveal(sight, f"n{owners[0].id}")
    return replace(view, body=enclosing_bodies(graph, sight.body)[0])


def focus(sight: Sight) -> View:
    """On the selection, or on the current rewrite. If that is the focus already, it ends."""
    view = sight.view
    keys = view.select if sight.nodes_of(view.select) else _changed_keys(sight)
    if view.focus and keys in ((), view.focus):
        return replace(view, focus=(), aim="selection")
    if not keys:
        raise BadInput("Select a node first, to focus on its neighbourhood.")
    return replace(view, focus=keys, aim="selection")


def configure(sight: Sight, form: Mapping[str, str]) -> View:
    return replace(keep_form(sight, form), tab="run")


def keep_form(sight: Sight, form: Mapping[str, str]) -> View:
    """From the Run panel's form. Its fields are those of the view, and `dim:NAME` and `shape:NAME`."""
    view = sight.view
    for name in form.keys() & {"fetch", "feed", "target", "backend_option"}:
        view = view.with_text(name, *filter(None, map(str.strip, form[name].splitlines())))
    for name in form.keys() & {"inputs", "expect"}:
        view = view.with_text(name, form[name].strip().strip("\"'"))
    try:
        view = view.with_text("seed", form.get("seed", str(view.seed)).strip() or "0")
    except ValueError:
        raise BadInput(f"The seed is a whole number from 0, but got {form['seed']!r}.") from None
    if (view.fetch, view.feed, view.target) != (sight.view.fetch, sight.view.feed, sight.view.target):
        view = replace(view, dim=(), shape=())  # another entry point may have other inputs
    elif "seed" in form:
        for kind in ("dim", "shape"):
            given = {name.partition(":")[2]: text.strip() for name, text in form.items() if name.startswith(f"{kind}:")}
            view = view.with_text(kind, *(f"{name}={text}" for name, text in given.items() if text))
    return _recompiled(sight, view)


def run(sight: Sight, token: str, form: Mapping[str, str]) -> View:
    if sight.running and not sight.running.done.is_set():
        sight.running.cancel.set()
        return sight.view
    return replace(configure(sight, form), run=token)


def _recompiled(sight: Sight, view: View) -> View:
    """Only the file's own ids mean the same in another compilation."""
    if view.options == sight.view.options:
        return view

    def lasting(keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(key for key in keys if (id_in(key, key[:1]) or 0) < sight.source.graph.next_id or key[0] == "s")

    return replace(view, rewrite=0, select=lasting(view.select), focus=lasting(view.focus))


def _changed_keys(sight: Sight) -> tuple[str, ...]:
    return tuple(f"n{node.id}" for node in sight.changed)


def _with_open(view: View, keys: Sequence[str], but_not_closed: Sequence[str] = ()) -> View:
    closed = _without(view.closed, [*keys, *but_not_closed])
    return replace(view, open=(*_without(view.open, keys), *keys), closed=closed)


def _without(keys: Sequence[str], unwanted: Sequence[str] | set[str]) -> tuple[str, ...]:
    return tuple(key for key in keys if key not in unwanted)


def _toggled(keys: Sequence[str], key: str) -> tuple[str, ...]:
    return _without(keys, [key]) if key in keys else (*keys, key)


def _by_name(*functions: Callable[..., View]) -> dict[str, Callable[..., View]]:
    return {function.__name__: function for function in functions}


_OPENING = _by_name(restore, open_model, open_uploaded)
_ACTIONS = _by_name(set_field, go_to, list_steps, step_stage, step_rewrite, switch_pass, select, reveal, toggle_scope)
_ACTIONS |= _by_name(fold_all, unfold_all, enter, leave, focus, show_more, keep_form, configure, run)
