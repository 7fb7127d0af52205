"""Turns variables and tables into plain values: an input for what each held before the run, an output for after."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps

from compiler.errors import BadInput, Unsupported, counted
from compiler.frontends.tensorflow.signatures import attrs_with_defaults
from compiler.ir.builder import Value
from compiler.ir.entry import Format
from compiler.ir.graph import TYPES
from compiler.ir.node import MAIN, Node, ValueId
from compiler.ir.state import STATE_INPUTS, STATE_OUTPUTS, Slot, Variable
from compiler.ir.types import TensorType
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.rewriter import Rewriter
from compiler.passes.state.analysis import ANALYSIS, Analysis
from compiler.passes.state.cleanup import drop_spent_control_edges, remove_handles
from compiler.passes.state.handles import Access
from compiler.passes.state.hazards import HAZARDS, HazardKind, may_reshape
from compiler.passes.state.schedule import schedule
from compiler.passes.state.semantics import SEMANTICS, Cell, Role, Semantics


@compiler_pass("state_to_values", only=Format.TENSORFLOW)
def state_to_values(gate: Gate) -> None:
    """Makes each read an edge from the write that it sees. What a variable held before the run becomes an input, and
    what it holds afterwards an output, which the runtime stores for the next run.
    """
    if (analysis := gate.graph.table(ANALYSIS).get(MAIN)) is None:
        return
    conversion = _Conversion(gate, analysis)
    for node in schedule(analysis):
        conversion.convert(node)
    drop_spent_control_edges(gate, conversion.converted)
    remove_handles(gate, analysis)


class _Conversion:
    def __init__(self, gate: Gate, analysis: Analysis) -> None:
        self._gate = gate
        self._graph = gate.graph
        self._analysis = analysis
        # Why a variable is left as it is. Once one access of it cannot be converted, no later one can.
        self._kept = dict(analysis.handles.kept)
        self._kept |= {x.variable: x.message for x in gate.graph.table(HAZARDS).values() if x.kind is HazardKind.TYPE}
        self._inputs: dict[str, list[ValueId]] = {}
        # The places among the graph's outputs that hold a written variable's latest value.
        self._latest: dict[str, range] = {}
        self._fetched = {x.node.id: x for x in analysis.handles.accesses if x.is_fetch}
        self.converted = False

    def convert(self, original: Node) -> None:
        accesses = self._analysis.accesses_of.get(original.id, [])
        fetch = self._fetched.get(original.id)
        touched = [access.variable for access in (*accesses, *filter(None, [fetch]))]
        if reason := next((self._kept[x.name] for x in touched if x.name in self._kept), None):
            blocked = next(x for x in touched if x.name in self._kept)
            self._give_up(original, accesses, f"the {blocked.kind} {blocked.name!r} stays as it is: {reason}")
            return
        for access in (*accesses, *filter(None, [fetch])):
            self._ensure_input(access)
        if accesses:
            self._convert_accesses(original, accesses)
        if fetch and not any(access.role.writes for access in accesses):
            self.fetch_value(original, fetch.variable)

    def _give_up(self, node: Node, accesses: Sequence[Access], reason: str) -> None:
        self._gate.decline(state_to_values.function, node, reason)
        for access in accesses:
            if access.role.writes:
                self._kept.setdefault(access.variable.name, f"its write {node.name!r} could not become a value")

    def _current(self, variable: Variable) -> list[ValueId]:
        if variable.name in self._latest:
            return [self._graph.main.outputs[place] for place in self._latest[variable.name]]
        return self._inputs.get(variable.name, [])

    def _ensure_input(self, access: Access) -> None:
        needs_value = access.role in (Role.READ, Role.UPDATE)
        has_value = access.role is Role.PROBE and access.variable.name in self._analysis.start
        if (needs_value or has_value) and not self._current(access.variable):
            self.stored_value_becomes_input(access.variable)

    def stored_value_becomes_input(self, variable: Variable) -> None:
        """What a variable holds when a run starts is an input of the graph, which the runtime feeds from its store."""
        start = self._analysis.start.get(variable.name)
        types = [start.parts[0].type] if start and not variable.is_table else variable.parts
        reason = (
            f"{variable.name!r} starts with the value from {start.origin}."
            if start
            else f"{variable.name!r} has no value yet."
        )
        declaration = self._analysis.handles.declarations[variable.name][0]
        with self._gate.rewrite(self.stored_value_becomes_input, reason, declaration) as graph:
            taken = {graph.names[value] for value in graph.main.inputs if value not in graph.table(STATE_INPUTS)}
            values = self._inputs[variable.name] = []
            for part, type_ in enumerate(types):
                name = variable.part_name(part)
                values.append(graph.new_value(self._gate.names.claim(name) if name in taken else name, type_))
                graph.put(STATE_INPUTS, values[-1], Slot(variable, part))
            graph.set_body(replace(graph.main, inputs=(*graph.main.inputs, *values)))
        self.converted = True

    def _convert_accesses(self, original: Node, accesses: Sequence[Access]) -> None:
        semantics = SEMANTICS.get(original.op)
        variable_of = self._analysis.handles.variable_of
        handles = [variable_of.get(value) for value in original.inputs[: semantics.handles]] if semantics else []
        if semantics is None or not all(x and x.is_table == semantics.on_table for x in handles):
            self.read_through_reference(original)
            return
        places: dict[str, range] = {}
        if self._gate.attempt(
            self._rule(semantics, original, list(filter(None, handles)), places), self._graph.nodes[original.id]
        ):
            self._latest |= places
            self.converted = True
            return
        self._kept |= {
            x.variable.name: f"its write {original.name!r} could not become a value" for x in accesses if x.role.writes
        }

    def _resolved(self, original: Node) -> list[ValueId]:
        """A node's inputs, with the variable's current value in place of each reference."""
        variable_of, node = self._analysis.handles.variable_of, self._graph.nodes[original.id]
        pairs = zip(original.inputs, node.inputs, strict=True)
        return [(self._current(variable_of[old]) or [now])[0] if old in variable_of else now for old, now in pairs]

    def read_through_reference(self, original: Node) -> None:
        """An ordinary op that is given a reference variable reads the value that the variable has at that op."""
        reason = f"{original.name!r} reads {', '.join(repr(x.variable.name) for x in self._analysis.accesses_of[original.id])}."
        node = self._graph.nodes[original.id]
        with self._gate.rewrite(self.read_through_reference, reason, node) as graph:
            graph.set_node(replace(node, inputs=tuple(self._resolved(original))))

    def fetch_value(self, node: Node, variable: Variable) -> None:
        """Fetching a reference variable gives its value."""
        with self._gate.rewrite(
            self.fetch_value, f"The fetch of {node.name!r} reads {variable.name!r}.", node
        ) as graph:
            outputs = (self._current(variable)[0] if value in node.outputs else value for value in graph.main.outputs)
            graph.set_body(replace(graph.main, outputs=tuple(outputs)))

    def _rule(
        self, semantics: Semantics, original: Node, variables: list[Variable], places: dict[str, range]
    ) -> Callable[[Rewriter, Node], Sequence[Value]]:
        """The op's own function, with its inputs prepared and its writes made outputs. Fills `places`."""

        @wraps(semantics.function)
        def rule(b: Rewriter, node: Node) -> Sequence[Value]:
            if len(set(variables)) < len(variables):
                raise Unsupported("it is given one variable twice")
            cells = [Cell(variable, list(map(b.value, self._current(variable)))) for variable in variables]
            operands = list(map(b.value, self._resolved(original)[len(cells) :]))
            verb = "writes" if semantics.role.writes else "reads"
            b.because(f"{node.name!r} {verb} {', '.join(repr(variable.name) for variable in variables)}.")
            outcome = _call(semantics, b, node, [*cells, *operands])
            if not semantics.role.writes:
                results = [outcome] if isinstance(outcome, Value) else outcome or []
                # A node of its own keeps the read's name, history and control edges.
                return [x if b.graph.index.producer.get(x.id) in b.added else b.op("Identity", x) for x in results]
            for cell in cells:
                places[cell.variable.name] = self._output(cell, reshapes=may_reshape(node))
            return [cells[0].value] if node.outputs else []

        return rule

    def _output(self, cell: Cell, reshapes: bool) -> range:
        graph, variable = self._graph, cell.variable
        outputs, names = list(graph.main.outputs), list(graph.main.output_names)
        places = self._latest.get(variable.name) or range(len(outputs), len(outputs) + len(cell.parts))
        for part, (place, value) in enumerate(zip(places, cell.parts, strict=True)):
            if place == len(outputs):
                outputs.append(value.id)
                names.append(self._gate.names.claim(f"{variable.part_name(part)}/next"))
            outputs[place] = value.id
            if graph.type_of(value.id) == TensorType():
                graph.put(TYPES, value.id, TensorType(variable.parts[part].dtype))
            # The runtime checks what it stores against the slot's declaration.
            unshaped = replace(variable, parts=tuple(TensorType(x.dtype) for x in variable.parts))
            if reshapes or names[place] not in graph.table(STATE_OUTPUTS):
                graph.put(STATE_OUTPUTS, names[place], Slot(unshaped if reshapes else variable, part))
        graph.set_body(replace(graph.main, outputs=tuple(outputs), output_names=tuple(names)))
        return places


def _call(
    semantics: Semantics, b: Rewriter, node: Node, operands: list[Cell | Value]
) -> Value | Sequence[Value] | None:
    parameters = list(inspect.signature(semantics.function).parameters.values())[1:]
    keywords = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    if len(operands) != len(parameters) - len(keywords):
        raise BadInput(f"it has {counted(len(operands), 'input')}, but takes {len(parameters) - len(keywords)}")
    attrs = attrs_with_defaults(node)
    for parameter in parameters[len(operands) :]:
        if not isinstance(attrs.get(parameter.name), parameter.annotation):
            raise BadInput(f"its attribute {parameter.name!r} cannot be {attrs.get(parameter.name)!r}")
    return semantics.function(b, *operands, **{name: attrs[name] for name in keywords})
