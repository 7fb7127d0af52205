"""Finds nodes and values by name, op, shape and dtype."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, overload

from compiler.ir.control import BOOKKEEPING
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, MAIN, BodyId, ValueId
from compiler.ir.parts import body_title
from compiler.ir.types import Type, as_tensor, element_dtype
from viz.drawing.wording import TypeLabels, op_title
from viz.recent import Recent, Same

_FIELDS = ("name", "op", "shape", "dtype")


@dataclass(frozen=True)
class Match:
    key: str
    op: str
    name: str
    type: str
    # Such as " in loop/body". In the main graph, it tells a module that the name does not.
    where: str


class _Item(NamedTuple):
    """A node, an input or an output."""

    key: str
    op: str
    name: str
    # Its outputs, and the weights that it reads.
    values: Sequence[ValueId]
    body: BodyId
    is_bookkeeping: bool = False
    module: str = ""


class _Names:
    """What stages with the same nodes share. Items go by their place, and texts are in lower case."""

    def __init__(self, graph: Graph) -> None:
        self.items, name_of = list(_items(graph)), graph.names.__getitem__
        self.texts = ["\n".join([item.name, item.module, *map(name_of, item.values)]).casefold() for item in self.items]
        self.by_op = defaultdict(list)
        for place, item in enumerate(self.items):
            self.by_op[item.op].append(place)


class _Index:
    def __init__(self, graph: Graph) -> None:
        key = Same(graph.nodes, graph.bodies, graph.names, graph.constants, graph.table(BOOKKEEPING))
        self.names = _names.get(key, lambda: _Names(graph))
        self.labels = TypeLabels(graph)
        self.by_type: defaultdict[Type, list[int]] = defaultdict(list)
        for place, item in enumerate(self.names.items):
            for value in item.values:
                self.by_type[graph.type_of(value)].append(place)

    def with_word(self, word: str) -> set[int]:
        field, _, rest = word.partition(":")
        if field in _FIELDS and rest:
            return self._in_field(field, rest)
        found = set[int]().union(*(self._in_field(field, word) for field in _FIELDS))
        dtype, bracket, shape = word.partition("[")
        if dtype and bracket:
            found |= self._in_field("dtype", dtype) & self._in_field("shape", bracket + shape)
        return found

    def _in_field(self, field: str, word: str) -> set[int]:
        if field == "name":
            return {place for place, text in enumerate(self.names.texts) if word in text}
        if field == "op":
            return set(chain(*(places for op, places in self.names.by_op.items() if word in op.casefold())))
        fits = _has_dtype if field == "dtype" else self._has_shape
        return set(chain(*(places for type_, places in self.by_type.items() if fits(type_, word))))

    def _has_shape(self, type_: Type, word: str) -> bool:
        """Whole sizes only: 38 does not find 384."""
        sizes = re.escape(re.sub(r"(?<=[\d?])x(?=[\d?])|×", ",", word))
        texts = () if as_tensor(type_).shape is None else (str(type_), self.labels.of(type_))
        pattern = rf"(?:^|(?<=[\[,])){sizes}(?:$|(?=[\],])|(?<=,))"
        return any(re.search(pattern, text[text.find("[") :].casefold()) for text in texts)


_names: Recent[_Names] = Recent.shared(2)
_indexes: Recent[_Index] = Recent.shared(2)


def prepare_search(graph: Graph) -> _Index:
    key = Same(graph.nodes, graph.bodies, graph.names, graph.constants, graph.types)
    return _indexes.get(key, lambda: _Index(graph))


class Matches(Sequence[Match]):
    """There may be as many as nodes, so each is described only when it is asked for."""

    def __init__(self, graph: Graph, items: list[_Item], labels: TypeLabels) -> None:
        self._graph, self._items, self._labels = graph, items, labels

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, place: int) -> Match: ...
    @overload
    def __getitem__(self, place: slice) -> "Matches": ...
    def __getitem__(self, place: int | slice) -> "Match | Matches":
        if isinstance(place, slice):
            return Matches(self._graph, self._items[place], self._labels)
        item = self._items[place]
        type_ = self._labels.of(self._graph.type_of(item.values[0])) if item.values else ""
        home = item.module if item.body == MAIN else body_title(self._graph, item.body)
        return Match(item.key, item.op, item.name, type_, home and f" in {home}")


def search(graph: Graph, query: str) -> Matches:
    """Those that match every word. `op:conv` looks in one field only, and `1x384` is the shape `1,384`."""
    index, words = prepare_search(graph), re.sub(r",\s+", ",", query.casefold()).split()
    places = sorted(set.intersection(*map(index.with_word, words))) if words else []
    whole, ops = query.casefold().strip(), {op for op in index.names.by_op if op.casefold() in words}
    found = [index.names.items[place] for place in places]
    found.sort(key=lambda item: (whole != item.name.casefold(), item.op not in ops, item.is_bookkeeping))
    return Matches(graph, found, index.labels)


def _has_dtype(type_: Type, word: str) -> bool:
    return (dtype := element_dtype(type_)) is not None and word in (dtype.value, dtype.numpy.name)


def _items(graph: Graph) -> Iterator[_Item]:
    main, weights, bookkeeping = graph.main, graph.constants, graph.table(BOOKKEEPING)
    yield from (_Item(f"v{value}", "input", graph.names[value], [value], MAIN) for value in main.inputs)
    for body in graph.bodies.values():
        for value in () if body is main else filter(graph.users, body.inputs):
            yield _Item(f"v{value}", "input", graph.names[value], [value], body.id)
        for node in graph.order(body.id):
            values = [x for x in node.outputs if x != ABSENT] + [x for x in node.inputs if x in weights]
            yield _Item(f"n{node.id}", op_title(node), node.name, values, body.id, node.id in bookkeeping, node.module)
    for slot, (value, name) in enumerate(zip(main.outputs, main.output_names, strict=True)):
        yield _Item(f"v{value}_out{slot}", "output", name, [value], MAIN)
