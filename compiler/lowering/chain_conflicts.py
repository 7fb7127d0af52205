"""Keeps an output of a conditional from being bound to two different inputs."""

from compiler.ir.control import POINT_FROM_INPUTS, branches_of, is_conditional, origin_of, results_of
from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.lowering.bookkeeping import control_nodes, pass_results_through
from compiler.lowering.control_checks import conflict_faults, guarder_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.passes.driver import Gate, has_bodies


@lowering_pass("chain_conflicts", guarder_faults, conflict_faults, switchable=True, has_work=has_bodies)
def chain_conflicts(gate: Gate, context: Context) -> None:
    """Adds PointFromInputs where the branches disagree on which captured value an output is.

    An output that comes straight from a capture is bound to that input ahead of the run, for all branches. Without
    this stage, the run stops when a branch returns something else.
    """
    for node in control_nodes(gate.graph):
        if is_conditional(node) and (conflicts := _conflicts(gate.graph, node)):
            point_from_inputs(gate, node, conflicts)


def point_from_inputs(gate: Gate, node: Node, conflicts: dict[int, str]) -> None:
    """Every branch gets one PointFromInputs, with a slot for each conflict. It copies nothing and adds no reference.

    A position where all branches return the same capture, or none returns one, is no conflict.
    """
    reason = "; ".join(conflicts.values())
    with gate.rewrite(point_from_inputs, f"In {node.name!r}, {reason}.", node) as graph:
        for number, body in enumerate(branches_of(graph, node).values()):
            name = f"{node.name}_PointFrom_{number}"
            pass_results_through(gate, POINT_FROM_INPUTS, name, reason, body.id, node, list(conflicts), "ptr")


def _conflicts(graph: Graph, node: Node) -> dict[int, str]:
    origins = {
        x: [origin_of(graph, y) for y in results_of(graph, body)] for x, body in branches_of(graph, node).items()
    }
    conflicts = {}
    for position in range(len(node.outputs)):
        example = {each[position]: label for label, each in reversed(origins.items())}
        if len(example) > 1:
            said = (
                f"input {x} in {label}" if x >= 0 else f"no input in {label}" for x, label in sorted(example.items())
            )
            conflicts[position] = f"output {position} is {' but '.join(said)}"
    return conflicts
