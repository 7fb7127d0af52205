"""The labels and attributes with which Graphviz draws each box, cluster and edge."""

from viz.drawing.elements import Box, Course, Edge, Kind
from viz.drawing.escaping import font, markup, tooltip
from viz.drawing.moment import Mark
from viz.drawing.palette import Tone
from viz.drawing.state_marks import Arrow
from viz.drawing.wording import shortened

MARK_COLOURS = {Mark.ADDED: "#14833b", Mark.CHANGED: "#b85c00", Mark.REMOVED: "#c8323f"}
FAULT_COLOUR = "#d11124"
STATE_COLOUR = "#7a35c9"
FLAG_COLOUR = "#8a5a00"
CAPTURE_COLOUR, COURSE_COLOUR, TAKEN_COLOUR = "#0a8596", "#7d9640", "#1f62d0"
_DIM_INK, _DIM_LINE = "#8b939f", "#d3d8df"
INK, FAINT, LINE = "#1c2430", "#4c5665", "#7b8594"
FONT = "Arial,Liberation Sans,Helvetica,sans-serif"
PLAIN_STYLE = "rounded,filled"
_LOOKS = {
    Kind.OP: (PLAIN_STYLE, "#ffffff", LINE),
    Kind.SCOPE: ("filled", "#f4f6fa", "#566170"),
    Kind.PORT: (PLAIN_STYLE, "#39424f", "#39424f"),
    Kind.OUTSIDE: ("rounded,filled,dashed", "#ffffff", LINE),
    Kind.ENDING: (PLAIN_STYLE, "#f5f9ea", COURSE_COLOUR),
    Kind.WEIGHT: ("filled", "#fafafa", "#b6bdc7"),
}
PERMUTE_LOOK = {"shape": "hexagon", "style": "filled", "penwidth": "1.6", "margin": "0,0"}
_MOST_LINES, _MOST_RESULTS = 5, 10
LEFT = '<br align="left"/>'


def swatch(tone: Tone) -> str:
    return f'<font color="{tone.line}">■ </font>'


def box_label(box: Box, counters_size: float = 9.5) -> str:
    gone = box.mark is Mark.REMOVED
    ink = MARK_COLOURS[Mark.REMOVED] if gone else "#ffffff" if box.kind is Kind.PORT else INK
    ink = _DIM_INK if box.is_dimmed else ink
    is_small = box.is_bookkeeping or box.kind is Kind.ENDING
    prefix = "".join(f"{sign} " for sign in (box.mark, "▸" * (box.kind is Kind.SCOPE)) if sign)
    title = markup(box.title, "s" if gone else "" if box.kind in (Kind.OUTSIDE, Kind.WEIGHT) else "b")
    most = _MOST_RESULTS if is_small else _MOST_LINES
    rows = [font(prefix + title, ink, 9.5 if is_small else 12)]
    rows += (markup(line) for line in (box.subtitle, *_first(box.lines, most)) if line)
    rows += (font(markup(line, "b"), MARK_COLOURS[Mark.CHANGED], 9.5) for line in _first(box.news, most))
    rows += (font(markup(line, "i"), MARK_COLOURS[box.mark or Mark.CHANGED], 9) for line in box.reason)
    rows += (font(markup(line, "b"), FLAG_COLOUR, 9.5) for line in box.flags)
    rows += (font(markup(line), INK, counters_size) for line in box.counters)
    rows += filter(None, [_outcome(box)])
    if box.shares:
        rows += [swatch(tone) + markup(f"{count:,} {shortened(tone.label)}") for tone, count in box.shares]
    if box.figure:
        rows.append(font(markup(box.figure, "b"), INK, 10.5))
    if counts := [(mark, box.marks_inside[mark]) for mark in Mark if box.marks_inside[mark]]:
        rows.append(
            "".join(font(markup(f" {mark}{count:,} ", "b"), MARK_COLOURS[mark], 10.5) for mark, count in counts)
        )
    if box.fault:
        rows.append(font(markup(f"! {box.fault}", "b"), FAULT_COLOUR, 10.5))
    return f"<{'<br/>'.join(rows)}>"


def _first(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1} more"]


def _outcome(box: Box) -> str:
    if not box.outcome:
        return ""
    return font(markup(f" {box.outcome}", "b"), FAINT if box.is_dimmed else TAKEN_COLOUR, 11)


def box_attrs(box: Box) -> dict[str, str]:
    style, fill, line = _LOOKS[box.kind]
    if box.tone:
        fill, line = box.tone.fill, box.tone.line
    attrs = {"id": box.key, "class": " ".join([box.kind, *_classes(box)])}
    attrs |= {"fillcolor": fill, "color": line, "tooltip": tooltip(box.tooltip)}
    if style != PLAIN_STYLE:
        attrs["style"] = style
    if box.kind is Kind.SCOPE:
        attrs |= {"shape": "box3d" if box.is_row else "tab", "margin": "0.2,0.08", "width": "1.3"}
    if box.is_permute:
        attrs |= PERMUTE_LOOK
        style = PERMUTE_LOOK["style"]
    if box.is_bookkeeping:
        style = "filled"
        attrs |= {"shape": "note", "style": style}
    if box.is_bookkeeping or box.kind is Kind.ENDING:
        attrs |= {"margin": "0.09,0.04", "height": "0.2", "fontsize": "9"}
    if box.flags and box.kind is Kind.OP:
        attrs["style"] = f"{style},{'dashed' if 'missing' in box.states else 'dotted'}"
        attrs["penwidth"] = "1.4"
    if (box.outcome and not box.is_dimmed) or {"visited", "event"}.intersection(box.states):
        attrs |= {"color": TAKEN_COLOUR, "penwidth": "2.4"}
    if box.mark is Mark.REMOVED:
        attrs |= {"style": f"{style},dashed", "fillcolor": "#fff7f7", "color": MARK_COLOURS[box.mark]}
    elif box.mark:
        attrs |= {"color": MARK_COLOURS[box.mark], "penwidth": "1.5" if box.is_bookkeeping else "2.2"}
    if box.kind is Kind.PORT and box.mark is not Mark.REMOVED:
        attrs["fontcolor"] = "#ffffff"
    if box.is_dimmed:
        attrs |= {"fillcolor": "#fafbfc", "fontcolor": _DIM_INK} | ({} if box.mark else {"color": _DIM_LINE})
    if box.highlighted:
        attrs |= {"color": STATE_COLOUR, "penwidth": "2.6", "peripheries": "2", "class": f"{attrs['class']} accesses"}
    if box.fault:
        attrs |= {"color": FAULT_COLOUR, "penwidth": "2.6", "class": f"{attrs['class']} fault"}
    return attrs


def _classes(box: Box) -> list[str]:
    marks = [box.mark.name.lower()] if box.mark else []
    applies = {
        "subgraph": box.subgraph is not None,
        "permute": box.is_permute,
        "row": box.is_row,
        "bookkeeping": box.is_bookkeeping,
        "control": box.is_frame,
        "body": box.body is not None,
        "untaken" if box.is_dimmed else "taken": bool(box.outcome),
        "dimmed": box.is_dimmed,
    }
    return [name for name, does in applies.items() if does] + marks + box.states


def subgraph_look(box: Box) -> dict[str, str]:
    """Of its frame."""
    assert box.tone is not None
    fill = box.backdrop.fill if box.backdrop else f"{box.tone.line}12"
    attrs = {"id": box.key, "class": " ".join(_classes(box)), "tooltip": tooltip(box.tooltip)}
    attrs |= {"color": box.tone.line, "fillcolor": fill, "penwidth": "1.6", "style": "rounded,filled"}
    if box.is_permute:
        attrs |= {"penwidth": "0.6", "margin": "5"}
    if box.is_dimmed:
        attrs |= {"color": _DIM_LINE, "fillcolor": "#fafbfc"}
    if box.mark:
        attrs |= {"color": MARK_COLOURS[box.mark], "penwidth": "2.6"}
    return attrs | ({"style": "rounded,filled,dashed"} if box.mark is Mark.REMOVED else {})


def cluster_attrs(box: Box) -> dict[str, str]:
    if box.subgraph is not None:
        mark = font(markup(f"{box.mark} ", "b"), MARK_COLOURS[box.mark]) if box.mark else ""
        title = font(markup(box.title, "b"), *((FAINT, 9.5) if box.is_permute or box.is_dimmed else (INK, 11.5)))
        facts = ", ".join(filter(None, (box.subtitle, box.figure)))
        label = mark + title + (font(markup(f"  {facts}"), FAINT, 9.5) if facts else "")
        return {"label": f"<{label}>", "labeljust": "l", "margin": "8"} | subgraph_look(box)
    attrs = {
        # A cluster inherits what the subgraph around it has set.
        "class": " ".join(_classes(box)),
        "penwidth": "1",
        "id": box.key,
        "label": f"<{font(markup(f'▾ {box.title}', 'b'), FAINT, 11)}>",
        "tooltip": tooltip(box.tooltip),
        "labeljust": "l",
        "style": "rounded,filled",
        "fillcolor": "#56617007",
        "color": "#c3cad4",
        "margin": "10",
    }
    if box.is_frame:
        colour = MARK_COLOURS[box.mark] if box.mark else _DIM_INK if box.is_dimmed else COURSE_COLOUR
        return attrs | {"label": "", "fillcolor": f"{colour}10", "color": f"{colour}55", "margin": "8"}
    return attrs if box.body is None else attrs | _body_look(box)


def _body_look(box: Box) -> dict[str, str]:
    mark = font(markup(f"{box.mark} ", "b"), MARK_COLOURS[box.mark]) if box.mark else ""
    title = font(markup(f"▾ {box.title}", "b"), _DIM_INK if box.is_dimmed else INK, 11)
    facts = font(markup(f"  {box.subtitle} "), FAINT, 9.5) if box.subtitle else ""
    attrs = {"label": f"<{mark}{title}{facts}{_outcome(box)}>", "fillcolor": "#ffffff", "color": COURSE_COLOUR}
    if box.is_dimmed:
        attrs |= {"fillcolor": "#f1f3f6", "color": _DIM_INK, "style": "rounded,filled,dotted"}
    elif box.outcome:
        attrs |= {"color": TAKEN_COLOUR, "penwidth": "2.4"}
    if box.mark is Mark.REMOVED:
        return attrs | {"color": MARK_COLOURS[box.mark], "style": "rounded,filled,dashed"}
    return attrs | ({"color": MARK_COLOURS[box.mark], "penwidth": "2.2"} if box.mark else {})


def edge_attrs(edge: Edge, number: int) -> dict[str, str]:
    if edge.value is None:
        attrs = {"id": f"control_{number}", "style": "dashed", "arrowhead": "empty", "tooltip": "control edge"}
    else:
        attrs = {"id": f"v{edge.value}_{number}", "tooltip": tooltip(edge.tooltip)}
    text = edge.label + f" and {len(edge.more)} more" * bool(edge.label and edge.more)
    notes = [] if edge.more else edge.notes  # they are true of one value only
    if rows := [markup(f" {row}", "b" * edge.changed) for row in (text, *notes) if row]:
        attrs["label"] = f"<{rows[0]}>" if len(rows) == 1 else f"<{LEFT.join(rows)}{LEFT}>"
        attrs |= {"fontcolor": MARK_COLOURS[Mark.CHANGED]} if edge.changed else {}
    if edge.is_capture:
        attrs |= {"color": CAPTURE_COLOUR, "arrowhead": "diamond", "arrowsize": "0.8", "penwidth": "1.2"}
    if edge.is_guarded:
        attrs |= {"dir": "both", "arrowtail": "odot", "arrowsize": "0.8"}
    return attrs | _edge_state(edge, ["capture"] * edge.is_capture + ["guarded"] * edge.is_guarded)


def course_attrs(course: Course, number: int) -> dict[str, str]:
    if not course.is_seen:
        return {"style": "invis", "weight": "0"}
    attrs = {"id": f"course_{number}", "color": COURSE_COLOUR, "penwidth": "1.8", "arrowhead": "vee"}
    attrs["tooltip"] = course.tooltip or "the course of a run"
    attrs |= {end: f"cluster_{key}" for end, key in (("lhead", course.into), ("ltail", course.out_of)) if key}
    attrs["weight"] = "3" if course.into else "1"  # so that the branches start side by side
    return attrs | _edge_state(course, ["course"])


def _edge_state(edge: Edge, classes: list[str]) -> dict[str, str]:
    attrs = {} if edge.ranks else {"constraint": "false"}
    if edge.is_dimmed:
        attrs |= {"color": _DIM_LINE, "fontcolor": _DIM_INK}
    if edge.removed:
        attrs |= {"style": "dotted", "color": MARK_COLOURS[Mark.REMOVED]}
    classes = classes + ["dimmed"] * edge.is_dimmed + ["removed"] * edge.removed
    return attrs | ({"class": " ".join(classes)} if classes else {})


def arrow_attrs(arrow: Arrow, number: int) -> dict[str, str]:
    colour = FAULT_COLOUR if arrow.is_cure else STATE_COLOUR
    # It is no edge of the graph, so it must not rank the boxes.
    attrs = {"id": f"arrow_{number}", "constraint": "false", "color": colour, "penwidth": "1.8"}
    attrs["tooltip"] = tooltip(arrow.tooltip)
    return attrs | ({"class": "cure", "style": "dashed", "arrowhead": "empty"} if arrow.is_cure else {"class": "flow"})
