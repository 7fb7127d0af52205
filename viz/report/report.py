"""Puts the report together."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from compiler.compilation.compilation import Compilation
from compiler.compilation.stage import Stage
from compiler.errors import BadInput, Unsupported
from compiler.files import write_file
from compiler.ir.graph import Graph
from compiler.ir.lowered import WARNINGS
from compiler.ir.names import unique_value_names
from compiler.limits import MAX_REPORTED_WEIGHT_BYTES
from compiler.model import Model
from compiler.passes.state.hazards import HAZARDS
from compiler.runtime.arrays import write_arrays
from viz.drawing.wording import printable, type_text
from viz.report.findings import Finding, section_of
from viz.report.stages import chapter_of
from viz.report.withholding import Withholder, without_values

REPORT_BOXES = 120
_MOST_LISTED = 50


@dataclass(frozen=True)
class HtmlReport:
    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        write_file(Path(path), self.html.encode())


def report(
    model: Model | Compilation,
    findings: Iterable[Finding] = (),
    *,
    weights: bool = False,
    max_boxes: int = REPORT_BOXES,
    progress: Callable[[str], None] = lambda _: None,
) -> HtmlReport:
    """One page that works offline, with each stage's drawing and diff, the hazards, and these findings.

    A finding is what `run`, `RunResult.compare`, `verify`, `compare` or `find_nan` gave, or the error that one raised.
    The values of weights are left out, unless `weights` asks for them.
    """
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # only a report needs it

    compilation = model.compile() if isinstance(model, Model) else model
    if not isinstance(compilation, Compilation):
        raise BadInput(f"A report is of a model or a compilation, not of a {type(model).__name__}. See passlens.load.")
    sections, stages = [section_of(finding, weights) for finding in findings], compilation.stages
    arrays = _weights_file(stages) if weights else ""
    told, withholder, chapters = str if weights else without_values, Withholder(), []
    for stage in stages:
        progress(stage.name)
        chapters.append(chapter_of(stage if weights else withholder.stage(stage), told, max_boxes))
    source, entry, problems = compilation.source, compilation.entry, _problems(compilation, stages)
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    pages.filters["grouped"] = "{:,}".format
    ports = {"Inputs": entry.feeds, "Outputs": entry.fetches}
    html = pages.get_template("report.html").render(
        source=source,
        entry=entry,
        settings=_settings(compilation),
        ports={
            kind: {name: type_text(source.graph.type_of(x)) for name, x in named.items()}
            for kind, named in ports.items()
        },
        problems=[(kind, told(text)) for kind, text in problems],
        most=_MOST_LISTED,
        sections=sections,
        chapters=chapters,
        arrays=arrays,
        version=version("passlens"),
    )
    return HtmlReport(printable(html))


def _settings(compilation: Compilation) -> dict[str, str]:
    options = compilation.options
    settings = {
        "Optimizer": options.optimizer or "passlens",
        "Backends": ", ".join(options.lowering.backend),
        "Dimensions": ", ".join(f"{name}={size}" for name, size in {**options.dims, **options.shapes}.items()),
        "Switched off": ", ".join(options.disable),
        "Plugins": ", ".join(plugin.name for plugin in options.plugins),
    }
    return {name: text for name, text in settings.items() if text}


def _problems(compilation: Compilation, stages: list[Stage]) -> list[tuple[str, str]]:
    """Each with its kind, and once, though many stages may have it."""
    found = [("file", warning) for warning in compilation.source.warnings]
    if compilation.failure:
        found.append((f"{compilation.stage_names[len(stages)]} failed", str(compilation.failure)))
    for stage in stages:
        found += ((fault.kind, fault.message) for fault in stage.faults)
        found += ((hazard.kind, str(hazard)) for hazard in stage.graph.table(HAZARDS).values())
        found += (("warning", warning) for warning in stage.graph.table(WARNINGS))
    return list(dict.fromkeys(found))


def _weights_file(stages: list[Stage]) -> str:
    """An .npz in base 64. The variables of a TensorFlow model are weights once they are frozen."""
    graph: Graph = next((stage for stage in stages if stage.name == "freeze"), stages[0]).graph
    tensors = {
        name: x for value, name in unique_value_names(graph).items() if (x := graph.constant(value)) and not x.missing
    }
    if (size := sum(tensor.nbytes for tensor in tensors.values())) > MAX_REPORTED_WEIGHT_BYTES:
        limit = f"over the limit of {MAX_REPORTED_WEIGHT_BYTES >> 20} MiB for a report"
        raise Unsupported(f"The weights take {size >> 20:,} MiB, which is {limit}. Send the model beside it.")
    stream = io.BytesIO()
    write_arrays({name: tensor.array for name, tensor in tensors.items()}, stream)
    return base64.b64encode(stream.getvalue()).decode()
