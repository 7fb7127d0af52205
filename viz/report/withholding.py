"""Takes the values of weights out of graphs and texts. Their types stay, and so do short lists of sizes and axes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from compiler.compilation.stage import Stage
from compiler.ir.dtypes import DType
from compiler.ir.graph import CONSTANTS, NODES, Graph, Table
from compiler.ir.node import CONSTANT_OPS, Node, held_constant
from compiler.ir.tensor import Tensor, Withheld

_MOST_SIZES = 16
# A quoted name, which stays, or else a tensor's elements or a number with a fraction or an exponent.
_NAME_OR_VALUE = re.compile(
    r"""((?<!\w)'[^']*'|"[^"]*")|(?<== )\[[^\]]*\]|(?<![\w.])-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)"""
)


def without_values(text: str) -> str:
    return _NAME_OR_VALUE.sub(lambda found: found[1] or "…", text)


class Withholder:
    """Stages share what they have in common, and so do their copies: an unchanged weight is still no change."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[object, Any]] = {}

    def stage(self, stage: Stage) -> Stage:
        return replace(stage, graph=self._once(stage.graph, self._graph), before=self._once(stage.before, self._graph))

    def _once(self, original: Any, copy: Callable[[Any], Any]) -> Any:
        if id(original) not in self._copies:
            self._copies[id(original)] = original, copy(original)
        return self._copies[id(original)][1]

    def _graph(self, graph: Graph) -> Graph:
        def table(entries: Mapping[int, Any], copy: Callable[[Any], Any]) -> dict[int, Any]:
            return self._once(entries, lambda _: {key: self._once(entry, copy) for key, entry in entries.items()})

        changed: dict[Table[Any, Any], dict[Any, Any]] = {CONSTANTS: table(graph.constants, _tensor)}
        nodes = table(graph.nodes, self._node)
        if any(copy is not graph.nodes[key] for key, copy in nodes.items()):
            changed[NODES] = nodes
        return graph.with_tables(changed, graph.next_id)

    def _node(self, node: Node) -> Node:
        held = held_constant(node) if node.op in CONSTANT_OPS else None
        # A constant may hold its value as a bare number.
        given = {"value": held} if held and not any(isinstance(x, Tensor) for x in node.attrs.values()) else node.attrs
        attrs = {name: self._once(value, self._attribute) for name, value in given.items()}
        is_same = given is node.attrs and all(attrs[name] is value for name, value in given.items())
        return node if is_same else replace(node, attrs=attrs)

    def _attribute(self, value: Any) -> Any:
        """A classical model keeps its coefficients, trees and vocabulary in lists."""
        if isinstance(value, Tensor):
            return _tensor(value)
        if not isinstance(value, tuple) or not value:
            return value
        if isinstance(value[0], Tensor):
            return tuple(map(_tensor, value))
        if isinstance(value[0], int):
            return value if len(value) <= _MOST_SIZES else Withheld(DType.INT64, (len(value),))
        if isinstance(value[0], float | str | bytes):
            return Withheld(DType.FLOAT if isinstance(value[0], float) else DType.STRING, (len(value),))
        return value


def _tensor(tensor: Tensor) -> Tensor:
    are_sizes = tensor.dtype in (DType.INT64, DType.INT32, DType.BOOL) and len(tensor.shape) <= 1
    return (
        tensor if tensor.missing or (are_sizes and tensor.size <= _MOST_SIZES) else Withheld(tensor.dtype, tensor.shape)
    )
