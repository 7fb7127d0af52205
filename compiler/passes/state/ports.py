"""The inputs and outputs through which a graph without state gets its variables and hands them back."""

from collections.abc import Sequence
from dataclasses import replace

from compiler.ir.graph import TYPES
from compiler.ir.node import ValueId
from compiler.ir.state import STATE_INPUTS, STATE_OUTPUTS, Slot, Stored, Variable
from compiler.ir.types import UNKNOWN, TensorType, fits
from compiler.passes.driver import Gate
from compiler.passes.state.analysis import Analysis


def input_types(variable: Variable, start: Stored | None, is_written: bool) -> Sequence[TensorType]:
    """The stored value's own shape, unless runs are meant to change it. That would need a compilation for each."""
    if start is None or variable.is_table:
        return variable.parts
    held, declared = start.parts[0].type, variable.parts[0]
    return (declared if is_written and declared.shape is not None and fits(held, declared) else held,)


class Ports:
    """A written variable's latest value is always an output of the graph, so no rewrite can take it for dead."""

    def __init__(self, gate: Gate, analysis: Analysis) -> None:
        self._gate = gate
        self._graph = graph = gate.graph
        self._analysis = analysis
        self._user_names = {*(graph.names[value] for value in graph.main.inputs), *graph.main.output_names}
        self._inputs: dict[str, list[ValueId]] = {}
        # The places of each written variable among the graph's outputs.
        self._outputs: dict[str, range] = {}

    def types(self, variable: Variable) -> Sequence[TensorType]:
        return input_types(variable, self._analysis.start.get(variable.name), self._analysis.is_written(variable.name))

    def current(self, variable: Variable) -> list[ValueId]:
        """Its parts after the writes so far. It has none before its first read or write."""
        if places := self._places(variable):
            return [self._graph.main.outputs[place] for place in places]
        return self._inputs.get(variable.name, [])

    def stored_value_becomes_input(self, variable: Variable) -> None:
        """What a variable holds when a run starts is an input of the graph, which the runtime feeds from its store."""
        start = self._analysis.start.get(variable.name)
        reason = f"{variable.name!r} " + (f"starts with the value from {start.origin}." if start else "has no value.")
        declaration = self._analysis.handles.declarations[variable.name][0]
        with self._gate.rewrite(self.stored_value_becomes_input, reason, declaration) as graph:
            values = self._inputs[variable.name] = []
            for part, type_ in enumerate(self.types(variable)):
                name = variable.part_name(part)
                name = self._gate.names.claim(f"{name}/stored") if name in self._user_names else name
                values.append(graph.new_value(name, type_))
                graph.put(STATE_INPUTS, values[-1], Slot(variable, part))
            graph.set_body(replace(graph.main, inputs=(*graph.main.inputs, *values)))

    def write(self, variable: Variable, parts: Sequence[ValueId]) -> None:
        """To be called inside a rewrite."""
        graph, main = self._graph, self._graph.main
        for value, declared in zip(parts, variable.parts, strict=True):
            if graph.type_of(value) == UNKNOWN:
                graph.put(TYPES, value, TensorType(declared.dtype))
        names = []
        if not (places := self._places(variable)):
            places = self._outputs[variable.name] = range(len(main.outputs), len(main.outputs) + len(parts))
            for part in range(len(parts)):
                names.append(self._gate.names.claim(f"{variable.part_name(part)}/next"))
                graph.put(STATE_OUTPUTS, names[-1], Slot(variable, part))
        outputs = (*main.outputs[: places.start], *parts, *main.outputs[places.stop :])
        graph.set_body(replace(main, outputs=outputs, output_names=(*main.output_names, *names)))

    def forget_write(self, variable: Variable) -> None:
        """After the rewrite that would have been its first write was undone."""
        if self._places(variable).start >= len(self._graph.main.outputs):
            self._outputs.pop(variable.name, None)

    def _places(self, variable: Variable) -> range:
        return self._outputs.get(variable.name, range(0))
