"""Charts of a variable's versions within one run, and of its value from run to run."""

import html
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from compiler.passes.state.analysis import Analysis
from compiler.passes.state.handles import Access
from compiler.runtime.store import RunRecord, Summary, VariableStore
from viz.drawing.wording import number_text, shortened
from viz.page.charts import BLUE, ORANGE, RED, chart, whole_numbers
from viz.page.widgets import Child

_MOST_POINTS = 500


def version_chart(analysis: Analysis, accesses: Sequence[Access], racing: Container[int]) -> Child:
    accesses = accesses[:_MOST_POINTS]
    versions = [analysis.counters[x] if x.role.writes else analysis.seen_by(x).counter for x in accesses]
    marker = {
        "size": 9,
        "symbol": ["square" if x.role.writes else "circle-open" for x in accesses],
        "color": [RED if x.node.id in racing else ORANGE if x.role.writes else BLUE for x in accesses],
    }
    trace = {
        "type": "scatter",
        "x": list(range(1, len(accesses) + 1)),
        "y": versions,
        "mode": "lines+markers",
        "line": {"shape": "hv", "color": "rgba(135,145,160,0.5)", "width": 1},
        "marker": marker,
        "text": [html.escape(shortened(x.node.name, 40)) for x in accesses],  # plotly reads markup
        "hovertemplate": "%{text}: #%{y}<extra></extra>",
    }
    title = "Version by turn: ■ makes one, ○ sees one" + ", red has a hazard" * bool(racing)
    return chart(
        title,
        [trace],
        x=whole_numbers(len(accesses)),
        y=whole_numbers(max(versions) - min(versions)) | {"tickprefix": "#"},
    )


def value_series(store: VariableStore, name: str) -> dict[str, tuple[list[int], list[float | None]]]:
    """The runs that wrote a variable, and a line for each element or else for its range. Run 0 is its first value."""
    points = [(record.number, record.written[name]) for record in list(store.runs) if name in record.written]
    variable = store.declared.get(name)
    first = variable.starting_value(store.first) if variable else None
    if points and first and variable and store.runs[0].number == 1 and not first.parts[0].missing:
        start = first.parts[0]
        points.insert(0, (0, Summary.of(np.array(start.size) if variable.is_table else start.array)))
    runs = [number for number, _ in points]
    sizes = {None if summary.elements is None else len(summary.elements) for _, summary in points}
    if len(sizes) == 1 and (size := sizes.pop()):
        return {f"[{i}]" * (size > 1): (runs, [(x.elements or ())[i] for _, x in points]) for i in range(size)}
    return {what: (runs, [getattr(x.statistics, what) for _, x in points]) for what in ("mean", "min", "max") if points}


def value_chart(store: VariableStore, name: str, title: Child) -> Child:
    series = {
        label: points for label, points in value_series(store, name).items() if any(y is not None for y in points[1])
    }
    if not series:
        return None
    variable = store.declared.get(name)
    what = ": number of keys" if variable and variable.is_table else ": mean, min and max" if "mean" in series else ""
    latest = f" = {number_text(series[''][1][-1])}" if "" in series else ""
    return _over_runs([title, what + latest], series)


def output_charts(records: Sequence[RunRecord], most: int) -> list[Child]:
    """Of the last run's outputs that are one number, such as a loss."""
    charts = []
    for name in list(records[-1].outputs)[:most]:
        same = [record for record in records if record.entry == records[-1].entry and name in record.outputs]
        if same[1:]:
            series: Any = {"": ([record.number for record in same], [record.outputs[name] for record in same])}
            charts.append(_over_runs(f"Output {name} = {number_text(same[-1].outputs[name])}", series, ORANGE))
    return charts


def _over_runs(title: Child, series: dict[str, tuple[list[int], list[float | None]]], colour: str = BLUE) -> Child:
    traces = [
        {
            "type": "scatter",
            "x": runs,
            "y": values,
            "mode": "lines+markers" if len(runs) <= 40 else "lines",
            "marker": {"size": 4},
            "line": {"color": colour, "width": 1.5, "dash": "dot" if label in ("min", "max") else "solid"},
            "hovertemplate": f"run %{{x}}: {label} %{{y:.6g}}<extra></extra>",
        }
        for label, (runs, values) in series.items()
    ]
    runs = next(iter(series.values()))[0]
    return chart(
        title, traces, 90, x=whole_numbers(runs[-1] - runs[0]) | {"tickprefix": "run ", "showtickprefix": "first"}
    )
