"""A scene as dot text. Ids are our own, and a model's text reaches Graphviz only as escaped labels and tooltips."""

import html
from collections import defaultdict

from graphviz import Digraph, nohtml

from viz.drawing.moment import Mark
from viz.drawing.scene import Box, Edge, Kind, Scene
from viz.drawing.wording import printable

MARK_COLOURS = {Mark.ADDED: "#14833b", Mark.CHANGED: "#b85c00", Mark.REMOVED: "#c8323f"}
FAULT_COLOUR = "#d11124"
_INK, _FAINT, _LINE = "#1c2430", "#566170", "#7b8594"
_FONT = "Arial,Liberation Sans,Helvetica,sans-serif"
_LOOKS = {
    Kind.OP: ("rounded,filled", "#ffffff", _LINE),
    Kind.SCOPE: ("filled", "#f4f6fa", "#566170"),
    Kind.PORT: ("rounded,filled", "#39424f", "#39424f"),
    Kind.OUTSIDE: ("rounded,filled,dashed", "#ffffff", _LINE),
    Kind.WEIGHT: ("filled", "#fafafa", "#b6bdc7"),
}
_LONGEST_TOOLTIP = 2000


def to_dot(scene: Scene) -> str:
    dot = Digraph(
        "passlens",
        graph_attr={"fontname": _FONT, "ranksep": "0.22", "nodesep": "0.28", "pad": "0.15", "newrank": "true"},
        node_attr={"fontname": _FONT, "fontsize": "12", "shape": "box", "margin": "0.13,0.06", "height": "0.3"},
        edge_attr={"fontname": _FONT, "fontsize": "9.5", "fontcolor": _FAINT, "color": _LINE, "arrowsize": "0.6"},
    )
    inside = defaultdict(list)
    for box in (*scene.boxes.values(), *scene.clusters):
        inside[box.parent].append(box)

    def fill(graph: Digraph, parent: str | None) -> None:
        for box in inside[parent]:
            if box.key in scene.boxes:
                graph.node(box.key, _label(box), _box_attrs(box))
                continue
            with graph.subgraph(name=f"cluster_{box.key}") as cluster:
                cluster.attr(**_cluster_attrs(box))
                fill(cluster, box.key)

    fill(dot, None)
    for number, edge in enumerate(scene.edges):
        dot.edge(edge.source, edge.target, _attributes=_edge_attrs(edge, number))
    return dot.source


def _escaped(text: str) -> str:
    """Graphviz reads backslashes and entities in every kind of label."""
    return html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


def _tooltip(text: str) -> str:
    # A tooltip's backslashes are read twice.
    return nohtml(_escaped(text[:_LONGEST_TOOLTIP]).replace("\\", "\\\\").replace("&#93;", "]").replace("\n", "\\n"))


def _span(text: str, colour: str, size: float = 12, tag: str = "") -> str:
    inner = _escaped(text.replace("\n", " ")) or " "
    return f'<font color="{colour}" point-size="{size}">{f"<{tag}>{inner}</{tag}>" if tag else inner}</font>'


def _label(box: Box) -> str:
    gone = box.mark is Mark.REMOVED
    on_dark = box.kind is Kind.PORT and not gone
    ink = MARK_COLOURS[Mark.REMOVED] if gone else "#ffffff" if on_dark else _INK
    title = " ".join(filter(None, [box.mark, "▸" * (box.kind is Kind.SCOPE), box.title]))
    rows = [_span(title, ink, 12, "s" if gone else "" if box.kind in (Kind.OUTSIDE, Kind.WEIGHT) else "b")]
    rows += [_span(line, "#ffffff" if on_dark else _FAINT, 9.5) for line in (box.subtitle, *box.lines) if line]
    if box.marks_inside:
        counts = [(mark, box.marks_inside[mark]) for mark in Mark if box.marks_inside[mark]]
        rows.append("".join(_span(f" {mark}{count} ", MARK_COLOURS[mark], 10.5, "b") for mark, count in counts))
    if box.fault:
        rows.append(_span(f"! {box.fault}", FAULT_COLOUR, 10.5, "b"))
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="0.5">{cells}</table>>'


def _box_attrs(box: Box) -> dict[str, str]:
    style, fill, line = _LOOKS[box.kind]
    if box.tone:
        fill, line = box.tone.fill, box.tone.line
    attrs = {"id": box.key, "class": " ".join([box.kind, *([box.mark.name.lower()] if box.mark else [])])}
    attrs |= {"style": style, "fillcolor": fill, "color": line, "tooltip": _tooltip(box.tooltip)}
    if box.kind is Kind.SCOPE:
        attrs |= {"shape": "tab", "margin": "0.2,0.08", "width": "1.3"}
    if box.mark is Mark.REMOVED:
        attrs |= {"style": f"{style},dashed", "fillcolor": "#fff7f7", "color": MARK_COLOURS[box.mark]}
    elif box.mark:
        attrs |= {"color": MARK_COLOURS[box.mark], "penwidth": "2.2"}
    if box.fault:
        attrs |= {"color": FAULT_COLOUR, "penwidth": "2.6", "class": f"{attrs['class']} fault"}
    return attrs


def _cluster_attrs(box: Box) -> dict[str, str]:
    return {
        "id": box.key,
        "label": f"<{_span(f'▾ {box.title}', _FAINT, 11, 'b')}>",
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
        colour, tag = (MARK_COLOURS[Mark.CHANGED], "b") if edge.retyped else (_FAINT, "")
        attrs["label"] = f"<{_span(f' {text}', colour, 9.5, tag)}>"
    if edge.removed:
        attrs |= {"style": "dotted", "color": MARK_COLOURS[Mark.REMOVED], "class": "removed"}
    return attrs
