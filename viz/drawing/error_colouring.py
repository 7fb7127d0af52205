"""Colours a drawing by how far each node's result is from the reference."""

import math
from bisect import bisect_right
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass

from compiler.ir.node import Node, NodeId
from viz.drawing.colourings import Colouring
from viz.drawing.palette import HEAT, Tone, blank_tone

# Where the next colour begins.
_STEPS = (1e-5, 1e-3, 1e-2, 1e-1)
_EXACT = Tone("none", "#cfe3fb", "#4f7fc4", place=-9)
_INFINITE = Tone("NaN or another shape", "#ddbdff", "#7b35c9", place=1)
_UNKNOWN = blank_tone("not compared")


def error_text(error: float) -> str:
    """Two digits, as briefly as they can be written."""
    if not math.isfinite(error):
        return "∞"
    return (
        f"{error:.2g}" if not error or 0.01 <= error < 99.5 else f"{error:.1e}".replace("e-0", "e-").replace("+0", "")
    )


@dataclass(eq=False)
class ByError(Colouring):
    """A node has the worst error among the file's nodes that it came from, and a closed box that of its worst node."""

    # By the file's nodes.
    errors: Mapping[NodeId, float]
    # What to call each that is to blame.
    blamed: Mapping[NodeId, str]
    # A node that the step on screen has removed has no result.
    present: Container[NodeId]
    title: str = ""

    def tone_of(self, node: Node) -> Tone:
        return self.tone_of_all([node])

    def tone_of_all(self, nodes: Collection[Node]) -> Tone:
        if (error := self._worst(nodes)) is None:
            return _UNKNOWN
        if not error or not math.isfinite(error):
            return _INFINITE if error else _EXACT
        step = bisect_right(_STEPS, error)
        label = f"{'from' if step else 'under'} {error_text(_STEPS[max(step - 1, 0)]).replace('.0e', 'e')}"
        return Tone(label, *HEAT[step], place=step - len(HEAT))

    def caption(self, nodes: Collection[Node]) -> str:
        error = self._worst(nodes)
        parts = [f"✖ {self.blamed[origin]}" for origin in self._origins(nodes) if origin in self.blamed][:1]
        return ", ".join(parts + ([f"error {error_text(error)}"] if error else []))

    def _origins(self, nodes: Collection[Node]) -> list[NodeId]:
        return [origin for node in nodes if node.id in self.present for origin in node.origins]

    def _worst(self, nodes: Collection[Node]) -> float | None:
        return max((self.errors[x] for x in self._origins(nodes) if x in self.errors), default=None)
