"""What a backend is: it says which nodes it can run, and compiles a sequence of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from compiler.ir.graph import Graph
from compiler.ir.node import Node, ValueId

# What flows along an edge in a run: an array, a list (sequence), a dict (map), or None (an empty optional).
RunValue: TypeAlias = Any
# Takes the values of a sequence's inputs, and gives those of its outputs.
Compiled: TypeAlias = Callable[[list[RunValue]], list[RunValue]]


@dataclass(frozen=True)
class OpSequence:
    """Nodes of one body, in order, that one backend runs as one job. Weights are not among its inputs."""

    backend: str
    nodes: tuple[Node, ...]
    inputs: tuple[ValueId, ...]
    outputs: tuple[ValueId, ...]


class Backend(Protocol):
    def __init__(self, options: Mapping[str, str]) -> None: ...

    def refusal(self, graph: Graph, node: Node) -> str | None:
        """Why this backend cannot run the node rightly, or None if it can."""

    def compile(self, graph: Graph, sequence: OpSequence) -> Compiled:
        """A failure of the result raises BadInput or Unsupported, and names the node."""
