"""A scene as dot text. Ids are our own, and a model's text reaches Graphviz only as escaped labels and tooltips."""

import re
from collections import defaultdict
from collections.abc import Sequence

from graphviz import Digraph

from viz.drawing import looks
from viz.drawing.elements import Kind
from viz.drawing.escaping import font, markup
from viz.drawing.looks import CAPTURE_COLOUR as CAPTURE_COLOUR
from viz.drawing.looks import FAINT, FONT, LEFT, LINE, PLAIN_STYLE, swatch
from viz.drawing.looks import FAULT_COLOUR as FAULT_COLOUR
from viz.drawing.looks import MARK_COLOURS as MARK_COLOURS
from viz.drawing.looks import STATE_COLOUR as STATE_COLOUR
from viz.drawing.palette import Tone
from viz.drawing.pipeline_dot import pin_tree
from viz.drawing.scene import Scene
from viz.drawing.wording import shortened

_LEGEND_COLUMNS = 4
_MOST_RAISED_INPUTS = 8
_HASTY = {"splines": "line", "mclimit": "0.1", "remincross": "false", "nslimit": "2"}


def to_dot(scene: Scene, heading: str = "", is_hasty: bool = False) -> str:
    """`heading` is a label from `legend_label`. A hasty layout has straight edges without labels."""
    dot = Digraph(
        "passlens",
        graph_attr={"fontname": FONT, "ranksep": "0.22", "nodesep": "0.28", "pad": "0.15", "newrank": "true"},
        node_attr={"fontname": FONT, "fontsize": "9.5", "fontcolor": FAINT, "margin": "0.13,0.07", "height": "0.3"},
        edge_attr={"fontname": FONT, "fontsize": "9.5", "fontcolor": FAINT, "color": LINE, "arrowsize": "0.6"},
    )
    dot.node_attr.update(shape="box", style=PLAIN_STYLE)
    dot.graph_attr.update(_HASTY if is_hasty else {})
    if scene.courses:
        dot.graph_attr.update(compound="true")
    if heading:
        dot.graph_attr.update(label=heading, labelloc="t", labeljust="l")
    # People read the dot text too, so each name starts with what the box is.
    names = {key: f"{''.join(re.findall('[A-Za-z]', box.title))}_{key}" for key, box in scene.boxes.items()}
    if scene.pipeline:
        pin_tree(dot, scene, scene.pipeline, names, heading)
        return dot.source
    if scene.flows_up:
        dot.graph_attr.update(rankdir="BT", ranksep="0.5")
    inside = defaultdict(list)
    for box in (*scene.boxes.values(), *scene.clusters):
        inside[box.parent].append(box)

    def fill(graph: Digraph, parent: str | None) -> None:
        for box in inside[parent]:
            if box.key in names:
                graph.node(names[box.key], looks.box_label(box), **looks.box_attrs(box))
                continue
            with graph.subgraph(name=f"cluster_{box.key if box.subgraph is None else box.subgraph}") as cluster:
                cluster.attr(**looks.cluster_attrs(box))
                fill(cluster, box.key)

    fill(dot, None)
    if inputs := _raised_inputs(scene):
        dot.subgraph(Digraph(graph_attr={"rank": "source"}, body=[f"\t{names[key]}\n" for key in inputs]))
    for number, edge in enumerate(scene.edges):
        attrs = looks.edge_attrs(edge, number)
        if is_hasty:  # a label doubles the rows that every edge passes
            attrs.pop("label", None)
        dot.edge(names[edge.source], names[edge.target], **attrs)
    for number, course in enumerate(scene.courses):
        dot.edge(names[course.source], names[course.target], **looks.course_attrs(course, number))
    for number, (source, target, arrow) in enumerate(scene.arrows):
        dot.edge(names[source], names[target], **looks.arrow_attrs(arrow, number))
    return dot.source


def _raised_inputs(scene: Scene) -> list[str]:
    """An input would sit beside the subgraph that reads it, and its edge would wind around the frame."""
    if all(cluster.subgraph is None and cluster.body is None for cluster in scene.clusters):
        return []
    inputs = [key for key, box in scene.boxes.items() if box.kind is Kind.PORT and "_" not in key and not box.parent]
    return inputs if len(inputs) <= _MOST_RAISED_INPUTS else []


def legend_label(tones: Sequence[Tone], lines: Sequence[str], signs: Sequence[tuple[str, str, str]] = ()) -> str:
    """For a file, which has no page around it."""
    keys = [f"{swatch(tone)}{markup(f'{shortened(tone.label, 40)}   ')}" for tone in tones]
    rows = ["".join(keys[start : start + _LEGEND_COLUMNS]) for start in range(0, len(keys), _LEGEND_COLUMNS)]
    marks = [font(markup(f"{sign} ", "b"), colour, 10) + markup(f"{meaning}   ") for sign, colour, meaning in signs]
    rows += ("".join(marks[start : start + _LEGEND_COLUMNS]) for start in range(0, len(marks), _LEGEND_COLUMNS))
    text = "".join(row + LEFT for row in (*rows, *map(markup, lines)))
    return f"<{font(text, FAINT, 10)}>" if text else ""
