"""The model's variables and tables: their hazards, their states at the selected node, and what runs left in them."""

from dash import html

from compiler.errors import counted
from compiler.ir.node import Node
from compiler.ir.state import Stored, Variable
from compiler.passes.state.analysis import Analysis, State
from compiler.passes.state.hazards import Hazard
from viz.drawing.wording import constant_text, shortened
from viz.page.node_states import Around, analysed_nodes, states_around
from viz.page.panels.variable_charts import output_charts, value_chart
from viz.page.panels.variable_details import variable_details
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, code, does, link, muted, name_link, rows, section, show_more

_MOST_CHARTS = 3


def variables_panel(sight: Sight) -> list[Child]:
    warnings = [callout(text, "warning") for text in sight.source.warnings[: sight.view.rows]]
    if sight.analysis is None:
        failure = sight.compilation.progress.failure
        return [
            *warnings,
            callout(str(failure), "error") if failure else muted("This entry point uses no variable."),
            _listing(sight),
        ]
    variable = sight.compilation.variables.declared.get(sight.view.variable) or sight.analysis.variables.get(
        sight.view.variable
    )
    failed = [callout(sight.running.error, "error")] if sight.running and sight.running.error else []
    at_node = _at_node(sight, sight.analysis)
    if variable is not None:
        return [*failed, *variable_details(sight, sight.analysis, variable, at_node), _hazards(sight, sight.analysis)]
    return [*failed, *warnings, at_node, _runs(sight), _hazards(sight, sight.analysis), _listing(sight)]


def variable_link(name: str) -> Child:
    return link(html.B(shortened(name, 44)), does("select_variable", value=name), name)


def _hazards(sight: Sight, analysis: Analysis) -> Child:
    chosen, most = sight.view.variable, max(sight.view.rows // 5, 1)
    hazards = [hazard for hazard in sight.hazards if chosen in ("", hazard.variable)]
    unknown = [
        callout([variable_link(name), f" could not be checked: {reason}."], "warning")
        for name, reason in analysis.handles.unknown.items()
        if chosen in ("", name)
    ]
    listed = [*map(_hazard, hazards[:most]), *unknown][:most]
    hidden = len(hazards) + len(unknown) - len(listed)
    return section(
        "Hazards",
        *(listed or [callout("None: every read and write of this entry point is ordered.", "good")]),
        show_more(f"and {hidden:,} more") if hidden else None,
        aside=f"{len(hazards):,}" if hazards else None,
    )


def _hazard(hazard: Hazard) -> Child:
    nodes = [part for node in hazard.nodes[:4] for part in (" · ", name_link(node))]
    content = [
        html.Div([html.B(hazard.kind.capitalize()), " of ", variable_link(hazard.variable)]),
        html.Div(hazard.message),
        html.Div([html.B("Cure: "), hazard.cure]),
        html.Div(["Show", *nodes]),
    ]
    return callout(content, "error" if hazard.blocks else "warning")


def _at_node(sight: Sight, analysis: Analysis) -> Child:
    if not sight.selected:
        return None if sight.view.variable else muted("Click a node to see the states around it.")
    node, chosen = sight.selected[0], sight.view.variable
    if not (nodes := analysed_nodes(analysis, node)):
        return section("At the selected node", muted(f"This entry point does not run {node.name!r}."))
    states = [x for x in states_around(analysis, nodes) if chosen in ("", x.after.variable.name)]
    shown = [_state_row(x) for x in states[: max(sight.view.rows // 5, 1)]]
    return section("At the selected node", rows(shown, len(states)), aside=shortened(node.name, 26))


def touched_states(sight: Sight, node: Node) -> Child:
    """For the inspector: only the variables that the node reads or writes."""
    analysis = sight.analysis
    nodes = analysed_nodes(analysis, node) if analysis else []
    if analysis is None or not any(x.id in analysis.accesses_of for x in nodes):
        return None
    states = [x for x in states_around(analysis, nodes) if x.touches]
    return section("Variables", rows([_state_row(x) for x in states[: max(sight.view.rows // 5, 1)]], len(states)))


def _state_row(around: Around) -> Child:
    before, after = around.before, around.after
    is_changed = (before.counter, before.writes) != (after.counter, after.writes)
    moments = [("Before", before), ("After", after)] if is_changed else [("Before and after", after)]
    verb = "written here" if is_changed and around.touches else "read here" if around.touches else ""
    lines = [
        line for label, state in moments for line in (html.Div([f"{label}: ", *_version(state)]), muted(state.reason))
    ]
    title = html.Div([variable_link(after.variable.name), html.Span(verb, className="muted")], className="line")
    return html.Div([title, *lines], className="state")


def _version(state: State) -> list[Child]:
    if not state.initialized:
        return [html.B("no value", className="bad")]
    writers: list[Child] = []
    for write in state.writes[:4]:
        wins = " (wins)" if write is state.winner and state.writes[1:] else ""
        writers += [" and " if writers else ", written by ", name_link(write), wins]
    return [html.B(f"#{state.counter}"), *(writers or [", the stored value"]), " and others" * (len(state.writes) > 4)]


def _runs(sight: Sight) -> Child:
    store = sight.compilation.variables
    records = list(store.runs)
    if not records:
        return None
    written = list(records[-1].written)[:_MOST_CHARTS]
    return section(
        f"After {counted(records[-1].number, 'run')}",
        *output_charts(records, _MOST_CHARTS),
        *(value_chart(store, name, variable_link(name)) for name in written),
        aside=button("Reset", does("reset_variables"), "chip", "Go back to the values from before the first run"),
    )


def _listing(sight: Sight) -> Child:
    store, analysis = sight.compilation.variables, sight.analysis
    used = analysis.variables if analysis else {}
    everything = {**used, **store.declared}
    names = sorted(everything, key=lambda name: (name not in used, not (analysis and analysis.is_written(name))))
    held = {} if len(sight.compilation.progress.done) == 1 else store.snapshot()

    def row(variable: Variable) -> Child:
        name = variable.name
        use = (
            "not used here"
            if name not in used
            else "written"
            if analysis and analysis.is_written(name)
            else "only read"
        )
        first = variable.starting_value(store.first)
        origin = f"First value from {first.origin}." if first else "It has no first value."
        summary = f"{use.capitalize()}{_holding(variable, variable.starting_value(held))}. {origin}"
        title = html.Div([variable_link(name), code(variable.type_text)], className="line")
        return html.Div([title, html.P(summary, className="muted two-lines", title=summary)])

    shown = [row(everything[name]) for name in names[: sight.view.rows]]
    return section("Variables and tables", rows(shown, len(names)), aside=f"{len(names):,}")


def _holding(variable: Variable, stored: Stored | None) -> str:
    """Only what is quick to tell: a list must not read every weight."""
    if stored is None:
        return ""
    tensor = stored.parts[0]
    if tensor.missing:
        return ", and its value cannot be read"
    if variable.is_table:
        return f", holds {counted(tensor.size, 'key')}"
    text = constant_text(tensor)
    return "" if text == str(tensor.type) else f", holds {text}"
