"""A tensor's histogram, and a slice of it as a heat map or an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dash import dcc, html

from compiler.ir.tensor import Array
from viz.page.charts import BLUE, chart, figure, whole_numbers
from viz.page.ids import Ids
from viz.page.tensors.elements import as_real, histogram
from viz.page.tensors.lens import Cut
from viz.page.tensors.pictures import FAULT_LOOKS, Fault, Picture, picture_of, pixels_of, png_url
from viz.page.widgets import Child, code, small

_MOST_BARS = 16
_MOST_CELLS, _MOST_PIXELS = 96, 256
# More faults than these are seen without a ring round each.
_MOST_RINGS = 24
_SIGNED = [[0, "#2166ac"], [0.25, "#83b9da"], [0.5, "#f4f4f4"], [0.75, "#f0a07c"], [1, "#b2182b"]]
_UNSIGNED = [[0, "#f4f4f4"], [0.5, "#6ba5d4"], [1, "#0b3470"]]


def histogram_charts(array: Array) -> Child:
    centres, counts = histogram(array)
    title = "Magnitudes" if array.dtype.kind == "c" else "Finite values" if counts.sum() < array.size else "Values"
    charts = [_bars(f"{title}, counted", centres, counts, "%{y} near %{x:.4g}")]
    if array.size <= _MOST_BARS:
        title = "By index" if array.squeeze().ndim == 1 else "By flat index"
        charts.insert(0, _bars(title, np.arange(array.size), as_real(array).ravel(), "[%{x}] = %{y:.6g}"))
    return html.Div(charts, className="charts")


def _bars(title: str, x: Array, y: Array, hover: str) -> Child:
    bars = {"type": "bar", "x": x.tolist(), "y": y.tolist(), "marker": {"color": BLUE}}
    return chart(title, [bars | {"hovertemplate": f"{hover}<extra></extra>"}], 130)


def heat_map(array: Array, cut: Cut) -> Child:
    cut = _across(cut)
    picture = picture_of(cut.plane(array), _MOST_CELLS)
    what = "Magnitudes. " * (array.dtype.kind == "c") + _reduction(picture, "cell", "the largest in magnitude")
    return _framed(array, cut, picture, _heat(picture, cut, *picture.range), what)


def heat_maps(arrays: Sequence[Array], cut: Cut, around_zero: bool = False) -> list[Child]:
    """On one scale of colours, which with `around_zero` has 0 white in its middle. Each fills its parent."""
    cut = _across(cut)
    pictures = [picture_of(cut.plane(array), _MOST_CELLS) for array in arrays]
    low, high = min(x.range[0] for x in pictures), max(x.range[1] for x in pictures)
    if around_zero:
        high = max(-low, high) or 1
        low = -high
    plots = (_plot(array, cut, x, _heat(x, cut, low, high)) for array, x in zip(arrays, pictures, strict=True))
    config: Any = {"displayModeBar": False}
    return [html.Div(dcc.Graph(figure=x, config=config, responsive=True, style={"height": "100%"})) for x in plots]


def _across(cut: Cut) -> Cut:
    """A vector lies across."""
    return Cut(cut.at, None, cut.rows) if cut.columns is None else cut


def _heat(picture: Picture, cut: Cut, low: float, high: float) -> list[dict[str, Any]]:
    # What is nearest to 0 is palest.
    scale: dict[str, Any] = {"colorscale": _UNSIGNED, "zmin": low, "zmax": high, "reversescale": low < 0}
    if low < 0 < high:
        scale = {"colorscale": _SIGNED, "zmin": -max(-low, high), "zmax": max(-low, high)}
    grid = {"type": "heatmap", "hoverongaps": False} | _placement(picture)
    bar = {"thickness": 8, "outlinewidth": 0, "xpad": 4, "ypad": 0, "tickformat": ".3~g"}
    where = "%{x}" if cut.rows is None else "%{y}, %{x}"
    values = np.where(picture.faults, np.nan, picture.extremes[..., 0])
    traces = [grid | scale | {"z": values, "colorbar": bar, "hovertemplate": f"[{where}] %{{z:.6g}}<extra></extra>"}]
    for fault, (name, colour) in _faults_in(picture).items():
        cells = np.where(picture.faults == fault, 1, np.nan).astype(np.float32)
        look = {"colorscale": [[0, colour], [1, colour]], "showscale": False}
        traces.append(grid | look | {"z": cells, "hovertemplate": f"[{where}] {name}<extra></extra>"})
    return traces


def image(array: Array, cut: Cut) -> Child:
    picture = picture_of(cut.plane(array)[..., :3], _MOST_PIXELS)
    low, high = (0, 255) if array.dtype == np.uint8 else picture.range
    trace = {"type": "image", "source": png_url(pixels_of(picture, low, high))} | _placement(picture)
    what = f"Black is {low:.4g} and white {high:.4g}. {_reduction(picture, 'pixel', 'the mean')}"
    what += "The fourth channel is left out." * (cut.colour is not None and array.shape[cut.colour] > 3)
    return _framed(array, cut, picture, [trace | {"hovertemplate": "[%{y}, %{x}]<extra></extra>"}], what)


def _placement(picture: Picture) -> dict[str, Any]:
    """Puts each cell at the indices of its block."""
    height, width = picture.block
    return {"x0": (width - 1) / 2, "dx": width, "y0": (height - 1) / 2, "dy": height}


def _reduction(picture: Picture, cell: str, what: str) -> str:
    height, width = picture.block
    return f"A {cell} shows {what} of {height:,}×{width:,} elements. " * (height * width > 1)


def _faults_in(picture: Picture) -> dict[Fault, tuple[str, str]]:
    return {fault: look for fault, look in FAULT_LOOKS.items() if (picture.faults == fault).any()}


def _rings(picture: Picture) -> list[dict[str, Any]]:
    rows, columns = np.nonzero(picture.faults)
    if not 0 < len(rows) <= _MOST_RINGS or max(picture.faults.shape) < 32:
        return []
    place = _placement(picture)
    x, y = place["x0"] + columns * place["dx"], place["y0"] + rows * place["dy"]
    colours = [FAULT_LOOKS[Fault(fault)][1] for fault in picture.faults[rows, columns]]
    ring = {
        "type": "scatter",
        "mode": "markers",
        "x": x.tolist(),
        "y": y.tolist(),
        "cliponaxis": False,
        "hoverinfo": "none",
    }
    # The black one outlines the other, which may lie on its own colour.
    pens = (("black", 5), (colours, 2.5))
    return [ring | {"marker": {"symbol": "circle-open", "size": 15, "color": c, "line": {"width": w}}} for c, w in pens]


def _plot(array: Array, cut: Cut, picture: Picture, traces: list[dict[str, Any]], height: int | None = None) -> Any:
    rows, columns = cut.plane(array).shape[:2]
    axis = {"showgrid": False, "fixedrange": True, "constrain": "domain"}
    x = axis | whole_numbers(columns) | {"range": [-0.5, columns - 0.5]}
    y = axis | whole_numbers(rows) | {"range": [rows - 0.5, -0.5], "visible": cut.rows is not None}
    if max(rows / columns, columns / rows) > 8:  # square pixels would leave a thread
        y["scaleanchor"] = False
    return figure([*traces, *_rings(picture)], height, x=x, y=y)


def _framed(array: Array, cut: Cut, picture: Picture, traces: list[dict[str, Any]], what: str) -> Child:
    """A click leads to the table: see assets/charts.js."""
    height = min(230, max(80, 24 * len(cut.plane(array)) + 30)) if traces[0]["type"] == "heatmap" else 230
    plot = _plot(array, cut, picture, traces, height)
    graph = dcc.Graph(id=Ids.SLICE_CHART, figure=plot, config={"displayModeBar": False}, style={"height": height})
    keys = [html.Span([html.I(style={"background": colour}), name]) for name, colour in _faults_in(picture).values()]
    axes: dict[str, Any] = {"data-y": "" if cut.rows is None else f"i{cut.rows}", "data-x": f"i{cut.columns}"}
    return html.Div([graph, small([code(cut.text), *keys]), small(what)], className="slice", **axes)
