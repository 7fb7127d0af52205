"""The user's own choices of backend: by node, by scope and by op type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.json_files import Check, from_json, read_json, to_json

VERSION = 1
BackendName = Annotated[str, Check(lambda name: None if name.strip() else "it names no backend")]


class Pin(NamedTuple):
    # The field of `Pins` that holds it.
    kind: str
    name: str
    backend: str

    def __str__(self) -> str:
        return f"the {self.kind.removesuffix('s').replace('_', ' ')} {self.name!r}"


@dataclass(frozen=True)
class Pins:
    """Each maps a name to a backend."""

    nodes: Mapping[str, BackendName] = field(default_factory=dict)
    scopes: Mapping[str, BackendName] = field(default_factory=dict)
    op_types: Mapping[str, BackendName] = field(default_factory=dict)

    @property
    def all(self) -> list[Pin]:
        return [Pin(kind, name, backend) for kind, pins in vars(self).items() for name, backend in pins.items()]

    def merged(self, other: "Pins") -> "Pins":
        """Where both pin one name, `other` wins."""
        return Pins(**{kind: {**pins, **vars(other)[kind]} for kind, pins in vars(self).items()})

    def to_json(self) -> str:
        """The text of a pins file."""
        return to_json({kind: dict(sorted(pins.items())) for kind, pins in vars(self).items()}, VERSION)

    def matching(self, node: Node, file: Graph) -> list[Pin]:
        """Strongest first: the node, a node of the file that it came from, its scopes from the innermost, its op."""
        names = [node.name, *(file.nodes[origin].name for origin in node.origins if origin in file.nodes)]
        wanted = {
            "nodes": names,
            "scopes": [x for scope in node.scopes for x in _spellings(scope)],
            "op_types": [node.op_type],
        }
        return [
            Pin(kind, name, pins[name]) for kind, pins in vars(self).items() for name in wanted[kind] if name in pins
        ]


def _spellings(scope: str) -> tuple[str, ...]:
    return scope, f"{scope}/", f"/{scope}", f"/{scope}/"


def read_pins(given: Pins | Mapping[str, Any] | Path) -> Pins:
    """A mapping has the shape of the file, and needs no version."""
    if isinstance(given, Path):
        return read_json(given, Pins, "pins file", VERSION)
    return from_json(vars(given) if isinstance(given, Pins) else given, Pins, "the pins", VERSION, needs_version=False)
