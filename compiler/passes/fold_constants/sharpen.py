"""Carries what a fold reveals, such as the size of a NonZero, to the nodes downstream."""

from compiler.inference.contents import is_whole
from compiler.inference.facts import Facts
from compiler.ir.graph import CONSTANTS, CONTENTS, TYPES
from compiler.ir.node import Node, ValueId
from compiler.ir.record import Rewrite
from compiler.ir.tensor import Array
from compiler.ir.types import UNKNOWN, refine
from compiler.passes.driver import Gate


class Sharpener:
    """Infers a node again when the driver reaches it, and only if an input got sharper, so the work stays linear."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._rewrites_seen = 0
        self._sharper: set[ValueId] = set()

    def visit(self, node: Node) -> None:
        gate, graph = self._gate, self._gate.graph
        while self._rewrites_seen < len(gate.rewrites):
            self._rewrites_seen += 1
            for value in self._sharpened_by(gate.rewrites[self._rewrites_seen - 1]):
                self._sharper.add(value)
                # The driver has passed the owner of a nested graph by the time that it is inside.
                for body in list(graph.index.returned_by.get(value, ())):
                    for owner in graph.callers(body):
                        sharpen_types(gate, owner)
        if self._sharper and not self._sharper.isdisjoint(graph.reads(node)):
            sharpen_types(gate, node)

    def _sharpened_by(self, rewrite: Rewrite) -> list[ValueId]:
        graph = self._gate.graph
        old_types = {key: old for table, key, old, _ in rewrite.changes if table is TYPES}
        old_contents = {key: old for table, key, old, _ in rewrite.changes if table is CONTENTS}
        if rewrite.function is sharpen_types:
            return [*old_types, *old_contents]
        if rewrite.root is None or not rewrite.root.inputs:  # inference has seen what a Constant holds
            return []
        facts = Facts(graph)
        folded = [key for table, key, _, new in rewrite.changes if table is CONSTANTS and new is not None]
        return [
            value
            for value in folded
            if value in rewrite.root.outputs
            and (
                old_types.get(value) != graph.type_of(value)
                or _known(facts.contents_of(value)) > _known(old_contents.get(value))
            )
        ]


def sharpen_types(gate: Gate, node: Node) -> None:
    """A fold upstream showed more of this node's inputs, so more follows for its outputs."""
    graph = gate.graph
    facts = Facts(graph)
    facts.infer(node)
    types = {value: refine(graph.type_of(value), type_) for value, type_ in facts.types.items()}
    gives = ", ".join(str(types[value]) for value in node.outputs if value in types)
    with gate.rewrite(sharpen_types, f"After the folds upstream, {node.name!r} is known to give {gives}.", node):
        for value, type_ in types.items():
            if type_ not in (UNKNOWN, graph.type_of(value)):
                graph.put(TYPES, value, type_)
            if _known(contents := facts.contents.get(value)) > _known(graph.table(CONTENTS).get(value)):
                graph.put(CONTENTS, value, contents)


def _known(contents: Array | None) -> int:
    """Grows with what is known of a value's elements: a number says more than a name."""
    if contents is None:
        return 0
    if is_whole(contents):
        return 2 * contents.size + 1
    return sum(0 if element is None else 1 if isinstance(element, str) else 2 for element in contents.flat)
