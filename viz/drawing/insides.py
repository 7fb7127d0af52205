"""What lies inside a scope's box. Stages that share a tree share this too, so a step need not visit every node."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from compiler.ir.control import BOOKKEEPING, GUARDERS, INNER_DATA
from compiler.ir.graph import Graph
from compiler.ir.lowered import SUBGRAPH_OF
from compiler.ir.node import BodyId, Node, NodeId
from viz.drawing.colourings import Colouring
from viz.drawing.moment import Moment
from viz.drawing.palette import Tone
from viz.drawing.scopes import Scope
from viz.drawing.wording import op_counts
from viz.recent import Recent, Same


class Colours(NamedTuple):
    tone: Tone | None
    shares: list[tuple[Tone, int]]
    figure: str


class Inside:
    """It keeps no reference to its scope, and holds for every moment of the same `shape`."""

    def __init__(self, scope: Scope, moment: Moment) -> None:
        self._moment = moment
        self._contents, self._everything, self._children = scope.contents, scope.everything, scope.children
        self._colours: WeakKeyDictionary[Colouring, Colours] = WeakKeyDictionary()
        self._borders: Recent[list[NodeId]] = Recent(2)

    @cached_property
    def ids(self) -> list[NodeId]:
        return [node.id for node in self._everything]

    @cached_property
    def present(self) -> list[Node]:
        """The nodes that the box counts: not those of bodies, nor bookkeeping, unless there are no others."""
        moment, members = self._moment, self._contents or self._everything
        if moment.after.table(BOOKKEEPING) or moment.before.table(BOOKKEEPING):
            members = [node for node in members if not moment.reason_for(node)] or members
        return [node for node in members if node.id in moment.after.nodes] if moment.diff.removed else members

    @cached_property
    def ops(self) -> str:
        return op_counts(self.present, 8)

    @cached_property
    def chief_ops(self) -> str:
        return op_counts(self.present, 2)

    @cached_property
    def _scopes(self) -> list[Scope]:
        return [scope for child in self._children for scope in (child, *child.descendants())]

    @cached_property
    def bodies(self) -> list[BodyId]:
        is_flat = len(self._moment.after.bodies) == len(self._moment.before.bodies) == 1
        return [] if is_flat else [scope.body for scope in self._scopes if scope.body is not None]

    @cached_property
    def subgraphs(self) -> list[int]:
        return [scope.subgraph.index for scope in self._scopes if scope.subgraph]

    @cached_property
    def subgraphs_present(self) -> int:
        subgraph_of = self._moment.after.table(SUBGRAPH_OF)
        return len({subgraph_of[node.id] for node in self.present if node.id in subgraph_of})

    @cached_property
    def _hidden(self) -> Collection[NodeId]:
        return dict.fromkeys([*self.ids, *self._moment.nested_in(self._contents)]).keys()

    @cached_property
    def _with_guarders(self) -> Collection[NodeId]:
        moment, guarders = self._moment, self._moment.after.table(GUARDERS)
        values = (value for node in (self._everything if guarders else ()) for value in node.outputs)
        own = (moment.after.nodes[guarders[value]] for value in values if value in guarders)
        boxless = [guarder.id for guarder in own if moment.host(guarder)]
        return dict.fromkeys([*self._hidden, *boxless]).keys() if boxless else self._hidden

    def hidden(self, with_guarders: bool) -> Collection[NodeId]:
        """With the nodes of the functions that it calls, and if wanted, the guarders that have no box anywhere."""
        return self._with_guarders if with_guarders else self._hidden

    def colours(self, colouring: Colouring) -> Colours:
        if colouring not in self._colours:
            nodes = self.present
            tone, shares = colouring.tone_of_all(nodes), colouring.shares(nodes)
            self._colours[colouring] = Colours(tone, shares, colouring.caption(nodes))
        return self._colours[colouring]

    def border(self, graph: Graph) -> list[NodeId]:
        """The nodes of this graph that may have an edge from outside the box."""
        return self._borders.get(Same(graph.nodes, graph.constants), lambda: _border(graph, self.ids))


def _border(graph: Graph, ids: list[NodeId]) -> list[NodeId]:
    nodes = list(filter(None, map(graph.nodes.get, ids)))
    read = {value for node in nodes for value in node.inputs}
    read.difference_update([value for node in nodes for value in node.outputs])
    foreign = {value for value in read if value not in graph.constants and not graph.constant(value)}
    return [node.id for node in nodes if node.control or node.op == INNER_DATA or not foreign.isdisjoint(node.inputs)]


_known: WeakKeyDictionary[Scope, Inside] = WeakKeyDictionary()


def inside(scope: Scope, moment: Moment) -> Inside:
    if scope not in _known:
        _known[scope] = Inside(scope, moment)
    return _known[scope]
