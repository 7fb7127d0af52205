"""ONNX's control flow. Each op is a generator that asks the executor to run a body, and is sent its results."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np

from compiler.backends.base import RunValue
from compiler.errors import BadInput, Unsupported
from compiler.ir.graph import Graph
from compiler.ir.node import Body, Node, ValueId
from compiler.ir.ops import loop_header
from compiler.ir.tensor import Array
from compiler.ir.types import as_tensor


@dataclass(frozen=True)
class Call:
    body: Body
    arguments: Sequence[RunValue]
    # None for a branch.
    iteration: int | None = None


Controller: TypeAlias = Generator[Call, list[RunValue], list[RunValue]]


def _run_if(graph: Graph, node: Node, inputs: list[RunValue]) -> Controller:
    branch = "then_branch" if _single(node, inputs[0], "condition") else "else_branch"
    return (yield Call(graph.bodies[node.bodies[branch]], []))


def _run_loop(graph: Graph, node: Node, inputs: list[RunValue]) -> Controller:
    body = graph.bodies[node.bodies["body"]]
    trips, condition, *carried = inputs
    counter_shape, flag_shape = (type_.static_shape or () for type_ in loop_header(graph, body))
    going = condition is None or _single(node, condition, "condition")
    rows: list[list[Array]] = [[] for _ in body.outputs[1 + len(carried) :]]
    for iteration in count() if trips is None else range(_single(node, trips, "trip count")):
        if not going:
            break
        header = np.full(counter_shape, iteration, np.int64), np.full(flag_shape, True)
        verdict, *results = yield Call(body, [*header, *carried], iteration)
        # ONNX's text says to ignore this if the Loop has no condition input, but its runtimes do not.
        going = _single(node, verdict, "condition")
        carried = _collect(results, len(carried), rows)
    scanned = zip(rows, body.outputs[1 + len(carried) :], strict=True)
    return [*carried, *(_stacked(graph, node, column, value, 0) for column, value in scanned)]


def _run_scan(graph: Graph, node: Node, inputs: list[RunValue]) -> Controller:
    body = graph.bodies[node.bodies["body"]]
    state_count = len(inputs) - node.attrs["num_scan_inputs"]

    def setting(name: str, slot: int) -> int:
        given = node.attrs.get(name, ())
        return given[slot] if slot < len(given) else 0

    carried, sources = inputs[:state_count], []
    for slot, array in enumerate(inputs[state_count:]):
        axis = setting("scan_input_axes", slot)
        if not isinstance(array, np.ndarray) or not -array.ndim <= axis < array.ndim:
            raise BadInput(f"Scan {node.name!r} scans axis {axis} of an input that has no such axis.")
        sources.append(np.moveaxis(array, axis, 0)[:: -1 if setting("scan_input_directions", slot) else 1])
    rows: list[list[Array]] = [[] for _ in body.outputs[state_count:]]
    for iteration in range(_common_length(node, sources)):
        results = yield Call(body, [*carried, *(source[iteration, ...] for source in sources)], iteration)
        carried = _collect(results, state_count, rows)
    for slot, (column, value) in enumerate(zip(rows, body.outputs[state_count:], strict=True)):
        ordered = column[:: -1 if setting("scan_output_directions", slot) else 1]
        carried.append(_stacked(graph, node, ordered, value, setting("scan_output_axes", slot)))
    return carried


def _run_sequence_map(graph: Graph, node: Node, inputs: list[RunValue]) -> Controller:
    body = graph.bodies[node.bodies["body"]]
    rows: list[list[RunValue]] = [[] for _ in body.outputs]
    for iteration in range(_common_length(node, [x for x in inputs if isinstance(x, list)])):
        _collect((yield Call(body, [x[iteration] if isinstance(x, list) else x for x in inputs], iteration)), 0, rows)
    return list(rows)


CONTROLLERS: dict[str, Callable[[Graph, Node, list[RunValue]], Controller]] = {
    "If": _run_if,
    "Loop": _run_loop,
    "Scan": _run_scan,
    "SequenceMap": _run_sequence_map,
}


def _single(node: Node, value: RunValue, what: str) -> int:
    if not isinstance(value, np.ndarray) or value.size != 1 or value.dtype.kind not in "biu":
        raise BadInput(f"The {what} of {node.op_type} {node.name!r} must be one boolean or integer.")
    return int(value.item())


def _common_length(node: Node, sources: Sequence[RunValue]) -> int:
    lengths = sorted({len(source) for source in sources})
    if len(lengths) != 1:
        raise BadInput(f"The inputs that {node.op_type} {node.name!r} goes through differ in length: {lengths}.")
    return lengths[0]


def _collect(results: list[RunValue], carried: int, rows: list[list[RunValue]]) -> list[RunValue]:
    """Add one iteration's results to their columns, and return those that are carried on."""
    for column, result in zip(rows, results[carried:], strict=True):
        column.append(result)
    return results[:carried]


def _stacked(graph: Graph, node: Node, rows: list[Array], value: ValueId, axis: int) -> Array:
    try:
        if not all(isinstance(row, np.ndarray) and row.dtype == rows[0].dtype for row in rows):
            raise ValueError("they must be tensors of one dtype")
        if rows:
            return np.stack(rows, axis)
        type_ = as_tensor(graph.type_of(value))
        if type_.dtype is None:
            raise Unsupported(f"{node.op_type} {node.name!r} ran no iteration, so the dtype of its results is unknown.")
        sizes = [dim if isinstance(dim, int) else 0 for dim in type_.shape or ()]
        return np.moveaxis(np.empty((0, *sizes), type_.dtype.numpy), 0, axis)
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{node.op_type} {node.name!r} cannot stack its {graph.names[value]!r}: {error}.") from None
