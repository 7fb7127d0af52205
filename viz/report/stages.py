"""What the report tells of one stage. Each list is cut short, so that the file stays small enough to send."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from markupsafe import Markup

from compiler.compilation.stage import Stage
from compiler.ir.diff import Diff
from viz.drawing.drawing import draw
from viz.drawing.layout import SlowLayout
from viz.drawing.wording import shortened

_MOST_REWRITES, _MOST_REFUSALS, _MOST_DIFF_LINES, _LONGEST_LINE = 100, 30, 300, 400


@dataclass(frozen=True)
class Chapter:
    stage: Stage
    # Each rule with its count, and each listed rewrite or refusal as its rule and reason.
    rules: Sequence[tuple[str, int]]
    rewrites: Sequence[tuple[str, str]]
    refusals: Sequence[tuple[str, str]]
    diff: Sequence[str]
    diff_length: int
    # A stage that changes nothing has no drawing.
    drawing: Markup | None
    note: str

    @property
    def change(self) -> int:
        return len(self.stage.graph.nodes) - len(self.stage.before.nodes)


def chapter_of(stage: Stage, told: Callable[[str], str], max_boxes: int) -> Chapter:
    """`told` gives a reason as the report may have it."""
    lines = Diff(stage.before, stage.graph).lines() if stage.rewrites else []
    drawing, note = _drawing(stage, max_boxes) if stage.rewrites or not stage.index else (None, "")
    return Chapter(
        stage,
        Counter(rewrite.rule for rewrite in stage.rewrites).most_common(),
        [(x.rule, told(x.reason)) for x in stage.rewrites[:_MOST_REWRITES]],
        [(x.rule, told(x.reason)) for x in stage.refusals[:_MOST_REFUSALS]],
        [f"{line[0]} {shortened(line[1:].strip(), _LONGEST_LINE)}" for line in lines[:_MOST_DIFF_LINES]],
        len(lines),
        drawing,
        note,
    )


def _drawing(stage: Stage, max_boxes: int) -> tuple[Markup | None, str]:
    try:
        svg, note = draw(stage, show_removed=True, max_boxes=max_boxes).rendered("svg")
    except SlowLayout as error:
        return None, str(error)
    root = ElementTree.fromstring(svg)
    # The drawings of one page must not share ids.
    for part in root.iter():
        for name, start in (("id", ""), ("href", "#")):
            if name in part.attrib:
                part.set(name, f"{start}s{stage.index}-{part.attrib[name].removeprefix(start)}")
    return Markup(ElementTree.tostring(root, "unicode")), note
