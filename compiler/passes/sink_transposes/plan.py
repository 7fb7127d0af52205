"""Decides how far to sink transposes, by counting what each move would add and remove.

A region is a connected group of nodes that transposes can reach and move across. Its moves are simulated in
topological order, and the plan stops after the one that leaves the fewest transposes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compiler.inference.facts import Facts
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, BodyId, Node, NodeId, ValueId
from compiler.ir.types import as_tensor
from compiler.passes.operands import known_integers, normalized_axes
from compiler.passes.sink_transposes.moves import Move, data_inputs, move_across
from compiler.passes.sink_transposes.perms import Perm, as_reshape, inverse, is_identity, perm_of
from compiler.passes.sink_transposes.sinking import RULE_FOR_OP
from compiler.passes.sink_transposes.transposes import existing_transpose

_FUSING_INTO_CONV = ("Add", "Sub", "Mul", "Div")


@dataclass(frozen=True)
class Plan:
    moves: Sequence[tuple[NodeId, Move]]
    # Where transposes would have cancelled at too high a price: the first node that was left alone, and why.
    refusal: tuple[Node, str] | None = None


def regions_of(graph: Graph, body: BodyId) -> list[list[NodeId]]:
    """Each in topological order."""
    facts, nodes = Facts(graph), graph.order(body)
    normalized = {node.inputs[0] for node in nodes if _starts_layer_norm(facts, node)}
    reached: set[ValueId] = set()
    nodes_at: dict[ValueId, list[Node]] = defaultdict(list)
    crossed = []
    for node in nodes:
        if node.op != "Transpose":
            carriers = reached.intersection(data_inputs(node)) if node.op in RULE_FOR_OP else set()
            if not carriers or not normalized.isdisjoint(node.inputs):
                continue
            crossed.append(node)
            for value in (*carriers, *node.outputs):
                nodes_at[value].append(node)
        if node.op not in ("Shape", "Size"):
            reached.update(value for value in node.outputs if value != ABSENT)
    leader: dict[NodeId, NodeId] = {}
    regions: dict[NodeId, list[NodeId]] = defaultdict(list)
    for first in crossed:
        pending = [first]
        while pending:
            node = pending.pop()
            if node.id not in leader:
                leader[node.id] = first.id
                pending += [other for value in (*node.inputs, *node.outputs) for other in nodes_at.pop(value, ())]
        regions[leader[first.id]].append(first.id)
    return list(regions.values())


def _starts_layer_norm(facts: Facts, mean: Node) -> bool:
    """Whether the node is a mean over the last axes of x, which is then taken from x."""
    if mean.op != "ReduceMean":
        return False
    x, readers = mean.inputs[0], facts.graph.users(mean.outputs[0])
    rank = as_tensor(facts.type_of(x)).rank or 0
    axes = normalized_axes(known_integers(facts, mean.input(1)), rank)
    return bool(axes and min(axes) == rank - len(axes)) and any(y.op == "Sub" and y.inputs[0] == x for y in readers)


def plan_moves(graph: Graph, region: Sequence[Node]) -> Plan:
    simulation = _Simulation(graph)
    moves: list[tuple[NodeId, Move]] = []
    nothing = best = simulation.cost
    count = 0
    for node in region:
        if (move := simulation.move_for(node)) is not None:
            simulation.make(node, move)
            moves.append((node.id, move))
            # Going on through a tie keeps a transpose from stopping in the middle of an activation function.
            if simulation.cost <= best and simulation.cost < nothing:
                best, count = simulation.cost, len(moves)
    if count or not simulation.cancels:
        return Plan(moves[:count])
    first = graph.nodes[moves[0][0]]
    left = f"{simulation.transposes} more" if simulation.transposes else "no fewer"
    reason = f"sinking across {first.name!r} would cancel a transpose, but other tensors would need one: {left} in all"
    return Plan((), (first, reason))


class _Simulation:
    """The graph as it would be after some moves, told only by which values would come out of a Transpose."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._facts = Facts(graph)
        self._perms: dict[ValueId, Perm | None] = {}
        # How many readers still need a transposed value as it is.
        self._readers: dict[ValueId, int] = {}
        self.transposes = 0
        self.cancels = False
        # Breaks ties: reshapes added and transposes made larger, less fusions made possible.
        self._lesser_costs = 0

    @property
    def cost(self) -> tuple[int, int]:
        return self.transposes, self._lesser_costs

    def move_for(self, node: Node) -> Move | None:
        for value in data_inputs(node):
            perm = self._perm(value, node.parent)
            if perm is not None and (move := move_across(self._facts, node, perm)):
                return move
        return None

    def make(self, node: Node, move: Move) -> None:
        self._lesser_costs += (node.op in ("Resize", "Tile")) - self._lets_conv_fuse(node)
        for value in dict.fromkeys(data_inputs(node)):
            if self._perm(value, node.parent) == move.before:
                self._readers[value] -= 1
                self.transposes -= not self._readers[value]
            else:
                self._turn_back(value, move.before, node.parent)
        for value in node.outputs:
            if value != ABSENT:
                self._emit(value, move.after)

    def _perm(self, value: ValueId, body: BodyId) -> Perm | None:
        if value not in self._perms:
            producer = self._graph.producer(value)
            self._perms[value] = perm_of(self._graph, producer) if producer and producer.parent == body else None
            self._readers[value] = self._graph.use_count(value)
        return self._perms[value]

    def _turn_back(self, value: ValueId, perm: Perm, body: BodyId) -> None:
        graph, back = self._graph, inverse(perm)
        own = as_tensor(graph.type_of(value)).shape or ()
        if all(size == 1 for size in own) or graph.constant(value) is not None:
            return
        if (twin := existing_transpose(graph, value, back, body)) is not None:
            # It gains a reader, so it stays even if its others are moved across.
            self._perm(twin.outputs[0], body)
            self.transposes += not self._readers[twin.outputs[0]]
            self._readers[twin.outputs[0]] += 1
        elif as_reshape((1,) * (len(perm) - len(own)) + own, back) is not None:
            self._lesser_costs += 1
        else:
            self.transposes += 1

    def _emit(self, value: ValueId, perm: Perm) -> None:
        if is_identity(perm):
            self._perms[value] = None
            return
        graph = self._graph
        producer = graph.producer(value)
        nearby = [user for user in graph.users(value) if producer and user.parent == producer.parent]
        following = [other for user in nearby if (other := perm_of(graph, user)) is not None]
        self._perms[value], self._readers[value] = perm, graph.use_count(value) - len(following)
        self.transposes += bool(self._readers[value]) - following.count(inverse(perm))
        self.cancels |= inverse(perm) in following

    def _lets_conv_fuse(self, node: Node) -> bool:
        """Whether the node shifts or scales a convolution's result by a weight, across a transpose."""
        graph = self._graph
        computed = [value for value in node.inputs if graph.constant(value) is None]
        transpose = graph.producer(computed[0]) if node.op in _FUSING_INTO_CONV and len(computed) == 1 else None
        conv = graph.producer(transpose.inputs[0]) if transpose and transpose.op == "Transpose" else None
        return conv is not None and conv.op in ("Conv", "ConvTranspose") and graph.use_count(computed[0]) == 1
