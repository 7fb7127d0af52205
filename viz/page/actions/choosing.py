"""Actions that change how the model is lowered: backends, pins, targets, and the scheduler with its times."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from compiler.backends.registry import FALLBACKS, TENSORFLOW
from compiler.backends.target import read_target
from compiler.compilation.switches import FILE_STAGE
from compiler.errors import BadInput, PasslensError
from compiler.ir.types import as_tensor
from compiler.lowering.options import Grouping
from compiler.lowering.pins import Pins, read_pins
from compiler.runtime.arrays import read_arrays
from compiler.runtime.generate import default_sizes
from viz.page.actions.configuring import check_backends, keep_form, recompiled, run
from viz.page.actions.keys import absolute, without
from viz.page.actions.looking import reveal
from viz.page.actions.stepping import go_to_split
from viz.page.sight import Sight
from viz.page.view import View
from viz.page.workspace import Workspace

_CHOICES = ("backend", "executor", "scheduler", "sequences", "planner")
_NUMBERS = {"max_sequence_nodes": "The most nodes of a sequence", "fine": "A fine", "chain_fine": "A fine"}
# More would make the URL too long for a request.
_MOST_PINS_IN_URL = 50


def _chosen(sight: Sight, view: View) -> View:
    view = sight.workspace.with_files_revision(view)
    check_backends(view)
    return recompiled(sight, view)


def choose(sight: Sight, field: str, value: str) -> View:
    if field not in _CHOICES:
        raise ValueError(f"{field!r} is no choice of lowering")
    view = sight.view.with_text(field, value)
    if view.time_file and not view.times and not Path(view.time_file).exists():
        raise BadInput("The scheduler needs measured times. Press Profile, or give a time file.")
    return _chosen(sight, view)


def choose_form(sight: Sight, fields: Mapping[str, str]) -> View:
    """From the fields of the Lowering tab. An empty number means its default."""
    view = sight.view
    for name in fields.keys() & _NUMBERS.keys():
        text = fields[name].strip() or str(getattr(View, name))
        if not text.isdecimal() or len(text) > 9:
            raise BadInput(f"{_NUMBERS[name]} must be a whole number from 0 to 999,999,999, but got {text!r}.")
        view = view.with_text(name, text)
    if "times" in fields:
        view = replace(view, times=absolute(fields["times"]))
    return _chosen(sight, view)


def move_backend(sight: Sight, value: str, field: str) -> View:
    """To the place `field` in the order of preference, from 0."""
    order = list(without(sight.view.backend_order, [value]))
    order.insert(int(field), value)
    # The fallbacks at the end go without saying, unless the user named them: the scheduler weighs only those named.
    named = {value, *sight.view.preferred}
    last = max(place for place, name in enumerate(order) if name in named)
    return choose(sight, "backend", ",".join(order[: last + 1]))


def drop_backend(sight: Sight, value: str) -> View:
    """With no backend named, the open targets would be chosen."""
    rest = without(sight.view.preferred, [value]) or (FALLBACKS if sight.view.target_file else ())
    return choose(sight, "backend", ",".join(rest))


def close_target(sight: Sight, value: str) -> View:
    """By its name. Its place in the order, its options and its pins go with it."""
    view, lowering = sight.view, sight.view.lowering
    files = [file for file, target in zip(view.target_file, lowering.targets, strict=True) if target.name != value]
    kept = {kind: {name: x for name, x in pins.items() if x != value} for kind, pins in vars(lowering.pins).items()}
    view = replace(
        view,
        target_file=tuple(files),
        backend=",".join(without(lowering.backend, [value])),
        backend_option=tuple(text for text in view.backend_option if not text.startswith(f"{value}.")),
    )
    return _chosen(sight, with_pins(sight.workspace, view, Pins(**kept)))


def with_pins(workspace: Workspace, view: View, pins: Pins) -> View:
    if len(pins.all) > _MOST_PINS_IN_URL:
        path = workspace.new_folder() / "pins.json"
        path.write_text(pins.to_json(), encoding="utf-8")
        return replace(view, pins=str(path), pin=(), pin_scope=(), pin_op=())
    nodes, scopes, ops = (tuple(f"{name}={x}" for name, x in kind.items()) for kind in vars(pins).values())
    return replace(view, pins="", pin=nodes, pin_scope=scopes, pin_op=ops)


def pin(sight: Sight, field: str, name: str, value: str) -> View:
    """`field` is a field of `Pins`, and `value` a backend. With no backend, the pin is removed."""
    pins = sight.view.lowering.pins
    changed = {key: x for key, x in {**getattr(pins, field), name: value}.items() if x}
    return _repinned(sight, replace(pins, **{field: changed}))


def unpin_all(sight: Sight) -> View:
    return _repinned(sight, Pins())


def _repinned(sight: Sight, pins: Pins) -> View:
    """At a stage that shows the new split, with the selected node in view."""
    view = _at_split(sight.moved_to(_chosen(sight, with_pins(sight.workspace, sight.view, pins))))
    there = sight.moved_to(view)
    if len(view.select) == 1 and there.selected:
        return replace(reveal(there, f"n{there.selected[0].id}"), tab=view.tab)
    return view


def _at_split(sight: Sight) -> View:
    has_permutes = sight.stage_index >= sight.compilation.progress.index_of("insert_permutes")
    return sight.view if has_permutes else go_to_split(sight)


def open_choices(sight: Sight, field: str, value: str) -> View:
    """A target, pins or time file, by its path. A target becomes the first backend."""
    view, path = replace(sight.view, tab="lowering"), absolute(value)
    if not path:
        raise BadInput("Give the path of a file.")
    if field == "pins":
        return _repinned(sight.moved_to(view), read_pins(Path(path)))
    if field == "times":
        return _chosen(sight, replace(view, times=path))
    name = read_target(Path(path)).name
    others = [file for file, x in zip(view.target_file, view.lowering.targets, strict=True) if x.name != name]
    order = ",".join([name, *without(view.preferred, [name])])
    return _at_split(sight.moved_to(_chosen(sight, replace(view, target_file=(*others, path), backend=order))))


def run_split(sight: Sight, token: str, form: Mapping[str, str], value: str = "") -> View:
    """Run the split that the lowering stages show, or with the value "node", one that times every node."""
    sight = _ready_to_run(sight, form)
    if value == Grouping.NODE:
        sight = sight.moved_to(choose(sight, "sequences", value))
    view = replace(sight.view, rewrite=0) if sight.has_final_split else go_to_split(sight)
    return run(sight.moved_to(view), token, {})


def run_file(sight: Sight, token: str, form: Mapping[str, str]) -> View:
    """Run a TensorFlow file's own nodes."""
    view = choose(_ready_to_run(sight, form), "backend", TENSORFLOW)
    return run(sight.moved_to(replace(view, stage=FILE_STAGE, rewrite=0, tab="run")), token, {})


def _ready_to_run(sight: Sight, form: Mapping[str, str]) -> Sight:
    if sight.running and not sight.running.done.is_set():
        raise BadInput("A run is under way. Wait for it, or stop it.")
    return sight.moved_to(keep_form(sight, form))


def bind_sizes(sight: Sight) -> View:
    """Gives each open dimension the size that it had in the last run, or else the size that would be made up."""
    graph, view = sight.last_stage.graph, sight.view
    sizes = default_sizes(graph)
    given = sight.result.inputs if sight.result else read_arrays(Path(view.inputs).expanduser()) if view.inputs else {}
    for value in graph.main.inputs:
        dims, shape = as_tensor(graph.type_of(value)).shape or (), getattr(given.get(graph.names[value]), "shape", ())
        sizes |= {dim: size for dim, size in zip(dims, shape, strict=False) if isinstance(dim, str)}
    return recompiled(sight, replace(view, dim=(*view.dim, *(f"{name}={size}" for name, size in sizes.items()))))


def profile(sight: Sight, token: str) -> View:
    """The one under way goes on."""
    return sight.view if sight.profiling and not sight.profiling.done.is_set() else replace(sight.view, profile=token)


def stop_profile(sight: Sight) -> View:
    return replace(sight.view, profile="")


def take_profile(sight: Sight) -> View:
    """The browser sends it when profiling has ended. The view then takes the new times."""
    profiling = sight.profiling
    if profiling is None or not profiling.done.is_set():
        return sight.view
    view = stop_profile(sight)
    if profiling.error:
        return replace(view, notice=f"Profiling has failed. {profiling.error}")
    try:
        return _chosen(sight, replace(view, times=str(profiling.path)))
    except PasslensError as error:  # a failed action would leave the view as it was, and so be sent again
        return replace(view, notice=str(error))
