"""Chooses one order that the graph's edges allow, so that even a run with races gives what some real run could."""

import heapq
from collections.abc import Iterator
from itertools import pairwise

from compiler.ir.node import Node, NodeId
from compiler.passes.state.analysis import Analysis

# How much it matters that one node comes before another: an edge, a first value, or the pick of the counter rule.
_REQUIRED, _NEEDED, _WISHED = range(3)


def schedule(analysis: Analysis) -> list[Node]:
    """The main graph's nodes. Where the edges leave a choice, each access sees the write picked by the counter rule."""
    nodes = analysis.order
    place = {node.id: index for index, node in enumerate(nodes)}
    edges = [(other, node, _REQUIRED) for node, earlier in analysis.earlier.items() for other in earlier]
    edges += (edge for name in analysis.precedence.writes for edge in _preferences(analysis, name))
    followers: list[list[tuple[int, int]]] = [[] for _ in nodes]
    # For each node, how many edges of each strength still come before it.
    waiting = [[0, 0, 0] for _ in nodes]
    for first, second, strength in edges:
        followers[place[first]].append((place[second], strength))
        waiting[place[second]][strength] += 1
    # Preferences can contradict each other. A node that still has one goes only if no other can.
    ready = sorted((needs > 0, wishes > 0, index) for index, (must, needs, wishes) in enumerate(waiting) if not must)
    ordered: dict[int, Node] = {}
    while ready:
        if (index := heapq.heappop(ready)[-1]) in ordered:
            continue
        ordered[index] = nodes[index]
        for follower, strength in followers[index]:
            waiting[follower][strength] -= 1
            must, needs, wishes = waiting[follower]
            if not must:
                heapq.heappush(ready, (needs > 0, wishes > 0, follower))
    return list(ordered.values())


def _preferences(analysis: Analysis, name: str) -> Iterator[tuple[NodeId, NodeId, int]]:
    accesses = [access for access in analysis.precedence.accesses[name] if not access.is_fetch]
    seen = map(analysis.seen_by, accesses)
    # A winner goes after the writes that it beats. The end of the run has the last word only where no access cares.
    wins = {state.winner.id: 2 for state in seen if state.winner and len(state.writes) > 1}
    wins = {winner.id: 1 for winner in [analysis.at_end(name).winner] if winner} | wins
    writes = [access for access in accesses if access.role.writes]
    chain = [x.node.id for x in sorted(writes, key=lambda x: (analysis.counters[x], wins.get(x.node.id, 0)))]
    yield from ((first, second, _WISHED) for first, second in pairwise(chain))
    next_write = dict(pairwise([None, *chain]))
    for access in accesses:
        winner = analysis.seen_by(access).winner
        if analysis.lacks_value(access) and (first := next(analysis.possible_first_writes(access), None)):
            yield first.node.id, access.node.id, _NEEDED
            winner = first.node
        if not access.role.writes and (later := next_write.get(winner.id if winner else None)) is not None:
            yield access.node.id, later, _WISHED
