"""`passlens dump`"""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Option

from compiler.compilation.stage import Stage
from compiler.errors import BadInput
from compiler.files import write_file
from compiler.ir.lowered import SUBGRAPHS, Subgraph
from compiler.ir.node import MAIN
from compiler.ir.parts import body_title, find_part, subgraph_number
from compiler.ir.printer import to_text
from viz.cli import options as opt
from viz.cli.compiling import Compiling, with_compiling_options
from viz.cli.terminal import compile_up_to, print_json, progress_bar, say, warn_of_faults
from viz.drawing.drawing import DEFAULT_MAX_BOXES, Drawing, draw_part
from viz.drawing.moment import Moment
from viz.drawing.parts import subgraph_text
from viz.drawing.subject import Subject
from viz.drawing.wording import file_stem

_MOST_NESTED_FILES = 50
_WHOLE_TEXT = "The text form is of a whole stage or of a numbered subgraph. Draw a scope or a neighbourhood instead."

# Draws a part of a subject, by its name or number.
Draw: TypeAlias = Callable[[Subject, int | str | None], Drawing]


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
    subgraph: Annotated[
        str | None,
        Option(
            metavar="N|NAME|all",
            help="Only this subgraph, body (NODE/then_graph), function or scope. all: a file for each subgraph.",
        ),
    ] = None,
    node: Annotated[list[str] | None, Option(metavar="NAME", help="Only this node and its neighbours.")] = None,
    radius: Annotated[int, Option(min=0, max=100, metavar="N", help="How many edges away from --node to go.")] = 2,
    level: Annotated[int, Option(min=1, max=2, metavar="1|2", help="2 gives constants and guarders boxes.")] = 1,
    operands: Annotated[
        bool | None,
        Option(
            "--operands/--no-operands",
            help="Give every value a node. The default for a numbered subgraph.",
            show_default=False,
        ),
    ] = None,
    show_removed: Annotated[bool, Option("--show-removed", help="Draw the nodes that the pass removed too.")] = False,
    max_boxes: Annotated[
        int, Option(min=1, metavar="N", help="Fold scopes, or leave operations out, to stay under this.")
    ] = DEFAULT_MAX_BOXES,
    as_json: opt.Json = False,
) -> None:
    """Write drawings of the stages, one file for each graph."""
    if format_ is Format.TXT and node:
        raise BadInput(_WHOLE_TEXT)

    def draw(subject: Subject, part: int | str | None) -> Drawing:
        return draw_part(subject, part, node or (), radius, operands, max_boxes)

    compilation = compiling.compile(compiling.load(or_pipeline=True))
    stages = compile_up_to(compilation, -1 if stage == "all" else stage)
    chosen = stages if stage == "all" else [compilation.stage(stage)]
    warn_of_faults(chosen[-1])
    files: dict[str, Drawing | str] = {}
    lacking: dict[str, BadInput] = {}
    for each in chosen:
        stem = f"{each.index:02}-{each.name}"
        whole = Subject(Moment.of(each), show_removed=show_removed, constants_apart=level == 2)
        try:
            for suffix, part in _parts(each, subgraph).items():
                files[stem + suffix] = _text(each, part) if format_ is Format.TXT else draw(whole, part)
        except BadInput as error:
            lacking[each.name] = error
        if subgraph is None and not node and format_ is not Format.TXT:
            files |= _nested_drawings(whole, stem, draw)
    if not files:
        # The first stage has the most names, and the last one the subgraphs.
        raise list(lacking.values())[0 if subgraph_number(subgraph or "") is None else -1]
    if lacking:
        say(f"These stages do not have that part, and were left out: {', '.join(lacking)}.")
    paths = _write(files, out, format_)
    print_json({"files": paths}) if as_json else print("\n".join(paths))
    if stage == "all" and compilation.failure:
        raise compilation.failure


def _parts(stage: Stage, name: str | None) -> dict[str, int | str | None]:
    """The number or name of each part to write, by the end of its file's name."""
    if name is None:
        return {"": None}
    if name == "all":
        if not (subgraphs := stage.graph.table(SUBGRAPHS)):
            raise BadInput("This stage has no subgraphs. The stage group_sequences makes them.")
        return {f".subgraph-{index}": index for index in sorted(subgraphs)}
    part = find_part(stage.graph, name)
    return {f".subgraph-{part.index}": part.index} if isinstance(part, Subgraph) else {f".{file_stem(name)}": name}


def _text(stage: Stage, part: int | str | None) -> str:
    if isinstance(part, str):
        raise BadInput(_WHOLE_TEXT)
    return to_text(stage.graph) if part is None else subgraph_text(stage.graph, part)


def _nested_drawings(whole: Subject, stem: str, draw: Draw) -> dict[str, Drawing]:
    graph = whole.moment.after
    bodies = [body for body in graph.bodies if body != MAIN]
    if len(bodies) > _MOST_NESTED_FILES:
        say(f"{stem} has {len(bodies):,} nested graphs. The first {_MOST_NESTED_FILES} are drawn: see --subgraph.")
    return {
        f"{stem}.{number}-{file_stem(body_title(graph, body))}": draw(replace(whole, body=body), None)
        for number, body in enumerate(sorted(bodies)[:_MOST_NESTED_FILES], 1)
    }


def _write(files: dict[str, Drawing | str], folder: Path, format_: Format) -> list[str]:
    paths = []
    with progress_bar() as bar:
        for stem, content in bar.track(files.items(), description="drawing"):
            path = folder / f"{stem}.{format_}"
            data, note = (content.encode(), "") if isinstance(content, str) else content.rendered(format_)
            write_file(path, data)
            paths.append(str(path))
            if note:
                say(f"{path.name}: {note} See --subgraph and --max-boxes.")
    return paths
