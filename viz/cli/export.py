"""`passlens export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from compiler.compilation.options import Options
from sample_models import load_path_or_sample
from viz.cli import options as opt
from viz.cli.terminal import compile_up_to, print_json


class Target(StrEnum):
    ONNX = "onnx"


def export(
    model: opt.ModelPath,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.", show_default=False)],
    to: Annotated[Target, Option(case_sensitive=False, help="The format.")] = Target.ONNX,
    stage: opt.StageKey = None,
    as_json: opt.Json = False,
    fetch: opt.Fetch = None,
    feed: opt.Feed = None,
    target: opt.Target = None,
    dim: opt.Dim = None,
    shape: opt.Shape = None,
    disable_pass: opt.DisablePass = None,
    max_fold_bytes: opt.MaxFoldBytes = Options.max_fold_bytes,
) -> None:
    """Write a stage as a model file."""
    arguments = opt.compile_arguments(fetch, feed, target, dim, shape, disable_pass, max_fold_bytes)
    compilation = load_path_or_sample(model).compile(**arguments)
    key = -1 if stage is None else stage
    compile_up_to(compilation, key)
    compilation.export(out, key)
    print_json({"file": str(out), "format": to, "stage": compilation.stage(key).name}) if as_json else print(out)
