"""The variable states around a selected node, which may be of any stage."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from compiler.ir.node import Node, NodeId
from compiler.passes.state.analysis import Analysis, State
from compiler.passes.state.handles import Access
from compiler.passes.state.schedule import schedule


@dataclass(frozen=True)
class Around:
    before: State
    after: State
    # Whether the node itself reads or writes the variable.
    touches: bool
    # The writes that our run applies before the node, if a race makes that more than `before` tells.
    applied: list[Node] | None


@lru_cache(maxsize=4)
def _turns(analysis: Analysis) -> dict[NodeId, int]:
    return {node.id: turn for turn, node in enumerate(schedule(analysis))}


def in_run_order(analysis: Analysis, name: str) -> list[Access]:
    accesses = analysis.precedence.accesses.get(name, [])
    return (
        sorted(accesses, key=lambda x: (_turns(analysis)[x.node.id], x.is_fetch))
        if analysis.is_written(name)
        else accesses
    )


def analysed_groups(analysis: Analysis, node: Node) -> list[list[Node]]:
    """The node itself, what inlining made of it in each call, or the nodes that it was later made from."""
    if node.id in analysis.earlier:
        return [[analysis.graph.nodes[node.id]]]
    by_call = defaultdict(list)
    for copy in analysis.order:
        if node.id in copy.origins:  # they run from the function's own node out to the outermost call
            by_call[copy.origins[copy.origins.index(node.id) :]].append(copy)
    sources = [x for x in analysis.order if set(x.origins) <= set(node.origins)]
    return list(by_call.values()) or ([sources] if sources else [])


def states_around(analysis: Analysis, nodes: list[Node]) -> list[Around]:
    """Of every variable, around a group of nodes. Those that it touches come first, and then the written ones."""
    inside = {node.id for node in nodes}
    feeding = list(dict.fromkeys(x for node in nodes for x in analysis.earlier[node.id] if x not in inside))
    touched = {access.variable.name for node in nodes for access in analysis.accesses_of.get(node.id, ())}
    last = [node.id for node in reversed(nodes)]

    def around(name: str) -> Around:
        before = analysis.when_done(feeding, name)
        applied = _applied(analysis, inside, before) if name in touched else None
        return Around(before, analysis.when_done(last, name), name in touched, applied)

    return list(map(around, sorted(analysis.variables, key=lambda x: (x not in touched, not analysis.is_written(x)))))


def _applied(analysis: Analysis, inside: set[NodeId], before: State) -> list[Node] | None:
    accesses = in_run_order(analysis, before.variable.name)
    first = next(place for place, access in enumerate(accesses) if access.node.id in inside)
    writes = [access.node for access in accesses[:first] if access.role.writes]
    sure = before.counter - (before.variable.name in analysis.start)
    return None if len(writes) == sure else writes
