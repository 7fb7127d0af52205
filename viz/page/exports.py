"""The files that the page's Export menu gives."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from compiler.compilation.result import RunResult
from compiler.errors import BadInput, PasslensError
from compiler.ir.node import MAIN
from compiler.ir.parts import body_title
from compiler.ir.printer import to_text
from compiler.runtime.arrays import write_arrays
from viz.drawing.drawing import Drawing
from viz.drawing.scopes import body_in
from viz.drawing.wording import file_stem
from viz.page.graphdef_files import GRAPHDEF_FORMATS, write_graphdef
from viz.page.sight import Sight
from viz.page.tensors.files import write_tensor
from viz.report.findings import Finding
from viz.report.report import report


def export(sight: Sight, part: str, format_: str, scratch: Path) -> tuple[Path, str]:
    """Write one export into the folder `scratch`. Returns its path, and what the user should know about it."""
    if format_ in GRAPHDEF_FORMATS:
        return write_graphdef(sight, part, format_, scratch)
    if format_ == "npy":
        return write_tensor(sight, part, scratch)
    if format_ == "zip":
        return _reduced(sight, scratch), ""
    if format_ == "html":
        path = scratch / f"{file_stem(PurePath(sight.source.name).stem)}-report.html"
        report(sight.compilation, _findings(sight), weights=part == "weights").save(path)
        return path, ""
    stage = f"{sight.stage.index:02}-{sight.stage.name}" + (f"-step{sight.rewrite}" if sight.rewrite else "")
    stem = f"{file_stem(PurePath(sight.source.name).stem)}-{stage}"
    graph = sight.moment.after
    if format_ == "onnx":
        return _onnx(sight, scratch / f"{stem}.onnx"), ""
    note = ""
    if format_ == "json":
        data, stem = _json(sight, part).encode(), f"{stem}.{part}" if part == "trace" else file_stem(part)
    elif format_ == "npz":
        data, stem = _arrays(sight, part), f"{file_stem(PurePath(sight.source.name).stem)}-{file_stem(part)}"
    elif format_ == "txt":
        data = to_text(graph).encode()
    else:
        drawing, suffix = _drawing(sight, part)
        data, note = drawing.rendered(format_)
        stem, note = stem + suffix, "" if part == "screen" else note
    path = scratch / f"{stem}.{format_}"
    path.write_bytes(data)
    return path, note


def _findings(sight: Sight) -> list[Finding]:
    """Of the tab's latest check, search and run."""
    running, search = sight.running, sight.nan_search
    tasks = [task for task in (sight.checking, search, running) if task]
    if not all(task.done.is_set() for task in tasks):
        raise BadInput("A run or a search is still under way. Wait for it, or stop it.")
    found: list[Any] = [sight.report, search and search.report, sight.result, running and running.comparisons]
    return [*filter(None, found), *(PasslensError(x.error) for x in tasks if x.error and not x.was_cancelled)]


def _drawing(sight: Sight, part: str) -> tuple[Drawing, str]:
    if part == "subgraph" or (part == "screen" and sight.dumped):
        subgraph = sight.dumped if part == "screen" and sight.dumped else sight.chosen_subgraph
        return sight.dump_of(subgraph), f".subgraph{subgraph.index}"
    if part == "screen":
        return Drawing.of(sight.scene, is_hasty=sight.folding.coarseness > 0), ".view"
    graph, body = sight.moment.after, MAIN if part == "stage" else body_in(part) or sight.body
    if body not in graph.bodies:
        raise BadInput("This stage does not have that nested graph.")
    subject, suffix = replace(sight.whole, body=body), f".{file_stem(body_title(graph, body))}" * (part != "stage")
    if part == "selection":
        scope = sight.scope(sight.view.select[0]) if len(sight.view.select) == 1 else None
        if scope is not None and scope.body is not None:
            return _drawing(sight, scope.key)
        if not (nodes := sight.nodes_of(sight.view.select)):
            raise BadInput("Select a scope or some nodes first. Shift-click adds to the selection.")
        subject = replace(subject, body=nodes[0].parent, only={node.id for node in nodes})
        suffix = f".{file_stem(scope.path)}" if scope else ".selection"
    return Drawing.unfolded(subject, colouring=sight.colouring, run=sight.last_run.marks), suffix


def _onnx(sight: Sight, path: Path) -> Path:
    sight.compilation.export(path, sight.stage.index, sight.rewrite or None)
    written = list(path.parent.iterdir())
    if len(written) == 1:
        return path
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:  # a model of over 2 GiB is two files
        for file in written:
            archive.write(file, file.name)
    return path.with_suffix(".zip")


def _reduced(sight: Sight, scratch: Path) -> Path:
    if sight.reducing is None or (reduced := sight.reducing.reduced) is None:
        raise BadInput("There is no reduced model to save. Find a fault, and press Reduce.")
    path = scratch / f"{file_stem(PurePath(sight.source.name).stem)}-reduced.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in reduced.files().items():
            archive.writestr(name, content)
    return path


def _json(sight: Sight, part: str) -> str:
    lowering = sight.view.lowering
    if part == "trace":
        return json.dumps(_result(sight).trace.to_chrome())
    if part == "pins":
        return lowering.pins.to_json()
    if part != "exec_time" or lowering.times is None:
        raise BadInput("There is no such file to save.")
    return lowering.times.to_json()


def _result(sight: Sight) -> RunResult:
    if sight.result is None:
        raise BadInput("There is no run to save. Run the model first.")
    return sight.result


def _arrays(sight: Sight, part: str) -> bytes:
    result, stream = _result(sight), io.BytesIO()
    write_arrays(result.inputs if part == "inputs" else result.outputs, stream)
    return stream.getvalue()
