"""Moves transposes down the graph until they meet and cancel.

Each move is valid alone, but may add transposes on the way to removing more. So plan.py first works out which moves
pay. It must not leave more transposes than it found, and must not turn the axes of a layer norm, which could then no
longer be fused. Every node is moved across at most once, so the pass ends.
"""

from compiler.ir.node import MAIN
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.remove_no_ops.movement import merge_reshapes, remove_same_shape_reshape
from compiler.passes.sink_transposes.plan import plan_moves, regions_of
from compiler.passes.sink_transposes.sinking import RULE_FOR_OP
from compiler.passes.sink_transposes.transposes import hoist_over_pad, merge_transposes, transpose_to_reshape

_FINISHING_RULES = (merge_transposes, hoist_over_pad, transpose_to_reshape, remove_same_shape_reshape, merge_reshapes)


@compiler_pass("sink_transposes", optimizing=True)
def sink_transposes(gate: Gate) -> None:
    """Moves transposes past the ops that work in any axis order, so that pairs meet and cancel."""
    graph = gate.graph
    if not gate.admits([merge_transposes]) or not graph.nodes_with_op("Transpose"):
        return
    gate.apply([merge_transposes])
    for body in [MAIN, *(nested.id for node in graph.walk() for nested in graph.owned_bodies(node))]:
        for region in regions_of(graph, body):
            plan = plan_moves(graph, [graph.nodes[node] for node in region if node in graph.nodes])
            if plan.refusal is not None:
                node, reason = plan.refusal
                gate.decline(RULE_FOR_OP[node.op], node, reason)
            for node_id, move in plan.moves:
                node = graph.nodes[node_id]
                if gate.attempt(RULE_FOR_OP[node.op], node, move):
                    for user in [user for value in node.outputs for user in graph.users(value)]:
                        if user.op == "Transpose":
                            gate.attempt(merge_transposes.function, user)
    gate.apply(_FINISHING_RULES)
