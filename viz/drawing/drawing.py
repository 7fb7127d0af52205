"""A finished drawing, and the one call that makes it from a stage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from compiler.compilation.stage import Stage
from compiler.errors import BadInput, counted, listing
from compiler.files import write_file
from compiler.ir.control import COND_GRAPH
from compiler.ir.graph import Graph
from compiler.ir.lowered import Subgraph
from compiler.ir.parts import find_part
from compiler.ir.pipelines import RESET_ANCESTORS
from viz.drawing.colourings import Colouring
from viz.drawing.dot import legend_label, to_dot
from viz.drawing.elements import Kind
from viz.drawing.layout import SlowLayout, to_png, to_svg
from viz.drawing.moment import Moment
from viz.drawing.operand_dot import operand_dot
from viz.drawing.operands import OperandScene
from viz.drawing.parts import neighbourhood
from viz.drawing.run_marks import RunMarks
from viz.drawing.scene import Scene
from viz.drawing.scopes import open_within
from viz.drawing.subject import Subject

FORMATS = ("svg", "png", "dot")
DEFAULT_MAX_BOXES, _NOTEBOOK_BOXES = 600, 60
# A layout that takes longer is ended, and tried again with a share of the boxes, up to twice.
_LAYOUT_SECONDS, _COARSER_SHARE, _RETRIES = 20, 4, 2


@dataclass(frozen=True)
class Drawing:
    dot: str
    # The scopes that are drawn as one box each.
    folded: Sequence[str] = ()
    # What it leaves out, in sentences.
    left_out: str = ""
    # Draws the same with fewer boxes.
    _coarser: Callable[[], "Drawing"] | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def of(scene: Scene, is_hasty: bool = False) -> "Drawing":
        closed = (box for box in scene.boxes.values() if box.kind is Kind.SCOPE and box.title != COND_GRAPH)
        lines = scene.subject.moment.buffers.arenas(scene.subject.body)
        lines += ["○ at an edge's start: a guarder frees that tensor"] * any(edge.is_guarded for edge in scene.edges)
        heading = legend_label(scene.legend, lines, scene.signs)
        dot = to_dot(scene, heading if scene.needs_legend else "", is_hasty)
        return Drawing(dot, [box.tooltip.partition("\n")[0] for box in closed])

    @staticmethod
    def unfolded(
        subject: Subject,
        max_boxes: int = DEFAULT_MAX_BOXES,
        colouring: Colouring | None = None,
        run: RunMarks | None = None,
    ) -> "Drawing":
        """With as many scopes open as fit."""
        root = subject.tree()

        def within(boxes: int, is_retry: bool) -> Drawing:
            opened = open_within(root, boxes, at_least=2)
            return Drawing.of(Scene(subject, root, opened, colouring, run=run), is_hasty=is_retry)

        return _with_fallbacks(within, max_boxes)

    @staticmethod
    def of_operands(
        subject: Subject, max_boxes: int = DEFAULT_MAX_BOXES, colouring: Colouring | None = None
    ) -> "Drawing":
        """With a node for each operation and each operand, and no scopes."""
        resets = ["A drawing with operands has no reset edges."] * bool(subject.moment.after.table(RESET_ANCESTORS))

        def within(boxes: int, _: bool) -> Drawing:
            scene = OperandScene(subject, boxes, colouring)
            return Drawing(operand_dot(scene), left_out=" ".join([*scene.left_out, *resets]))

        return _with_fallbacks(within, max_boxes)

    @property
    def note(self) -> str:
        folded = f"{counted(len(self.folded), 'scope')} stayed folded: {listing(self.folded, 3)}."
        return " ".join(filter(None, [self.left_out, folded * bool(self.folded)]))

    def render(self, format: str) -> bytes:
        """As "svg", "png" or "dot"."""
        return self.rendered(format)[0]

    def rendered(self, format: str) -> tuple[bytes, str]:
        """With the note on what was drawn, which is coarser than `dot` if the layout of that took too long."""
        if format not in FORMATS:
            raise BadInput(f"A drawing can be {listing(FORMATS)}, but not {format!r}.")
        try:
            if format == "png":
                return to_png(self.dot, _LAYOUT_SECONDS), self.note
            return (self.dot if format == "dot" else to_svg(self.dot, _LAYOUT_SECONDS)).encode(), self.note
        except SlowLayout:
            if self._coarser is None:
                raise
        return self._coarser().rendered(format)

    def save(self, path: str | PathLike[str]) -> None:
        """The file's extension tells the format."""
        write_file(Path(path), self.render(Path(path).suffix.lower().removeprefix(".")))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


def _with_fallbacks(within: Callable[[int, bool], Drawing], max_boxes: int, tries: int = 0) -> Drawing:
    drawing = within(max_boxes, tries > 0)
    if tries:
        why = f"The layout took over {_LAYOUT_SECONDS} s, so this is a coarser drawing."
        drawing = replace(drawing, left_out=f"{why} {drawing.left_out}".strip())
    fewer = max(max_boxes // _COARSER_SHARE, 1)
    return (
        drawing if tries == _RETRIES else replace(drawing, _coarser=lambda: _with_fallbacks(within, fewer, tries + 1))
    )


def draw(
    stage: Stage | Graph,
    *,
    rewrite: int | None = None,
    subgraph: int | str | None = None,
    nodes: Sequence[str] = (),
    radius: int = 0,
    level: int = 1,
    operands: bool | None = None,
    show_removed: bool = False,
    max_boxes: int = DEFAULT_MAX_BOXES,
) -> Drawing:
    """Draw a stage, or the moment after one of its rewrites, with what changed marked.

    `subgraph` is the number of a subgraph, or names a nested graph, a function or a name scope. `nodes` picks nodes by
    name, with all that lie within `radius` edges of them. At `level` 2, constants and guarders get boxes of their
    own. With
    `operands`, every value does: that is the default for a numbered subgraph.
    """
    if level not in (1, 2):
        raise BadInput(f"The level is 1 (constants inside their users) or 2 (constants apart), not {level}.")
    whole = Subject(Moment.of(stage, rewrite), show_removed=show_removed, constants_apart=level == 2)
    return draw_part(whole, subgraph, [nodes] if isinstance(nodes, str) else nodes, radius, operands, max_boxes)


def draw_part(
    whole: Subject, subgraph: int | str | None, nodes: Sequence[str], radius: int, operands: bool | None, max_boxes: int
) -> Drawing:
    subject, moment = whole, whole.moment
    part = None if subgraph is None else find_part(moment.after, subgraph)
    if names := set(nodes):
        centres = [node for node in moment.after.nodes.values() if node.name in names]
        if unknown := names - {node.name for node in centres}:
            raise BadInput(f"This stage has no node named {listing(sorted(unknown))}.")
        if len({node.parent for node in centres}) > 1:
            raise BadInput("The nodes lie in different graphs, and one drawing shows one graph.")
        subject = replace(whole, body=centres[0].parent, only=neighbourhood(moment, centres, radius))
    elif isinstance(part, Subgraph):
        subject, operands = Subject.of_subgraph(moment, part.index, whole.constants_apart), operands is not False
    elif part:
        subject = replace(whole, body=part[0], only=part[1])
    return (Drawing.of_operands if operands else Drawing.unfolded)(subject, max_boxes)


# So that a notebook shows a stage.
Stage.drawer = lambda stage: draw(stage, show_removed=True, max_boxes=_NOTEBOOK_BOXES).render("svg").decode()
