"""The neutral reference backend. It runs one node at a time, and calls no other runtime."""

import time
from collections.abc import Mapping, Sequence
from functools import cache

from compiler.backends.base import Backend, Compiled, OpSequence, RunValue, Watch
from compiler.backends.numpy.evaluate import prepare, refusal
from compiler.errors import BadInput, Cancelled, listing
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node, ValueId
from compiler.ir.types import Type


class NumpyBackend(Backend):
    def __init__(self, options: Mapping[str, str]) -> None:
        if options:
            raise BadInput(f"The numpy backend takes no options, but got {listing(options)}.")

    def refusal(self, graph: Graph, node: Node) -> str | None:
        return refusal(graph, node)

    def compile(self, graph: Graph, sequence: OpSequence, input_types: Sequence[Type]) -> Compiled:
        steps = [(node, prepare(graph, node)) for node in sequence.nodes]
        last_user = {value: node.id for node in sequence.nodes for value in (*node.outputs, *node.inputs)}
        weights = {value: weight for value in last_user if (weight := graph.constant(value)) is not None}
        kept, held = set(sequence.outputs), cache(lambda value: weights[value].array)

        def run(inputs: list[RunValue], watch: Watch) -> list[RunValue]:
            live: dict[ValueId, RunValue] = dict(zip(sequence.inputs, inputs, strict=True))

            def read(value: ValueId) -> RunValue:
                if value == ABSENT:
                    return None
                return held(value) if value in weights else live[value]

            for node, compute in steps:
                if watch.stopped:
                    raise Cancelled("The run was cancelled.")
                began = time.perf_counter()
                live.update(zip(node.outputs, compute(list(map(read, node.inputs))), strict=True))
                watch.seconds[node.id] = time.perf_counter() - began
                for value in (*node.inputs, *node.outputs):
                    if last_user[value] == node.id and value not in kept:
                        live.pop(value, None)
            return [live[value] for value in sequence.outputs]

        return run
