"""An ONNX model as stage 0."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    TensorProto,
    ValueInfoProto,
)

from compiler.errors import BadInput, Unsupported
from compiler.frontends.onnx.parts import read_type, text
from compiler.frontends.onnx.pytorch import read_notes
from compiler.frontends.onnx.weights import read_sparse, read_tensor
from compiler.ir.editor import Editor
from compiler.ir.entry import OnnxFile, Source
from compiler.ir.graph import CONSTANTS, METADATA, OPSETS, SOURCE_LINES, TYPES, WORKING_OPSET, Graph
from compiler.ir.node import ABSENT, CALLEE, MAIN, AttrRef, Body, BodyId, Node, ValueId, attribute, qualified_op
from compiler.ir.ops import find_schema
from compiler.ir.tensor import Tensor
from compiler.ir.types import UNKNOWN, as_tensor, refine
from compiler.limits import MAX_NESTING

Scope: TypeAlias = ChainMap[str, ValueId]


def read_model(model: ModelProto, name: str, file: Path | None = None) -> Source:
    """`file` tells where to find external data."""
    graph = read_graph(model, partial(read_tensor, model_file=file))
    opsets = ", ".join(f"{domain or 'ai.onnx'} {version}" for domain, version in _opsets(model.opset_import).items())
    details = {
        "Producer": f"{text(model.producer_name)} {text(model.producer_version)}".strip(),
        "IR version": str(model.ir_version),
        "Opsets": opsets,
    }
    source = Source.of_graph(graph, name, {key: value for key, value in details.items() if value})
    return replace(source, onnx_file=OnnxFile(model, file))


def read_graph(model: ModelProto, tensor_reader: Callable[[TensorProto], Tensor]) -> Graph:
    return _Reader(model, tensor_reader).read()


def node_name(proto: NodeProto, position: int) -> str:
    return text(proto.name) or f"{text(proto.op_type)}_{position}"


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    opsets = {_domain(entry.domain): entry.version for entry in imports}
    if opsets.get("", 1) < 1:
        raise BadInput(f"The model names opset {opsets['']}, but ONNX's begin at 1, so its ops have no meaning.")
    return opsets


class _Reader:
    def __init__(self, model: ModelProto, tensor_reader: Callable[[TensorProto], Tensor]) -> None:
        self._model = model
        self._read_tensor = tensor_reader
        self._graph = Editor()
        self._opsets = _opsets(model.opset_import)
        for function in model.functions:
            self._opsets = _opsets(function.opset_import) | self._opsets
        self._opsets.setdefault("", 1 if model.ir_version < 3 else WORKING_OPSET)
        self._functions = {(_domain(f.domain), f.name, f.overload): (self._graph.new_id(), f) for f in model.functions}

    def read(self) -> Graph:
        self._read_graph(self._model.graph, MAIN, ChainMap(), self._opsets[""])
        for body, function in self._functions.values():
            self._read_function(function, body)
        for domain, version in self._opsets.items():
            self._graph.put(OPSETS, domain, version)
        for entry in self._model.metadata_props:
            self._graph.put(METADATA, text(entry.key), text(entry.value))
        return self._graph.freeze()

    def _read_graph(self, proto: GraphProto, body: BodyId, outer: Scope, opset: int) -> BodyId:
        if len(outer.maps) > MAX_NESTING + 1:
            raise Unsupported(f"Graphs nest more than {MAX_NESTING} deep, which is over the limit.")
        scope = outer.new_child()
        for dense in proto.initializer:
            self._graph.put(CONSTANTS, self._define(dense.name, scope), self._read_tensor(dense))
        for sparse in proto.sparse_initializer:
            self._graph.put(CONSTANTS, self._define(sparse.values.name, scope), read_sparse(sparse, self._read_tensor))
        # Old models list their weights among the inputs. They can still be fed by name.
        declared = [self._define(info.name, scope) for info in proto.input]
        inputs = tuple(value for value in declared if value not in self._graph.constants)
        self._read_nodes(proto.node, body, scope, opset)
        outputs = tuple(self._use(info.name, scope) for info in proto.output)
        self._declare_types([*proto.input, *proto.output, *proto.value_info], scope)
        for info, value in zip(proto.input, declared, strict=True):
            type_ = read_type(info.type)
            if value in self._graph.constants and as_tensor(type_).dtype and as_tensor(type_).static_shape is None:
                self._graph.put(TYPES, value, type_)  # it may be fed with another shape than its default has
        names = tuple(text(info.name) for info in proto.output) if body == MAIN else ()
        self._graph.set_body(Body(body, text(proto.name) or "main", inputs, outputs, names))
        return body

    def _read_function(self, proto: FunctionProto, body: BodyId) -> None:
        scope: Scope = ChainMap()
        inputs = tuple(self._define(name, scope) for name in proto.input)
        self._read_nodes(proto.node, body, scope, _opsets(proto.opset_import).get("", self._opsets[""]))
        outputs = tuple(self._use(name, scope) for name in proto.output)
        attrs: dict[str, Any] = dict.fromkeys(map(text, proto.attribute))
        attrs |= {text(default.name): self._attribute(default) for default in proto.attribute_proto}
        name = qualified_op(_domain(proto.domain), text(proto.name))
        self._graph.set_body(Body(body, name, inputs, outputs, is_function=True, attrs=attrs))

    def _read_nodes(self, protos: Sequence[NodeProto], body: BodyId, scope: Scope, opset: int) -> None:
        self._graph.expect_nodes(len(protos))
        # Outputs first, since files are not always in topological order.
        defined = [(proto, tuple(self._define(x, scope) if x else ABSENT for x in proto.output)) for proto in protos]
        for position, (proto, outputs) in enumerate(defined):
            node_id, domain, op_type = self._graph.new_id(), _domain(proto.domain), text(proto.op_type)
            attrs, bodies = self._attributes(proto, scope, opset)
            op = qualified_op(domain, op_type)
            if (callee := self._functions.get((domain, proto.op_type, proto.overload))) is not None:
                bodies[CALLEE] = callee[0]
            elif op == op_type and op != "Constant" and self._differs_from_model(op, opset):
                op = f"{op}@{opset}"
            self._opsets.setdefault(domain, 1)
            name = node_name(proto, position)
            inputs = tuple(self._use(value, scope) if value else ABSENT for value in proto.input)
            module, line = read_notes(proto) if proto.metadata_props else ("", "")
            self._graph.set_node(Node(node_id, name, op, inputs, outputs, attrs, body, (), bodies, (node_id,), module))
            if line:
                self._graph.put(SOURCE_LINES, node_id, line)

    def _differs_from_model(self, op: str, opset: int) -> bool:
        """A function may import another opset than the model does."""
        if opset == self._opsets[""]:
            return False
        own, models = find_schema("", op, opset), find_schema("", op, self._opsets[""])
        return own is not None and (models is None or own.since_version != models.since_version)

    def _attributes(self, proto: NodeProto, scope: Scope, opset: int) -> tuple[dict[str, Any], dict[str, BodyId]]:
        attrs, bodies = {}, {}
        for given in proto.attribute:
            name = text(given.name)
            if given.HasField("g"):
                bodies[name] = self._read_graph(given.g, self._graph.new_id(), scope, opset)
            elif given.graphs:
                for place, nested in enumerate(given.graphs):
                    bodies[f"{name}.{place}"] = self._read_graph(nested, self._graph.new_id(), scope, opset)
            elif (value := self._attribute(given)) is not None:
                # We hold a sparse tensor as a dense one.
                attrs["value" if (proto.op_type, name) == ("Constant", "sparse_value") else name] = value
        return attrs, bodies

    def _attribute(self, proto: AttributeProto) -> Any:
        if proto.ref_attr_name:
            return AttrRef(text(proto.ref_attr_name), proto.type)
        # The oldest files do not say which field they use.
        field = _FIELDS.get(proto.type) or next((f.name for f, _ in proto.ListFields() if f.name in _KINDS), None)
        match field:
            case None:
                return None
            case "t":
                return self._read_tensor(proto.t)
            case "tensors":
                return tuple(self._read_tensor(tensor) for tensor in proto.tensors)
            case "sparse_tensor":
                return read_sparse(proto.sparse_tensor, self._read_tensor)
            case "sparse_tensors":
                return tuple(read_sparse(tensor, self._read_tensor) for tensor in proto.sparse_tensors)
            case "tp":
                return read_type(proto.tp)
            case "type_protos":
                return tuple(map(read_type, proto.type_protos))
            case "ints" | "floats":
                return tuple(getattr(proto, field))
            case "strings":
                return attribute(list(proto.strings))
        return attribute(getattr(proto, field))

    def _define(self, name: str, scope: Scope) -> ValueId:
        if name not in scope.maps[0]:
            scope[name] = self._graph.new_value(text(name))
        return scope.maps[0][name]

    def _use(self, name: str, scope: Scope) -> ValueId:
        """A name that nothing defines becomes a dangling value, which the verifier marks."""
        return scope[name] if name in scope else self._define(name, scope)

    def _declare_types(self, infos: Iterable[ValueInfoProto], scope: Scope) -> None:
        for info in infos:
            value = scope.maps[0].get(info.name)
            if value is not None and value not in self._graph.constants:
                type_ = refine(self._graph.types.get(value, UNKNOWN), read_type(info.type))
                self._graph.put(TYPES, value, None if type_ == UNKNOWN else type_)


_FIELDS: Mapping[int, str] = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.TYPE_PROTO: "tp",
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
    AttributeProto.TYPE_PROTOS: "type_protos",
}
_KINDS = frozenset(_FIELDS.values())
