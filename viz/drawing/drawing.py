"""A finished drawing, and the one call that makes it from a stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from compiler.compilation.stage import Stage
from compiler.errors import BadInput, counted, listing
from compiler.files import write_file
from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, BodyId, NodeId
from compiler.ir.verifier import verify
from viz.drawing.dot import to_dot
from viz.drawing.elements import Kind
from viz.drawing.layout import to_png, to_svg
from viz.drawing.moment import Moment
from viz.drawing.palette import BY_FAMILY, Colouring
from viz.drawing.parts import find_subgraph, neighbourhood
from viz.drawing.scene import Scene, Subject
from viz.drawing.scopes import open_within

FORMATS = ("svg", "png", "dot")
DEFAULT_MAX_BOXES = 600
_LAYOUT_SECONDS = 60


@dataclass(frozen=True)
class Drawing:
    dot: str
    # The scopes that are drawn as one box each.
    folded: Sequence[str] = ()

    @staticmethod
    def of(scene: Scene) -> "Drawing":
        closed = (box for box in scene.boxes.values() if box.kind is Kind.SCOPE)
        return Drawing(to_dot(scene), [box.tooltip.partition("\n")[0] for box in closed])

    @staticmethod
    def unfolded(subject: Subject, max_boxes: int = DEFAULT_MAX_BOXES, colouring: Colouring = BY_FAMILY) -> "Drawing":
        """With as many scopes open as fit."""
        root = subject.tree()
        return Drawing.of(Scene(subject, root, open_within(root, max_boxes, at_least=2), colouring))

    @property
    def note(self) -> str:
        return f"{counted(len(self.folded), 'scope')} stayed folded: {listing(self.folded, 3)}." if self.folded else ""

    def render(self, format: str) -> bytes:
        """As "svg", "png" or "dot"."""
        if format not in FORMATS:
            raise BadInput(f"A drawing can be {listing(FORMATS)}, but not {format!r}.")
        if format == "png":
            return to_png(self.dot, _LAYOUT_SECONDS)
        return (self.dot if format == "dot" else to_svg(self.dot, _LAYOUT_SECONDS)).encode()

    def save(self, path: str | PathLike[str]) -> None:
        """The file's extension tells the format."""
        write_file(Path(path), self.render(Path(path).suffix.lower().removeprefix(".")))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


def draw(
    stage: Stage | Graph,
    *,
    rewrite: int | None = None,
    subgraph: str | None = None,
    nodes: Sequence[str] = (),
    radius: int = 0,
    level: int = 1,
    show_removed: bool = False,
    max_boxes: int = DEFAULT_MAX_BOXES,
) -> Drawing:
    """Draw a stage, or the moment after one of its rewrites, with what changed marked.

    `subgraph` names a nested graph, a function or a name scope. `nodes` picks nodes by name, with all that lie within
    `radius` edges of them. At `level` 2, constants get boxes of their own.
    """
    if level not in (1, 2):
        raise BadInput(f"The level is 1 (constants inside their users) or 2 (constants apart), not {level}.")
    moment = Moment(stage, stage, verify(stage)) if isinstance(stage, Graph) else Moment.of(stage, rewrite)
    body: BodyId = MAIN
    only: set[NodeId] | None = None
    if subgraph is not None:
        body, only = find_subgraph(moment.after, subgraph)
    if names := {nodes} if isinstance(nodes, str) else set(nodes):
        centres = [node for node in moment.after.nodes.values() if node.name in names]
        if unknown := names - {node.name for node in centres}:
            raise BadInput(f"This stage has no node named {listing(sorted(unknown))}.")
        if len({node.parent for node in centres}) > 1:
            raise BadInput("The nodes lie in different graphs, and one drawing shows one graph.")
        body, only = centres[0].parent, neighbourhood(moment, centres, radius)
    return Drawing.unfolded(Subject(moment, body, only, show_removed, constants_apart=level == 2), max_boxes)
