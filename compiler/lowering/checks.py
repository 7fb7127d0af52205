"""The verifiers of the lowering stages. Each checks its tables against the graph in both directions."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from compiler.ir.graph import Graph
from compiler.ir.lowered import (
    ARENAS,
    BLOCKS,
    LOWER_INFO,
    PERMUTE,
    PLACEMENTS,
    POSITIONS,
    SUB_TENSORS,
    SUBGRAPH_OF,
    SUBGRAPHS,
    ArenaKey,
    bytes_of,
)
from compiler.ir.node import ValueId
from compiler.ir.types import as_tensor
from compiler.lowering.dependencies import running_bodies, subgraph_waits
from compiler.lowering.factors import defined_in, made_in, operands, permute_kind, use_factors, why_not_shared
from compiler.lowering.lifetimes import interference, lifetimes_of


def subgraph_faults(graph: Graph) -> Iterator[str]:
    placements, subgraph_of = graph.table(PLACEMENTS), graph.table(SUBGRAPH_OF)
    held = set()
    for index, subgraph in graph.table(SUBGRAPHS).items():
        for member in subgraph.nodes:
            if member not in graph.nodes or member not in placements:
                yield f"Subgraph {index} holds a node that is gone, or that has no backend."
                return
            node = graph.nodes[member]
            if (subgraph_of.get(member), node.parent, placements[member].factor) != (
                index,
                subgraph.body,
                subgraph.factor,
            ):
                yield f"Subgraph {index} holds {node.name!r}, which belongs to another subgraph, graph or factor."
            if any(subgraph_of.get(x.id) == index and x.id not in held for x in graph.predecessors(node)):
                yield f"Subgraph {index} runs {node.name!r} ahead of a node that it waits for."
            held.add(member)
    for member in (placements.keys() | subgraph_of.keys()) - held:
        yield (
            f"No subgraph holds {graph.nodes[member].name!r}." if member in graph.nodes else "A removed node is listed."
        )
    for body in running_bodies(graph):
        try:
            TopologicalSorter(subgraph_waits(graph, body)).prepare()
        except CycleError as error:
            yield f"These subgraphs wait for each other: {error.args[1][1:]}."


def lower_info_faults(graph: Graph) -> Iterator[str]:
    placements, infos = graph.table(PLACEMENTS), graph.table(LOWER_INFO)
    values = operands(graph) if placements else []
    for value in values:
        name, producer = graph.names[value], graph.producer(value)
        made = made_in(graph, producer, value) if producer and producer.op != PERMUTE else None
        if value not in infos:
            yield f"{name!r} has no LowerInfo."
        elif set(infos[value].uses) != set(use_factors(graph, value)):
            yield f"The use factors of {name!r} are not those of its users."
        elif made and infos[value].defs != (made,):
            yield f"The def factor of {name!r} is not that of its producer."
    # A weight that is only returned, once its users have copies, is no operand of any node.
    if stale := [value for value in infos.keys() - set(values) if value not in graph.names]:
        yield f"{len(stale)} operands that are gone still have a LowerInfo."


def sharing_faults(graph: Graph) -> Iterator[str]:
    for value, info in graph.table(LOWER_INFO).items():
        for source in info.defs:
            for target in info.uses:
                if target != source and (cause := why_not_shared(graph, value, source, target)):
                    yield f"{graph.names[value]!r} needs a permute: {cause}."
    for node in graph.nodes_with_op(PERMUTE):
        if node.id in graph.table(PLACEMENTS):
            made, given = defined_in(graph, node.inputs[0]), defined_in(graph, node.outputs[0])
            if not made or not given or node.attrs["kind"] != permute_kind(graph, node.inputs[0], made, given):
                yield f"The permute {node.name!r} is {node.attrs['kind']}, but leads from {made} to {given}."


def sub_tensor_faults(graph: Graph) -> Iterator[str]:
    filled: dict[ValueId, int] = {}
    sizes = {}
    for value, view in sorted(graph.table(SUB_TENSORS).items(), key=lambda entry: entry[1].start):
        own, whole = (as_tensor(graph.type_of(x)).static_shape or () for x in (value, view.parent))
        if view.start != filled.get(view.parent, 0) and own[view.axis]:
            yield f"The view {graph.names[value]!r} overlaps another, or leaves a gap."
        filled[view.parent], sizes[view.parent] = filled.get(view.parent, 0) + own[view.axis], whole[view.axis]
    for parent in [parent for parent in filled if filled[parent] != sizes[parent]]:
        yield f"The views of {graph.names[parent]!r} do not fill it."


def order_faults(graph: Graph) -> Iterator[str]:
    positions = graph.table(POSITIONS)
    for body in running_bodies(graph):
        waits = subgraph_waits(graph, body)
        if sorted(positions.get(index, -1) for index in waits) != list(range(len(waits))):
            yield f"The subgraphs of {graph.bodies[body].name!r} do not each have a step of their own."
            continue
        for index, earlier in waits.items():
            if any(positions[other] > positions[index] for other in earlier):
                yield f"Subgraph {index} comes ahead of one that it waits for."


def overlap_faults(graph: Graph) -> Iterator[str]:
    blocks = graph.table(BLOCKS)
    by_arena: defaultdict[ArenaKey, list[ValueId]] = defaultdict(list)
    for value, block in blocks.items():
        by_arena[block.arena].append(value)
        if (
            block.size < (bytes_of(graph, value) or 0)
            or block.offset + block.size > graph.table(ARENAS)[block.arena].size
        ):
            yield f"{graph.names[value]!r} does not fit in its block or its arena."
    bodies = {key.body: arena.in_linear_order for key, arena in graph.table(ARENAS).items()}
    lifetimes = {body: lifetimes_of(graph, body, in_linear_order) for body, in_linear_order in bodies.items()}
    for key, values in by_arena.items():
        extents = defaultdict(list)
        for value in values:
            if blocks[value].size:
                extents[lifetimes[key.body][value]].append((blocks[value].offset, blocks[value].size, value))
        for lifetime, others in interference(extents).items():
            # The ends that the tensors of this lifetime, and those of any that it meets, have reached so far.
            own = anyone = (0, 0)
            for offset, size, value in sorted(extent for other in others for extent in extents[other]):
                is_own = lifetimes[key.body][value] == lifetime
                end, neighbour = anyone if is_own else own
                if offset < end:
                    yield f"{graph.names[value]!r} and {graph.names[neighbour]!r} overlap while both are live."
                    return
                anyone = max(anyone, (offset + size, value))
                own = max(own, (offset + size, value)) if is_own else own
