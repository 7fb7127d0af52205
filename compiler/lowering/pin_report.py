"""What became of the user's pins, where that is not what they asked for."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from compiler.errors import counted
from compiler.ir.node import Node
from compiler.lowering.pins import Pin, Pins


class PinReport:
    def __init__(self, pins: Pins) -> None:
        self._unmatched = dict.fromkeys(pins.all)
        self._refused: dict[Pin, list[tuple[Node, str]]] = {}
        self._nodes: list[Node] = []

    def note(self, node: Node, pins: Sequence[Pin], refusals: Mapping[str, str]) -> None:
        self._nodes.append(node)
        for pin in pins:
            self._unmatched.pop(pin, None)
            if pin.backend in refusals:
                self._refused.setdefault(pin, []).append((node, refusals[pin.backend]))

    def warnings(self) -> Iterator[str]:
        for pin, ((node, cause), *others) in self._refused.items():
            which = f"{counted(len(others) + 1, 'node')}, such as {node.name!r}" if others else repr(node.name)
            yield f"The pin of {pin} to {pin.backend} does not hold for {which}: {cause.rstrip('.')}."
        for place, pin in enumerate(self._unmatched):
            # A hint compares with every name, and a stale file may hold thousands of pins.
            yield f"The pin of {pin} to {pin.backend} matches no node that runs.{self._hint(pin) if place < 3 else ''}"

    def _hint(self, pin: Pin) -> str:
        names = {
            "nodes": {node.name for node in self._nodes},
            "scopes": {scope for node in self._nodes for scope in node.scopes},
            "op_types": {node.op_type for node in self._nodes},
        }
        for kind, known in names.items():
            if kind != pin.kind and pin.name.strip("/") in known:
                return f" Did you mean {Pin(kind, pin.name, pin.backend)}?"
        by_lower_case = {name.lower(): name for name in sorted(names[pin.kind])}
        close = get_close_matches(pin.name[:200].lower(), by_lower_case, n=1)
        return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
