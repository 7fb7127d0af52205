"""Notes where each output of a conditional lies."""

from compiler.ir.control import ANYWHERE, OUTPUT_PLACES, OutputPlace, Place, branches_of, is_conditional, results_of
from compiler.ir.lowered import HOST
from compiler.ir.node import Node
from compiler.lowering.bookkeeping import control_nodes
from compiler.lowering.control_checks import place_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.lowering.factors import memory_holding
from compiler.passes.driver import Gate, has_bodies


@lowering_pass("place_outputs", place_faults, has_work=has_bodies)
def place_outputs(gate: Gate, context: Context) -> None:
    """Gives each output of an If or Case its placement, which follows from the backends of the branches."""
    graph = gate.graph
    for node in control_nodes(graph):
        if is_conditional(node):
            results = {label: results_of(graph, body) for label, body in branches_of(graph, node).items()}
            for position in range(len(node.outputs)):
                place_output(gate, node, position, {x: memory_holding(graph, y[position]) for x, y in results.items()})


def place_output(gate: Gate, node: Node, position: int, memories: dict[str, str]) -> None:
    """If all branches leave an output in one memory, it stays there. Else only the run knows where it is.

    Each user of such an output reads a copy, which a Permute makes from wherever the output lies.
    """
    distinct = set(memories.values())
    place = _place(distinct.pop()) if len(distinct) == 1 else Place.UNKNOWN
    said = ", ".join(f"{label} on {memory}" for label, memory in list(memories.items())[:8])
    with gate.rewrite(place_output, f"Output {position} of {node.name!r} is {place}: {said}.", node) as graph:
        branches = tuple((_place(memory), memory) for memory in memories.values())
        graph.put(OUTPUT_PLACES, node.outputs[position], OutputPlace(place, branches))


def _place(memory: str) -> Place:
    return {HOST: Place.ON_HOST, ANYWHERE: Place.UNKNOWN}.get(memory, Place.ON_DEVICE)
