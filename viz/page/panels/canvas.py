"""The frame of the graph, and the controls around it."""

import dash_mantine_components as dmc
from dash import html

from compiler.errors import counted
from compiler.ir.control import branches_of
from compiler.ir.parts import body_title, enclosing_bodies
from viz.drawing.control_boxes import owner_of
from viz.drawing.looks import CAPTURE_COLOUR, FAINT, FAULT_COLOUR, MARK_COLOURS, STATE_COLOUR
from viz.drawing.moment import Mark
from viz.drawing.wording import shortened
from viz.page.changes import has_changes, place_text
from viz.page.debugging.bar import debug_bar, debug_legend
from viz.page.debugging.colour_choices import offer_to_see_inside
from viz.page.folding import MAX_BOXES
from viz.page.ids import Ids
from viz.page.panels.body_view import outcome
from viz.page.panels.subgraph_view import level_chips
from viz.page.panels.top_bar import menu
from viz.page.panes.bars import pane_menu, panes
from viz.page.panes.other import OtherPane
from viz.page.payload import LAYOUT_SECONDS
from viz.page.pipeline.bars import reading_bar, signposts
from viz.page.sight import Sight
from viz.page.widgets import Child, button, chip, does, link, menu_item


def canvas() -> Child:
    finder = dmc.TextInput(
        id=Ids.SEARCH, placeholder="Search name, op, shape, dtype", debounce=30, size="xs", autoComplete="off"
    )
    header = [
        html.Nav(id=Ids.CRUMBS, className="crumbs plain"),
        html.Div([finder, html.Div(id=Ids.MATCHES, className="matches plain")], className="search"),
        html.Div([pane_menu(), menu("View", html.Div(id=Ids.DISPLAY), 290)], className="for-model"),
    ]
    zoom = [
        button("+", does("zoom", value=1), "button square", "Zoom in (+)"),
        button("−", does("zoom", value=-1), "button square", "Zoom out (−)"),
        button("Fit", does("fit"), "button square small", "Fit the drawing to the window (F)"),
    ]
    stepper = [
        button("‹ Stage", does("step_stage", value=-1), title="Previous stage (←)"),
        button("‹", does("step_rewrite", value=-1), "button square", "Previous rewrite (Shift ←)"),
        html.Div(id=Ids.CAPTION, className="caption plain", role="status"),
        button("›", does("step_rewrite", value=1), "button square", "Next rewrite (Shift →)"),
        button("Stage ›", does("step_stage", value=1), title="Next stage (→)"),
    ]
    view = [*panes(), debug_legend(), html.Div(zoom, className="zoom")]
    parts = [
        html.Div(header, className="canvas-header"),
        debug_bar(),
        html.Div(view, className="viewport"),
        html.Div(id=Ids.LEGEND, className="legend plain"),
        html.Div(stepper, className="stepper"),
        reading_bar(),
        html.Div(id=Ids.DRAWER_TABS, className="tabs drawer-tabs plain"),
        html.Div(id=Ids.DRAWER, className="drawer"),
    ]
    return html.Main(parts, className="canvas")


def crumbs(sight: Sight) -> list[Child]:
    graph = sight.moment.after
    trail: list[Child] = []
    title = ""
    for body in enclosing_bodies(graph, sight.body):
        outer, title = title, body_title(graph, body)
        label = shortened(title.removeprefix(f"{outer}/") if outer else title, 36)
        trail += [html.Span("›", className="muted"), link(label, does("enter", value=body), title)]
    trail += [outcome(sight, sight.body), *_other_branches(sight)]
    if sight.is_pipeline:
        trail = [None, *signposts(sight)]
    if (dumped := sight.dumped) is not None:
        close = link("×", does("leave"), "Show the graph (Esc)")
        trail += [html.Span([f"Dump of {dumped.label}", close], className="focus-chip"), *level_chips(sight.view.level)]
    elif sight.subject.only is not None:
        radius = sight.view.radius
        trail.append(
            html.Span(
                [
                    f"Focus: {counted(radius, 'edge')} around",
                    link("−", does("set_field", field="radius", value=max(radius - 1, 0)), "Fewer neighbours"),
                    link("+", does("set_field", field="radius", value=min(radius + 1, 50)), "More neighbours"),
                    link("×", does("leave"), "Show the whole graph (Esc)"),
                ],
                className="focus-chip",
            )
        )
    if sight.folding.coarseness and not dumped:
        note = f"The layout took over {LAYOUT_SECONDS} s, so this view is coarser. To see more, focus on a node (N)."
        trail.append(html.Span(note, className="muted small", role="status", title=note))
    elif sight.folding.is_trimmed and not dumped:
        trail.append(html.Span(f"Some scopes were closed, to stay under {MAX_BOXES} boxes.", className="muted small"))
    return trail[1:]


def _other_branches(sight: Sight) -> list[Child]:
    """The next few, since a Case may have hundreds."""
    graph = sight.moment.after
    if (owner := owner_of(graph, sight.body)) is None:
        return []
    bodies = [(label, body.id) for label, body in branches_of(graph, owner).items()]
    place = next((place for place, (_, body) in enumerate(bodies, 1) if body == sight.body), 0)
    others = [pair for pair in (*bodies[place:], *bodies[:place]) if pair[1] != sight.body][:2]
    return [chip(f"Go to {shortened(label, 16)}", does("enter", value=body)) for label, body in others]


def caption(sight: Sight) -> list[Child]:
    stage = sight.stage
    title = html.B(f"{stage.index} {stage.name}")
    if (rewrite := sight.moment.rewrite) is not None:
        return [title, f" · rewrite {sight.rewrite:,} of {len(stage.rewrites):,}: {rewrite.rule}"]
    if not stage.index:
        return [title, " · press → for the first pass, or Shift → for its first rewrite"]
    return [title, f" · {'switched off' if stage.disabled else counted(len(stage.rewrites), 'rewrite')}"]


def legend(sight: Sight) -> list[Child]:
    if sight.dumped:  # it carries its own
        return []
    scenes = [sight.scene, *([OtherPane(sight).sight.scene] if sight.pairing else [])]
    boxes = [box for scene in scenes for box in scene.boxes.values()]
    marks = {box.mark for box in boxes} | {mark for box in boxes for mark in box.marks_inside}
    tones = [
        html.Span([html.I(style={"background": tone.fill, "borderColor": tone.line}), tone.label])
        for tone in sorted({tone for scene in scenes for tone in scene.legend})
    ]
    tones[:0] = [html.Span(title, className="title")] if (title := sight.colouring.title) else []
    tones += filter(None, [offer_to_see_inside(sight.view, sight.paused)])
    signs = [(mark.value, MARK_COLOURS[mark], mark.name.lower()) for mark in Mark if mark in marks]
    if any(box.highlighted for box in boxes):
        signs.append(("▣", STATE_COLOUR, f"uses {shortened(sight.view.variable, 20)}"))
    if any(edge.is_capture for edge in sight.scene.edges):
        signs.append(("◆", CAPTURE_COLOUR, "capture"))
    if any(edge.is_guarded for edge in sight.scene.edges):
        signs.append(("○", FAINT, "a guarder frees it"))
    arrows = {arrow.is_cure for _, _, arrow in sight.scene.arrows}
    signs += [("⇢", FAULT_COLOUR, "missing edge") if cure else ("→", STATE_COLOUR, "write to read") for cure in arrows]
    signs += sight.scene.signs
    keys = [html.Span([html.B(sign, style={"color": colour}), meaning]) for sign, colour, meaning in signs]
    return [*tones, *keys, *_change_buttons(sight)]


def _change_buttons(sight: Sight) -> list[Child]:
    if sight.is_pipeline or not has_changes(sight.drawn):
        return []
    earlier = chip("‹", does("next_change", value=-1), title="Previous change (Shift G)")
    later = chip("Next change ›", does("next_change", value=1), title="Go to the next node that this step changed (G)")
    return [html.Span([place_text(sight), earlier, later], className="changes")]


def display_options(sight: Sight) -> list[Child]:
    def choice(label: str, is_on: bool, field: str, value: object, note: str | None = None) -> Child:
        return menu_item(label, note, does("set_field", field=field, value=value), is_on)

    view = sight.view
    no_time = None if sight.last_run.of_nodes else "Needs a run of this graph"
    no_values = None if sight.paused else "Needs a debugged run"
    blank = html.Span(className="tick")
    return [
        dmc.MenuLabel("Colour by"),
        choice("What suits the stage", not view.colour, "colour", "", "Op family, and from lowering on, backend"),
        choice("Op family", view.colour == "family", "colour", "family"),
        choice("Backend", view.colour == "backend", "colour", "backend"),
        choice("Time in the last run", view.colour == "time", "colour", "time", no_time),
        choice("Health of the values", view.colour == "health", "colour", "health", no_values),
        choice("Magnitude of the values", view.colour == "magnitude", "colour", "magnitude", no_values),
        choice("Error", view.colour == "error", "colour", "error", None if sight.report else "Needs a check"),
        dmc.MenuLabel("Show"),
        choice("Removed nodes", view.removed, "removed", int(not view.removed)),
        choice("Constants as their own boxes", view.constants, "constants", int(not view.constants)),
        choice("Guarders as their own boxes", view.guarders, "guarders", int(not view.guarders)),
        dmc.MenuDivider(),
        dmc.MenuItem("Open all scopes that fit", leftSection=blank, **does("unfold_all")),
        dmc.MenuItem("Close all scopes", leftSection=blank, **does("fold_all")),
    ]
