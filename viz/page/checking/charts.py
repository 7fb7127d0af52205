"""Errors by stage, by tensor and by layer. A click sends the action that is the point's `customdata`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dash import dcc

from compiler.diagnose.compare_report import LayerError, TensorError
from compiler.diagnose.verify_report import StageError
from viz.drawing.error_colouring import error_text
from viz.drawing.wording import short_path
from viz.page.charts import BLUE, ORANGE, RED, TOOLTIP, figure, plain, walkable
from viz.page.ids import Ids
from viz.page.widgets import Child

_MOST_DECADES, _MOST_TICKS = 16, 4
_STAGE_ROW, _LAYER_ROW = 17, 30
_FAINT = "rgba(135,145,160,0.13)"


@dataclass(frozen=True)
class LogScale:
    """Powers of ten, with a lane of its own before them for 0, and one after them for infinity."""

    low: int
    high: int
    has_infinity: bool

    @staticmethod
    def of(errors: Iterable[float]) -> "LogScale":
        errors = list(errors)
        powers = [math.log10(error) for error in errors if 0 < error < math.inf] or [-7]
        high = math.floor(max(powers)) + 1
        return LogScale(max(min(math.floor(min(powers)), high - 2), high - _MOST_DECADES), high, math.inf in errors)

    @property
    def lane(self) -> float:
        return (self.high - self.low) / 4

    def place(self, error: float) -> float:
        if not error or error == math.inf:
            return self.high + self.lane if error else self.low - self.lane
        return max(math.log10(error), self.low)

    @property
    def axis(self) -> dict[str, Any]:
        powers = range(self.high, self.low - 1, -math.ceil((self.high - self.low + 1) / _MOST_TICKS))
        ticks = {self.place(0): "0"} | {x: f"{10.0**x:g}" if -2 <= x <= 2 else f"1e{x}" for x in powers}
        ticks |= {self.place(math.inf): "∞"} if self.has_infinity else {}
        span = [self.place(0) - self.lane / 2, self.high + self.lane * (1.5 if self.has_infinity else 0.3)]
        return {"tickvals": list(ticks), "ticktext": list(ticks.values()), "range": span, "showgrid": True}

    def shading(self, along: str) -> list[dict[str, Any]]:
        """Sets the two lanes apart from the scale."""
        across = "y" if along == "x" else "x"
        band: dict[str, Any] = {"type": "rect", "fillcolor": _FAINT, "line": {"width": 0}, "layer": "below"}
        band |= {f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
        lanes = [self.place(0), *[self.place(math.inf)] * self.has_infinity]
        return [band | {f"{along}0": x - self.lane / 2, f"{along}1": x + self.lane / 2} for x in lanes]


def _linked(id_: Ids, traces: Sequence[dict[str, Any]], height: int, axes: dict[str, Any], **layout: Any) -> Child:
    plot = figure(traces, height, **axes).update_layout(hoverlabel=TOOLTIP, barmode="overlay", **layout)
    config: Any = {"displayModeBar": False, "showTips": False}
    return walkable(dcc.Graph(id=id_, figure=plot, config=config, style={"height": height}, className="errors"))


def _tips(tips: Iterable[Sequence[str]]) -> dict[str, Any]:
    return {"hovertext": ["<br>".join(plain(line, 46) for line in lines) for lines in tips], "hoverinfo": "text"}


def _rows(count: int, span: Sequence[float], actions: list[str], tips: Iterable[Sequence[str]]) -> dict[str, Any]:
    """Unseen bars, so that the whole of a row answers the mouse."""
    bars = {"type": "bar", "orientation": "h", "y": list(range(count)), "marker": {"color": "rgba(0,0,0,0)"}}
    return bars | {"base": span[0], "x": [span[1] - span[0]] * count, "customdata": actions} | _tips(tips)


def stage_chart(stages: Sequence[StageError]) -> Child:
    """Dots are within the tolerance and diamonds beyond it. A stage that cannot run has a cross."""
    errors = [x.gap.max_error if x.gap else math.inf for x in stages]
    scale = LogScale.of(errors)
    places, axis = list(map(scale.place, errors)), scale.axis
    looks = [(RED, "x") if not x.gap else (BLUE, "circle") if x.gap.within else (RED, "diamond") for x in stages]
    labels = [error_text(x.gap.max_error) if x.gap else "fails" for x in stages]
    dots = {
        "type": "scatter",
        "mode": "markers+text",
        "x": places,
        "y": list(range(len(stages))),
        "marker": {"color": [x for x, _ in looks], "symbol": [x for _, x in looks], "size": 9},
        "text": ["" if label == "0" else f" {label} " for label in labels],
        "textposition": ["middle left" if 2 * x > sum(axis["range"]) else "middle right" for x in places],
        "hoverinfo": "skip",
    }
    tips = ([x.name, f"Output {x.gap.name}", x.gap.detail] if x.gap else [x.name, x.problem or ""] for x in stages)
    rows = _rows(len(stages), axis["range"], [f"show_checked_stage {x.index}" for x in stages], tips)
    names = {"tickvals": list(range(len(stages))), "ticktext": [plain(x.name, 20) + " " for x in stages]}
    still = {"fixedrange": True}
    axes = {"x": axis | still, "y": names | still | {"range": [len(stages) - 0.5, -0.5], "showgrid": False}}
    height = _STAGE_ROW * len(stages) + 26
    return _linked(Ids.ERROR_CHART, [rows, dots], height, axes, shapes=scale.shading("x"), margin_b=20)


def tensor_chart(tensors: Sequence[TensorError]) -> Child:
    """The line is of the whole run, and the dots are what each node adds. Those that are wrong have a cross."""
    own = [(place, x, x.own.relative) for place, x in enumerate(tensors) if x.own is not None]
    scale = LogScale.of([*(x.gap.relative for x in tensors), *(error for _, _, error in own)])

    def points(found: Sequence[tuple[int, TensorError, float]], what: str, **look: Any) -> dict[str, Any]:
        data = {"x": [place for place, _, _ in found], "y": [scale.place(error) for _, _, error in found]}
        tips = _tips([x.op, short_path(x.node, 46), f"{error_text(error)} {what}"] for _, x, error in found)
        actions = [f"show_checked_tensor {place}" for place, _, _ in found]
        return {"type": "scatter", "mode": "markers", "customdata": actions} | data | tips | look

    whole = [(place, x, x.gap.relative) for place, x in enumerate(tensors)]
    size, same = 3 if len(tensors) > 60 else 6, "on the same inputs"
    line = {"mode": "lines+markers", "line": {"color": BLUE, "width": 1}, "marker": {"size": size}}
    traces = [
        points([x for x in own if not x[1].is_wrong], same, marker={"color": ORANGE, "size": size}),
        points(whole, "in the whole run", **line),
        points([x for x in own if x[1].is_wrong], same, marker={"color": RED, "size": size + 3, "symbol": "x"}),
    ]
    axes = {"x": {"showticklabels": False}, "y": scale.axis | {"fixedrange": True}}
    return _linked(Ids.ERROR_CHART, traces, 150, axes, shapes=scale.shading("y"), hovermode="closest")


def layer_chart(layers: Sequence[LayerError], kind: str) -> Child:
    """Names are too long for an axis, so each lies above its bar. `kind` is the report's field that holds them."""
    top = max((x.added for x in layers if math.isfinite(x.added)), default=0) or 1
    places = list(range(len(layers)))
    bars = {"type": "bar", "orientation": "h", "width": 0.24, "marker": {"color": ORANGE}, "hoverinfo": "skip"}
    bars |= {"x": [min(x.added / top, 1) for x in layers], "y": [place + 0.26 for place in places]}

    def texts(x: int, side: str, lines: list[str]) -> dict[str, Any]:
        where = {"x": [x] * len(layers), "y": [place - 0.16 for place in places], "textposition": f"middle {side}"}
        return {"type": "scatter", "mode": "text", "text": lines, "textfont": {"size": 11}, "hoverinfo": "skip"} | where

    tips = ([x.name, f"adds {error_text(x.added)}", f"{error_text(x.after)} after it"] for x in layers)
    traces = [
        _rows(len(layers), (0, 1), [f"show_checked_layer {kind}:{place}" for place in places], tips),
        bars,
        texts(0, "right", [plain(short_path(x.name.strip("/") or x.name, 46)) for x in layers]),
        texts(1, "left", [error_text(x.added) for x in layers]),
    ]
    unseen = {"visible": False, "fixedrange": True}
    axes = {"x": unseen | {"range": [0, 1]}, "y": unseen | {"range": [len(layers) - 0.5, -0.5]}}
    return _linked(Ids.LAYER_CHART, traces, _LAYER_ROW * len(layers) + 6, axes)
