"""One array: its statistics, its histogram and its values."""

import numpy as np
from dash import html

from compiler.ir.tensor import Array
from compiler.runtime.arrays import storable
from compiler.runtime.statistics import Statistics, finite_elements, statistics_of
from viz.drawing.wording import number_text
from viz.page.charts import BLUE, chart
from viz.page.widgets import Child, callout

_BINS = 48
_MOST_BARS = 16
# As many characters as fit in the panel.
_LINE_WIDTH = 44
_HIGHEST_RANK = 5


def tensor_view(array: Array) -> list[Child]:
    summary = statistics_of(array)
    broken = summary.nans or summary.infinities
    figures = {"min": summary.min, "max": summary.max, "mean": summary.mean, "std": summary.std}
    cells = {name: number_text(value) for name, value in figures.items() if value is not None}
    cells |= {"elements": f"{array.size:,}", "zeros": f"{summary.zeros:,}"}
    return [
        callout(f"It holds {summary.nans:,} NaN and {summary.infinities:,} infinite values.", "warning")
        if broken
        else None,
        html.Div([html.Div([html.Span(name), html.B(text)]) for name, text in cells.items()], className="figures"),
        _charts(array) if summary.min is not None and array.size > 1 else None,
        html.Pre(values_text(array), className="values"),
    ]


def range_text(summary: Statistics) -> str:
    return "" if summary.min is None else f"{summary.min:.3g} to {summary.max:.3g}, mean {summary.mean:.3g}"


def values_text(array: Array) -> str:
    """The corners of a big array. High ranks get fewer, since each axis multiplies them."""
    title = ""
    if array.ndim > _HIGHEST_RANK and array.size:
        first = (0,) * (array.ndim - _HIGHEST_RANK)
        array, title = array[first], f"Only the slice [{'0, ' * len(first)}...]:\n"
    corner = 3 if sum(size > 1 for size in array.shape) < 3 else 2
    text = np.array2string(storable(array), max_line_width=_LINE_WIDTH, precision=4, threshold=64, edgeitems=corner)
    return title + text[:6000] + "…" * (len(text) > 6000)


def histogram(array: Array) -> tuple[Array, Array]:
    """The centres and counts of the bins, over the finite elements. A few whole numbers get a bin each."""
    finite = finite_elements(array)
    low, high = float(finite.min()), float(finite.max())
    if low == high or (finite.dtype.kind in "iu" and high - low < _BINS):
        return np.unique(finite, return_counts=True)
    # Halved, so that the width of the range cannot overflow.
    places = (finite.astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2 or 1)
    counts, edges = np.histogram(places, _BINS, (0, 1))
    middles = (edges[:-1] + edges[1:]) / 2
    return low * (1 - middles) + high * middles, counts


def _charts(array: Array) -> Child:
    centres, counts = histogram(array)
    charts = [_chart("Histogram", centres, counts, "%{y} near %{x:.4g}")]
    if array.size <= _MOST_BARS:
        title = "By index" if sum(size > 1 for size in array.shape) == 1 else "By flat index"
        charts.insert(0, _chart(title, np.arange(array.size), array.astype(np.float64).ravel(), "[%{x}] = %{y:.6g}"))
    return html.Div(charts, className="charts")


def _chart(title: str, x: Array, y: Array, hover: str) -> Child:
    bars = {"type": "bar", "x": x.tolist(), "y": y.tolist(), "marker": {"color": BLUE}}
    return chart(title, [bars | {"hovertemplate": f"{hover}<extra></extra>"}])
