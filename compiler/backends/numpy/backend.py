"""The neutral reference backend. It runs one node at a time, and calls no other runtime."""

from collections.abc import Mapping

from compiler.backends.base import Compiled, OpSequence, RunValue
from compiler.backends.numpy.evaluate import evaluate, refusal
from compiler.errors import BadInput, listing
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node, ValueId


class NumpyBackend:
    def __init__(self, options: Mapping[str, str]) -> None:
        if options:
            raise BadInput(f"The numpy backend takes no options, but got {listing(options)}.")

    def refusal(self, graph: Graph, node: Node) -> str | None:
        return refusal(graph, node)

    def compile(self, graph: Graph, sequence: OpSequence) -> Compiled:
        last_reader = {value: node.id for node in sequence.nodes for value in node.inputs}
        kept = {ABSENT, *sequence.outputs}

        def run(inputs: list[RunValue]) -> list[RunValue]:
            live: dict[ValueId, RunValue] = dict(zip(sequence.inputs, inputs, strict=True))

            def read(value: ValueId) -> RunValue:
                if value == ABSENT:
                    return None
                weight = graph.constant(value)
                return live[value] if weight is None else weight.array

            for node in sequence.nodes:
                live.update(zip(node.outputs, evaluate(graph, node, list(map(read, node.inputs))), strict=True))
                for value in node.inputs:
                    if last_reader[value] == node.id and value not in kept:
                        live.pop(value, None)
            return [live[value] for value in sequence.outputs]

        return run
