"""The things that a scene is made of."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from compiler.ir.node import ValueId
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


@dataclass
class Box:
    # `n12` for a node, `v7` for a value, `s…` for a scope. What follows an underscore only tells two boxes apart.
    key: str
    kind: Kind
    title: str
    tooltip: str
    # The key of the open scope around it.
    parent: str | None = None
    subtitle: str = ""
    lines: list[str] = field(default_factory=list)
    tone: Tone | None = None
    mark: Mark | None = None
    # Of a closed scope, or of a node's nested graphs.
    marks_inside: Counter[Mark] = field(default_factory=Counter)
    fault: str = ""
    # Whether it reads or writes the selected variable.
    highlighted: bool = False
    # Whether all of its values count as one in thinning out edges.
    is_hub: bool = False


@dataclass(eq=False)
class Edge:
    source: str
    target: str
    # None for a control edge.
    value: ValueId | None
    label: str = ""
    tooltip: str = ""
    removed: bool = False
    retyped: bool = False
    # Whether it puts its target below its source. A removed edge must not reorder the boxes that stay.
    ranks: bool = True
    # How many more values it stands for.
    more: int = 0
