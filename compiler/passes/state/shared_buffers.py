"""TensorFlow 1 gives each reference variable `v` one Identity, `v/read`, and feeds that to every op that uses `v`.

It copies nothing: it shares the variable's buffer, which every write changes in place. So an op that waits for a write
sees that write, whenever `v/read` itself ran. An Identity that the model's author made stays a read of its own.
"""

from dataclasses import replace

from compiler.ir.node import Node
from compiler.passes.driver import Gate
from compiler.passes.state.analysis import Analysis


def expose_late_reads(gate: Gate, analysis: Analysis) -> bool:
    """Returns whether the graph has changed."""
    before, precedence = len(gate.rewrites), analysis.precedence
    for name, writes in precedence.writes.items():
        for declaration in analysis.handles.declarations[name]:
            for snapshot in _snapshots(gate, declaration):
                for user in gate.graph.users(snapshot.outputs[0]):
                    earlier = analysis.earlier.get(user.id, ())
                    if any(precedence.up_to(node, name) & writes for node in earlier):
                        read_at_the_user(gate, snapshot, user)
    return len(gate.rewrites) > before


def _snapshots(gate: Gate, declaration: Node) -> list[Node]:
    is_reference = declaration.op in ("tf::Variable", "tf::VariableV2") and declaration.outputs
    users = gate.graph.users(declaration.outputs[0]) if is_reference else []
    plain = ("tf::Identity", f"{declaration.name}/read", ())
    return [node for node in users if (node.op, node.name, node.control) == plain and node.outputs]


def read_at_the_user(gate: Gate, snapshot: Node, user: Node) -> None:
    """`v/read` shares the buffer of the reference variable `v`, so an op that comes after a write reads `v` itself."""
    reason = f"{user.name!r} comes after a write, and sees it through {snapshot.name!r}, which shares the buffer."
    with gate.rewrite(read_at_the_user, reason, user) as graph:
        inputs = tuple(snapshot.inputs[0] if value == snapshot.outputs[0] else value for value in user.inputs)
        graph.set_node(replace(user, inputs=inputs))
        is_awaited = graph.index.control_users.get(snapshot.id) or snapshot.id in graph.main.targets
        if not graph.use_count(snapshot.outputs[0]) and not is_awaited:
            graph.forget_unused(graph.remove_node(snapshot))
