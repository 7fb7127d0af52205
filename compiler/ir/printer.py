"""The text form of a graph. docs/ir.md describes it, and parser.py reads it back."""

import base64
import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np

from compiler.errors import PasslensError
from compiler.ir.dtypes import DType
from compiler.ir.graph import WORKING_OPSET, Graph
from compiler.ir.lowered_text import as_comment, lowering_comment
from compiler.ir.names import unique_names, unique_value_names
from compiler.ir.node import ABSENT, MAIN, AttrRef, Body, Node, ValueId, attribute
from compiler.ir.pipeline_text import operator_facts
from compiler.ir.pipelines import is_pipeline
from compiler.ir.strings import as_bytes
from compiler.ir.tensor import Tensor
from compiler.ir.types import UNKNOWN

TEXT_VERSION = 1
SHOWN_ELEMENTS = 16
PLAIN_NAME = re.compile(r"[\w./]+(?:(?::+|[-@])[\w./]+)*")

# What a line describes, such as ("node", 7), and its text. The keys let a diff pair lines without guessing.
Line = tuple[tuple[str, int], str]


def to_text(graph: Graph, *, weights: bool = False, types: bool = True, names: bool = True) -> str:
    """The graph as text. With `weights`, big tensors are written out too, so that `parse_graph` restores it whole.

    `types=False` leaves out the types of computed values, and `names=False` numbers values and leaves out node names.
    """
    return "".join(f"{text}\n" for _, text in Printer(graph, weights, types, names).lines())


def quoted(name: str) -> str:
    return name if PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def attribute_text(value: Any, weights: bool = False) -> str:
    match value:
        case bool():
            return str(value).lower()
        case DType():
            return f"dtype {value}"
        case float():
            return str(np.float32(value))
        case int():
            return str(value)
        case str():
            return json.dumps(value, ensure_ascii=False)
        case bytes():
            return f'bytes "{base64.b64encode(value).decode()}"'
        case tuple():
            return f"[{', '.join(attribute_text(item, weights) for item in value)}]"
        case Tensor():
            return f"const {value.type} {elements_text(value, weights)}"
        case AttrRef():
            return f"ref {quoted(value.name)} {value.onnx_type}"
        case None:
            return "none"
    return f"type {value}"


def elements_text(tensor: Tensor, weights: bool = False) -> str:
    if tensor.size > SHOWN_ELEMENTS and not weights:
        return "..."
    try:
        flat = tensor.array.ravel()
    except PasslensError:
        return "..."
    if tensor.dtype is DType.STRING:
        return attribute_text(attribute(as_bytes(flat).tolist()))
    if tensor.size <= SHOWN_ELEMENTS and flat.dtype.kind in "biu":
        return attribute_text(tuple(flat.tolist()))
    if tensor.size <= SHOWN_ELEMENTS and flat.dtype.kind == "f" and tensor.dtype.is_native:
        return f"[{', '.join(map(str, flat))}]"
    return attribute_text(flat.tobytes())


class Printer:
    def __init__(self, graph: Graph, weights: bool = False, types: bool = True, names: bool = True) -> None:
        self._graph = graph
        self._is_pipeline = is_pipeline(graph)
        self._weights = weights
        self._types = types
        self._keep_names = names
        self._value_names = unique_value_names(graph) if names else {}
        self._node_names = unique_names((node.id, node.name) for node in graph.nodes.values()) if names else {}
        self._functions = unique_names((body.id, body.name) for body in graph.bodies.values() if body.is_function)
        self._declared: set[ValueId] = set()
        self._spelled: Container[int] | None = None

    def renamed_since(self, other: "Printer") -> set[int]:
        """The nodes and values of both graphs that the two texts call otherwise."""
        pairs = ((self._value_names, other._value_names), (self._node_names, other._node_names))
        return {key for own, theirs in pairs if own != theirs for key in own if theirs.get(key, own[key]) != own[key]}

    def lines(self, spelled: Container[int] | None = None) -> Iterator[Line]:
        """With `spelled`, the lines of all other nodes and weights are empty."""
        self._spelled = spelled
        yield ("version", 0), f"passlens-ir {TEXT_VERSION}"
        if self._graph.opsets != {"": WORKING_OPSET}:
            opsets = ", ".join(f"{quoted(domain)}={version}" for domain, version in sorted(self._graph.opsets.items()))
            yield ("opsets", 0), f"opsets {opsets}".rstrip()
        for function, name in self._functions.items():
            yield from self._body(self._graph.bodies[function], f"function {quoted(name)}", "")
        main = self._graph.main
        titled = self._keep_names and main.name != "main"
        yield from self._body(main, f"graph {quoted(main.name)}" if titled else "graph", "")

    def _body(self, body: Body, title: str, indent: str) -> Iterator[Line]:
        inputs = ", ".join(self._typed(value) for value in body.inputs)
        yield (
            ("body", body.id),
            f"{indent}{title}({inputs}){self._attrs(body.attrs.items())}:" + self._comment(body.inputs),
        )
        indent += "  "
        for node in self._graph.order(body.id):
            yield from self._constants(node.inputs, indent)
            is_blank = self._spelled is not None and node.id not in self._spelled
            yield ("node", node.id), "" if is_blank else indent + self._node(node) + self._comment(node.outputs, node)
            for label, nested in node.bodies.items():
                if nested not in self._functions:
                    yield from self._body(self._graph.bodies[nested], f"body {quoted(label)}", indent + "  ")
        yield from self._constants(body.outputs, indent)
        outputs = [self._value(value) for value in body.outputs]
        if body.id == MAIN:
            outputs = [
                text if text == f"%{quoted(name)}" else f"{text} as {quoted(name)}"
                for text, name in zip(outputs, body.output_names, strict=True)
            ]
        yield ("return", body.id), f"{indent}return {', '.join(outputs)}".rstrip() + self._after(body.targets)

    def _constants(self, values: Iterable[ValueId], indent: str) -> Iterator[Line]:
        for value in values:
            if value in self._graph.constants and value not in self._declared:
                self._declared.add(value)
                if self._spelled is not None and value not in self._spelled:
                    yield ("constant", value), ""
                    continue
                tensor = attribute_text(self._graph.constants[value], self._weights)
                yield ("constant", value), f"{indent}{self._value(value)} = {tensor}" + self._comment([value])

    def _node(self, node: Node) -> str:
        outputs = ", ".join(map(self._typed if self._types else self._value, node.outputs))
        text = f"{quoted(node.op)}({', '.join(map(self._value, node.inputs))}){self._attrs(node.attrs.items())}"
        for label, body in node.bodies.items():
            if body in self._functions:
                text += f" calls {quoted(label)}={quoted(self._functions[body])}"
        if self._keep_names:
            if not node.outputs or self._node_names[node.id] != self._value_names.get(node.outputs[0]):
                text += f" named {self._node_name(node.id)}"
        elif self._graph.index.control_users.get(node.id) or node.id in self._graph.bodies[node.parent].targets:
            text += f" named {self._node_name(node.id)}"
        return (f"{outputs} = " if outputs else "") + text + self._after(node.control)

    def _comment(self, values: Iterable[ValueId], node: Node | None = None) -> str:
        if node is not None and self._is_pipeline:
            return as_comment(operator_facts(self._graph, node))
        return lowering_comment(self._graph, node, values, self._value)

    def _attrs(self, attrs: Iterable[tuple[str, Any]]) -> str:
        text = ", ".join(f"{quoted(name)}={attribute_text(value, self._weights)}" for name, value in sorted(attrs))
        return f" {{{text}}}" if text else ""

    def _after(self, nodes: Iterable[int]) -> str:
        text = ", ".join(sorted(map(self._node_name, nodes)))
        return f" after {text}" if text else ""

    def _node_name(self, node: int) -> str:
        return quoted(self._node_names.setdefault(node, f"n{len(self._node_names)}"))

    def _value(self, value: ValueId) -> str:
        if value == ABSENT:
            return "none"
        return f"%{quoted(self._value_names.setdefault(value, str(len(self._value_names))))}"

    def _typed(self, value: ValueId) -> str:
        type_ = self._graph.types.get(value, UNKNOWN)
        return self._value(value) + ("" if type_ == UNKNOWN else f": {type_}")
