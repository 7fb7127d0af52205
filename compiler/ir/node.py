"""The records that a graph is made of. They are frozen, so stages can share them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from compiler.ir.dtypes import DType
from compiler.ir.tensor import Tensor

# Nodes, values and bodies draw their ids from one counter per graph.
NodeId: TypeAlias = int
ValueId: TypeAlias = int
BodyId: TypeAlias = int

MAIN: BodyId = 0
# An optional input or output that is left out.
ABSENT: ValueId = -1
# The key in `Node.bodies` under which the call of a function names that function.
CALLEE = "function"


@dataclass(frozen=True, slots=True)
class AttrRef:
    """Inside a function, an attribute that takes its value from the caller's attribute `name`."""

    name: str
    onnx_type: int = 0


@dataclass(frozen=True, slots=True)
class Node:
    """One operation.

    `op` is `Conv` for ONNX's operators at the graph's opset, `Softmax@11` for one pinned to another opset, and
    `domain::Type` for all others, such as `tf::Conv2D`. So a rule for ONNX's `Add` never meets TensorFlow's.

    An attribute is an int, float, bool, str, bytes, DType, Tensor, Type or AttrRef, or a tuple of those.
    """

    id: NodeId
    name: str
    op: str
    inputs: tuple[ValueId, ...] = ()
    outputs: tuple[ValueId, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    parent: BodyId = MAIN
    control: tuple[NodeId, ...] = ()
    bodies: Mapping[str, BodyId] = field(default_factory=dict)
    # The nodes of the file that this one came from.
    origins: tuple[NodeId, ...] = ()
    # The scope that the file notes beside a node whose name has none.
    module: str = field(default="", repr=False, compare=False)
    # The parts of `op`, which every pass reads many times for each node.
    domain: str = field(init=False, repr=False, compare=False)
    op_type: str = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        domain, op_type = _parts_of(self.op)
        object.__setattr__(self, "domain", domain)
        object.__setattr__(self, "op_type", op_type)

    @property
    def pinned_opset(self) -> int | None:
        version = self.op.partition("@")[2] if "@" in self.op and "::" not in self.op else ""
        return int(version) if version else None

    @property
    def scope(self) -> str:
        """Such as "encoder/layer.0"."""
        return self.name.rpartition("/")[0].strip("/") or self.module

    @property
    def scopes(self) -> list[str]:
        """Its own and those around that, from the innermost."""
        parts = self.scope.split("/") if self.scope else []
        return ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]

    def is_in(self, scope: str) -> bool:
        return f"{self.scope}/".startswith(f"{scope.strip('/')}/") and bool(self.scope)

    def input(self, position: int) -> ValueId:
        return self.inputs[position] if position < len(self.inputs) else ABSENT


@lru_cache(maxsize=4096)
def _parts_of(op: str) -> tuple[str, str]:
    domain, separator, op_type = op.partition("::")
    return (domain, op_type) if separator else ("", op.partition("@")[0])


@dataclass(frozen=True, slots=True)
class Body:
    """The interface of the main graph, of a nested graph or of a function. Its nodes name it as their parent.

    A nested graph belongs to one node, and may use any value of the graphs around it. A function may be called by
    many nodes, and uses only its inputs and constants.
    """

    id: BodyId
    name: str
    inputs: tuple[ValueId, ...] = ()
    outputs: tuple[ValueId, ...] = ()
    # Of the main graph only. They are not the values' names, since two outputs may be one value.
    output_names: tuple[str, ...] = ()
    # Nodes that must run for their effect.
    targets: tuple[NodeId, ...] = ()
    is_function: bool = False
    # A function's attributes, with their defaults or None.
    attrs: Mapping[str, Any] = field(default_factory=dict)


def qualified_op(domain: str, op_type: str) -> str:
    return f"{domain}::{op_type}" if domain or not op_type.isidentifier() else op_type


def attribute(value: Any) -> Any:
    """A Python or numpy value as an attribute. Floats are single precision, as in every model format."""
    if isinstance(value, list | tuple | range):
        return tuple(attribute(item) for item in value)
    if isinstance(value, np.ndarray):
        return Tensor.of(value)
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.encode() == value else value
    return value.item() if isinstance(value, np.generic) else value


def attribute_key(value: Any) -> Any:
    """A hashable form of an attribute, equal only for values that are exactly the same."""
    if isinstance(value, tuple):
        return tuple(map(attribute_key, value))
    if isinstance(value, Tensor):
        return value if value.missing else value.digest
    return value.hex() if isinstance(value, float) else value


def attributes_key(node: Node) -> tuple[tuple[str, Any], ...]:
    return tuple((name, attribute_key(node.attrs[name])) for name in sorted(node.attrs))


CONSTANT_OPS = frozenset({"Constant", "tf::Const"})
_CONSTANT_ATTRS = {
    "value_float": DType.FLOAT,
    "value_floats": DType.FLOAT,
    "value_int": DType.INT64,
    "value_ints": DType.INT64,
    "value_string": DType.STRING,
    "value_strings": DType.STRING,
}


def held_constant(node: Node) -> Tensor | None:
    """The tensor that a constant node stands for."""
    if node.op in CONSTANT_OPS:
        for name, value in node.attrs.items():
            if isinstance(value, Tensor):
                return value
            if name in _CONSTANT_ATTRS and not isinstance(value, AttrRef):
                with suppress(ValueError, TypeError, OverflowError):  # the verifier names an attribute of a wrong type
                    return Tensor.of(value, _CONSTANT_ATTRS[name])
    return None
