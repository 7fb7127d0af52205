"""The things that a scene is made of."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from compiler.ir.node import BodyId, ValueId
from viz.drawing.moment import Mark
from viz.drawing.palette import Tone


class Kind(StrEnum):
    OP = "op"
    SCOPE = "scope"
    # An input or output of the graph.
    PORT = "port"
    # A value that comes from, or goes to, something that is not drawn.
    OUTSIDE = "outside"
    WEIGHT = "weight"
    # Where an input enters a body, where its results meet, or the outputs of a control node leave.
    ENDING = "ending"


@dataclass
class Box:
    # `n12` for a node, `v7` for a value, `s…` for a scope, `sg3` for a subgraph, `sb5` for a body. What follows an
    # underscore only tells two boxes apart.
    key: str
    kind: Kind
    title: str
    tooltip: str
    # The key of the open scope around it.
    parent: str | None = None
    subtitle: str = ""
    lines: list[str] = field(default_factory=list)
    # Lines that the latest change has brought, which stand out.
    news: list[str] = field(default_factory=list)
    # Why a bookkeeping node has just come or gone, in lines.
    reason: list[str] = field(default_factory=list)
    tone: Tone | None = None
    mark: Mark | None = None
    # Of a closed scope, or of a node's nested graphs.
    marks_inside: Counter[Mark] = field(default_factory=Counter)
    fault: str = ""
    # Whether it reads or writes the selected variable.
    highlighted: bool = False
    # Whether all of its values count as one in thinning out edges.
    is_hub: bool = False
    is_permute: bool = False
    # Whether it stands for a row of like blocks.
    is_row: bool = False
    # The number of the subgraph that it stands for.
    subgraph: int | None = None
    # The figure behind its colour, such as its time.
    figure: str = ""
    # Of a closed box whose nodes differ in colour, how many have each.
    shares: list[tuple[Tone, int]] = field(default_factory=list)
    # Fills an open subgraph, in place of its own tone.
    backdrop: Tone | None = None
    is_bookkeeping: bool = False
    # Whether it is the untitled frame around a control node and its bodies.
    is_frame: bool = False
    # The body that it stands for, and what a run did with that, such as "taken".
    body: BodyId | None = None
    outcome: str = ""
    # Whether the run left it out.
    is_dimmed: bool = False
    # Of a pipeline: what it lacks or has a stand-in for, a reading's counters, the tags beside it, and its SVG classes.
    flags: list[str] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    badges: list[str] = field(default_factory=list)
    states: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Edge:
    source: str
    target: str
    # None for a control edge.
    value: ValueId | None
    label: str = ""
    # What is known of its buffer, a line each.
    notes: list[str] = field(default_factory=list)
    tooltip: str = ""
    removed: bool = False
    # Whether its type or its notes are new.
    changed: bool = False
    # Whether it puts its target below its source. A removed edge must not reorder the boxes that stay.
    ranks: bool = True
    # The other values that it stands for, where its label should tell.
    more: set[ValueId | None] = field(default_factory=set)
    # Whether it leads into a body from an outer graph.
    is_capture: bool = False
    # Whether its value has a guarder that has no box.
    is_guarded: bool = False
    is_dimmed: bool = False


@dataclass(eq=False)
class Course(Edge):
    """No edge of the graph, but the way of a run into or out of a body."""

    # The keys of the clusters at whose borders it ends and starts.
    into: str = ""
    out_of: str = ""
    is_seen: bool = True


def legend_of(boxes: Collection[Box], clusters: Collection[Box]) -> list[Tone]:
    tones = {box.tone for box in boxes} | {tone for box in boxes for tone, _ in box.shares}
    tones |= {tone for box in clusters if not box.is_permute for tone in (box.tone, box.backdrop)}
    return sorted(filter(None, tones))
