"""The hazards of an entry point, each with its cure."""

from dash import html

from compiler.errors import counted
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.hazards import Hazard, HazardKind
from viz.page.panels.node_state_view import ROWS_PER_CARD
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, does, name_link, section, show_more, toolbar, variable_link

_MOST_NAMES = 4


def hazard_list(sight: Sight, analysis: Analysis) -> Child:
    chosen = sight.view.variable
    hazards = [hazard for hazard in sight.hazards if chosen in ("", hazard.variable)]
    # A model that lacks its checkpoint has one of these for every variable, and they have one cure.
    unset = [x for x in hazards if x.kind is HazardKind.UNINITIALIZED and x.edge is None]
    others = [x for x in hazards if x.kind is not HazardKind.UNINITIALIZED or x.edge is not None]
    unknown = [(name, reason) for name, reason in analysis.handles.unknown.items() if chosen in ("", name)]
    most = max(sight.view.rows // ROWS_PER_CARD, 1)
    cards = [
        *([_without_values(sight, unset)] if unset else []),
        *map(_card, others[:most]),
        *(callout([variable_link(name), f" could not be checked: {why}."], "warning") for name, why in unknown[:most]),
    ]
    hidden = len(others[most:]) + len(unknown[most:])
    clean = None if chosen else callout("None: every read and write of this entry point is ordered.", "good")
    more = show_more(f"and {hidden:,} more") if hidden else None
    return section("Hazards", *(cards or [clean]), more, aside=f"{len(hazards):,}" if hazards else None)


def _joined(links: list[Child]) -> list[Child]:
    return [part for link in links for part in (" · ", link)][1:]


def _card(hazard: Hazard) -> Child:
    content = [
        html.Div([html.B(f"{hazard.kind.capitalize()}: "), variable_link(hazard.variable)]),
        html.Div(hazard.message),
        html.Div([html.B("Cure: "), hazard.cure]),
        html.Div(["Show ", *_joined([name_link(node) for node in hazard.nodes[:_MOST_NAMES]])]),
    ]
    return callout(content, "error" if hazard.blocks else "warning")


def _without_values(sight: Sight, hazards: list[Hazard]) -> Child:
    names = list(dict.fromkeys(hazard.variable for hazard in hazards))
    known = sight.compilation.progress.settings.initializers
    steps = list(dict.fromkeys(known[name] for name in names if name in known))
    label = f"Run {steps[0]!r} first" if len(steps) == 1 else f"Run {len(steps):,} initializers first"
    content = [
        html.Div(html.B(f"Uninitialized reads of {counted(len(names), 'variable')}")),
        html.Div([*_joined([variable_link(name) for name in names[:_MOST_NAMES]]), " …" * (len(names) > _MOST_NAMES)]),
        html.Div(["First at ", name_link(hazards[0].nodes[0]), "."]),
        html.Div([html.B("Cure: "), "Open the model with a checkpoint, or run a write first."]),
        toolbar(button(label, does("add_init", value="\n".join(steps)))) if steps else None,
    ]
    return callout(content, "error")
