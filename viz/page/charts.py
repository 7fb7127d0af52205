"""Small plotly charts that read well on both a light and a dark page. Titles stay outside, where text is only text."""

import html as markup
from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from viz.drawing.wording import shortened
from viz.page.widgets import Child

BLUE, ORANGE, RED = "#5b8bd9", "#d98a2b", "#d6455a"
_GREY = "#8791a0"
# For the lines of one chart, after Okabe and Ito.
SERIES = ("#3d8fd1", "#e69f00", "#009e73", "#cc79a7", "#c4510a", "#8fd3f7")
_HEIGHT = 110
TOOLTIP = {"bgcolor": "#1c2430", "bordercolor": "#8791a0", "font": {"color": "#fff", "size": 11}, "align": "left"}


def plain(text: str, most: int = 70) -> str:
    """plotly reads markup."""
    return markup.escape(shortened(text, most), quote=False)


def chart(title: Child, traces: Sequence[dict[str, Any]], height: int = _HEIGHT, **axes: dict[str, Any]) -> Child:
    plot = figure(traces, height, **axes)
    graph = dcc.Graph(figure=plot, config={"displayModeBar": False}, style={"height": height})
    return html.Div([html.Span(title, className="muted small"), graph])


def walkable(graph: dcc.Graph, **style: Any) -> Child:
    """For a chart whose points have actions as their `customdata`, which assets/charts.js offers to the keyboard."""
    label: Any = {"aria-label": "A chart. The arrows go through its points, and Enter chooses one."}
    return html.Div(graph, className="walkable", tabIndex=0, role="group", style=style, **label)


def figure(traces: Sequence[dict[str, Any]], height: int | None = None, **axes: dict[str, Any]) -> Any:
    """`axes` holds further settings for `x` and `y`."""
    import plotly.graph_objects as go  # slow to import, and the first view has no chart

    axis = {"gridcolor": "rgba(135,145,160,0.2)", "zeroline": False, "automargin": True}
    layout = go.Layout(
        template={},
        height=height,
        margin={"l": 0, "r": 4, "t": 6, "b": 0},
        bargap=0.06,
        showlegend=False,
        font={"color": _GREY, "size": 10},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        xaxis=axis | {"showgrid": False} | axes.get("x", {}),
        yaxis=axis | axes.get("y", {}),
    )
    return go.Figure(traces, layout)


def whole_numbers(span: int) -> dict[str, Any]:
    """Settings for an axis that counts."""
    return {"tickformat": "d"} | ({"dtick": 1} if span < 8 else {})
