"""Sums up the errors of tensors by name scope, and by the nodes that have weights."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile

import numpy as np

from compiler.backends.base import RunValue
from compiler.diagnose.compare_report import LayerError, TensorError
from compiler.diagnose.gaps import Gap, worst
from compiler.ir.graph import Graph
from compiler.ir.node import Node, ValueId


def weight_size(graph: Graph, node: Node, weights: Collection[ValueId], values: Mapping[ValueId, RunValue]) -> int:
    """The elements of its largest matrix or kernel. A bias, a scale or a table of indices does not make a layer."""
    sizes = [0]
    for value in (x for x in node.inputs if x in weights):
        if weight := graph.constant(value):
            shape, dtype = weight.shape, weight.dtype.numpy
        elif isinstance(data := values.get(value), np.ndarray):
            shape, dtype = data.shape, data.dtype
        else:
            continue
        if sum(size > 1 for size in shape) > 1 and dtype not in (np.int32, np.int64, np.bool_):
            sizes.append(math.prod(shape))
    return max(sizes)


def node_gaps(tensors: Sequence[TensorError]) -> dict[str, Gap]:
    return {node: worst(x.gap for x in own) for node, own in _grouped((x.node, x) for x in tensors).items()}


def ranked_layers(tensors: Sequence[TensorError]) -> list[LayerError]:
    return _ranked(_grouped((tensor.layer, tensor) for tensor in tensors if tensor.layer))


def ranked_scopes(tensors: Sequence[TensorError]) -> list[LayerError]:
    """A scope ends at its first numbered part, such as `encoder/layer.3`, or else just under what all names share."""
    paths = [(tensor.scope.split("/"), tensor) for tensor in tensors if tensor.scope]
    shared = len(list(takewhile(lambda parts: len({*parts}) == 1, zip(*(path for path, _ in paths), strict=False))))

    def scope(path: list[str]) -> str:
        numbered = (depth for depth in range(shared, len(path)) if re.search(r"\d$", path[depth]))
        return "/".join(path[: next(numbered, shared) + 1])

    scopes = _grouped((scope(path), tensor) for path, tensor in paths)
    return _ranked(scopes) if len(scopes) > 1 else []


def _grouped(keyed: Iterable[tuple[str, TensorError]]) -> dict[str, list[TensorError]]:
    groups = defaultdict(list)
    for key, tensor in keyed:
        groups[key].append(tensor)
    return groups


def _ranked(groups: Mapping[str, Sequence[TensorError]]) -> list[LayerError]:
    layers = (
        LayerError(
            name,
            math.hypot(*(tensor.own.relative for tensor in tensors if tensor.own)),
            tensors[-1].gap.relative,
            list(dict.fromkeys(tensor.node for tensor in tensors)),
        )
        for name, tensors in groups.items()
        if any(tensor.own for tensor in tensors)
    )
    return sorted(layers, key=lambda layer: -layer.added)
