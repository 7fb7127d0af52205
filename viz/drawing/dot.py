"""A scene as dot text. Ids are our own, and a model's text reaches Graphviz only as escaped labels and tooltips."""

import html
import re
from collections import defaultdict

from graphviz import Digraph, nohtml

from viz.drawing.elements import Box, Edge, Kind
from viz.drawing.moment import Mark
from viz.drawing.scene import Scene
from viz.drawing.state_marks import Arrow
from viz.drawing.wording import printable

MARK_COLOURS = {Mark.ADDED: "#14833b", Mark.CHANGED: "#b85c00", Mark.REMOVED: "#c8323f"}
FAULT_COLOUR = "#d11124"
STATE_COLOUR = "#7a35c9"
_INK, _FAINT, _LINE = "#1c2430", "#566170", "#7b8594"
_FONT = "Arial,Liberation Sans,Helvetica,sans-serif"
_PLAIN_STYLE = "rounded,filled"
_LOOKS = {
    Kind.OP: (_PLAIN_STYLE, "#ffffff", _LINE),
    Kind.SCOPE: ("filled", "#f4f6fa", "#566170"),
    Kind.PORT: (_PLAIN_STYLE, "#39424f", "#39424f"),
    Kind.OUTSIDE: ("rounded,filled,dashed", "#ffffff", _LINE),
    Kind.WEIGHT: ("filled", "#fafafa", "#b6bdc7"),
}
_LONGEST_TOOLTIP = 2000
_MOST_LINES = 5


def to_dot(scene: Scene) -> str:
    dot = Digraph(
        "passlens",
        graph_attr={"fontname": _FONT, "ranksep": "0.22", "nodesep": "0.28", "pad": "0.15", "newrank": "true"},
        node_attr={"fontname": _FONT, "fontsize": "9.5", "fontcolor": _FAINT, "margin": "0.13,0.07", "height": "0.3"},
        edge_attr={"fontname": _FONT, "fontsize": "9.5", "fontcolor": _FAINT, "color": _LINE, "arrowsize": "0.6"},
    )
    dot.node_attr.update(shape="box", style=_PLAIN_STYLE)
    # People read the dot text too, so each name starts with what the box is.
    names = {key: f"{''.join(re.findall('[A-Za-z]', box.title))}_{key}" for key, box in scene.boxes.items()}
    inside = defaultdict(list)
    for box in (*scene.boxes.values(), *scene.clusters):
        inside[box.parent].append(box)

    def fill(graph: Digraph, parent: str | None) -> None:
        for box in inside[parent]:
            if box.key in names:
                graph.node(names[box.key], _label(box), **_box_attrs(box))
                continue
            with graph.subgraph(name=f"cluster_{box.key}") as cluster:
                cluster.attr(**_cluster_attrs(box))
                fill(cluster, box.key)

    fill(dot, None)
    for number, edge in enumerate(scene.edges):
        dot.edge(names[edge.source], names[edge.target], **_edge_attrs(edge, number))
    for number, (source, target, arrow) in enumerate(scene.arrows):
        dot.edge(names[source], names[target], **_arrow_attrs(arrow, number))
    return dot.source


def _escaped(text: str) -> str:
    """Graphviz reads backslashes and entities in every kind of label."""
    return html.escape(printable(text)).replace("\\", "\\\\")


def _tooltip(text: str) -> str:
    # A tooltip's backslashes are read twice.
    return nohtml(_escaped(text[:_LONGEST_TOOLTIP]).replace("\\", "\\\\").replace("\n", "\\n"))


def _text(text: str, tag: str = "") -> str:
    # Graphviz's parser trips over an empty element, and over one that holds only a bracket.
    inner = {"": " ", "]": "&#93;"}.get(text) or _escaped(text.replace("\n", " "))
    return f"<{tag}>{inner}</{tag}>" if tag else inner


def _font(markup: str, colour: str, size: float = 12) -> str:
    return f'<font color="{colour}" point-size="{size}">{markup}</font>'


def _label(box: Box) -> str:
    gone = box.mark is Mark.REMOVED
    ink = MARK_COLOURS[Mark.REMOVED] if gone else "#ffffff" if box.kind is Kind.PORT else _INK
    prefix = "".join(f"{sign} " for sign in (box.mark, "▸" * (box.kind is Kind.SCOPE)) if sign)
    title = _text(box.title, "s" if gone else "" if box.kind in (Kind.OUTSIDE, Kind.WEIGHT) else "b")
    lines = box.lines
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 1], f"and {len(lines) - _MOST_LINES + 1} more"]
    rows = [_font(prefix + title, ink), *(_text(line) for line in (box.subtitle, *lines) if line)]
    if counts := [(mark, box.marks_inside[mark]) for mark in Mark if box.marks_inside[mark]]:
        rows.append("".join(_font(_text(f" {mark}{count} ", "b"), MARK_COLOURS[mark], 10.5) for mark, count in counts))
    if box.fault:
        rows.append(_font(_text(f"! {box.fault}", "b"), FAULT_COLOUR, 10.5))
    return f"<{'<br/>'.join(rows)}>"


def _box_attrs(box: Box) -> dict[str, str]:
    style, fill, line = _LOOKS[box.kind]
    if box.tone:
        fill, line = box.tone.fill, box.tone.line
    attrs = {"id": box.key, "class": " ".join([box.kind, *([box.mark.name.lower()] if box.mark else [])])}
    attrs |= {"fillcolor": fill, "color": line, "tooltip": _tooltip(box.tooltip)}
    if style != _PLAIN_STYLE:
        attrs["style"] = style
    if box.kind is Kind.SCOPE:
        attrs |= {"shape": "tab", "margin": "0.2,0.08", "width": "1.3"}
    if box.mark is Mark.REMOVED:
        attrs |= {"style": f"{style},dashed", "fillcolor": "#fff7f7", "color": MARK_COLOURS[box.mark]}
    elif box.mark:
        attrs |= {"color": MARK_COLOURS[box.mark], "penwidth": "2.2"}
    if box.kind is Kind.PORT and box.mark is not Mark.REMOVED:
        attrs["fontcolor"] = "#ffffff"
    if box.highlighted:
        attrs |= {"color": STATE_COLOUR, "penwidth": "2.6", "peripheries": "2", "class": f"{attrs['class']} accesses"}
    if box.fault:
        attrs |= {"color": FAULT_COLOUR, "penwidth": "2.6", "class": f"{attrs['class']} fault"}
    return attrs


def _cluster_attrs(box: Box) -> dict[str, str]:
    return {
        "id": box.key,
        "label": f"<{_font(_text(f'▾ {box.title}', 'b'), _FAINT, 11)}>",
        "tooltip": _tooltip(box.tooltip),
        "labeljust": "l",
        "style": "rounded,filled",
        "fillcolor": "#5661700d",
        "color": "#c3cad4",
        "margin": "10",
    }


def _edge_attrs(edge: Edge, number: int) -> dict[str, str]:
    if edge.value is None:
        attrs = {"id": f"control_{number}", "style": "dashed", "arrowhead": "empty", "tooltip": "control edge"}
    else:
        attrs = {"id": f"v{edge.value}_{number}", "tooltip": _tooltip(edge.tooltip)}
    if text := edge.label + f" and {edge.more} more" * bool(edge.label and edge.more):
        attrs["label"] = f"<{_text(f' {text}', 'b' * edge.retyped)}>"
        attrs |= {"fontcolor": MARK_COLOURS[Mark.CHANGED]} if edge.retyped else {}
    if edge.removed:
        attrs |= {"style": "dotted", "color": MARK_COLOURS[Mark.REMOVED], "class": "removed"}
    if not edge.ranks:
        attrs["constraint"] = "false"
    return attrs


def _arrow_attrs(arrow: Arrow, number: int) -> dict[str, str]:
    colour = FAULT_COLOUR if arrow.is_cure else STATE_COLOUR
    # It is no edge of the graph, so it must not rank the boxes.
    attrs = {"id": f"arrow_{number}", "constraint": "false", "color": colour, "penwidth": "1.8"}
    attrs["tooltip"] = _tooltip(arrow.tooltip)
    return attrs | ({"class": "cure", "style": "dashed", "arrowhead": "empty"} if arrow.is_cure else {"class": "flow"})
