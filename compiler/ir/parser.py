"""Reads the text form that printer.py writes. Indentation is only for the eye: `return` closes a body."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from compiler.errors import BadInput
from compiler.ir.editor import Editor
from compiler.ir.graph import CONSTANTS, OPSETS, TYPES, WORKING_OPSET, Graph
from compiler.ir.literals import read_attrs, read_tensor, read_type
from compiler.ir.node import ABSENT, MAIN, Body, BodyId, Node, NodeId, ValueId
from compiler.ir.printer import TEXT_VERSION
from compiler.ir.tokens import Tokens
from compiler.ir.types import Type
from compiler.limits import MAX_NESTING


def parse_graph(text: str) -> Graph:
    """The graph that `to_text` wrote. It may have faults: see `verify`."""
    parser = _Parser()
    for number, line in enumerate(text.split("\n"), 1):
        tokens = Tokens(line, number)
        if tokens.peek():
            parser.read_line(tokens)
            tokens.finish()
    return parser.finish()


def parse_type(text: str) -> Type:
    tokens = Tokens(text)
    try:
        type_ = read_type(tokens)
        tokens.finish()
    except BadInput as error:
        raise BadInput(f"{text!r} is no type:{str(error).partition(':')[2]}") from None
    return type_


class _Parser:
    def __init__(self) -> None:
        self._graph = Editor()
        self._opsets = {"": WORKING_OPSET}
        self._values: dict[str, ValueId] = {}
        self._nodes: dict[str, NodeId] = {}
        self._functions: dict[str, BodyId] = {}
        self._defined: set[BodyId] = set()
        # Each open body, with its latest node: a `body` line attaches to that.
        self._open: list[tuple[Body, NodeId | None]] = []

    def read_line(self, tokens: Tokens) -> None:
        if not self._open:
            self._top_level(tokens)
        elif tokens.peek(1) != "(" and tokens.accept("return"):
            self._return(tokens)
        elif tokens.peek(1) != "(" and tokens.accept("body"):
            self._nested(tokens)
        else:
            self._statement(tokens)

    def finish(self) -> Graph:
        if self._open:
            raise BadInput(f"The text ends before {self._open[-1][0].name!r} returns.")
        for name, body in [("graph", MAIN), *self._functions.items()]:
            if body not in self._defined:
                raise BadInput(f"The text does not define {name!r}.")
        for domain, version in self._opsets.items():
            self._graph.put(OPSETS, domain, version)
        return self._graph.freeze()

    def _top_level(self, tokens: Tokens) -> None:
        if tokens.accept("passlens-ir"):
            if (version := tokens.convert(int, "a version")) > TEXT_VERSION:
                raise tokens.error(f"this is version {version} of the text form, and needs a newer passlens")
        elif tokens.accept("opsets"):
            pairs = (
                tokens.separated(lambda: _pair(tokens, lambda: tokens.convert(int, "a version")))
                if tokens.peek()
                else []
            )
            self._opsets = dict(pairs)
            if self._opsets.get("", 1) < 1:
                raise tokens.error("ONNX's opsets begin at 1")
        elif tokens.accept("graph"):
            self._begin(tokens, Body(MAIN, "main" if tokens.peek() == "(" else tokens.name()))
        elif tokens.accept("function"):
            name = tokens.name()
            self._begin(tokens, Body(self._id(self._functions, name), name, is_function=True))
        else:
            raise tokens.expected("'graph' or 'function'")

    def _nested(self, tokens: Tokens) -> None:
        owner_id = self._open[-1][1]
        if owner_id is None:
            raise tokens.error("a body must follow the node that it belongs to")
        if len(self._open) > MAX_NESTING:
            raise tokens.error(f"graphs nest more than {MAX_NESTING} deep")
        body = Body(self._graph.new_id(), tokens.name())
        owner = self._graph.nodes[owner_id]
        self._graph.set_node(replace(owner, bodies={**owner.bodies, body.name: body.id}))
        self._begin(tokens, body)

    def _begin(self, tokens: Tokens, body: Body) -> None:
        if body.id in self._defined:
            raise tokens.error(f"{body.name!r} is defined twice")
        self._defined.add(body.id)
        inputs = tokens.bracketed("(", lambda: self._typed_value(tokens), ")")
        if ABSENT in inputs:
            raise tokens.error("a graph's input cannot be left out")
        self._open.append((replace(body, inputs=tuple(inputs), attrs=read_attrs(tokens)), None))
        tokens.expect(":")

    def _return(self, tokens: Tokens) -> None:
        def output() -> tuple[ValueId, str]:
            tokens.expect("%")
            name = tokens.name()
            return self._named_value(name), tokens.name() if tokens.accept("as") else name

        outputs = tokens.separated(output) if tokens.peek() == "%" else []
        body, _ = self._open.pop()
        names = tuple(name for _, name in outputs) if body.id == MAIN else ()
        values = tuple(value for value, _ in outputs)
        self._graph.set_body(replace(body, outputs=values, output_names=names, targets=self._after(tokens)))

    def _statement(self, tokens: Tokens) -> None:
        outputs = []
        if tokens.peek(1) != "(":
            outputs = tokens.separated(lambda: self._typed_value(tokens))
            tokens.expect("=")
        if len(outputs) == 1 and outputs[0] != ABSENT and tokens.peek(1) != "(" and tokens.accept("const"):
            self._graph.put(CONSTANTS, outputs[0], read_tensor(tokens))
            return
        op = tokens.name()
        if "::" not in op and "@" in op and not op.partition("@")[2].isdecimal():
            raise tokens.error(f"the opset in {op!r} is no number")
        inputs = tuple(tokens.bracketed("(", lambda: self._value(tokens), ")"))
        attrs = read_attrs(tokens)
        calls: dict[str, BodyId] = {}
        while tokens.accept("calls"):
            calls.update([_pair(tokens, lambda: self._id(self._functions, tokens.name()))])
        default_name = self._graph.names.get(outputs[0], op) if outputs else f"{op}_{tokens.line}"
        name = tokens.name() if tokens.accept("named") else default_name
        node_id = self._id(self._nodes, name)
        if node_id in self._graph.nodes:
            raise tokens.error(f"two nodes are named {name!r}")
        body = self._open[-1][0]
        control = self._after(tokens)
        self._graph.set_node(
            Node(node_id, name, op, inputs, tuple(outputs), attrs, body.id, control, calls, (node_id,))
        )
        self._open[-1] = (body, node_id)

    def _after(self, tokens: Tokens) -> tuple[NodeId, ...]:
        names = tokens.separated(tokens.name) if tokens.accept("after") else []
        return tuple(self._id(self._nodes, name) for name in names)

    def _typed_value(self, tokens: Tokens) -> ValueId:
        value = self._value(tokens)
        if value != ABSENT and tokens.accept(":"):
            self._graph.put(TYPES, value, read_type(tokens))
        return value

    def _value(self, tokens: Tokens) -> ValueId:
        if tokens.accept("none"):
            return ABSENT
        tokens.expect("%")
        return self._named_value(tokens.name())

    def _named_value(self, name: str) -> ValueId:
        if name not in self._values:
            self._values[name] = self._graph.new_value(name)
        return self._values[name]

    def _id(self, known: dict[str, int], name: str) -> int:
        """The id for a name, which may be used before it is defined."""
        if name not in known:
            known[name] = self._graph.new_id()
        return known[name]


def _pair(tokens: Tokens, read: Callable[[], Any]) -> tuple[str, Any]:
    name = tokens.name()
    tokens.expect("=")
    return name, read()
