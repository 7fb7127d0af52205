"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from viz.assignments import parse_dims, parse_shapes

_COMPILING, _RUNNING = "Compiling", "Running"


def _repeatable(flag: str, metavar: str, text: str, panel: str = _COMPILING) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


MODEL_HELP = "An ONNX model, a TensorFlow GraphDef, or sample:cnn, sample:transformer or sample:loop."
ModelPath = Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP, show_default=False)]
Json = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]
StageKey = Annotated[str | None, Option("--stage", metavar="N|NAME", help="By default, the last.", show_default=False)]
Fetch = Annotated[list[str] | None, _repeatable("--fetch", "NAME", "Compute this tensor, not the model's outputs.")]
Feed = Annotated[list[str] | None, _repeatable("--feed", "NAME", "Make this tensor an input.")]
Target = Annotated[list[str] | None, _repeatable("--target", "NODE", "Run this node for its effect.")]
Dim = Annotated[list[str] | None, _repeatable("--dim", "NAME=SIZE", "Give a dynamic dimension a size.")]
Shape = Annotated[list[str] | None, _repeatable("--shape", "INPUT=1,3,8", "Give an input its whole shape.")]
DisablePass = Annotated[list[str] | None, _repeatable("--disable-pass", "NAME", "Switch an optimizing pass off.")]
MaxFoldBytes = Annotated[
    int, Option(min=0, metavar="N", help="Folding grows no constant beyond this.", rich_help_panel=_COMPILING)
]
Inputs = Annotated[
    Path | None, Option(metavar="IN.npz", help="Arrays by name. Else they are made up.", rich_help_panel=_RUNNING)
]
Expect = Annotated[
    Path | None, Option(metavar="OUT.npz", help="Compare the outputs with these arrays.", rich_help_panel=_RUNNING)
]
Backend = Annotated[
    str, Option(metavar="A,B", help="onnxruntime or numpy, in order of preference.", rich_help_panel=_RUNNING)
]
BackendOption = Annotated[
    list[str] | None,
    _repeatable("--backend-option", "BACKEND.KEY=VALUE", "Such as onnxruntime.optimization=all.", _RUNNING),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="For made-up inputs and random ops.", rich_help_panel=_RUNNING)]


def compile_arguments(
    fetch: Fetch, feed: Feed, target: Target, dim: Dim, shape: Shape, disable_pass: DisablePass, max_fold_bytes: int
) -> dict[str, Any]:
    """The keywords of `Model.compile`."""
    return {
        "fetch": fetch or (),
        "feed": feed or (),
        "targets": target or (),
        "dims": parse_dims(dim),
        "shapes": parse_shapes(shape),
        "disable": disable_pass or (),
        "max_fold_bytes": max_fold_bytes,
    }
