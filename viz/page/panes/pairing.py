"""What goes with what in the two panes, and what differs. The marks lead from the left pane to the right."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from compiler.diagnose.diff import diff, diff_graphs
from compiler.diagnose.diff_records import Difference, Subject
from compiler.diagnose.diff_report import ModelDiff
from compiler.ir.graph import file_position
from compiler.ir.node import BodyId, NodeId, ValueId
from compiler.matching import match_by_ids
from compiler.model import Model
from viz.drawing.moment import Mark, Moment
from viz.page.view import View
from viz.recent import Recent

# As `View.beside`, it follows the main pane, one step behind.
STEP_BEFORE = "-"
# Of the keys in a view that belong to the other pane.
OTHER = "o:"
_pairings: Recent["Pairing"] = Recent.shared(4)


@dataclass(frozen=True, eq=False)
class Marked(Moment):
    """One graph alone, with the marks that a comparison gives it."""

    given: Mapping[NodeId, Mark] = field(default_factory=dict)

    @cached_property
    def marks(self) -> dict[NodeId, Mark]:
        return dict(self.given)


@dataclass(frozen=True)
class Half:
    """A pane's graph, and for each of its ids, that of the counterpart."""

    moment: Marked
    nodes: Mapping[NodeId, NodeId]
    values: Mapping[ValueId, ValueId]
    bodies: Mapping[BodyId, BodyId]


@dataclass(frozen=True)
class Pairing:
    left: Half
    right: Half
    diff: ModelDiff
    # The main pane has the first model, but the later stage.
    of_models: bool

    @property
    def main(self) -> Half:
        return self.left if self.of_models else self.right

    @property
    def other(self) -> Half:
        return self.right if self.of_models else self.left

    @cached_property
    def differences(self) -> list[Difference]:
        """Nodes are in the order of the left pane, so that a new one is listed near those that it replaces."""
        left, right = self._places if self.of_models else ({}, {})

        def place(x: Difference) -> tuple[int, ...]:
            if x.subject is not Subject.NODE:
                return (2,) if x.subject is Subject.WEIGHT else (0,)
            half, places, node = (self.left, left, x.nodes_a[0]) if x.nodes_a else (self.right, right, x.nodes_b[0])
            return 1, *((places.get(node, -1),) if self.of_models else file_position(half.moment.after.nodes[node]))

        return sorted(self.diff.differences, key=place)

    @property
    def _places(self) -> tuple[dict[NodeId, int], dict[NodeId, int]]:
        """In each of two models. A node that only the second has is placed with the latest node that it reads."""
        first, second = self.left.moment.after, self.right.moment.after
        left = {node.id: place for place, node in enumerate(first.walk())}
        right: dict[NodeId, int] = {}
        for node in second.walk():
            read = (right.get(x.id, -1) for x in map(second.producer, node.inputs) if x is not None)
            twin = self.right.nodes.get(node.id)
            right[node.id] = max(read, default=-1) if twin is None else left.get(twin, -1)
        return left, right

    def key_of(self, difference: Difference) -> str:
        """What shows it, in the main pane if that has it. It is empty for what no box shows."""
        sides = [(self.left, difference.nodes_a, difference.a), (self.right, difference.nodes_b, difference.b)]
        for prefix, (half, nodes, name) in zip(("", OTHER), sides if self.of_models else sides[::-1], strict=True):
            graph = half.moment.after
            inputs = {graph.names[value]: value for value in graph.main.inputs}
            outputs = dict(zip(graph.main.output_names, graph.main.outputs, strict=False))
            if name in (ports := {Subject.INPUT: inputs, Subject.OUTPUT: outputs}.get(difference.subject, {})) and name:
                return f"{prefix}v{ports[name]}"
            if nodes:
                return f"{prefix}n{nodes[0]}"
        return ""


def mark_of(difference: Difference) -> Mark:
    return Mark[difference.kind.name]


def second_view(view: View) -> View:
    """The second model is compiled with no options, since those name things of the first."""
    return View(model=view.second, revision=view.second_revision, owner=view.owner, plugins=view.plugins)


def other_view(view: View, stage_before: str) -> View:
    """With nothing selected, open or in focus yet."""
    if view.second:
        shared = {name: getattr(view, name) for name in ("constants", "guarders", "radius", "colour")}
        return replace(second_view(view), stage=view.beside, **shared)
    plain = view.without("beside", "select", "open", "closed", "focus", "dump", "aim", "run", "debug", "variable")
    if view.beside != STEP_BEFORE:
        return replace(plain, stage=view.beside, rewrite=0)
    if view.rewrite > 1:
        return replace(plain, rewrite=view.rewrite - 1)
    return replace(plain, stage=stage_before, rewrite=0)


def pairing_of(main: Moment, other: Moment, models: tuple[Model, Model] | None) -> Pairing:
    """Without `models`, they are two stages of one."""
    return _pairings.get((main, other, models), lambda: _paired(main, other, models))


def _paired(main: Moment, other: Moment, models: tuple[Model, Model] | None) -> Pairing:
    left, right = (main, other) if models else (other, main)
    a, b = left.after, right.after
    if models and (models[0].graph, models[1].graph) == (a, b) and models[0].source.format is models[1].source.format:
        found = diff(*models)  # which knows their signatures and checkpoints too
    else:
        found = diff_graphs(a, b, None if models else match_by_ids(a, b))
    maps = found.matching.nodes, found.matching.values, found.matching.bodies
    inverse = ({theirs: own for own, theirs in each.items()} for each in maps)
    return Pairing(
        Half(_marked(left, ((x, x.nodes_a) for x in found.differences)), *maps),
        Half(_marked(right, ((x, x.nodes_b) for x in found.differences)), *inverse),
        found,
        models is not None,
    )


def _marked(moment: Moment, found: Iterable[tuple[Difference, Sequence[NodeId]]]) -> Marked:
    """A weight that differs shows on the nodes that read it."""
    marks: dict[NodeId, Mark] = {}
    for difference, nodes in found:
        for node in nodes:
            marks[node] = mark_of(difference) if difference.subject is Subject.NODE else marks.get(node, Mark.CHANGED)
    return Marked(moment.after, moment.after, moment.faults, None, moment.is_lowering, moment.stage, marks)
