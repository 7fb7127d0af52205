"""Arithmetic on sizes that may be names. A product of names is itself a name, such as `12·batch`."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import zip_longest

from compiler.ir.types import Dim, Shape

TIMES = "·"
_CAPPED = re.compile(r"min\((.+),(\d+)\)")


def stands_alone(dim: Dim) -> bool:
    """Whether this is a size or a name, and could not be mistaken for a product or a cap."""
    return isinstance(dim, int) or not (dim is None or dim.isdecimal() or TIMES in dim or _CAPPED.search(dim))


def _factors(dims: Iterable[Dim]) -> tuple[int, Counter[str]] | None:
    numbers: list[int] = []
    names: Counter[str] = Counter()
    for dim in dims:
        if dim is None:
            return None
        if isinstance(dim, int):
            numbers.append(dim)
            continue
        for factor in [dim] if _CAPPED.search(dim) else dim.split(TIMES):
            numbers.append(int(factor)) if factor.isdecimal() else names.update([factor])
    return math.prod(numbers), names


def _joined(number: int, names: Counter[str]) -> Dim:
    if not names or number == 0:
        return number if abs(number) < 2**63 else None
    if not 0 < number < 2**63 or names.total() > 8:  # a name always stands for a size, and stays short
        return None
    return TIMES.join([str(number)] * (number != 1) + sorted(names.elements()))


def product(dims: Iterable[Dim]) -> Dim:
    factors = _factors(dims)
    return None if factors is None else _joined(*factors)


def quotient(above: Iterable[Dim], below: Iterable[Dim]) -> Dim:
    """One product divided by another, if it is sure to leave no remainder."""
    top, bottom = _factors(above), _factors(below)
    if top is None or bottom is None or not bottom[0] or top[0] % bottom[0] or bottom[1] - top[1]:
        return None
    return _joined(top[0] // bottom[0], top[1] - bottom[1])


def capped(name: str, limit: int) -> Dim:
    """The length of the first `name` entries of a table with `limit` entries, as of position embeddings."""
    return f"min({name},{limit})" if limit > 1 else None


def _broadcast_pair(first: Dim, second: Dim) -> Dim:
    if first == 1 or first == second:
        return second
    if second == 1 or isinstance(first, int):
        return first
    if isinstance(second, int):
        return second
    # Above its cap, a size could not be broadcast with its capped form at all.
    for whole, part in ((first, second), (second, first)):
        if part and (match := _CAPPED.fullmatch(part)) and match[1] == whole:
            return whole
    return None


def broadcast(*shapes: Shape) -> Shape:
    """The shape of a result, given that its operands do broadcast."""
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(reduce(_broadcast_pair, column) for column in columns)[::-1]
