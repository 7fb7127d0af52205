"""Arithmetic on permutations. Axis i of Transpose(x, perm) is axis perm[i] of x."""

from collections.abc import Collection
from typing import TypeAlias

from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.ir.types import Dim, Shape, as_tensor

Perm: TypeAlias = tuple[int, ...]


def perm_of(graph: Graph, node: Node | None) -> Perm | None:
    """None unless the node is a valid Transpose of known rank."""
    if node is None or node.op != "Transpose":
        return None
    rank, perm = as_tensor(graph.type_of(node.inputs[0])).rank, node.attrs.get("perm")
    if perm is None:
        return None if rank is None else tuple(reversed(range(rank)))
    return tuple(perm) if sorted(perm) == list(range(len(perm))) and rank in (None, len(perm)) else None


def is_identity(perm: Perm) -> bool:
    return perm == tuple(range(len(perm)))


def inverse(perm: Perm) -> Perm:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def composed(first: Perm, second: Perm) -> Perm:
    return tuple(first[axis] for axis in second)


def without_axes(perm: Perm, axes: Collection[int]) -> Perm:
    """What is left of a permutation when these axes of its result are dropped."""
    kept = [source for axis, source in enumerate(perm) if axis not in axes]
    return tuple(map(sorted(kept).index, kept))


def with_axes(perm: Perm, axes: Collection[int]) -> Perm:
    """A permutation whose result has new axes of size 1 at these places, and which otherwise does what `perm` does."""
    rank = len(perm) + len(axes)
    if perm == _to_channels_last(len(perm)) and 0 not in axes and rank - 1 not in axes:
        return _to_channels_last(rank)  # a 1-D convolution is often written as a 2-D one, which will undo this
    old_places = [axis for axis in range(rank) if axis not in axes]
    sources = iter(composed(tuple(old_places), perm))
    return tuple(axis if axis in axes else next(sources) for axis in range(rank))


def _to_channels_last(rank: int) -> Perm:
    return (0, *range(2, rank), 1)


def as_reshape(shape: Shape, perm: Perm) -> list[int] | None:
    """The target of a Reshape that does what the Transpose does, if that moves only axes of size 1."""
    moved = [axis for axis in perm if shape[axis] != 1]
    sizes: list[Dim] = [shape[axis] for axis in perm]
    if moved != sorted(moved) or 0 in sizes or sum(not isinstance(size, int) for size in sizes) > 1:
        return None
    return [size if isinstance(size, int) else -1 for size in sizes]
