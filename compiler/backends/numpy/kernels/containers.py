"""Sequences and optionals. An optional that holds a value is that value."""

import numpy as np

from compiler.backends.base import RunValue
from compiler.backends.numpy.arrays import axis_of, check_size, ints, require, scalar
from compiler.backends.numpy.kernels.movement import concat, split_by_sizes
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array
from compiler.ir.types import Type


def _place(items: list[Array], position: Array, past_end: bool = False) -> int:
    place = scalar(position)
    require(-len(items) <= place < len(items) + past_end, f"position {place} is outside a sequence of {len(items)}")
    return place + len(items) if place < 0 else place


@kernel("SequenceEmpty")
def sequence_empty(*, dtype: int | None = None) -> list[Array]:
    return []


@kernel("SequenceConstruct")
def sequence_construct(*items: Array) -> list[Array]:
    return list(items)


@kernel("SequenceLength")
def sequence_length(items: list[Array]) -> Array:
    return np.array(len(items), np.int64)


@kernel("SequenceAt")
def sequence_at(items: list[Array], position: Array) -> Array:
    return items[_place(items, position)]


@kernel("SequenceInsert")
def sequence_insert(items: list[Array], item: Array, position: Array | None = None) -> list[Array]:
    place = len(items) if position is None else _place(items, position, past_end=True)
    return [*items[:place], item, *items[place:]]


@kernel("SequenceErase")
def sequence_erase(items: list[Array], position: Array | None = None) -> list[Array]:
    place = _place(items, np.array(-1) if position is None else position)
    return [*items[:place], *items[place + 1 :]]


@kernel("SplitToSequence")
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    length = x.shape[axis_of(axis, x.ndim)]
    if split is not None and split.ndim:
        return split_by_sizes(x, ints(split), axis)
    most = 1 if split is None else scalar(split)
    require(most > 0, "split must be positive")
    check_size([length // most, x.ndim], np.dtype(object))
    parts = split_by_sizes(x, [min(most, length - start) for start in range(0, length, most)], axis)
    return parts if keepdims or split is not None else [part.squeeze(axis) for part in parts]


@kernel("ConcatFromSequence")
def concat_from_sequence(items: list[Array], *, axis: int, new_axis: int) -> Array:
    require(items, "the sequence is empty")
    return concat(*(np.expand_dims(item, axis) if new_axis else item for item in items), axis=axis)


@kernel("Optional")
def optional(value: RunValue = None, *, type: Type | None = None) -> RunValue:
    return value


@kernel("OptionalHasElement")
def optional_has_element(value: RunValue = None) -> Array:
    return np.array(value is not None)


@kernel("OptionalGetElement")
def optional_get_element(value: RunValue) -> RunValue:
    require(value is not None, "the optional is empty")
    return value
