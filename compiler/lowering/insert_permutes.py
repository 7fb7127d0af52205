"""Adds a copy wherever an operand is used in another factor than it was made in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from compiler.ir.editor import Editor
from compiler.ir.graph import Graph
from compiler.ir.lowered import (
    LOWER_INFO,
    PERMUTE,
    PLACEMENTS,
    SUBGRAPH_OF,
    SUBGRAPHS,
    Factor,
    Layout,
    LowerInfo,
    Placement,
    Subgraph,
)
from compiler.ir.node import MAIN, BodyId, Node, ValueId
from compiler.lowering.checks import lower_info_faults, sharing_faults, subgraph_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.lowering.factors import (
    RUNTIME_FACTOR,
    has_layout,
    is_loop_body,
    permute_kind,
    use_factors,
    users_by_factor,
)
from compiler.passes.driver import Gate


@lowering_pass("insert_permutes", subgraph_faults, lower_info_faults, sharing_faults)
def insert_permutes(gate: Gate, context: Context) -> None:
    """Adds a Permute wherever a tensor passes to another backend or layout. Each is a subgraph of its own."""
    graph = gate.graph
    numbers = count(len(graph.table(SUBGRAPHS)))
    inputs = set(graph.main.inputs)
    # Those of the inputs come last, since they may go again and would leave gaps among the numbers.
    infos, returned = graph.table(LOWER_INFO), graph.index.returned_by
    moving = [value for value, info in infos.items() if info.defs and (info.uses != info.defs or value in returned)]
    for value, info in [(value, infos[value]) for value in sorted(moving, key=inputs.__contains__)]:
        targets = [factor for factor in info.uses if factor != info.defs[0]]
        returns = _returned_in(graph, value, info)
        for target in dict.fromkeys([*targets, *returns.values()]):
            bodies = [body for body, factor in returns.items() if factor == target]
            insert_permute(gate, value, info.defs[0], target, bodies, numbers)


def _returned_in(graph: Graph, value: ValueId, info: LowerInfo) -> dict[BodyId, Factor]:
    """The graphs that cannot return an operand as it is made. Only a branch may leave it in a device's memory."""
    source, wanted = info.defs[0], {}
    for body in graph.index.returned_by.get(value, ()) if graph.constant(value) is None else ():
        if is_loop_body(graph, body):
            wanted[body] = RUNTIME_FACTOR
        elif source.layout is Layout.NHWC and has_layout(graph, value):
            for_caller = next((factor for factor in info.uses if factor.layout is Layout.NCHW), RUNTIME_FACTOR)
            wanted[body] = for_caller if body == MAIN else Factor(source.backend)
    return {body: factor for body, factor in wanted.items() if factor != source}


def insert_permute(
    gate: Gate, value: ValueId, source: Factor, target: Factor, returning: list[BodyId], numbers: Iterator[int]
) -> None:
    """One Permute for each use factor that is not the operand's def factor. All users in that factor share it.

    It stands in the graph that makes the operand, so a loop does not copy an outer tensor in every iteration. Every
    graph returns its results in ONNX's order.
    """
    old = gate.graph
    kind, name, producer = permute_kind(old, value, source, target), old.names[value], old.producer(value)
    users = users_by_factor(old, value).get(target, [])
    taker = f"{users[0].name!r} takes it on {target}" if users else "its graph returns it in ONNX's order"
    reason = f"{name!r} is made on {source}, and {taker}"
    with gate.rewrite(insert_permute, f"{reason}.", producer or next(iter(users), None)) as graph:
        moved = graph.new_value(gate.names.claim(f"{name}_to_{target.backend}"), graph.type_of(value))
        for user in users:
            graph.set_node(replace(user, inputs=_swapped(user.inputs, value, moved)))
        for body in map(graph.bodies.__getitem__, returning):
            graph.set_body(replace(body, outputs=_swapped(body.outputs, value, moved)))
        home, origins = graph.home(value) or MAIN, producer.origins if producer else ()
        attrs = {"kind": kind.value}
        permute = Node(graph.new_id(), graph.names[moved], PERMUTE, (value,), (moved,), attrs, home, origins=origins)
        _add_as_subgraph(graph, permute, next(numbers), reason)
        graph.put(LOWER_INFO, value, LowerInfo((source,), use_factors(graph, value)))
        graph.put(LOWER_INFO, moved, LowerInfo((target,), use_factors(graph, moved)))


def _add_as_subgraph(graph: Editor, permute: Node, index: int, reason: str) -> None:
    graph.set_node(permute)
    graph.put(PLACEMENTS, permute.id, Placement(*RUNTIME_FACTOR, reason))
    graph.put(SUBGRAPHS, index, Subgraph(index, permute.parent, RUNTIME_FACTOR, (permute.id,)))
    graph.put(SUBGRAPH_OF, permute.id, index)


def _swapped(values: tuple[ValueId, ...], old: ValueId, new: ValueId) -> tuple[ValueId, ...]:
    return tuple(new if value == old else value for value in values)
