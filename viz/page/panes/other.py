"""The other pane, whose selection, folding, focus and body follow those of the main one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from compiler.diagnose.compare_report import CompareReport
from compiler.ir.node import MAIN, Node, NodeId
from viz.drawing.colourings import Colouring
from viz.drawing.moment import Moment
from viz.drawing.scopes import Scope
from viz.page.checking.findings import colouring_of_second
from viz.page.identity import id_in
from viz.page.lineage import body_for, kin
from viz.page.panes.pairing import OTHER
from viz.page.sight import Sight
from viz.page.view import View

_MOST_KIN = 40


class _OtherSight(Sight):
    def __init__(self, main: Sight, view: View, drawn: Moment) -> None:
        super().__init__(main.workspace, view)
        self._main, self._drawn = main, drawn

    @property
    def drawn(self) -> Moment:
        return self._drawn

    @property
    def colouring(self) -> Colouring:
        report = self._main.report
        if self.view.colour == "error" and isinstance(report, CompareReport) and report.of_models:
            return colouring_of_second(report, self.source.graph, self.moment.after)
        return super().colouring


class OtherPane:
    def __init__(self, main: Sight) -> None:
        assert main.pairing is not None
        self.main, self.pairing = main, main.pairing
        self.graph = self.pairing.other.moment.after

    def _sight(self, view: View) -> Sight:
        return _OtherSight(self.main, view, self.pairing.other.moment)

    def counterpart(self, node: Node) -> Node | None:
        """Of a node of the main pane."""
        theirs = self.pairing.main.nodes.get(node.id)
        return None if theirs is None else self.graph.nodes[theirs]

    def kin(self, node: Node, of_main: bool = True) -> list[Node]:
        """For a node with no counterpart, those in the opposite pane that come from the same nodes of the file."""
        own, opposite = (self.pairing.main, self.pairing.other)[:: 1 if of_main else -1]
        if self.pairing.of_models or node.id in own.nodes:
            return []
        found = kin(opposite.moment.after, set(node.origins))
        return [x for x in found if opposite.moment.host(x) is None][:_MOST_KIN]

    @cached_property
    def chosen(self) -> list[Node]:
        """The nodes that were selected in this pane, since the main one does not have them."""
        ids = (id_in(key, "n") for key in _own_keys(self.main.view.select))
        return [self.graph.nodes[node] for node in ids if node is not None and node in self.graph.nodes]

    @cached_property
    def related(self) -> list[Node]:
        """Those that stand for a selection that has no counterpart here."""
        return [x for node in self.main.selected for x in self.kin(node)]

    def _keys_for(self, nodes: Iterable[Node]) -> list[str]:
        return [f"n{x.id}" for node in nodes if (x := self.counterpart(node))]

    @cached_property
    def _unfolded(self) -> Sight:
        main, half = self.main, self.pairing.main
        view, focused = main.other.view, main.nodes_of(main.view.focus)
        near = [*self._keys_for(focused), *(f"n{x.id}" for node in focused for x in self.kin(node))]
        if focused and not near:  # so that it shows the same place, though not the same node
            near = self._keys_for(main.tree.everything)[:1]
        stages = main.compilation.progress.done
        body = half.bodies.get(main.body, MAIN if self.pairing.of_models else body_for(stages, self.graph, main.body))
        return self._sight(replace(view, body=body, focus=tuple(near)))

    @cached_property
    def twins(self) -> dict[str, str]:
        """For each scope here that has one, the key of the main pane's scope with much the same nodes."""
        return twin_scopes(self._unfolded.tree, self.main.tree, self.pairing.other.nodes)

    @cached_property
    def sight(self) -> Sight:
        main, half, view = self.main, self.pairing.main, self.main.view
        values = (half.values.get(value) for key in view.select if (value := id_in(key, "v")) is not None)
        select = [*self._keys_for(main.selected), *(f"v{value}" for value in values if value is not None)]
        select += [*(key for key, twin in self.twins.items() if twin in view.select), *_own_keys(view.select)]
        # What the user has closed stays closed. Else the selection and the rewrite show here too.
        followed = [*self.related, *self.chosen, *filter(None, map(self.counterpart, main.selected))]
        followed += [self.graph.nodes[x.id] for x in main.changed if not view.second and x.id in self.graph.nodes]
        around = {key for key in self._unfolded.scopes_around(followed) if self.twins.get(key) not in view.closed}
        opened = [key for key, twin in self.twins.items() if twin in main.folding.opened]
        closed = [key for key, twin in self.twins.items() if twin not in main.folding.opened and key not in around]
        return self._sight(
            replace(
                self._unfolded.view,
                select=tuple(select),
                open=(*opened, *_own_keys(view.open), *sorted(around)),
                closed=(*closed, *_own_keys(view.closed)),
                aim="selection" if view.aim == "selection" else "",
            )
        )

    @property
    def links(self) -> list[tuple[str, str]]:
        """The keys of boxes that show the same, in the main pane and in this one."""
        own, theirs = self.main.scene, self.sight.scene
        pairs = ((own.box_of.get(a), theirs.box_of.get(b)) for a, b in self.pairing.main.nodes.items())
        ports = ((f"v{a}", f"v{b}") for a, b in self.pairing.main.values.items() if f"v{a}" in own.boxes)
        scopes = ((twin, key) for key, twin in self.twins.items() if twin in own.boxes)
        return [(a, b) for a, b in dict.fromkeys([*pairs, *ports, *scopes]) if a and b in theirs.boxes and b]


def _own_keys(keys: Iterable[str]) -> list[str]:
    return [key.removeprefix(OTHER) for key in keys if key.startswith(OTHER)]


def twin_scopes(tree: Scope, opposite: Scope, counterparts: Mapping[NodeId, NodeId]) -> dict[str, str]:
    """A name scope goes with its namesake, and else with one whose nodes are mostly the counterparts of its own."""
    homes: dict[NodeId, list[Scope]] = {}
    for scope in opposite.descendants():
        for node in scope.everything:
            homes.setdefault(node.id, []).append(scope)
    named = {x.path: x.key for x in opposite.descendants() if _is_named(x) and not x.within}
    keys, matched = {x.key for x in opposite.descendants()}, set(counterparts.values())
    sizes = {x: sum(node.id in matched for node in x.everything) for x in opposite.descendants()}
    twins = {}
    for scope in tree.descendants():
        if _is_named(scope) and (twin := scope.key if scope.key in keys else named.get(scope.path)):
            twins[scope.key] = twin
            continue
        theirs = [counterparts[node.id] for node in scope.everything if node.id in counterparts]
        shared = Counter(home for node in theirs for home in homes.get(node, ()))
        likeness = {x: n / (len(theirs) + sizes[x] - n) for x, n in shared.items() if not x.is_always_open}
        if not scope.is_always_open and max(likeness.values(), default=0) > 0.5:
            twins[scope.key] = max(likeness, key=likeness.__getitem__).key
    return twins


def _is_named(scope: Scope) -> bool:
    return not (scope.is_part or scope.subgraph or scope.owner)
