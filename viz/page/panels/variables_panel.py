"""The model's variables and tables: their hazards, their states at the selected node, and what runs left in them."""

import dash_mantine_components as dmc
from dash import html

from compiler.errors import PasslensError, counted
from compiler.ir.state import Stored, Variable
from compiler.passes.state.analysis import Analysis
from viz.drawing.wording import first_elements
from viz.page.paging import paged
from viz.page.panels.hazard_list import hazard_list
from viz.page.panels.node_state_view import states_at_selection
from viz.page.panels.variable_charts import output_charts, value_chart
from viz.page.panels.variable_details import variable_details
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, code, does, link, muted, section, show_more, variable_link

_ROWS_PER_CHART = 7
_MOST_SHOWN_ELEMENTS = 4
_LONG_LIST = 12


def variables_panel(sight: Sight) -> list[Child]:
    analysis, failure = sight.analysis, sight.compilation.progress.failure
    problems = [callout(sight.running.error, "error")] if sight.running and sight.running.error else []
    # What the files lack no longer matters once the user's own initializers have given every variable a value.
    if not (sight.view.init and analysis and analysis.start.keys() == analysis.variables.keys()):
        problems += [callout(text, "warning") for text in sight.source.warnings[:3]]
    if analysis is None:
        why = callout(str(failure), "error") if failure else muted("This entry point uses no variable.")
        return [*problems, why, _listing(sight, None)]
    at_node, hazards = states_at_selection(sight, analysis), hazard_list(sight, analysis)
    if variable := {**sight.compilation.variables.declared, **analysis.variables}.get(sight.view.variable):
        return [*problems, *variable_details(sight, analysis, variable, [at_node, hazards])]
    return [*problems, at_node, _runs(sight), hazards, _listing(sight, analysis)]


def _runs(sight: Sight) -> Child:
    store, most = sight.compilation.variables, max(sight.view.rows // _ROWS_PER_CHART, 1)
    if not (records := list(store.runs)):
        return None
    written = list(dict.fromkeys(name for record in reversed(records) for name in record.written))
    last = f"The last run wrote {counted(len(records[-1].written), 'variable')}. "
    return section(
        f"After {counted(records[-1].number, 'run')}",
        muted([last, link("See its outputs", does("set_field", field="tab", value="run"))]),
        *output_charts(records, most),
        *(value_chart(store, name, variable_link(name)) for name in written[:most]),
        show_more(f"and {counted(len(written[most:]), 'more chart')}") if written[most:] else None,
        aside=button("Reset", does("reset_variables"), "chip", "Go back to the values from before the first run"),
    )


def _listing(sight: Sight, analysis: Analysis | None) -> Child:
    """The written ones first, then the others in order of use, and last those that this entry point leaves alone."""
    store, wanted = sight.compilation.variables, sight.view.variable_filter
    used = [access.variable for access in analysis.handles.accesses] if analysis else []
    used.sort(key=lambda variable: not (analysis and analysis.is_written(variable.name)))
    everything = {variable.name: variable for variable in (*used, *store.declared.values())}
    names = [name for name in everything if wanted.casefold() in name.casefold()]
    held = {} if len(sight.compilation.progress.done) == 1 else store.snapshot()

    def row(variable: Variable) -> Child:
        first = variable.starting_value(store.first)
        origin = f"First value from {first.origin}." if first else "It has no first value."
        summary = " ".join(
            filter(None, [_use(analysis, variable.name), _holding(variable, variable.starting_value(held)), origin])
        )
        title = html.Div([variable_link(variable.name), code(variable.type_text)], className="line")
        return html.Div([title, html.P(summary, className="muted two-lines", title=summary)])

    finder = dmc.TextInput(
        name="value", value=wanted, placeholder="Part of a name, then Enter", size="xs", autoComplete="off"
    )
    return section(
        "Variables and tables",
        html.Form(finder, **does("filter_variables")) if wanted or len(everything) > _LONG_LIST else None,
        paged(sight.view, f"variables {wanted}", names, lambda name: row(everything[name])),
        aside=f"{len(names):,} of {len(everything):,}" if wanted else f"{len(names):,}",
    )


def _use(analysis: Analysis | None, name: str) -> str:
    if analysis is None:
        return ""
    if name in analysis.handles.unknown:
        return "May be written."
    if analysis.is_written(name) and (choice := analysis.at_end(name).choice):
        return f"Written: it depends on {choice.subject}."
    return "Written." if analysis.is_written(name) else "Only read." if name in analysis.variables else "Not used here."


def _holding(variable: Variable, stored: Stored | None) -> str:
    """Only what is quick to tell: a list must not read every weight."""
    if stored is None:
        return ""
    tensor = stored.parts[0]
    try:
        if tensor.missing or (tensor.size <= _MOST_SHOWN_ELEMENTS and not variable.is_table):
            return f"Holds {first_elements(tensor.array, _MOST_SHOWN_ELEMENTS) or 'nothing'}."
    except PasslensError as error:
        return f"Its value cannot be read: {error}"
    return f"Holds {counted(tensor.size, 'key')}." if variable.is_table else ""
