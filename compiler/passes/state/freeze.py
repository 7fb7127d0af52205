"""Makes weights of the variables that an entry point never writes. A value that cannot be read stays an input."""

from dataclasses import replace

from compiler.ir.entry import Format
from compiler.ir.graph import CONSTANTS, TYPES
from compiler.ir.node import MAIN, ValueId
from compiler.ir.state import STATE_INPUTS, Slot, Stored
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.state.analysis import ANALYSIS


@compiler_pass("freeze", optimizing=True, only=Format.TENSORFLOW)
def freeze(gate: Gate) -> None:
    """Turns each variable that this entry point never writes into a constant, so that it can fold and fuse."""
    for value, slot in list(gate.graph.table(STATE_INPUTS).items()):
        analysis, name = gate.graph.table(ANALYSIS)[MAIN], slot.variable.name
        start = analysis.start.get(name)
        if start and not analysis.is_written(name) and not start.parts[slot.part].missing:
            freeze_variable(gate, value, slot, start)


def freeze_variable(gate: Gate, value: ValueId, slot: Slot, start: Stored) -> None:
    """The stored value takes the place of the input. If another entry point changes it, the model is compiled again."""
    reason = f"Nothing here writes {slot.variable.name!r}, so it keeps the value from {start.origin}."
    with gate.rewrite(freeze_variable, reason, next(iter(gate.graph.users(value)), None)) as graph:
        inputs, place = graph.main.inputs, graph.main.inputs.index(value)
        graph.set_body(replace(graph.main, inputs=inputs[:place] + inputs[place + 1 :]))
        graph.put(STATE_INPUTS, value, None)
        graph.put(TYPES, value, None)
        graph.put(CONSTANTS, value, start.parts[slot.part])
        graph.forget_unused([value])
