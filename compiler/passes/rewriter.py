"""What a rule works with: a builder that can also look at the graph around the node that matched."""

from dataclasses import replace
from typing import Any

from compiler.errors import Unsupported
from compiler.inference.contents import is_whole
from compiler.inference.facts import Facts
from compiler.ir.builder import Builder, Value
from compiler.ir.editor import Editor
from compiler.ir.graph import CONTENTS, TYPES
from compiler.ir.names import NameSupply
from compiler.ir.node import ABSENT, Node, NodeId, ValueId
from compiler.ir.ops import attrs_of
from compiler.ir.tensor import Array
from compiler.ir.types import UNKNOWN, Type
from compiler.passes.settings import Settings

# The record keeps every weight that a pass makes, and a small file can ask for any number of them.
_MOST_BYTES_PER_PASS = 2**30


class Budget:
    """How many bytes of new weights one pass may still compute."""

    def __init__(self, settings: Settings) -> None:
        self.total = self.left = max(_MOST_BYTES_PER_PASS, settings.max_fold_bytes)

    def spend(self, nbytes: int) -> None:
        if nbytes > self.left:
            raise Unsupported(f"its {nbytes:,} bytes would take this pass over {self.total:,} bytes of new weights")
        self.left -= nbytes


class Rewriter(Builder):
    """Serves one try of one rule. Each node that it adds gets its types and contents at once."""

    def __init__(
        self, editor: Editor, facts: Facts, names: NameSupply, root: Node, settings: Settings, budget: Budget
    ) -> None:
        self._attach(editor, root.parent, names)
        self.facts = facts
        self.root = root
        self.settings = settings
        self.budget = budget
        self.reason: str | None = None
        self.added: list[NodeId] = []
        # The upstream nodes that the rule looked through. Their control inputs pass to the replacement.
        self.matched: list[Node] = []
        # Further nodes that the replacement must wait for.
        self.awaited: list[NodeId] = []
        # An existing node that takes over the root's work, and so gets its origins too.
        self.twin: Node | None = None

    def because(self, reason: str) -> None:
        """Give this rewrite its own reason, in the model's names."""
        self.reason = reason

    def value(self, value: ValueId) -> Value:
        return Value(self, value)

    def inputs(self, node: Node) -> list[Value]:
        """The inputs that are not left out. For optional ones, use `optional`."""
        return [Value(self, value) for value in node.inputs if value != ABSENT]

    def optional(self, node: Node, position: int) -> Value | None:
        return None if node.input(position) == ABSENT else Value(self, node.inputs[position])

    def attrs(self, node: Node) -> dict[str, Any]:
        """With the defaults of ONNX's schema filled in."""
        return attrs_of(self.graph, node)

    def producer(self, value: Value, *ops: str) -> Node | None:
        """The node that computes a value, if it is in the same body and, where `ops` are given, is one of them."""
        node = self.graph.producer(value.id)
        if node is None or node.parent != self.root.parent or (ops and node.op not in ops):
            return None
        if node.id not in self.added:  # else the replacement would wait for its own nodes
            self.matched.append(node)
        return node

    def array(self, value: Value) -> Array | None:
        """The data of a weight or constant node, or of a small value that inference has worked out in full."""
        self.producer(value)  # its control inputs must outlive a replacement that no longer reads it
        if (tensor := self.graph.constant(value.id)) is not None:
            return tensor.array
        contents = self.facts.contents_of(value.id)
        return contents if is_whole(contents) else None

    def type_of(self, value: ValueId) -> Type:
        return self.facts.type_of(value)

    def _default_name(self, kind: str) -> str:
        return f"{self.root.name}_{kind}"

    def _add(self, node: Node) -> None:
        node = replace(node, module=self.root.module) if self.root.module else node
        super()._add(node)
        self.added.append(node.id)
        self.facts.infer(node)
        for value in node.outputs:
            type_ = self.facts.types.pop(value)
            self.graph.put(TYPES, value, None if type_ == UNKNOWN else type_)
            self.graph.put(CONTENTS, value, self.facts.contents.pop(value))
