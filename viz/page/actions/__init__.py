"""What each click and key does to the view. A failed action leaves the view as it was, with a notice."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from compiler.errors import BadInput
from viz.page.actions import (
    checking,
    choosing,
    configuring,
    debugging,
    feeding,
    looking,
    mapping,
    nan_hunting,
    opening,
    optimizing,
    pairing,
    piping,
    stepping,
    viewing,
    what_if,
)
from viz.page.jobs import message_for
from viz.page.sight import Sight
from viz.page.tensors.lens import Lens
from viz.page.view import View
from viz.page.workspace import Workspace


def _by_name(*functions: Callable[..., View]) -> dict[str, Callable[..., View]]:
    return {function.__name__: function for function in functions}


_OPENING = _by_name(opening.restore, opening.open_model, opening.open_uploaded, opening.tour)
_OF_BOTH = _by_name(
    *(stepping.go_to, stepping.list_steps, stepping.step_stage, stepping.step_rewrite, configuring.switch_pass),
    *(looking.select, looking.reveal, looking.enter, looking.leave, looking.focus, looking.set_field),
    *(looking.show_more, looking.toggle_scope, looking.fold_all, looking.unfold_all, looking.toggle_drawer),
    *(looking.turn_page, looking.walk_to, configuring.stop_run),
)
_OF_PIPELINES = _by_name(
    *(piping.show_links, piping.walk_links, piping.set_epochs, piping.set_count, piping.choose_data),
    *(piping.give_rows, piping.open_sources, piping.use_stand_ins, feeding.open_fed_model, feeding.feed),
    *(piping.step_reading, piping.go_to_event, piping.stop_reading, piping.restart_reading),
)
_OF_MODELS = _by_name(
    *(stepping.go_to_split, looking.next_change, looking.select_variable, looking.filter_variables),
    *(configuring.choose_signature, configuring.edit_entry, configuring.add_init),
    *(configuring.keep_form, configuring.configure, configuring.run, configuring.reset_variables),
    *(looking.show_in_split, looking.show_dump, looking.sort_table, looking.show_counts),
    *(choosing.choose, choosing.choose_form, choosing.move_backend, choosing.drop_backend, choosing.close_target),
    *(choosing.pin, choosing.unpin_all, choosing.open_choices, choosing.run_split, choosing.bind_sizes),
    *(choosing.run_file, choosing.profile, choosing.stop_profile, choosing.take_profile),
    *(debugging.debug, debugging.move_debugger, debugging.follow_debugger, debugging.set_variable),
    *(debugging.break_at, debugging.toggle_breakpoint, debugging.add_breakpoint, debugging.clear_breakpoints),
    debugging.set_history,
    *(nan_hunting.find_nan, nan_hunting.show_nan, nan_hunting.close_nan, nan_hunting.debug_to_nan),
    *(mapping.open_mapping, mapping.close_mapping, mapping.switch_tensorflow),
    *(viewing.set_lens, what_if.watch_all, what_if.replace_value, what_if.replace_element, what_if.replace_from_file),
    *(optimizing.choose_optimizer, optimizing.take_stages),
    *(pairing.compare_stages, pairing.show_beside, pairing.close_panes, pairing.toggle_panes, pairing.open_second),
    *(pairing.open_second_uploaded, pairing.select_other, pairing.toggle_other, pairing.show_difference),
    *(checking.set_check, checking.check, checking.stop_check, checking.take_check, checking.show_finding),
    *(checking.show_checked_stage, checking.show_checked_tensor, checking.show_checked_layer),
    *(checking.apply_cure, checking.drop_pin, checking.reduce),
)
# These are about the stage that the view names, which is not the one on screen while a tool lists its stages.
_OF_A_STAGE = ("run", "run_split", "debug", "find_nan", "profile", "step_stage", "step_rewrite", "go_to", "go_to_split")


def apply(workspace: Workspace, view: View, action: Mapping[str, Any]) -> View:
    """`action` has a `kind`, which names one of the functions above, and that function's arguments."""
    view = replace(view, aim="", notice="")
    arguments = {name: value for name, value in action.items() if name != "kind"}
    try:
        if action["kind"] in _OPENING:
            changed = _OPENING[action["kind"]](workspace, view, **arguments)
        else:
            changed = _act(Sight(workspace, view), action["kind"], arguments) if view.model else view
        if changed.model:
            Sight(workspace, changed)  # refuses a file, stage or option that cannot be shown
        changed = _follow_reading(workspace, view, changed)
        changed = debugging.follow_settings(workspace, view, changed)
        changed = checking.follow_settings(workspace, view, changed)
        if changed.run != view.run:
            workspace.stop_run(view)
            if changed.run:
                workspace.start_run(changed)
        if changed.profile != view.profile:
            workspace.stop_profile(view)
            if changed.profile:
                workspace.start_profile(changed)
        if any(getattr(changed, name) != getattr(view, name) for name in ("stage", "rewrite", "select")):
            changed = changed.without("rows", "turned")
        is_another = any(getattr(changed, name) != getattr(view, name) for name in ("select", "output", "variable"))
        if is_another and action["kind"] != "restore":
            changed = replace(changed, lens=Lens(changed.lens).for_another_tensor)
        # The table turns to the page of the selection.
        turns = changed.drawer != "counts" and changed.select and changed.select != view.select
        if turns or (changed.drawer, changed.buffer, changed.run) != (view.drawer, view.buffer, view.run):
            changed = replace(changed, table_page=0)
        return changed
    except Exception as error:
        return replace(view, notice=workspace.without_folders(message_for(error)))


def _act(sight: Sight, kind: str, arguments: Mapping[str, Any]) -> View:
    """A key may be pressed while a file of the other kind is opening. It then does nothing."""
    if sight.is_listing and kind in _OF_A_STAGE:
        raise BadInput(f"Wait until {sight.view.optimizer} has run. Its stages are not known yet.")
    own, other = (_OF_PIPELINES, _OF_MODELS) if sight.is_pipeline else (_OF_MODELS, _OF_PIPELINES)
    return sight.view if kind in other else (_OF_BOTH | own)[kind](sight, **arguments)


def _follow_reading(workspace: Workspace, view: View, changed: View) -> View:
    """A reading or a feeding ends when anything changes that its rows depend on."""
    if changed.rows_key != view.rows_key:
        changed = changed.without("reading", "feeding")
    if changed.feeding != view.feeding:
        workspace.stop_run(view)
        if changed.feeding:
            workspace.start_feeding(changed)
    if not changed.reading:
        changed = changed.without("unit", "goal")
    if changed.reading != view.reading:
        workspace.end_reading(view)
    if changed.reading and (changed.reading, changed.unit, changed.goal) != (view.reading, view.unit, view.goal):
        workspace.read(changed)
    return changed
