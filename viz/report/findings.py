"""What a run or a search found, as a section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from compiler.compilation.result import RunResult
from compiler.diagnose.compare_report import CompareReport
from compiler.diagnose.reports import Verdict
from compiler.diagnose.verify_report import VerifyReport
from compiler.errors import BadInput, PasslensError, counted
from compiler.nans.findings import NanReport
from compiler.runtime.arrays import flattened
from compiler.runtime.expect import Comparison
from compiler.runtime.statistics import statistics_of
from viz.drawing.wording import number_text
from viz.report.withholding import without_values

Finding: TypeAlias = RunResult | Sequence[Comparison] | VerifyReport | CompareReport | NanReport | PasslensError
_MOST_ROWS = 200
_TONES = {Verdict.FAULT: "bad", Verdict.INCONCLUSIVE: "warning"}


@dataclass(frozen=True)
class Section:
    title: str
    summary: str
    # "good", "warning" or "bad".
    tone: str = "good"
    lines: Sequence[str] = ()
    # Its first row has the headings.
    table: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()
    # The stage that it blames.
    stage: str = ""


def section_of(finding: Finding, weights: bool) -> Section:
    match finding:
        case RunResult():
            return _run(finding)
        case VerifyReport():
            return _verification(finding, weights)
        case CompareReport():
            tone = _TONES.get(finding.verdict, "good")
            return Section("Compare", finding.summary, tone, finding.lines(), notes=finding.notes)
        case NanReport():
            return _first_nan(finding, weights)
        case PasslensError():
            summary, *lines = (str(finding) if weights else without_values(str(finding))).splitlines() or [""]
            return Section("Not done", summary, "warning", lines)
        case [*comparisons] if all(isinstance(each, Comparison) for each in comparisons):
            return _expected(comparisons)
    raise BadInput(f"A report cannot show a {type(finding).__name__}. Give it the results of runs and searches.")


def _run(result: RunResult) -> Section:
    placed = ", ".join(f"{counted(count, 'node')} on {name}" for name, count in result.nodes_by_backend.items())
    summaries = {name: statistics_of(array) for name, array in flattened(result.outputs).items()}
    rows = [
        [name, x.type, *map(number_text, (x.min, x.max, x.mean, x.nans, x.infinities))] for name, x in summaries.items()
    ]
    is_finite = not any(x.nans or x.infinities for x in summaries.values())
    summary = f"The stage {result.stage!r} ran in {result.seconds:.3f} s: {placed or 'no node computes'}."
    summary += "" if is_finite else " An output has NaNs or infinities."
    table: list[Sequence[object]] = [["Output", "Type", "Min", "Max", "Mean", "NaN", "Inf"], *rows[:_MOST_ROWS]]
    notes = [*result.notes, *[f"Only {_MOST_ROWS} of {len(rows):,} outputs are listed."] * (len(rows) > _MOST_ROWS)]
    return Section("Run", summary, "good" if is_finite else "warning", table=table, notes=notes)


def _expected(comparisons: Sequence[Comparison]) -> Section:
    wrong = sum(not each.matches for each in comparisons)
    ordered = sorted(comparisons, key=lambda each: each.matches)[:_MOST_ROWS]
    table = [["Output", "Largest error", "Verdict"], *([x.name, number_text(x.max_error), x.detail] for x in ordered)]
    summary = f"{len(comparisons) - wrong:,} of {counted(len(comparisons), 'output')} match."
    return Section("Expected outputs", summary, "bad" if wrong else "good", table=table)


def _verification(report: VerifyReport, weights: bool) -> Section:
    lines, culprit, stages = report.lines(), report.culprit, report.compilation.progress.done
    if culprit and culprit.rewrite and not weights:
        reason = stages[culprit.stage].rewrites[culprit.rewrite - 1].reason
        lines = [line.replace(reason, without_values(reason)) for line in lines]
    blamed = stages[culprit.stage].name if culprit and culprit.stage < len(stages) else ""
    return Section(
        "Verify", report.summary, _TONES.get(report.verdict, "good"), lines, notes=report.notes, stage=blamed
    )


def _first_nan(report: NanReport, weights: bool) -> Section:
    if report.first and not weights:  # an operand may be a weight
        report = replace(report, first=replace(report.first, elements=(), inputs={}))
    summary, *lines = report.lines()
    return Section("First NaN", summary, "bad" if report.first else "good", lines, notes=report.notes)
