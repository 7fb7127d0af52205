"""What changed, as text: exactly for one rewrite, and in brief for each rewrite of a stage."""

from collections.abc import Sequence
from typing import Any

from dash import html

from compiler.errors import counted
from compiler.ir.graph import BODIES, CONSTANTS, NODES, TYPES, Graph, Table
from compiler.ir.node import ABSENT, Node, ValueId
from compiler.ir.printer import attribute_text
from compiler.ir.record import Rewrite, replay
from compiler.ir.types import UNKNOWN
from viz.drawing.wording import TypeLabels, common_scope, constant_text, shortened
from viz.page.paging import Page
from viz.page.sight import Sight
from viz.page.widgets import Child, does, link, muted, section, show_more

# For each of `View.rows`.
_LINES_PER_ROW, _ROWS_PER_REWRITE = 4, 3
_MOST_BRIEF_LINES = 6


def rewrite_diff(sight: Sight) -> Child:
    lines = sight.moment.diff.lines()
    if not lines:
        return section("Diff", muted("The text form does not change."))
    scope = common_scope(sight.changed)
    shown = [
        _line(line[0], line[1:].strip().replace(scope, "…/") if scope else line[1:].strip())
        for line in lines[: sight.view.rows * _LINES_PER_ROW]
    ]
    return section(
        "Diff",
        html.Div(shown, className="diff"),
        show_more(f"and {counted(len(lines) - len(shown), 'more line')}") if len(lines) > len(shown) else None,
        aside=scope and f"… is {shortened(scope[:-1], 40)}",
    )


def stage_diff(sight: Sight) -> Child:
    stage, groups = sight.stage, []
    page = Page.of(sight.view, "rewrites", stage.rewrites, sight.view.rows // _ROWS_PER_REWRITE)
    before, labels = stage.graph_after(page.skipped), TypeLabels(stage.before)
    for number, rewrite in enumerate(page.items, page.skipped + 1):
        after = replay(before, [rewrite], stage.graph.next_id)
        scope = common_scope(rewrite.removed or filter(None, [rewrite.root]))
        old, new = (_Brief(*pair, scope, labels).lines(rewrite) for pair in ((before, after), (after, before)))
        go = does("go_to", stage=stage.name, rewrite=number)
        lines = _first_lines("-", [x for x in old if x not in new]) + _first_lines(
            "+", [x for x in new if x not in old]
        )
        title = link([html.Span(number, className="number"), rewrite.rule], go, "Go to this rewrite and its exact diff")
        place = muted(f"in {shortened(scope.strip('/'), 48)}") if scope else None
        groups.append(html.Div([title, place, html.Div(lines, className="diff") if lines else muted(rewrite.reason)]))
        before = after
    return section("Diff", page.around(groups), aside="in brief, by rewrite")


def _line(sign: str, text: str) -> Child:
    return html.Div(f"{sign} {shortened(text, 600)}", className="plus" if sign == "+" else "minus")


def _first_lines(sign: str, texts: Sequence[str]) -> list[Child]:
    if len(texts) > _MOST_BRIEF_LINES:
        texts = [*texts[: _MOST_BRIEF_LINES - 1], f"and {len(texts) - _MOST_BRIEF_LINES + 1:,} more"]
    return [_line(sign, text) for text in texts]


class _Brief:
    """Short lines for what a rewrite touches. Printing the whole graph for each rewrite would be too slow."""

    def __init__(self, graph: Graph, other: Graph, scope: str, labels: TypeLabels) -> None:
        self._graph = graph
        # The other side of the rewrite. What a node has there too is left out.
        self._other = other
        self._scope = scope
        self._labels = labels

    def lines(self, rewrite: Rewrite) -> dict[str, None]:
        graph = self._graph
        nodes, constants = self._touched(rewrite, NODES), self._touched(rewrite, CONSTANTS)
        added = {node.id for node in rewrite.added}
        covered = {*constants, *(value for node in nodes for value in graph.nodes[node].outputs)}
        lines = [self._node(graph.nodes[node], is_added=node in added) for node in nodes]
        lines += [f"{self._name(value)} = {constant_text(graph.constants[value])}" for value in constants]
        lines += [f"return {self._names(graph.bodies[body].outputs)}" for body in self._touched(rewrite, BODIES)]
        lines += [self._typed(value) for value in self._touched(rewrite, TYPES) if value not in covered]
        return dict.fromkeys(lines)

    def _touched(self, rewrite: Rewrite, table: Table[int, Any]) -> list[int]:
        return sorted({x.key for x in rewrite.changes if x.table is table and x.key in self._graph.table(table)})

    def _node(self, node: Node, is_added: bool) -> str:
        twin, types = self._other.nodes.get(node.id), self._graph.types
        is_retyped = twin is not None and any(types.get(x) != self._other.types.get(x) for x in node.outputs)
        outputs = ", ".join(map(self._typed if is_added or is_retyped else self._name, node.outputs))
        own = sorted(node.attrs.items()) if twin is None or twin.attrs != node.attrs else []
        attrs = ", ".join(f"{name}={shortened(attribute_text(value), 40)}" for name, value in own)
        text = f"{outputs} = " * bool(outputs) + f"{node.op}({self._names(node.inputs)})"
        return (
            text + f" {{{attrs}}}" * bool(attrs) + f" after {counted(len(node.control), 'node')}" * bool(node.control)
        )

    def _typed(self, value: ValueId) -> str:
        label = self._labels.of(self._graph.types.get(value, UNKNOWN))
        return self._name(value) + f": {label}" * bool(label)

    def _names(self, values: Sequence[ValueId]) -> str:
        return ", ".join(map(self._name, values))

    def _name(self, value: ValueId) -> str:
        if value == ABSENT:
            return "none"
        name = self._graph.names[value].removeprefix(self._scope).removesuffix("_output_0").removesuffix(":0")
        return shortened(name if len(name) <= 20 else "/".join(name.split("/")[-2:]), 32)
