"""A value over a loop's iterations, and over runs."""

import math
from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from compiler.runtime.debugging.series import Sample
from viz.page.charts import BLUE, ORANGE, RED, SERIES, figure, walkable, whole_numbers
from viz.page.ids import Ids
from viz.page.widgets import Child, small

_HEIGHT = 130


def lines_of(samples: Sequence[Sample]) -> dict[str, list[float | None]]:
    """Each element if there are few, or else their range. What is not finite leaves a gap."""
    sizes = {None if x.elements is None else len(x.elements) for x in samples}
    lines: dict[str, list[Any]]
    if len(sizes) == 1 and (size := sizes.pop()) and size <= len(SERIES):
        lines = {f"[{i}]" * (size > 1): [(x.elements or ())[i] for x in samples] for i in range(size)}
    else:
        lines = {
            what: [x.statistics and getattr(x.statistics, what) for x in samples] for what in ("max", "mean", "min")
        }
    return {label: list(map(_finite, line)) for label, line in lines.items()}


def _finite(number: object) -> float | None:
    number = abs(number) if isinstance(number, complex) else number
    return float(number) if isinstance(number, int | float) and math.isfinite(number) else None


def fault_text(sample: Sample) -> str:
    summary = sample.statistics
    counts = {"NaN": summary.nans, "infinite": summary.infinities} if summary else {}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def places_of(samples: Sequence[Sample]) -> tuple[list[int], str]:
    """The x of each, and what it counts."""
    if not any(x.iteration for x in samples):
        return [x.run + 1 for x in samples], "run"
    if len({(x.run, x.iteration[:-1]) for x in samples}) == 1:
        return [x.iteration[-1] for x in samples], "iteration"
    return list(range(len(samples))), ""


def iteration_text(iteration: Sequence[int]) -> str:
    return ", ".join(map(str, iteration))


def _title(sample: Sample, names_run: bool) -> str:
    parts = [f"run {sample.run + 1}"] * names_run + [f"iteration {iteration_text(sample.iteration)}"] * bool(
        sample.iteration
    )
    return ", ".join(parts + ["replaced"] * sample.is_edit) or "computed"


def watch_chart(samples: Sequence[Sample], run: int, shown: tuple[int, ...] | None) -> Child:
    """A click on a point of this `run` shows its iteration."""
    lines, (places, unit) = lines_of(samples), places_of(samples)
    faults = list(map(fault_text, samples))
    if not any(faults) and all(y is None for line in lines.values() for y in line):
        return None
    titles = [_title(x, samples[0].run != run) for x in samples]
    clicks = [f"set_lens iteration={iteration_text(x.iteration)}" if x.run == run else "" for x in samples]
    colours = [BLUE] * 3 if "mean" in lines else SERIES
    traces: list[dict[str, Any]] = [
        {"type": "scatter", "x": places, "y": line, "text": titles, "customdata": clicks}
        | {"mode": "lines+markers", "hovertemplate": f"%{{text}}: {label} %{{y:.6g}}<extra></extra>"}
        | {"line": {"color": colour, "width": 1.5, "dash": "dot" if label in ("min", "max") else "solid"}}
        | {"marker": _markers(samples, colour)}
        for (label, line), colour in zip(lines.items(), colours, strict=False)
    ]
    if broken := [place for place, fault in enumerate(faults) if fault]:
        traces.append(
            {"type": "scatter", "mode": "markers", "yaxis": "y2", "marker": {"symbol": "x", "color": RED, "size": 7}}
            | {"x": [places[i] for i in broken], "y": [0] * len(broken), "customdata": [clicks[i] for i in broken]}
            | {"text": [f"{titles[i]}: {faults[i]}" for i in broken], "hovertemplate": "%{text}<extra></extra>"}
        )
    x_axis = whole_numbers(places[-1] - places[0]) | {"fixedrange": True, "showticklabels": bool(unit)}
    plot = figure(traces, _HEIGHT, x=x_axis, y={"fixedrange": True, "domain": [0, 0.86 if broken else 1]})
    plot.update_layout(yaxis2={"domain": [0.88, 1], "visible": False, "fixedrange": True}, hoverdistance=30)
    for place in [at for at, x in zip(places, samples, strict=True) if (x.run, x.iteration) == (run, shown)][:1]:
        plot.add_shape(type="line", x0=place, x1=place, y0=0, y1=1, yref="paper", line={"color": ORANGE, "width": 1})
    graph = dcc.Graph(id=Ids.WATCH_CHART, figure=plot, config={"displayModeBar": False}, style={"height": _HEIGHT})
    return html.Div([walkable(graph), small(_key(samples, lines, unit, bool(broken)))])


def _markers(samples: Sequence[Sample], colour: str) -> dict[str, Any]:
    usual = 4 if len(samples) <= 60 else 1
    return {
        "size": [9 if x.is_edit else usual for x in samples],
        "symbol": ["diamond" if x.is_edit else "circle" for x in samples],
        "color": colour,
        "opacity": 1,
        "line": {"width": 0},
    }


def _key(samples: Sequence[Sample], lines: dict[str, Any], unit: str, is_broken: bool) -> list[Child]:
    what = "Max, mean and min" if "mean" in lines else "Each element" if len(lines) > 1 else "Its value"
    return [
        f"{what}, {f'by {unit}' if unit else 'in order'}. ",
        html.Span("✖ has NaN or ∞. " * is_broken, className="bad"),
        "◆ was replaced. " * any(x.is_edit for x in samples),
        "Click to go there." * (unit != "run"),
    ]
