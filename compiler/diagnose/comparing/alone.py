"""Runs each node alone on the backend under test, on the values that the reference gave it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from compiler.backends.base import Compiled, OpSequence, RunValue, Watch
from compiler.backends.layouts import logical, physical
from compiler.backends.onnx_bridge import is_inlined
from compiler.cancelling import relaying
from compiler.diagnose.bench import Side
from compiler.diagnose.comparing.dependence import Dependence
from compiler.diagnose.comparing.outcomes import Outcome
from compiler.diagnose.comparing.recording import Recording, Visit, lifted
from compiler.diagnose.gaps import Gap
from compiler.diagnose.rounding import due_to_rounding
from compiler.errors import BadInput, PasslensError, PluginFault, Unsupported
from compiler.ir.graph import Graph
from compiler.ir.lowered import Placement
from compiler.ir.node import ABSENT, MAIN, Node, NodeId, ValueId, attributes_key
from compiler.ir.tensor import Tensor
from compiler.ir.types import Type
from compiler.runtime.executable import explained, type_of_value

# In a loop whose shapes keep changing, a node is then compiled for any size.
_MOST_SHAPES = 4


@dataclass(frozen=True)
class Suspect:
    node: Node
    visit: Visit
    outcome: Outcome


class Alone:
    """A node is not tried again after it has gone wrong."""

    def __init__(self, tested: Side, reference: Side, dependence: Dependence) -> None:
        self._bench, self._graph, self._reference = tested.bench, tested.graph, reference
        self._backends = self._bench.stages_for(tested.lowering).backends
        self._dependence = dependence
        self._pieces: dict[Hashable, Graph] = {}
        self._compiled: dict[Hashable, Compiled] = {}
        self._shapes = Counter[NodeId]()
        # Of the main graph's values.
        self.gaps: dict[ValueId, Gap] = {}
        # In the order of the run.
        self.suspects: dict[NodeId, Suspect] = {}

    def check(self, recording: Recording, placements: Mapping[NodeId, Placement]) -> "Alone":
        steps = [(node, visit) for node, visit in recording.steps if node.id in placements]
        with _watching(self._bench.trial.cancel) as watch:
            for done, (node, visit) in enumerate(steps):
                self._bench.say(f"running each node alone: {done:,} of {len(steps):,}")
                if node.id not in self.suspects:
                    self._check(node, visit, placements[node.id], watch)
        return self

    def _check(self, node: Node, visit: Visit, placement: Placement, watch: Watch) -> None:
        piece, values, tolerance = self._piece(node, visit), visit.values, self._bench.trial.tolerance
        expected = {value: values[value] for value in piece.main.outputs}
        outcome = Outcome.of(lambda: self._run(piece, node, values, placement, watch), expected, piece, tolerance)
        if outcome.failure:
            self._bench.say(f"{node.name} failed")  # it may have been cancelled
        if node.parent == MAIN:
            self.gaps.update(outcome.gaps)
            del self._pieces[node.id]
        if outcome.wrong and not tolerance.is_given:
            given = {value: values[value] for value in piece.main.inputs}
            excused = due_to_rounding(replace(self._reference, graph=piece), given, outcome.wrong)
            outcome = Outcome({value: gap for value, gap in outcome.gaps.items() if value not in excused})
        if outcome.symptom:
            self.suspects[node.id] = Suspect(node, visit, outcome)

    def _run(
        self, piece: Graph, node: Node, values: Mapping[ValueId, RunValue], placement: Placement, watch: Watch
    ) -> list[RunValue]:
        inputs = [physical(values[value], placement.layout) for value in piece.main.inputs]
        kind = _kind(piece, node, placement)
        try:
            results = None
            with suppress(BadInput, Unsupported, PluginFault):  # it would name the node that it was compiled for
                results = self._compiled[kind](inputs, watch) if kind in self._compiled else None
            if results is None:
                sequence = OpSequence((piece.nodes[node.id],), piece.main.inputs, piece.main.outputs, placement.layout)
                types = list(map(piece.type_of, piece.main.inputs))
                compiled = self._backends.get(placement.backend).compile(piece, sequence, types)
                results = compiled(inputs, watch)
                if node.parent != MAIN or all(map(is_inlined, piece.constants.values())):
                    self._compiled[kind] = compiled
        except PasslensError:
            raise
        except Exception as error:
            raise explained(error, f"{placement.backend} failed on {node.name!r}.") from error
        return [logical(result, placement.layout) for result in results]

    def _piece(self, node: Node, visit: Visit) -> Graph:
        """Its operands have their whole shapes, and those that a runtime could fold are weights."""
        graph, values = self._graph, visit.values
        operands = [value for value in dict.fromkeys(node.inputs) if value in values]
        types = {x: _exact_type(values[x], graph.type_of(x)) for x in operands if not self._is_settled(node, x, values)}
        key: Hashable = node.id if node.parent == MAIN else (node.id, *types.values())
        if key not in self._pieces and self._shapes[node.id] >= _MOST_SHAPES:
            types = {value: type_of_value(values[value], graph.type_of(value)) for value in types}
            key = (node.id, *types.values())
        if key not in self._pieces:
            self._shapes[node.id] += 1
            weights = {value: Tensor.of(values[value]) for value in operands if value not in types}
            self._pieces[key] = lifted(graph, [node], types, [x for x in node.outputs if x in values], weights)
        return self._pieces[key]

    def _is_settled(self, node: Node, value: ValueId, values: Mapping[ValueId, RunValue]) -> bool:
        if not isinstance(data := values[value], np.ndarray):
            return False
        is_a_size = node.parent == MAIN and value in self._dependence.of_sizes and data.dtype.kind == "i"
        return is_a_size or value in self._dependence.of_weights


def _kind(piece: Graph, node: Node, placement: Placement) -> Hashable:
    """Equal for nodes that one compilation can serve. Compiling takes far longer than running, and layers repeat."""

    def operand(value: ValueId) -> Hashable:
        if weight := piece.constant(value):
            return weight.digest if is_inlined(weight) else value
        return value != ABSENT and (piece.main.inputs.index(value), piece.type_of(value))

    results = tuple(value in piece.main.outputs for value in node.outputs)
    return placement.factor, node.op, attributes_key(node), tuple(map(operand, node.inputs)), results


def _exact_type(value: RunValue, inferred: Type) -> Type:
    return Tensor.of(value).type if isinstance(value, np.ndarray) else type_of_value(value, inferred)


@contextmanager
def _watching(cancel: Event | None) -> Iterator[Watch]:
    """One for all the runs, which stops the one in hand when the search is cancelled."""
    watch = Watch()
    with relaying(cancel, watch.stop):
        yield watch
