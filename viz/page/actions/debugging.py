"""Actions that start a debugged run, move it, and set its breakpoints."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from compiler.compilation.debugger import Debugger
from compiler.errors import BadInput
from compiler.ir.graph import Graph
from compiler.runtime.debugging.breakpoints import Breakpoint
from viz.drawing.wording import shortened
from viz.page.actions.configuring import keep_form
from viz.page.actions.keys import toggled, with_open
from viz.page.debugging.breakpoints import breakpoint_text, breakpoints_in, parse_breakpoint, parse_range
from viz.page.debugging.counterparts import namesake, running_for
from viz.page.debugging.marks import current_node
from viz.page.sight import Sight
from viz.page.tensors.replacing import from_text
from viz.page.typed_inputs import parse_numbers
from viz.page.view import View
from viz.page.workspace import Workspace

_MOVES: dict[str, Callable[[Debugger], object]] = {
    name: getattr(Debugger, name)
    for name in ("resume", "step", "step_over", "step_out", "step_job", "step_back", "restart", "next_run")
}


def debug(sight: Sight, token: str, form: Mapping[str, str]) -> View:
    """The `token` names the run. It takes the place of one that is going on."""
    view = replace(keep_form(sight, form), debug=token, move=0, followed=0, tab="debug", dump="")
    sight.workspace.start_debugging(view)
    return moved(sight.moved_to(view), lambda _: None)


def moved(sight: Sight, work: Callable[[Debugger], object], edits: bool = False, is_long: bool = False) -> View:
    """The view after `work` has changed the run. If it takes a while, the browser asks to follow when it is over."""
    view, debugging = replace(sight.view, move=sight.view.move + 1), sight.debugging
    if debugging is None or debugging.closed.is_set():
        raise BadInput((debugging and debugging.error) or "No run is being debugged. Press Debug to start one.")

    def with_settings(debugger: Debugger) -> None:
        debugger.breakpoints[:] = [_for_run(sight, x, debugger.graph) for x in breakpoints_in(view.breakpoint).values()]
        if debugger.history_bytes != view.history_mib << 20:
            debugger.history_bytes = view.history_mib << 20
        work(debugger)
        debugging.is_edited = edits or (debugging.is_edited and work not in (Debugger.restart, Debugger.next_run))

    debugging.move(view.move, with_settings, is_long)
    debugging.wait()
    return follow_debugger(sight.moved_to(view))


def _for_run(sight: Sight, each: Breakpoint, running: Graph) -> Breakpoint:
    """The debugger knows the names of the file and of the graph that runs, but not those of other stages."""
    if each.node is None or any(x.name == each.node for g in (running, sight.source.graph) for x in g.nodes.values()):
        return each
    heir = namesake(sight.compilation.progress.done, running, each.node)
    return replace(each, node=heir.name) if heir else each


def follow_debugger(sight: Sight) -> View:
    """Goes to the node that runs next, once the moves are over."""
    debugging = sight.debugging
    if debugging is None or sight.is_moving:
        return sight.view
    view = replace(sight.view, followed=sight.view.move, notice=debugging.error if sight.paused else "")
    if sight.paused and sight.paused.stop.reason == "error":
        view = replace(view, tab="debug")
    return _showing_next(sight.moved_to(view))


def _showing_next(sight: Sight) -> View:
    """The scopes around that node stay open, to spare the next step a layout."""
    view = sight.view
    if (node := current_node(sight)) is None:
        return view
    if not sight.holds(node) or sight.dumped or (view.focus and node.id not in sight.scene.box_of):
        view = replace(view, body=sight.body_showing(node), focus=view.focus and (f"n{node.id}",), dump="")
    there = sight.moved_to(view)
    around = there.scopes_around([node])
    return view if there.folding.opened.issuperset(around) else with_open(view, around)


def move_debugger(sight: Sight, value: str) -> View:
    """`value` names a command of the toolbar."""
    if value == "stop":
        return replace(sight.view, debug="")
    if value == "pause":
        return _interrupted(sight, lambda _: None)
    if value == "run_to":
        return _run_to_selection(sight)
    return moved(sight, _MOVES[value], is_long=value == "resume")


def _interrupted(sight: Sight, then: Callable[[Debugger], object], is_long: bool = False) -> View:
    if sight.debugging and sight.debugging.accepted <= sight.view.move:  # and not again, if the action is sent again
        sight.debugging.pause()
    return moved(sight, then, is_long=is_long)


def _run_to_selection(sight: Sight) -> View:
    if not sight.selected or sight.paused is None:
        raise BadInput("Select a node first, to run to it.")
    node, graph = sight.selected[0], sight.paused.graph
    names = [graph.nodes[x].name for x in running_for(sight.moment.after, graph).get(node.id, ())]
    return moved(sight, lambda debugger: debugger.run_to(node.name if node.name in names or not names else names[0]))


def set_variable(sight: Sight, **form: str) -> View:
    """From a form whose one field is `variable:NAME`."""
    ((field, text),) = form.items()
    name = field.removeprefix("variable:")
    now = next((x for x in sight.paused.variables if x.name == name), None) if sight.paused else None
    old = now and now.data
    array = from_text(old, text) if isinstance(old, np.ndarray) else parse_numbers(text, f"Variable {name!r}")
    return moved(sight, lambda debugger: debugger.set_variable(name, array), edits=True)


def set_history(sight: Sight, value: str) -> View:
    return _with_settings(sight, replace(sight.view, history_mib=_whole_number(value, "The budget")))


def toggle_breakpoint(sight: Sight, value: str) -> View:
    parse_breakpoint(value)
    return _with_settings(sight, replace(sight.view, breakpoint=toggled(sight.view.breakpoint, value)))


def break_at(sight: Sight, value: str = "") -> View:
    """On a node or scope by its key, or else on the selection, or else on the node that runs next."""
    key = value or next(iter(sight.view.select), "")
    node, scope = sight.counterpart(key) if key else current_node(sight), sight.scope(key)
    if node and node.name:
        field, name = "node", node.name
    elif scope and scope.path and not scope.is_part and scope.body is None and not scope.subgraph:
        field, name = "scope", scope.path
    elif scope and scope.contents:
        field, name = "node", scope.contents[0].name
    else:
        raise BadInput("Select a node or a scope first, to set a breakpoint on it.")
    own = {text for text, each in breakpoints_in(sight.view.breakpoint).items() if getattr(each, field) == name}
    kept = tuple(text for text in sight.view.breakpoint if text not in own)
    return _with_settings(sight, replace(sight.view, breakpoint=kept if own else (*kept, f"{field}={name}")))


def add_breakpoint(sight: Sight, iteration: str, low: str, high: str, node: str = "", nonfinite: str = "") -> View:
    if not (iteration.strip() or low.strip() or high.strip() or nonfinite):
        raise BadInput("Give an iteration, a bound or a condition.")
    each = Breakpoint(
        node=node or None,
        iteration=_whole_number(iteration, "An iteration") if iteration.strip() else None,
        nonfinite=bool(nonfinite),
        outside=parse_range(low, high) if (low + high).strip() else None,
    )
    text = breakpoint_text(each)
    there = sight.moved_to(replace(sight.view, breakpoint_form=False))
    return there.view if text in sight.view.breakpoint else toggle_breakpoint(there, text)


def clear_breakpoints(sight: Sight) -> View:
    return _with_settings(sight, replace(sight.view, breakpoint=()))


def _with_settings(sight: Sight, view: View) -> View:
    """A run that is continuing takes them up at once."""
    if sight.paused is None or sight.debugging is None:
        return view
    there = sight.moved_to(view)
    if sight.debugging.is_continuing:
        return _interrupted(there, lambda x: x.stop.reason == "pause" and x.resume(), is_long=True)
    after = moved(there, lambda _: None)
    # The run has not moved, so the drawing stays where the user has taken it.
    return after if sight.is_moving else replace(view, move=after.move, followed=after.followed)


def _whole_number(text: str, title: str) -> int:
    digits = text.strip().replace(",", "")
    if not digits.isdecimal() or len(digits) > 12:
        raise BadInput(f"{title} must be a whole number from 0, but got {shortened(text)!r}.")
    return int(digits)


def follow_settings(workspace: Workspace, view: View, changed: View) -> View:
    """A debugged run ends with the compilation that it is of, and a report of a NaN with the inputs that made it."""
    debugging, search = workspace.debugging(changed), workspace.nan_search(changed)
    if debugging and (debugging.view.file, debugging.view.options) != (changed.file, changed.options):
        changed = replace(changed, debug="", notice="The debugged run has ended, since an option has changed.")
    if search and _nan_key(search.view) != _nan_key(changed):
        changed = replace(changed, nan="")
    if changed.debug != view.debug:
        workspace.end_debugging(view)
    if changed.nan != view.nan:
        workspace.stop_nan_search(view)
    if changed.debug and changed.stage != view.stage and not changed.aim:
        return _showing_next(Sight(workspace, changed))
    return changed


def _nan_key(view: View) -> tuple[object, ...]:
    return view.file, view.options.before_lowering, view.seed, view.inputs, view.value, view.init
