"""The memory plan: each block's offset against its lifetime, the planners' totals, and what is left out."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from dash import html

from compiler.errors import counted
from compiler.ir.graph import Graph
from compiler.ir.lowered import ARENAS, BLOCKS, DEVICES, LEFT_OUT, SUB_TENSORS, Arena, ArenaKey, Block
from compiler.ir.node import MAIN, ValueId
from compiler.ir.parts import body_title
from compiler.lowering.options import Grouping
from compiler.lowering.plan_memory import weight_bytes
from compiler.passes.bind_dims import open_dims
from viz.drawing.palette import backend_tone
from viz.drawing.wording import bytes_text, shortened, type_text
from viz.page.charts import whole_numbers
from viz.page.drawer.parts import MOST_BARS, bars, linked_chart, nothing, page
from viz.page.paging import paged
from viz.page.panels.lowering_panel import PLANNERS
from viz.page.sight import Sight
from viz.page.widgets import Child, button, chip, does, link, muted, small

_MOST_CAUSES = 20
_UNITS = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B"))


def memory(sight: Sight) -> list[Child]:
    graph = sight.last_stage.graph
    if failure := sight.compilation.progress.failure:
        return nothing(muted(f"The model cannot be lowered. {failure}"))
    arenas = sorted(graph.table(ARENAS).items(), key=lambda pair: (pair[0].body != MAIN, -pair[1].size))
    if not arenas:
        return page(nothing(muted("No tensor has a planned block."), *_advice(sight, graph)), *_left_out(sight, graph))
    number = min(sight.view.arena, len(arenas) - 1)
    key, arena = arenas[number]
    blocks = {value: block for value, block in graph.table(BLOCKS).items() if block.arena == key}
    chooser = [
        chip(_arena_title(graph, other), does("set_field", field="arena", value=place), place == number)
        for place, (other, _) in enumerate(arenas)
    ]
    views = len(graph.table(SUB_TENSORS))
    return page(
        [html.Div([html.Span("Arena", className="muted"), *chooser], className="chips arenas"), _chart(graph, blocks)],
        html.H3(counted(len(blocks), "block")),
        _totals(arena),
        _beside(graph, key.backend),
        small(f"The largest {MOST_BARS:,} are drawn.") if len(blocks) > MOST_BARS else None,
        small(f"Views into a Concat's output: {views:,}.") if views else None,
        *_left_out(sight, graph),
        *_advice(sight, graph),
    )


def _arena_title(graph: Graph, key: ArenaKey) -> str:
    return key.backend + ("" if key.body == MAIN else f" in {shortened(body_title(graph, key.body), 24)}")


def _chart(graph: Graph, blocks: Mapping[ValueId, Block]) -> Child:
    if not blocks:
        return None
    shown = dict(heapq.nlargest(MOST_BARS, blocks.items(), key=lambda pair: pair[1].size))
    top, end = max(x.offset + x.size for x in blocks.values()), max(x.last for x in blocks.values())
    scale, unit = next((pair for pair in _UNITS if top >= 2 * pair[0]), _UNITS[-1])
    tips = [
        [
            graph.names[value],
            f"{type_text(graph.type_of(value))}, {bytes_text(block.size)} at offset {block.offset:,}",
            f"live from step {block.first:,} to {block.last:,}",
        ]
        for value, block in shown.items()
    ]
    trace = bars(
        backend_tone(next(iter(blocks.values())).arena.backend, graph.table(DEVICES)),
        tips,
        x=[(block.first + block.last) / 2 for block in shown.values()],
        width=[block.last - block.first + 1 for block in shown.values()],
        base=[block.offset / scale for block in shown.values()],
        y=[block.size / scale for block in shown.values()],
        customdata=[f"show_in_split v{value}" for value in shown],
    )
    place = {"title": {"text": "step in the linear order", "standoff": 2, "font": {"size": 11}}}
    chart = linked_chart([trace], x=place | whole_numbers(end), y={"ticksuffix": f" {unit}", "rangemode": "tozero"})
    return html.Div(chart, className="fills")


def _totals(arena: Arena) -> Child:
    most = max(arena.totals.values()) or 1
    lines = [
        button(
            [title, html.B(bytes_text(size)), html.I(style={"width": f"{size / most:.1%}"})],
            does("choose", field="planner", value=name) | {"aria-pressed": str(name == arena.planner).lower()},
            "planner",
            f"Plan with {title}",
        )
        for name, title in PLANNERS.items()
        if (size := arena.totals.get(name)) is not None
    ]
    return html.Div(lines)


def _beside(graph: Graph, backend: str) -> Child:
    weights, device = weight_bytes(graph)[backend], graph.table(DEVICES).get(backend)
    room = f", of {bytes_text(device.capacity)} for both" if device and device.capacity else ""
    return small(f"Its weights take {bytes_text(weights)}{room}.") if weights else None


def _left_out(sight: Sight, graph: Graph) -> list[Child]:
    by_cause = defaultdict(list)
    for value, cause in graph.table(LEFT_OUT).items():
        by_cause[cause].append(value)

    def line(value: ValueId) -> Child:
        return link(shortened(graph.names[value], 28), does("show_in_split", value=f"v{value}"), graph.names[value])

    def group(cause: str, values: list[ValueId]) -> Child:
        links = paged(sight.view, cause, values, line)
        return html.Details([html.Summary([html.B(f"{len(values):,}: "), cause]), links])

    causes = sorted(by_cause.items(), key=lambda pair: -len(pair[1]))
    groups = [group(*pair) for pair in causes[:_MOST_CAUSES]]
    more = small(f"and {counted(len(causes) - len(groups), 'more cause')}") if len(causes) > len(groups) else None
    return [html.H3(f"Left out: {len(graph.table(LEFT_OUT)):,}"), *groups, more] if groups else []


def _advice(sight: Sight, graph: Graph) -> list[Child]:
    sizes = link("Fix the inputs' sizes", does("bind_sizes"), "To those of the last run. The Run tab changes them.")
    each = link("Use one node per sequence", does("choose", field="sequences", value=Grouping.NODE))
    return [
        small(["A block needs a fixed shape. ", sizes]) if open_dims(graph) else None,
        small(["A backend keeps the tensors inside a subgraph. ", each])
        if sight.view.lowering.grouping is not Grouping.NODE
        else None,
    ]
