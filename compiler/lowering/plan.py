"""Groups each body's nodes into the jobs that the executor runs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from compiler.backends.base import OpSequence
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, MAIN, BodyId, Node, NodeId, ValueId
from compiler.lowering.placement import RUNTIME, Placement


@dataclass(frozen=True, eq=False)
class Job:
    """A backend's sequence, or one node that the executor runs itself."""

    sequence: OpSequence
    # The values of this body that no later job needs.
    released: tuple[ValueId, ...]


@dataclass(frozen=True)
class Plan:
    graph: Graph
    placements: Mapping[NodeId, Placement]
    jobs: Mapping[BodyId, tuple[Job, ...]]

    @staticmethod
    def of(graph: Graph, placements: Mapping[NodeId, Placement]) -> "Plan":
        bodies = [MAIN, *(body.id for node in graph.walk() for body in graph.owned_bodies(node))]
        return Plan(graph, placements, {body: _jobs(graph, body, placements) for body in bodies})


def _groups(graph: Graph, body: BodyId, placements: Mapping[NodeId, Placement]) -> list[list[Node]]:
    """Each node joins the earliest group of its kind that is not before any of its producers'. That makes no cycle."""
    groups: list[list[Node]] = []
    places_of_kind: defaultdict[object, list[int]] = defaultdict(list)
    place_of: dict[NodeId, int] = {}
    for node in graph.order(body):
        place_of[node.id] = max((place_of[earlier.id] for earlier in graph.predecessors(node)), default=0)
        if node.id not in placements:
            continue
        backend = placements[node.id].backend
        # One ONNX model has one opset, so a pinned node cannot share a sequence with the others.
        places = places_of_kind[node.id if backend == RUNTIME else (backend, node.pinned_opset)]
        found = bisect_left(places, place_of[node.id])
        if found == len(places):
            places.append(len(groups))
            groups.append([])
        place_of[node.id] = places[found]
        groups[places[found]].append(node)
    return groups


def _jobs(graph: Graph, body: BodyId, placements: Mapping[NodeId, Placement]) -> tuple[Job, ...]:
    jobs = []
    needed_later = set(graph.bodies[body].outputs)
    for nodes in reversed(_groups(graph, body, placements)):
        made = dict.fromkeys(value for node in nodes for value in node.outputs if value != ABSENT)
        read = dict.fromkeys(value for node in nodes for value in graph.reads(node))
        inputs = tuple(value for value in read if value not in made and graph.constant(value) is None)
        # A node that nothing reads still runs, since it may have an effect.
        sinks = {x for node in nodes if not any(x in read for x in node.outputs) for x in node.outputs}
        outputs = tuple(value for value in made if value in needed_later or value in sinks)
        released = tuple(x for x in (*inputs, *outputs) if x not in needed_later and graph.home(x) == body)
        jobs.append(Job(OpSequence(placements[nodes[0].id].backend, tuple(nodes), inputs, outputs), released))
        needed_later.update(inputs)
    return tuple(reversed(jobs))
