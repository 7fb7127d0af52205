"""Formulas to look for in a graph, written as arithmetic: `(x - Op("ReduceMean", x)) / Constant("scale")`.

Sums match in either order, and products in any order and grouping. A pattern checks only structure. The rule then
checks the constants and attributes, so that it can say why a near match is none.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from compiler.ir.builder import Value
from compiler.ir.node import Node
from compiler.passes.rewriter import Rewriter


@dataclass(frozen=True)
class Match:
    values: Mapping[str, Value] = field(default_factory=dict)
    # From the root upward. A node that the formula names twice is here twice.
    nodes: tuple[Node, ...] = ()

    def through(self, node: Node) -> "Match":
        return Match(self.values, (*self.nodes, node))

    def needed_elsewhere(self, b: Rewriter) -> Node | None:
        """An inner node that replacing the root would leave in the graph."""
        inside = {node.id for node in self.nodes}
        for node in self.nodes[1:]:
            value = node.outputs[0]
            if b.graph.index.returned_by.get(value) or not inside.issuperset(b.graph.index.users[value]):
                return node
        return None


class Pattern:
    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        """Each way in which the value fits, given the names that are bound so far."""
        raise NotImplementedError

    def find(self, b: Rewriter, root: Node) -> Match | None:
        return next(self.matches(b, b.value(root.outputs[0]), Match()), None)

    def __or__(self, other: "Pattern") -> "Pattern":
        return _Either(self, other)

    def __add__(self, other: "Pattern") -> "Pattern":
        return Op("Add", self, other) | Op("Add", other, self)

    def __sub__(self, other: "Pattern") -> "Pattern":
        return Op("Sub", self, other)

    def __mul__(self, other: "Pattern") -> "Pattern":
        return _Product((*self._factors(), *other._factors()))

    def __truediv__(self, other: "Pattern") -> "Pattern":
        return Op("Div", self, other)

    def __neg__(self) -> "Pattern":
        return Op("Neg", self)

    def _factors(self) -> tuple["Pattern", ...]:
        return (self,)


@dataclass(frozen=True)
class Variable(Pattern):
    """Any value, but the same one wherever its name appears."""

    name: str

    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        if so_far.values.get(self.name, value).id == value.id:
            yield Match({**so_far.values, self.name: value}, so_far.nodes)


class Constant(Variable):
    """A weight, or the output of a constant node."""

    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        if b.graph.constant(value.id) is not None:
            yield from super().matches(b, value, so_far)


class Op(Pattern):
    """A node whose inputs fit `inputs`. Only a reduction may have more: its axes, which the rule must check."""

    def __init__(self, op: str, *inputs: Pattern) -> None:
        self._op = op
        self._inputs = inputs

    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        node = b.producer(value, self._op)
        if node is not None and (len(node.inputs) == len(self._inputs) or self._op.startswith("Reduce")):
            yield from _all_match(b, self._inputs, b.inputs(node), so_far.through(node))


@dataclass(frozen=True)
class _Either(Pattern):
    first: Pattern
    second: Pattern

    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        yield from self.first.matches(b, value, so_far)
        yield from self.second.matches(b, value, so_far)


class _Product(Pattern):
    def __init__(self, factors: tuple[Pattern, ...]) -> None:
        self._all = factors
        places = range(len(factors))
        lefts = [left for count in places[1:] for left in combinations(places, count)]
        # Every way to share the factors between the two operands of a Mul.
        self._splits = [(self._part(left), self._part([i for i in places if i not in left])) for left in lefts]

    def matches(self, b: Rewriter, value: Value, so_far: Match) -> Iterator[Match]:
        if (node := b.producer(value, "Mul")) is not None:
            operands, so_far = b.inputs(node), so_far.through(node)
            for split in self._splits:
                yield from _all_match(b, split, operands, so_far)

    def _factors(self) -> tuple[Pattern, ...]:
        return self._all

    def _part(self, places: Sequence[int]) -> Pattern:
        return _Product(tuple(self._all[i] for i in places)) if places[1:] else self._all[places[0]]


def _all_match(b: Rewriter, patterns: Sequence[Pattern], values: Sequence[Value], so_far: Match) -> Iterator[Match]:
    if not patterns:
        yield so_far
        return
    for match in patterns[0].matches(b, values[0], so_far):
        yield from _all_match(b, patterns[1:], values[1:], match)
