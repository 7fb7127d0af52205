"""Turns the NodeDefs and the function library of a GraphDef into the IR, changing nothing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorboard.compat.proto.function_pb2 import FunctionDef
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from compiler.errors import Unsupported
from compiler.frontends.tensorflow.attributes import read_attribute
from compiler.frontends.tensorflow.signatures import Signature, find_signature
from compiler.frontends.tensorflow.tensors import value_type
from compiler.ir.editor import Editor
from compiler.ir.graph import OPSETS, WORKING_OPSET, Graph, Table
from compiler.ir.node import CALLEE, MAIN, Body, BodyId, Node, NodeId, ValueId
from compiler.ir.tensor import Tensor
from compiler.ir.types import Shape, TensorType, Type
from compiler.limits import MAX_NODES

# The file's own functions. No pass changes one, so an export can copy those that its nodes still name.
LIBRARY: Table[str, FunctionDef] = Table("library")
# The version of the file's format, which tells TensorFlow which retired ops it may still hold.
PRODUCER: Table[BodyId, int] = Table("producer")
# These only call their attribute `f`, just as a node does whose op is the name of a function.
CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
# Up to this version of the format, a Placeholder's empty shape meant "unknown".
LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21
# `node` and `node:1` in a graph, `node:z:0` in a function.
_EDGE = re.compile(r"(?P<node>.*?)(?::(?P<argument>[^\W\d]\w*))?(?::(?P<index>[0-9]{1,9}))?", re.DOTALL)


@dataclass
class _Draft:
    """A node whose inputs are not resolved yet."""

    id: NodeId
    proto: NodeDef
    attrs: dict[str, Any] = field(default_factory=dict)
    bodies: dict[str, BodyId] = field(default_factory=dict)
    outputs: list[ValueId] = field(default_factory=list)
    # The position of each output, by the name of its argument and its index there.
    slots: dict[tuple[str, int], int] = field(default_factory=dict)
    # Whether only its users tell which outputs it has.
    is_opaque: bool = False


@dataclass
class _Scope:
    """The names of one body."""

    nodes: dict[str, _Draft] = field(default_factory=dict)
    arguments: dict[str, ValueId] = field(default_factory=dict)
    dangling: dict[str, ValueId] = field(default_factory=dict)


def read_graph(graph_def: GraphDef, name: str) -> Graph:
    return _Reader(graph_def).read(name)


class _Reader:
    def __init__(self, graph_def: GraphDef) -> None:
        self._graph_def = graph_def
        self._graph = Editor()
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self._function_ids = {name: self._graph.new_id() for name in self._functions}
        self._signatures = {name: Signature.of_function(f.signature) for name, f in self._functions.items()}
        self._spare_outputs = MAX_NODES

    def read(self, name: str) -> Graph:
        self._graph.expect_nodes(len(self._graph_def.node) + sum(len(x.node_def) for x in self._functions.values()))
        self._graph.put(OPSETS, "", WORKING_OPSET)
        self._graph.set_body(Body(MAIN, name))
        self._graph.put(PRODUCER, MAIN, self._graph_def.versions.producer)
        scope = _Scope()
        self._connect(self._declare(self._graph_def.node, scope), scope, MAIN)
        for function in self._functions.values():
            self._read_function(function)
        return self._graph.freeze()

    def _read_function(self, function: FunctionDef) -> None:
        name = function.signature.name
        self._graph.put(LIBRARY, name, function)
        signature, body, scope = self._signatures[name], self._function_ids[name], _Scope()
        inputs = []
        for position, argument in enumerate(signature.inputs):
            attrs = _read_attrs(function.arg_attr[position].attr) if position in function.arg_attr else {}
            dtype = argument.dtype({}) if argument.length is None else None
            inputs.append(self._graph.new_value(argument.name, value_type(dtype, _recorded_shape(attrs, 0))))
            scope.arguments[argument.name] = inputs[-1]
        drafts = self._declare(function.node_def, scope)
        outputs = tuple(
            self._resolve(function.ret.get(result.name, result.name), scope) for result in signature.outputs
        )
        self._connect(drafts, scope, body)
        targets = sorted({scope.nodes[node].id for node in function.control_ret.values() if node in scope.nodes})
        attrs = {attr: signature.defaults.get(attr) for attr in signature.attributes}
        self._graph.set_body(Body(body, name, tuple(inputs), outputs, (), tuple(targets), True, attrs))

    def _declare(self, protos: Iterable[NodeDef], scope: _Scope) -> list[_Draft]:
        drafts = []
        for proto in protos:
            draft = _Draft(self._graph.new_id(), proto, _read_attrs(proto.attr))
            if proto.device:
                draft.attrs["_device"] = proto.device
            if self._functions:
                self._link_functions(draft)
            first = scope.nodes.setdefault(proto.name, draft)
            if first is draft:
                self._declare_outputs(draft)
            else:  # Sharing the outputs makes the verifier report the repeated name.
                if not first.outputs:
                    self._add_output(first)
                draft.outputs = first.outputs
            drafts.append(draft)
        return drafts

    def _link_functions(self, draft: _Draft) -> None:
        """Move function attributes to `bodies`. The functions of a list are `branches:0`, `branches:1` and so on."""
        if draft.proto.op in self._functions:
            draft.bodies[CALLEE] = self._function_ids[draft.proto.op]
        for name, value in sorted(draft.proto.attr.items()):
            listed = {f"{name}:{index}": function for index, function in enumerate(value.list.func)}
            functions = {name: value.func} if value.HasField("func") else listed
            if functions and all(function.name in self._functions for function in functions.values()):
                del draft.attrs[name]
                for label, function in functions.items():
                    is_callee = label == "f" and draft.proto.op in CALL_OPS
                    draft.bodies[CALLEE if is_callee else label] = self._function_ids[function.name]
                    prefix = "" if is_callee else f"{label}."
                    draft.attrs.update({prefix + key: item for key, item in _read_attrs(function.attr).items()})

    def _declare_outputs(self, draft: _Draft) -> None:
        signature = self._signatures.get(draft.proto.op) or find_signature(draft.proto.op)
        attrs = {**signature.defaults, **draft.attrs} if signature else {}
        counts = [argument.count(attrs) for argument in signature.outputs] if signature else []
        if signature is None or None in counts:
            draft.is_opaque = True
            self._add_output(draft)
            return
        self._reserve(draft, sum(count or 0 for count in counts) - 1)
        for argument, count in zip(signature.outputs, counts, strict=True):
            for index in range(count or 0):
                draft.slots[argument.name, index] = len(draft.outputs)
                self._add_output(draft, argument.dtype(attrs, index))

    def _reserve(self, draft: _Draft, extra_outputs: int) -> None:
        """A few bytes can declare any number of outputs."""
        self._spare_outputs -= max(extra_outputs, 0)
        if self._spare_outputs < 0:
            node = f"{draft.proto.op} {draft.proto.name!r}"
            raise Unsupported(f"With {node}, the graph is over the limit of {MAX_NODES:,} further outputs.")

    def _add_output(self, draft: _Draft, dtype: Any = None) -> None:
        slot = len(draft.outputs)
        name = f"{draft.proto.name}:{slot}" if slot else draft.proto.name
        draft.outputs.append(self._graph.new_value(name, self._output_type(draft, slot, dtype)))

    def _output_type(self, draft: _Draft, slot: int, dtype: Any) -> Type:
        op, attrs = draft.proto.op, draft.attrs
        if op == "Const" and isinstance(tensor := attrs.get("value"), Tensor):
            return tensor.type
        shape = None
        if op.startswith(("Placeholder", "Variable")) and isinstance(declared := attrs.get("shape"), TensorType):
            is_old = self._graph_def.versions.producer <= LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
            is_ambiguous = op == "Variable" or (op == "Placeholder" and is_old)
            shape = None if is_ambiguous and declared.shape == () else declared.shape
        return value_type(dtype, _recorded_shape(attrs, slot) if shape is None else shape)

    def _connect(self, drafts: Sequence[_Draft], scope: _Scope, body: BodyId) -> None:
        # All inputs first, since a late user may give an opaque node one more output.
        inputs = [[self._resolve(edge, scope) for edge in draft.proto.input if edge[:1] != "^"] for draft in drafts]
        for draft, values in zip(drafts, inputs, strict=True):
            # A function's arguments are there from its start, so waiting for one means nothing.
            after = dict.fromkeys(edge[1:] for edge in draft.proto.input if edge[:1] == "^")
            control = tuple(
                scope.nodes[name].id if name in scope.nodes else self._graph.new_id()
                for name in after
                if name not in scope.arguments
            )
            name, op, outputs = draft.proto.name, f"tf::{draft.proto.op}", tuple(draft.outputs)
            self._graph.set_node(
                Node(draft.id, name, op, tuple(values), outputs, draft.attrs, body, control, draft.bodies, (draft.id,))
            )

    def _resolve(self, edge: str, scope: _Scope) -> ValueId:
        if (value := self._find(edge, scope)) is not None:
            return value
        name = edge.removesuffix(":0")
        if name not in scope.dangling:
            scope.dangling[name] = self._graph.new_value(name)
        return scope.dangling[name]

    def _find(self, edge: str, scope: _Scope) -> ValueId | None:
        match = None if edge in scope.nodes else _EDGE.fullmatch(edge)
        name, argument, index = match.groups() if match else (edge, None, None)
        slot: int | None = int(index or 0)
        if name in scope.arguments and argument is None:
            return None if slot else scope.arguments[name]
        if (draft := scope.nodes.get(name)) is None:
            return None
        if argument is not None:
            key = (argument, int(index or 0))
            slot = draft.slots.setdefault(key, len(draft.slots)) if draft.is_opaque else draft.slots.get(key)
        if slot is None:
            return None
        if draft.is_opaque:
            self._reserve(draft, slot + 1 - len(draft.outputs))
            while len(draft.outputs) <= slot:
                self._add_output(draft)
        return draft.outputs[slot] if slot < len(draft.outputs) else None


def _read_attrs(protos: Mapping[str, Any]) -> dict[str, Any]:
    return {name: read_attribute(protos[name]) for name in sorted(protos)}


def _recorded_shape(attrs: Mapping[str, Any], slot: int) -> Shape | None:
    shapes = attrs.get("_output_shapes")
    if isinstance(shapes, tuple) and slot < len(shapes) and isinstance(recorded := shapes[slot], TensorType):
        return recorded.shape
    return None
