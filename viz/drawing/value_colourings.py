"""Colours a drawing by what a run has computed: its health, or its magnitude."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from compiler.ir.node import Node, ValueId
from compiler.runtime.statistics import Statistics
from viz.drawing.colourings import Colouring
from viz.drawing.palette import HEAT, Tone, blank_tone

# The worst has the lowest place.
_NAN = Tone("NaN", "#ffb8b8", "#c2184b", place=-9)
_INFINITY = Tone("infinity", "#ddbdff", "#7b35c9", place=-8)
_ZEROS = Tone("all zeros", "#cfe3fb", "#4f7fc4", place=-2)
_FINE = Tone("fine", "#e3fbd4", "#5fa874", place=-1)
_NO_NUMBERS = Tone("no numbers", "#e3e5e8", "#9aa4b1", place=1)
_NOT_SEEN = blank_tone("not seen")
# Where the next colour begins. The last is float16's largest number.
_MAGNITUDES = (0.001, 1, 100, 65504)


@dataclass(eq=False)
class ByHealth(Colouring):
    """A node has the colour of its worst output, and a closed box that of its worst node."""

    # By the values of the graph that is drawn.
    statistics: Mapping[ValueId, Statistics]

    def tone_of(self, node: Node) -> Tone:
        return self.tone_of_all([node])

    def tone_of_all(self, nodes: Collection[Node]) -> Tone:
        return min(map(self._tone, self._seen(nodes)), default=_NOT_SEEN)

    def caption(self, nodes: Collection[Node]) -> str:
        seen = self._seen(nodes)
        counts = {"NaN": sum(x.nans for x in seen), "∞": sum(x.infinities for x in seen)}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    def _seen(self, nodes: Collection[Node]) -> list[Statistics]:
        return [self.statistics[value] for node in nodes for value in node.outputs if value in self.statistics]

    def _tone(self, summary: Statistics) -> Tone:
        if summary.nans or summary.infinities:
            return _NAN if summary.nans else _INFINITY
        return _NO_NUMBERS if summary.min is None else self._finite_tone(_largest(summary))

    def _finite_tone(self, largest: float) -> Tone:
        return _FINE if largest else _ZEROS


class ByMagnitude(ByHealth):
    """By the element that is furthest from 0."""

    def caption(self, nodes: Collection[Node]) -> str:
        sizes = [_largest(x) for x in self._seen(nodes) if x.min is not None]
        return super().caption(nodes) or (f"max |x| {max(sizes):.3g}" if sizes else "")

    def _finite_tone(self, largest: float) -> Tone:
        step = bisect_right(_MAGNITUDES, largest)
        label = f"{'from' if step else 'under'} {_MAGNITUDES[max(step - 1, 0)]:,}"
        return Tone(label, *HEAT[step], place=-1 - step)


def _largest(summary: Statistics) -> float:
    return max(abs(summary.min or 0), abs(summary.max or 0))


VALUE_COLOURINGS = {"health": ByHealth, "magnitude": ByMagnitude}
