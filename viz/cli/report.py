"""`passlens report`"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from compiler.compilation.compilation import Compilation
from compiler.compilation.result import RunResult
from compiler.diagnose.compare import compare
from compiler.diagnose.reports import Report
from compiler.diagnose.verify import verify as verify_stages
from compiler.errors import PasslensError, Unsupported
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.nans.findings import NanReport
from viz.cli import options as opt
from viz.cli.checking import CHECKING, Atol, MaxIterations, Rtol, progress_line, trial_arguments
from viz.cli.compiling import Compiling, option, with_compiling_options
from viz.cli.terminal import compile_up_to, say
from viz.report.findings import Finding
from viz.report.report import REPORT_BOXES
from viz.report.report import report as make_report


@with_compiling_options
def report(
    compiling: Compiling,
    out: Annotated[Path, Option(metavar="FILE.html", help="The file to write.", show_default=False)],
    weights: Annotated[bool, Option("--weights", help="Put the values of the weights in too.")] = False,
    max_boxes: Annotated[int, Option(min=1, metavar="N", help="Of each drawing.")] = REPORT_BOXES,
    run: Annotated[
        bool, Option("--run", help="Run it. --inputs and --expect imply that.", rich_help_panel=CHECKING)
    ] = False,
    expect: opt.Expect = None,
    verify: Annotated[bool, Option("--verify", help="Check the passes.", rich_help_panel=CHECKING)] = False,
    against: Annotated[str | None, option("--against", "BACKEND", "Compare --backend with this.", CHECKING)] = None,
    nan: Annotated[bool, Option("--nan", help="Search for the first NaN.", rich_help_panel=CHECKING)] = False,
    rtol: Rtol = None,
    atol: Atol = None,
    max_iterations: MaxIterations = DEFAULT_MAX_ITERATIONS,
) -> None:
    """Write one HTML file to share, with the stages and any findings. Exits with 1 if a check finds a fault."""
    compilation = compiling.compile(compiling.load(or_pipeline=True))
    compile_up_to(compilation)
    trial = trial_arguments(compiling, rtol, atol, max_iterations)
    running = {name: trial[name] for name in ("inputs", "seed", "max_iterations")}
    findings: list[Finding] = []
    with progress_line() as progress:
        # The run comes last, since it alone changes the variables.
        asked: list[tuple[object, Callable[[], Finding]]] = [
            (verify, lambda: verify_stages(compilation, node_gaps=False, progress=progress, **trial)),
            (against, lambda: compare(compilation, against=against or "", progress=progress, **trial)),
            (nan, lambda: compilation.find_nan(backend=compiling.backend or "numpy", **running)),
            (run or expect or compiling.inputs, lambda: compilation.run(**running)),
        ]
        findings += (_attempt(work) for is_wanted, work in asked if is_wanted)
        if expect and isinstance(findings[-1], RunResult):
            findings.append(findings[-1].compare(expect, rtol=rtol, atol=atol))
        make_report(compilation, findings, weights=weights, max_boxes=max_boxes, progress=progress).save(out)
    print(out)
    raise Exit(min(filter(None, _statuses(compilation, findings)), default=0))


def _attempt(work: Callable[[], Finding]) -> Finding:
    """What we cannot do is worth reporting too."""
    try:
        return work()
    except Unsupported as error:
        return error


def _statuses(compilation: Compilation, findings: list[Finding]) -> Iterator[int]:
    for finding in (compilation.failure, *findings):
        match finding:
            case PasslensError():
                say(str(finding))
                yield finding.exit_status
            case Report():
                yield finding.verdict.exit_status
            case NanReport():
                yield finding.first is not None
            case list():
                yield not all(comparison.matches for comparison in finding)
