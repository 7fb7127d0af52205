"""Which nodes a drawing shows, and the tree of scopes that they lie in."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

from compiler.ir.control import BOOKKEEPING, COND_GRAPH, FREE_MEMORY
from compiler.ir.graph import Graph, file_position
from compiler.ir.node import CONSTANT_OPS, MAIN, BodyId, Node, NodeId
from compiler.ir.parts import numbered_subgraph
from viz.drawing.body_scopes import add_bodies, add_bookkeeping
from viz.drawing.moment import Moment
from viz.drawing.pipeline_scopes import is_tree, pipeline_tree
from viz.drawing.scopes import Cuts, Scope
from viz.drawing.strays import stray_homes
from viz.drawing.subgraph_scopes import lowered_tree
from viz.drawing.wording import scope_path

_HOSTED = CONSTANT_OPS | {FREE_MEMORY}


@dataclass(frozen=True)
class Subject:
    """The nodes to draw, with those of their bodies."""

    moment: Moment
    body: BodyId = MAIN
    # None for all of the body.
    only: Collection[NodeId] | None = None
    show_removed: bool = True
    # Whether constants get boxes of their own, or lines in the nodes that use them. So then do guarders.
    constants_apart: bool = False
    # Whether all guarders get boxes of their own, or just these and those that the moment is about.
    guarders_apart: bool = False
    revealed: frozenset[NodeId] = frozenset()
    # Another tool may name a new node without any scope. With the file, it stays in that of the nodes that it replaces.
    file: Graph | None = None

    @staticmethod
    def of_subgraph(moment: Moment, index: int, constants_apart: bool = False) -> "Subject":
        subgraph = numbered_subgraph(moment.after, index)
        return Subject(moment, subgraph.body, frozenset(subgraph.nodes), False, constants_apart)

    @property
    def shape(self) -> Hashable:
        """Subjects of whole bodies that are equal in this have the same tree."""
        choices = (self.show_removed, self.constants_apart, self.guarders_apart, self.revealed, self.file)
        return self.moment.shape, self.body, choices

    def drawn_as(self, node: Node) -> Node:
        """The node itself, or the one whose box tells of it."""
        is_shown = node.op == FREE_MEMORY and (self.guarders_apart or node.id in self.revealed)
        return node if self.constants_apart or is_shown else self.moment.host(node) or node

    def nodes(self) -> list[Node]:
        """Of its own body."""
        if self.only is None:
            chosen = list(self.moment.members(self.body, self.show_removed))
        else:
            known = map(self.moment.node if self.show_removed else self.moment.after.nodes.get, sorted(self.only))
            chosen = [node for node in known if node and node.parent == self.body]
        return [node for node in chosen if node.op not in _HOSTED or self.drawn_as(node) is node] or chosen

    def tree(self, cuts: Cuts | None = None) -> Scope:
        if is_tree(self.moment.after):
            return pipeline_tree(self.moment.after) if self.only is None else Scope("", "", self.nodes())
        return self._tree({} if cuts is None else cuts, {self.body})

    def _tree(self, cuts: Cuts, drawn: set[BodyId], is_nested: bool = False) -> Scope:
        def tree_of(body: BodyId) -> Scope | None:
            if body in drawn:  # only a faulty graph has two owners for one body
                return None
            drawn.add(body)
            own = {key[1:]: places for key, places in cuts.items() if key[0] == body}
            tree = replace(self, body=body, only=None)._tree(own, drawn, is_nested=True)
            cuts.update(((body, *key), places) for key, places in own.items())
            return tree

        moment, nodes = self.moment, self.nodes()
        kept = moment.before.table(BOOKKEEPING).keys() | moment.after.table(BOOKKEEPING).keys()
        named = [node for node in nodes if node.id not in kept or not moment.reason_for(node)]
        strays, by_name = stray_homes(moment, named), scope_path if self.file is None else self._home
        home = (lambda node: by_name(node) or strays.get(node.id, "")) if strays else by_name
        root = lowered_tree(moment, named, self._sources, cuts, home)
        if len(named) < len(nodes):
            add_bookkeeping(root, (node for node in nodes if moment.reason_for(node)), moment)
        if not any(node.bodies for node in nodes):
            return root
        add_bodies(root, moment, self.show_removed, tree_of)
        for scope in () if is_nested else root.descendants():
            if scope.body is not None and scope.label == COND_GRAPH:
                scope.is_routine = not (self.constants_apart or any(x.id in moment.marks for x in scope.nodes))
        return root

    def _home(self, node: Node) -> str:
        if self.file is None or node.id in self.file.nodes or scope_path(node):
            return scope_path(node)
        origins = [self.file.nodes[x] for x in node.origins if x in self.file.nodes]
        return scope_path(max(origins, key=file_position, default=node))

    def _sources(self, node: Node) -> list[NodeId]:
        """An edge leads on through a bookkeeping node, which has no part in the folding."""
        graph = self.moment.graph_of(node)
        earlier = graph.predecessors(node)
        beyond = (
            x for between in earlier if between.id in graph.table(BOOKKEEPING) for x in graph.predecessors(between)
        )
        return [source.id for source in (*earlier, *beyond)]
