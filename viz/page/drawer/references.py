"""The reference count of a tensor's buffers through the last run."""

from collections.abc import Sequence
from typing import Any

from dash import html

from compiler.errors import counted, listing
from compiler.ir.node import ValueId
from compiler.runtime.buffers import MAX_COUNT_CHANGES
from viz.drawing.wording import shortened
from viz.page.buffer_counts import Count, Life, lives_by_tensor, lives_of
from viz.page.charts import RED, SERIES, plain, whole_numbers
from viz.page.drawer.parts import AS_IT_IS, click_on, linked_chart, nothing, other_split_note, page, without_run
from viz.page.jobs import Record
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, chip, does, link, muted, show_more, small

BUFFERS_PER_PAGE = 40
# More would merge into one block. A buffer that a loop carries changes in every iteration.
MOST_POINTS = 160
_MOST_LABELLED, _MOST_SPELLED = 8, 6


def references(sight: Sight) -> list[Child]:
    if (record := sight.last_run.record) is None:
        return without_run(sight, "Run the model to see when each buffer is made, shared and freed.")
    if record.is_as_it_is:
        return nothing(muted(f"{AS_IT_IS} It keeps its buffers to itself."))
    elsewhere = None
    if record.fault and not record.fault.values:
        elsewhere = callout([str(record.fault), " No count was wrong."], "error")
    if not (tensors := _tensors(record)):
        return nothing(elsewhere, muted("The run made no buffer. Inputs and weights are not counted."))
    name = sight.view.buffer or record.graph.names[tensors[0]]
    choices = [_choice(record, value, name) for value in tensors[: sight.view.rows]]
    return page(
        _of_tensor(sight, record, name),
        elsewhere,
        other_split_note(sight),
        small(f"Only the run's first {MAX_COUNT_CHANGES:,} changes were kept.") if record.lacks_counts else None,
        html.H3("Tensors with buffers"),
        html.Div(choices),
        show_more(f"and {len(tensors) - len(choices):,} more") if len(tensors) > len(choices) else None,
    )


def _tensors(record: Record) -> list[ValueId]:
    """Those at fault come first, and then the most shared."""
    lives, faulty = lives_by_tensor(record.trace), record.fault.values if record.fault else ()
    return sorted(lives, key=lambda x: (x not in faulty, -max(count.references for y in lives[x] for count in y)))


def _spelled(life: Life) -> str:
    return " ".join(str(count.references) for count in life[:_MOST_SPELLED]) + " …" * (len(life) > _MOST_SPELLED)


def _choice(record: Record, value: ValueId, chosen: str) -> Child:
    name, lives = record.graph.names[value], lives_by_tensor(record.trace)[value]
    figure = html.Span(f"×{len(lives):,}" if lives[1:] else _spelled(lives[0]), className="muted")
    action = does("show_counts", value=name) | {"aria-pressed": str(name == chosen).lower()}
    return button(
        [html.Span(html.Bdi(shortened(name, 200)), className="keeps-end"), figure], action, "tensor-choice", name
    )


def _pages_of(lives: Sequence[tuple[ValueId, Life]]) -> list[list[tuple[ValueId, Life]]]:
    """A long life goes on over several pages."""
    pages: list[list[tuple[ValueId, Life]]] = [[]]
    points = 0
    for value, life in lives:
        for first in range(0, len(life), MOST_POINTS):
            piece = life[first : first + MOST_POINTS]
            if len(pages[-1]) == BUFFERS_PER_PAGE or points + len(piece) > MOST_POINTS:
                pages, points = [*pages, []], 0
            pages[-1].append((value, piece))
            points += len(piece)
    return pages


def _of_tensor(sight: Sight, record: Record, name: str) -> list[Child]:
    if not (lives := lives_of(record.graph, record.trace, name)):
        return nothing(muted(f"{name!r} had no counted buffer. {_why_none(record, name)}"))
    made_for = dict.fromkeys(record.graph.names[value] for value, _ in lives)
    is_faulty = record.fault is not None and any(value in record.fault.values for value, _ in lives)
    pages = _pages_of(lives)
    number = min(sight.view.table_page or (len(pages) if is_faulty else 1), len(pages))
    earlier, later = (
        chip(arrow, does("set_field", field="table_page", value=(number - 1 + move) % len(pages) + 1), title=title)
        for arrow, move, title in (("‹", -1, "Earlier"), ("›", 1, "Later"))
    )
    kin = "" if list(made_for) == [name] else f" made for {listing(map(shortened, made_for), 3)}"
    title = [
        html.B(shortened(name, 40), title=name),
        html.Span(counted(len(lives), "buffer") + kin, className="muted"),
        html.Span([earlier, f" {number:,} of {len(pages):,} ", later]) if pages[1:] else None,
    ]
    chart = _chart(sight, record, pages[number - 1], is_faulty and number == len(pages))
    return [html.Div(title, className="chart-title"), html.Div(chart, className="fills")]


def _why_none(record: Record, name: str) -> str:
    graph = record.graph
    if (value := next((value for value, own in graph.names.items() if own == name), None)) is None:
        return "The graph that ran does not have it."
    if graph.constant(value) is not None or value in graph.main.inputs:
        return "The runtime does not own a weight or an input."
    return "It stayed inside a subgraph, was not reached, or names a weight or an input."


def _chart(sight: Sight, record: Record, lives: Sequence[tuple[ValueId, Life]], ends_in_fault: bool) -> Child:
    counts = [count for _, life in lives for count in life]
    nodes = {count.node.id: count.node for count in counts if count.node}
    clicks = {node.id: click_on(sight, record.graph, [node]) for node in nodes.values()}
    first, last = min(x.time for x in counts), max(x.time for x in counts)
    ends_in_fault &= not record.lacks_counts
    last = len(record.trace.counts) + 1 if ends_in_fault else last
    labelled, traces = _labelled(counts, last - first), []
    for place, value in enumerate(dict.fromkeys(value for value, _ in lives)):
        # None parts one buffer's line from the next.
        points = [point for own, life in lives if own == value for point in (*life, None)]
        name = plain(shortened(record.graph.names[value], 40))
        traces.append(
            _line(points, SERIES[place % len(SERIES)], labelled)
            | {
                "hovertext": [x and f"{plain(_changer(x))}<br>leaves {name} at {x.references}" for x in points],
                "customdata": [clicks[x.node.id] if x and x.node else "" for x in points],
            }
        )
    if ends_in_fault:
        traces.append(_fault(sight, record, last, lives[-1][1][-1].references))
    top, margin = max(x.references for x in counts), max((last - first) * (0.16 if labelled else 0.02), 0.5)
    title = {"standoff": 2, "font": {"size": 11}}
    return linked_chart(
        traces,
        x={"title": title | {"text": "changes of any count, in order"}, "range": [first - margin / 2, last + margin]}
        | whole_numbers(last - first),
        y={"title": title | {"text": "references"}, "range": [-0.3, top + 0.6], "fixedrange": True}
        | whole_numbers(top),
    )


def _labelled(counts: Sequence[Count], span: int) -> set[int]:
    """The times of the points that have room for their node's op beside them."""
    if len(counts) > _MOST_LABELLED:
        return set()
    return {
        x.time
        for x in counts
        if not any(y.references == x.references and 0 < y.time - x.time < span / 6 for y in counts)
    }


def _changer(count: Count) -> str:
    return f"{count.node.op_type} {shortened(count.node.name, 48)}" if count.node else "The model's caller"


def _line(points: Sequence[Count | None], colour: str, labelled: set[int]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers" + "+text" * bool(labelled),
        "x": [point and point.time for point in points],
        "y": [point and point.references for point in points],
        "text": [(plain(x.node.op_type) if x.node else "caller") if x and x.time in labelled else "" for x in points],
        "textposition": "top right",
        "line": {"shape": "hv", "color": colour, "width": 1.5},
        "marker": {"size": 9 if labelled else 6},
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _fault(sight: Sight, record: Record, time: int, references: int) -> dict[str, Any]:
    assert record.fault is not None
    nodes = [record.graph.nodes[node] for node in record.fault.nodes[-1:]]
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [time],
        "y": [references],
        "text": [plain(str(record.fault).partition(":")[0])],
        "textposition": "bottom center" if references else "top center",
        "textfont": {"color": RED},
        "marker": {"symbol": "x", "size": 11, "color": RED},
        "hovertext": [plain(f"The run stopped at {nodes[0].op_type} {nodes[0].name}" if nodes else "The run ended")],
        "hoverinfo": "text",
        "customdata": [click_on(sight, record.graph, nodes) if nodes else ""],
    }


def counts_link(name: str, label: str = "Chart its reference count") -> Child:
    return link(label, does("show_counts", value=name))
