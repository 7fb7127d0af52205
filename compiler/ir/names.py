"""Unique names. A file may reuse a name in another body, but text and exports cannot."""

from collections.abc import Collection, Iterable
from itertools import islice

from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, ValueId


class NameSupply:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(taken, 0)

    def claim(self, wanted: str) -> str:
        """`wanted` if it is free, or else `wanted_1`, `wanted_2` and so on."""
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name

    def __len__(self) -> int:
        return len(self._last_suffix)

    def keep_first(self, count: int) -> None:
        """Free the names that were claimed after this many."""
        if count < len(self):
            self._last_suffix = dict.fromkeys(islice(self._last_suffix, count), 0)


def are_unique(names: Collection[str]) -> bool:
    return len({"", *names}) > len(names)


def unique_names(wanted: Iterable[tuple[int, str]], reserved: Iterable[str] = ()) -> dict[int, str]:
    """A name for each id. The first to want a name keeps it, and no made-up name takes another's."""
    pairs = dict(wanted)
    seen = set(reserved)
    if not seen and are_unique(pairs.values()):
        return pairs
    supply = NameSupply([*seen, *pairs.values(), ""])
    names = {}
    for key, name in pairs.items():
        names[key] = supply.claim(name) if name in seen or not name else name
        seen.add(name)
    return names


def unique_value_names(graph: Graph) -> dict[ValueId, str]:
    """The main graph's inputs, and then its other values, have the first pick."""
    if are_unique(graph.names.values()):
        return dict(graph.names)
    inputs = set(graph.main.inputs)
    values = sorted(graph.names, key=lambda value: (value not in inputs, graph.home(value) != MAIN, value))
    return unique_names((value, graph.names[value]) for value in values)
