"""`passlens dump`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from compiler.compilation.stage import Stage
from compiler.errors import BadInput
from compiler.files import write_file
from compiler.ir.node import MAIN
from compiler.ir.printer import to_text
from viz.cli import options as opt
from viz.cli.compiling import Compiling, with_compiling_options
from viz.cli.terminal import compile_up_to, print_json, progress_bar, say, warn_of_faults
from viz.drawing.drawing import DEFAULT_MAX_BOXES, Drawing, draw
from viz.drawing.moment import Moment
from viz.drawing.parts import body_title
from viz.drawing.scene import Subject
from viz.drawing.wording import file_stem

_MOST_NESTED_FILES = 50


class Format(StrEnum):
    DOT = "dot"
    SVG = "svg"
    PNG = "png"
    TXT = "txt"


@with_compiling_options
def dump(
    compiling: Compiling,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.", show_default=False)],
    stage: Annotated[str, Option(metavar="N|NAME|all", help="The stage to write.")] = "all",
    format_: Annotated[Format, Option("--format", case_sensitive=False, help="txt is the IR's text.")] = Format.SVG,
    subgraph: Annotated[str | None, Option(metavar="NAME", help="Only this nested graph, function or scope.")] = None,
    node: Annotated[list[str] | None, Option(metavar="NAME", help="Only this node and its neighbours.")] = None,
    radius: Annotated[int, Option(min=0, max=100, metavar="N", help="How many edges away from --node to go.")] = 2,
    level: Annotated[int, Option(min=1, max=2, metavar="1|2", help="2 gives constants boxes of their own.")] = 1,
    show_removed: Annotated[bool, Option("--show-removed", help="Draw the nodes that the pass removed too.")] = False,
    max_boxes: Annotated[int, Option(min=1, metavar="N", help="Fold scopes to stay under this.")] = DEFAULT_MAX_BOXES,
    as_json: opt.Json = False,
) -> None:
    """Write drawings of the stages, one file for each graph."""
    is_partial = subgraph is not None or bool(node)
    if format_ is Format.TXT and is_partial:
        raise BadInput("The text form is always of a whole stage. Leave out --subgraph and --node, or draw it.")
    compilation = compiling.compile()
    stages = compile_up_to(compilation, -1 if stage == "all" else stage)
    chosen = stages if stage == "all" else [compilation.stage(stage)]
    warn_of_faults(chosen[-1])
    files: dict[str, Drawing | str] = {}
    lacking: dict[str, BadInput] = {}
    for each in chosen:
        stem = f"{each.index:02}-{each.name}"
        if format_ is Format.TXT:
            files[stem] = to_text(each.graph)
            continue
        try:
            files[stem + (f".{file_stem(subgraph)}" if subgraph else "")] = draw(
                each,
                subgraph=subgraph,
                nodes=node or (),
                radius=radius,
                level=level,
                show_removed=show_removed,
                max_boxes=max_boxes,
            )
        except BadInput as error:
            lacking[each.name] = error
        if not is_partial:
            files |= _nested_drawings(each, stem, level, show_removed, max_boxes)
    if not files:
        raise next(iter(lacking.values()))
    if lacking:
        say(f"These stages do not have that part, and were left out: {', '.join(lacking)}.")
    paths = _write(files, out, format_)
    print_json({"files": paths}) if as_json else print("\n".join(paths))
    if stage == "all" and compilation.failure:
        raise compilation.failure


def _nested_drawings(stage: Stage, stem: str, level: int, show_removed: bool, max_boxes: int) -> dict[str, Drawing]:
    bodies = [body for body in stage.graph.bodies if body != MAIN]
    if len(bodies) > _MOST_NESTED_FILES:
        say(f"{stem} has {len(bodies):,} nested graphs. The first {_MOST_NESTED_FILES} are drawn: see --subgraph.")
    moment = Moment.of(stage)
    return {
        f"{stem}.{number}-{file_stem(body_title(stage.graph, body))}": Drawing.unfolded(
            Subject(moment, body, None, show_removed, constants_apart=level == 2), max_boxes
        )
        for number, body in enumerate(sorted(bodies)[:_MOST_NESTED_FILES], 1)
    }


def _write(files: dict[str, Drawing | str], folder: Path, format_: Format) -> list[str]:
    paths = []
    with progress_bar() as bar:
        for stem, content in bar.track(files.items(), description="drawing"):
            path = folder / f"{stem}.{format_}"
            write_file(path, content.encode() if isinstance(content, str) else content.render(format_))
            paths.append(str(path))
            if isinstance(content, Drawing) and content.note:
                say(f"{path.name}: {content.note} See --subgraph and --max-boxes.")
    return paths
