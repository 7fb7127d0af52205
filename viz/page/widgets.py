"""Small components that several panels use. Text goes in as children, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import dash_mantine_components as dmc
from dash import html

from compiler.ir.node import Node
from viz.drawing.wording import op_title, shortened

# A component, text, a list of those, or None for nothing.
Child: TypeAlias = Any


def does(kind: str, **arguments: object) -> dict[str, Any]:
    """The attributes that make a click send an action. See actions/, and assets/page.js for those of the browser."""
    return {"data-action": kind} | {f"data-{name}": str(value) for name, value in arguments.items()}


def button(label: Child, action: dict[str, Any], style: str = "button", title: str | None = None) -> Child:
    return html.Button(label, className=style, title=title, type="button", **action)


def link(label: Child, action: dict[str, Any], title: str | None = None) -> Child:
    return button(label, action, "link", title)


def chip(label: Child, action: dict[str, Any], is_on: bool | None = None, title: str | None = None) -> Child:
    """A small button. With `is_on`, it is one of several choices."""
    return button(label, action | ({} if is_on is None else {"aria-pressed": str(is_on).lower()}), "chip", title)


def dropdown(label: str, choices: Mapping[str, str], chosen: str, name: str = "", key: str = "") -> Child:
    """`choices` has each value's text. The browser keeps the user's choice until `chosen` or `key` changes."""
    options = [html.Option(text, value=value, selected=value == chosen) for value, text in choices.items()]
    labelled: dict[str, Any] = {"aria-label": label}
    return html.Select(options, name=name, key=f"{key} {chosen}", **labelled)


def menu_item(title: Child, note: Child, action: dict[str, Any], is_on: bool | None = None) -> Child:
    """With `is_on`, it has room for a tick."""
    tick = None if is_on is None else html.Span("✓" * is_on, className="tick")
    return dmc.MenuItem([html.Div(title), html.Div(note, className="muted small")], leftSection=tick, **action)


def node_link(node: Node, **where: object) -> Child:
    return link([html.B(op_title(node)), f" {node.name}"], does("reveal", value=f"n{node.id}", **where), node.name)


def name_link(node: Node) -> Child:
    return link(shortened(node.name, 40), does("reveal", value=f"n{node.id}"), node.name)


def variable_link(name: str) -> Child:
    return link(html.B(shortened(name, 44)), does("select_variable", value=name), name)


def section(title: str, *children: Child, aside: Child = None) -> Child:
    """Nothing, if it has no content."""
    content = [child for child in children if child is not None and child != []]
    return html.Section([html.H3([title, html.Span(aside, className="aside")]), *content]) if content else None


def pinned(content: Child) -> Child:
    """It stays at the bottom of the panel, so that a click on what lies above moves nothing. It must come last."""
    return None if content is None else html.Div(content, className="pinned")


def facts(pairs: Iterable[tuple[Child, Child]]) -> Child:
    cells = [cell for name, value in pairs for cell in (html.Dt(name), html.Dd(value))]
    return html.Dl(cells, className="facts") if cells else None


def rows(items: Sequence[Child], total: int | None = None) -> Child:
    """`total` is how many there are, if `items` holds only the first."""
    more = [html.Li(show_more(f"and {total - len(items):,} more"))] if total and total > len(items) else []
    return html.Ul([*(html.Li(item) for item in items), *more], className="rows") if items else None


def show_more(label: str) -> Child:
    """For a list that is cut at `View.rows`."""
    return link(label, does("show_more"), "Show more")


def callout(text: Child, tone: str = "info") -> Child:
    """`tone` is info, good, warning or error."""
    return html.Div(text, className=f"callout {tone}", role="alert" if tone == "error" else None)


def muted(text: Child) -> Child:
    return html.P(text, className="muted")


def small(text: Child) -> Child:
    return html.P(text, className="muted small")


def code(text: Child) -> Child:
    return html.Code(text)


def heading(title: Child, subtitle: Child = None) -> Child:
    return html.Header([html.H2(title), html.Div(subtitle, className="subtitle")])


def toolbar(*buttons: Child) -> Child:
    return html.Div(list(buttons), className="toolbar")
