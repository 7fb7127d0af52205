"""Removes the permutes that need not copy anything."""

from compiler.ir.editor import Editor
from compiler.ir.lowered import LOWER_INFO, PERMUTE, PLACEMENTS, SUBGRAPH_OF, SUBGRAPHS, Factor, LowerInfo, PermuteKind
from compiler.ir.node import MAIN, Node, ValueId
from compiler.lowering.checks import lower_info_faults, sharing_faults, subgraph_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.lowering.factors import use_factors, why_not_shared
from compiler.passes.driver import Gate, has_op


@lowering_pass(
    "eliminate_permutes", subgraph_faults, lower_info_faults, sharing_faults, optimizing=True, has_work=has_op(PERMUTE)
)
def eliminate_permutes(gate: Gate, context: Context) -> None:
    """Removes a Permute where both sides can use one tensor, and at the model's edges, where the executor converts."""
    graph = gate.graph
    kept: dict[ValueId, list[ValueId]] = {}
    permutes = [node for node in graph.nodes.values() if node.op == PERMUTE and node.id in graph.table(PLACEMENTS)]
    for permute in permutes:
        source = permute.inputs[0]
        if not any(share_tensor(gate, permute, twin) for twin in (source, *kept.get(source, ()))):
            kept.setdefault(source, []).append(permute.outputs[0])
    for permute in permutes:
        if permute.id in graph.nodes and not (take_input_as_used(gate, permute) or give_output_as_made(gate, permute)):
            (source,), (moved,) = permute.inputs, permute.outputs
            cause = why_not_shared(graph, source, _factor(graph, source), _factor(graph, moved))
            gate.decline(share_tensor, permute, str(cause))


def share_tensor(gate: Gate, permute: Node, twin: ValueId) -> bool:
    """A Permute goes if its users can read its input, or another Permute's result: in their memory and their layout."""
    graph, moved = gate.graph, permute.outputs[0]
    source, target = _factor(graph, twin), _factor(graph, moved)
    if why_not_shared(graph, twin, source, target):
        return False
    reason = f"{target.backend} can read {graph.names[twin]!r} where it lies, on {source.backend}."
    with gate.rewrite(share_tensor, reason, permute):
        _remove(graph, permute, twin, source)
    return True


def take_input_as_used(gate: Gate, permute: Node) -> bool:
    """A Permute to NHWC goes if it is the only user of a model input. The model then takes that input in NHWC.

    A deployment that has such data saves the copy. Here the executor converts the caller's array.
    """
    graph, (source,) = gate.graph, permute.inputs
    is_input = graph.index.input_of.get(source) == MAIN
    if permute.attrs["kind"] != PermuteKind.NCHW_TO_NHWC or not is_input or graph.use_count(source) > 1:
        return False
    with gate.rewrite(take_input_as_used, f"The model takes its input {graph.names[source]!r} in NHWC.", permute):
        _remove(graph, permute, source, _factor(graph, permute.outputs[0]))
    return True


def give_output_as_made(gate: Gate, permute: Node) -> bool:
    """A Permute from NHWC goes if only the model's caller reads its result. The model then gives that output in NHWC.

    Here the executor converts it for the caller.
    """
    graph, (source,), (moved,) = gate.graph, permute.inputs, permute.outputs
    is_only_output = MAIN in graph.index.returned_by.get(moved, ()) and graph.use_count(moved) == 1
    if permute.attrs["kind"] != PermuteKind.NHWC_TO_NCHW or not is_only_output:
        return False
    with gate.rewrite(give_output_as_made, f"The model gives its output {graph.names[source]!r} in NHWC.", permute):
        _remove(graph, permute, source, _factor(graph, source))
    return True


def _factor(graph: Editor, value: ValueId) -> Factor:
    return graph.table(LOWER_INFO)[value].defs[0]


def _remove(graph: Editor, permute: Node, successor: ValueId, factor: Factor) -> None:
    (moved,) = permute.outputs
    graph.put(SUBGRAPHS, graph.table(SUBGRAPH_OF)[permute.id], None)
    graph.put(SUBGRAPH_OF, permute.id, None)
    graph.put(PLACEMENTS, permute.id, None)
    graph.remove_node(permute)
    graph.replace_uses(moved, successor)
    graph.forget_unused([moved])
    graph.put(LOWER_INFO, moved, None)
    graph.put(LOWER_INFO, successor, LowerInfo((factor,), use_factors(graph, successor)))
