"""Actions that change how the model is compiled, and that run it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from compiler.errors import BadInput
from compiler.ir.entry import Source
from viz.page.actions.keys import toggled
from viz.page.sight import Sight, id_in
from viz.page.view import View


def switch_pass(sight: Sight, stage: str) -> View:
    return _recompiled(sight, replace(sight.view, off=toggled(sight.view.off, stage)))


def configure(sight: Sight, form: Mapping[str, str]) -> View:
    return replace(keep_form(sight, form), tab="run")


def keep_form(sight: Sight, form: Mapping[str, str]) -> View:
    """From the Run panel's form. Its fields are those of the view, and `dim:NAME` and `shape:NAME`."""
    view = sight.view
    for name in form.keys() & {"fetch", "feed", "target", "init", "backend_option"}:
        view = view.with_text(name, *filter(None, map(str.strip, form[name].splitlines())))
    for name in form.keys() & {"inputs", "expect"}:
        view = view.with_text(name, form[name].strip().strip("\"'"))
    for name, least in (("seed", 0), ("runs", 1)):
        text = form.get(name, str(getattr(view, name))).strip() or str(least)
        if not text.isdecimal() or not least <= int(text[:20]) < 2**63:
            raise BadInput(f"{name.capitalize()} must be a whole number from {least}, but got {text!r}.")
        view = view.with_text(name, text)
    if (view.fetch, view.feed, view.target) != (sight.view.fetch, sight.view.feed, sight.view.target):
        view = replace(view, dim=(), shape=())  # another entry point may have other inputs
    elif "seed" in form:
        for kind in ("dim", "shape"):
            given = {name.partition(":")[2]: text.strip() for name, text in form.items() if name.startswith(f"{kind}:")}
            view = view.with_text(kind, *(f"{name}={text}" for name, text in given.items() if text))
    check_options(view, sight.source)
    return _recompiled(sight, view)


def run(sight: Sight, token: str, form: Mapping[str, str]) -> View:
    if sight.running and not sight.running.done.is_set():
        sight.running.cancel.set()
        return sight.view
    # The Variables tab shows what a run did too, so it stays.
    return replace(keep_form(sight, form), run=token, tab="variables" if sight.view.tab == "variables" else "run")


def _recompiled(sight: Sight, view: View) -> View:
    """Only the file's own ids mean the same in another compilation."""
    if view.options == sight.view.options:
        return view

    def lasting(keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(key for key in keys if (id_in(key, key[:1]) or 0) < sight.source.graph.next_id or key[0] == "s")

    return replace(view, rewrite=0, select=lasting(view.select), focus=lasting(view.focus))


def choose_signature(sight: Sight, value: str) -> View:
    """The variables keep their values: all entry points share them."""
    return _recompiled(sight, replace(sight.view, signature=value, fetch=(), feed=(), target=(), dim=(), shape=()))


def add_init(sight: Sight, value: str) -> View:
    """One node on each line."""
    view = sight.view.with_text("init", *sight.view.init, *value.splitlines())
    check_options(view, sight.source)
    return replace(view, run="", rewrite=0)


def reset_variables(sight: Sight) -> View:
    if sight.running and not sight.running.done.is_set():
        raise BadInput("Stop the run first.")
    sight.compilation.variables.reset()
    return replace(sight.view, run="", rewrite=0)


def check_options(view: View, source: Source) -> None:
    """Raises BadInput for a name that the model does not have."""
    view.options.settings(view.options.chosen(source))
    for step in view.init:
        if step not in source.signatures:
            source.find_node(step)


def edit_entry(sight: Sight) -> View:
    return replace(sight.view, tab="run", aim="entry")
