"""Notes for each operand the backends and layouts in which it is made and used."""

from functools import cache

from compiler.ir.graph import Graph
from compiler.ir.lowered import HOST, LOWER_INFO, PLACEMENTS, Factor, LowerInfo
from compiler.ir.node import MAIN, ValueId
from compiler.lowering.checks import lower_info_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.lowering.factors import RUNTIME_FACTOR, has_layout, made_in, memory_of, operands, use_factors
from compiler.passes.driver import Gate

# A model has a handful of different ones, and later passes scan them all.
_shared_info = cache(LowerInfo)


@lowering_pass("lower_info", lower_info_faults)
def lower_info(gate: Gate, context: Context) -> None:
    """Gives each operand its def factor and its use factors. A factor is a backend with a layout."""
    if gate.graph.table(PLACEMENTS):
        for value in operands(gate.graph):
            note_factors(gate, value)


def note_factors(gate: Gate, value: ValueId) -> None:
    """An operand is made in its producer's factor, and used in those of its users.

    A model input arrives in ONNX's order on the backend of its first user, where users in the host's memory come
    first. The runtime gives a loop body its inputs, and an output of a conditional
    stays where the branches leave it. A weight has no def factor yet.
    """
    uses = use_factors(gate.graph, value)
    defs = _def_factors(gate.graph, value, uses)
    made = f"is made on {defs[0]}, and " if defs else ""
    used = f"is used on {' and '.join(map(str, uses))}" if uses else "has no user"
    reason = f"{gate.graph.names[value]!r} {made}{used}."
    with gate.rewrite(note_factors, reason, gate.graph.producer(value)) as graph:
        graph.put(LOWER_INFO, value, _shared_info(defs, uses))


def _def_factors(graph: Graph, value: ValueId, uses: tuple[Factor, ...]) -> tuple[Factor, ...]:
    if (producer := graph.producer(value)) is not None:
        factor = made_in(graph, producer, value)
        return () if factor is None else (factor,)
    if graph.home(value) is None:
        return ()
    if graph.home(value) != MAIN or not uses:
        return (RUNTIME_FACTOR,)
    first = min(uses, key=lambda factor: memory_of(graph, factor) != HOST)
    return (Factor(first.backend) if has_layout(graph, value) else first,)
