"""The breakpoints of a tab, and the ways to add one."""

import dash_mantine_components as dmc
from dash import html

from compiler.ir.node import Node
from compiler.runtime.debugging.breakpoints import Breakpoint
from viz.drawing.wording import shortened
from viz.page.debugging.breakpoints import breakpoint_text, breakpoints_in
from viz.page.debugging.marks import nodes_under
from viz.page.sight import Sight
from viz.page.widgets import Child, chip, does, link, rows, section, small


def breakpoint_chip(sight: Sight, label: str, each: Breakpoint) -> Child:
    text = breakpoint_text(each)
    return chip(label, does("toggle_breakpoint", value=text), text in sight.view.breakpoint, f"Breakpoint on {each}")


def _scope_chips(sight: Sight, path: str) -> list[Child]:
    label = f"Scope {shortened(path.rpartition('/')[2], 16)}"
    return [breakpoint_chip(sight, label, Breakpoint(scope=path))] if path else []


def _node_chips(sight: Sight, node: Node) -> list[Child]:
    return [
        breakpoint_chip(sight, "This node", Breakpoint(node=node.name)),
        breakpoint_chip(sight, f"Every {shortened(node.op_type, 20)}", Breakpoint(op=node.op_type)),
        *_scope_chips(sight, node.scope),
    ]


def selection_chips(sight: Sight) -> Child:
    """For the selected node or scope."""
    scope = sight.scope(sight.view.select[0]) if sight.view.select else None
    if sight.selected and sight.selected[0].name:
        chips = _node_chips(sight, sight.selected[0])
    else:
        chips = _scope_chips(sight, scope.path) if scope and not scope.is_part else []
    return html.Div([html.Span("Break on", className="muted small"), *chips], className="chips") if chips else None


def _row(sight: Sight, text: str, each: Breakpoint) -> list[Child]:
    nodes, label = nodes_under(sight, each), shortened(str(each), 90)
    is_hit = sight.paused is not None and sight.paused.stop.breakpoint == each
    title = link(label, does("reveal", value=f"n{nodes[0]}"), str(each)) if nodes else label
    remove = link("×", does("toggle_breakpoint", value=text) | {"aria-label": f"Remove {each}"}, "Remove it")
    return [
        html.Div([html.B("● ", className="bad"), title, html.Span("hit", className="badge") if is_hit else None]),
        remove,
    ]


def _choice(name: str, labels: dict[str, str]) -> Child:
    choices: Child = [{"value": value, "label": label} for value, label in labels.items()]
    return dmc.SegmentedControl(name=name, data=choices, value=next(iter(labels)), size="xs", w="100%")


def _condition_form(sight: Sight) -> Child:
    node = next((x.name for x in sight.selected), "")
    fields = [
        dmc.TextInput(name=name, label=label, placeholder=hint, size="xs", autoComplete="off")
        for name, label, hint in (("iteration", "Iteration", "any"), ("low", "Below", "−∞"), ("high", "Or above", "∞"))
    ]
    form = [
        html.Div(fields, className="three"),
        _choice("nonfinite", {"": "No other condition", "on": "Or NaN or infinite"}),
        _choice("node", {node: "The selected node", "": "Every node"}) if node else None,
        small("Iterations count from 0." + " To narrow it to one node, select that first." * (not node)),
        html.Button("Add", className="chip", type="submit"),
    ]
    return html.Form(form, **does("add_breakpoint"))


def breakpoint_list(sight: Sight) -> Child:
    listed = [_row(sight, text, each) for text, each in breakpoints_in(sight.view.breakpoint).items()]
    is_open = sight.view.breakpoint_form
    more = chip("Iteration or range…", does("set_field", field="breakpoint_form", value=int(not is_open)), is_open)
    return section(
        "Breakpoints",
        rows(listed) or small("Click the dot at a box's left edge, or select a node and press F9."),
        html.Div([breakpoint_chip(sight, "Any NaN or infinity", Breakpoint(nonfinite=True)), more], className="chips"),
        _condition_form(sight) if is_open else None,
        aside=link("Remove all", does("clear_breakpoints")) if listed else None,
    )
