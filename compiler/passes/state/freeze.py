"""Makes weights of the variables that an entry point never writes. A value that cannot be read stays an input."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse

from compiler.errors import listing
from compiler.ir.entry import Format
from compiler.ir.graph import CONSTANTS, TYPES
from compiler.ir.node import MAIN, ValueId
from compiler.ir.state import STATE_INPUTS, Slot, Stored
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.state.analysis import ANALYSIS

# Each records the whole list of inputs, so with more variables than this, a rewrite freezes several.
_MOST_REWRITES = 500


@compiler_pass("freeze", optimizing=True, only=Format.TENSORFLOW)
def freeze(gate: Gate) -> None:
    """Turns each variable that this entry point never writes into a constant, so that it can fold and fuse."""
    unwritten = []
    for value, slot in gate.graph.table(STATE_INPUTS).items():
        analysis, name = gate.graph.table(ANALYSIS)[MAIN], slot.variable.name
        start = analysis.start.get(name)
        if start and not analysis.is_written(name) and not start.parts[slot.part].missing:
            unwritten.append((value, slot, start))
    size = 1 + len(unwritten) // _MOST_REWRITES
    for first in range(0, len(unwritten), size):
        freeze_variable(gate, unwritten[first : first + size])


def freeze_variable(gate: Gate, variables: Sequence[tuple[ValueId, Slot, Stored]]) -> None:
    """The stored value takes the place of the input. If another entry point changes it, the model is compiled again."""
    value, slot, start = variables[0]
    reason = f"Nothing here writes {slot.variable.name!r}, so it keeps the value from {start.origin}."
    reason += f" The same holds for {listing(x.variable.name for _, x, _ in variables[1:])}." * (len(variables) > 1)
    with gate.rewrite(freeze_variable, reason, next(iter(gate.graph.users(value)), None)) as graph:
        frozen = {value: start.parts[slot.part] for value, slot, start in variables}
        graph.set_body(replace(graph.main, inputs=tuple(filterfalse(frozen.__contains__, graph.main.inputs))))
        for value, tensor in frozen.items():
            graph.put(STATE_INPUTS, value, None)
            graph.put(TYPES, value, None)
            graph.put(CONSTANTS, value, tensor)
        graph.forget_unused(frozen)
