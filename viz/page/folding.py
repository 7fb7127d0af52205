"""The trees of scopes that the page draws, and which of their scopes are open."""

from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple

from compiler.ir.graph import Graph
from compiler.ir.node import BodyId, NodeId
from viz.drawing.moment import Moment
from viz.drawing.scopes import VARIABLES, Cuts, Scope, open_within, overview
from viz.drawing.subject import Subject
from viz.page.view import View
from viz.recent import Recent, Same

# A graph of up to this many nodes starts with every scope open. A bigger one starts as an overview.
_SMALL_GRAPH = 100
_OVERVIEW_BOXES, _FEWEST_BOXES = 24, 6
MAX_BOXES = 400


class _Pattern:
    """Every stage is folded as its reference is, so that the boxes stay the same while the user steps."""

    def __init__(self, reference: Graph, body: BodyId) -> None:
        subject = Subject(Moment(reference, reference), body)
        self.cuts: Cuts = {}
        self.shape: Hashable = subject.shape
        self.tree = subject.tree(self.cuts)
        self.opened = open_within(self.tree, _OVERVIEW_BOXES, _FEWEST_BOXES)


_patterns: Recent[_Pattern] = Recent.shared(8)
_trees: Recent[Scope] = Recent.shared(8)
_usual: Recent[set[str]] = Recent.shared(8)
# How much coarser each choice of open scopes must be drawn, where its layout has taken too long.
_coarseness: Recent[int] = Recent.shared(8)


class Folding(NamedTuple):
    opened: set[str]
    # Whether some scopes that the user opened were closed, to keep the drawing small.
    is_trimmed: bool
    # At 1, only the way to the latest scope is open, and the layout is hasty. At 2, no scope is open.
    coarseness: int
    choice: Hashable

    def coarsen(self) -> bool:
        """For all who draw this choice from now on. False if it cannot get any coarser."""
        _coarseness.drop(self.choice, self.coarseness)
        return self.coarseness < 2 and bool(_coarseness.get(self.choice, lambda: self.coarseness + 1))


def _pattern(reference: Graph, body: BodyId) -> _Pattern:
    return _patterns.get((reference, body), lambda: _Pattern(reference, body))


def tree_of(subject: Subject, reference: Graph) -> Scope:
    pattern = _pattern(reference, subject.body)
    if subject.shape == pattern.shape:
        return pattern.tree
    return _trees.get((subject.shape, reference), lambda: subject.tree(dict(pattern.cuts)))


def usually_open(subject: Subject, tree: Scope, reference: Graph, idle: Set[NodeId]) -> set[str]:
    if subject.only is not None or len(tree.everything) <= _SMALL_GRAPH:
        base = open_within(tree, MAX_BOXES)
    else:
        earlier = _pattern(reference, subject.body).opened
        base = _usual.get(Same(tree, earlier), lambda: overview(tree, earlier, _OVERVIEW_BOXES, _FEWEST_BOXES))
    # A saver, an initializer or the variables' declarations would take the room of what the user came for.
    base = base - {x.key for x in tree.children if x.path == VARIABLES and tree.size > 1}
    scopes = filter(None, map(tree.find, base if idle else ()))
    return base - {x.key for x in scopes if x.contents and all(y.id in idle for y in x.contents)}


def with_choices(tree: Scope, usual: set[str], revealed: Sequence[str], view: View) -> Folding:
    needed = {scope.key for key in (*revealed, *view.open[-1:]) for scope in tree.way_to(key)}
    spare = [key for key in view.open if key not in needed]
    while True:
        opened = (usual | set(revealed) | set(spare) | (needed & set(view.open))) - set(view.closed)
        if not spare or tree.boxes(opened) <= MAX_BOXES:
            break
        del spare[0]
    choice = (view.file, view.body, view.focus, view.radius, view.constants, frozenset(opened))
    coarseness = _coarseness.peek(choice) or 0
    shown = (opened, opened & needed, set())[coarseness]
    return Folding(shown, len(spare) < len(set(view.open) - needed), coarseness, choice)
