"""Chooses one order that the graph's edges allow, so that even a run with races gives what some real run could."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from compiler.ir.graph import BACK_EDGE_OPS
from compiler.ir.node import Node, NodeId
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.handles import Access
from compiler.passes.state.semantics import Role


def schedule(analysis: Analysis) -> list[Node]:
    """The main graph's nodes. Where the edges leave a choice, each access sees the write that the counter rule picks."""
    nodes = analysis.order
    place = {node.id: index for index, node in enumerate(nodes)}
    required = [
        (place[other], index)
        for index, node in enumerate(nodes)
        for other in analysis.earlier[node.id]
        if other in place and nodes[place[other]].op not in BACK_EDGE_OPS
    ]
    wished = [(place[first], place[second]) for first, second in _wishes(analysis) if first != second]
    followers: defaultdict[int, list[tuple[int, bool]]] = defaultdict(list)
    # For each node: how many wished edges, and how many required ones, still come before it.
    waiting = [[0, 0] for _ in nodes]
    for edges, is_required in ((wished, False), (required, True)):
        for first, second in edges:
            followers[first].append((second, is_required))
            waiting[second][is_required] += 1
    # Wishes for different variables can contradict each other. A node that still has one goes only if no other can.
    ready = sorted((wishes > 0, index) for index, (wishes, needs) in enumerate(waiting) if not needs)
    ordered: dict[int, Node] = {}
    while ready:
        if (index := heapq.heappop(ready)[1]) in ordered:
            continue
        ordered[index] = nodes[index]
        for follower, is_required in followers[index]:
            waiting[follower][is_required] -= 1
            if not waiting[follower][True]:
                heapq.heappush(ready, (waiting[follower][False] > 0, follower))
    return list(ordered.values())


def _wishes(analysis: Analysis) -> Iterator[tuple[NodeId, NodeId]]:
    for name in analysis.precedence.writes:
        accesses = [access for access in analysis.precedence.accesses[name] if not access.is_fetch]
        seen = {access: analysis.seen_by(access) for access in accesses}
        # A winner goes after the writes that it beats. The end of the run has the last word only where no read cares.
        wins = {state.winner.id: 2 for state in seen.values() if state.winner and state.writes[1:]}
        wins = {winner.id: 1 for winner in [analysis.at_end(name).winner] if winner} | wins
        writes = [access for access in accesses if access.role.writes]
        chain = [x.node.id for x in sorted(writes, key=lambda x: (analysis.counters[x], wins.get(x.node.id, 0)))]
        yield from pairwise(chain)
        next_write = dict(pairwise([None, *chain]))
        for access in accesses:
            if access.role.writes:
                continue
            winner = seen[access].winner
            if uses_fallback(analysis, access):
                yield chain[-1], access.node.id
            elif (later := next_write.get(winner.id if winner else None)) is not None:
                yield access.node.id, later


def uses_fallback(analysis: Analysis, access: Access) -> bool:
    """A look-up that no import comes before takes the contents of one that stands elsewhere."""
    name = access.variable.name
    if not access.variable.is_table or access.role is not Role.READ or name in analysis.start:
        return False
    return not analysis.reaching(access) and analysis.is_written(name)
