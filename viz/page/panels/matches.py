"""The list under the search field."""

from typing import Any

from dash import html

from viz.page.paging import Page
from viz.page.search import search
from viz.page.sight import Sight
from viz.page.widgets import Child, button, does, muted

_MOST_MATCHES = 20


def matches(sight: Sight, query: str) -> Child:
    if not query.strip():
        return muted("Try MatMul, layer.0 query, 1x384, i64, or op:add shape:384.")
    found = search(sight.moment.after, query)
    page = Page.of(sight.view, f"search {query}", found, _MOST_MATCHES)
    items = [
        button(
            [html.B(entry.op), html.Span(entry.type, className="muted"), html.Div([entry.name, html.I(entry.where)])],
            does("reveal", value=entry.key),
            "match",
            entry.name,
        )
        for entry in page.items
    ]
    asked: dict[str, Any] = {"data-query": query}
    return html.Div([muted(f"{len(found):,} found in this stage"), page.pager("matches"), *items], **asked)
