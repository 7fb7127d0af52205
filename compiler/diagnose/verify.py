"""Checks every stage against the untouched model, and names the pass, the rewrite and the nodes that are to blame."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from threading import Event

from compiler.compilation.compilation import Compilation, Inputs
from compiler.diagnose.bench import NEUTRAL, Bench, Run, Side, Trial
from compiler.diagnose.blame import in_the_file
from compiler.diagnose.gaps import Gap, Tolerance, gap_between, worst_gap
from compiler.diagnose.reports import Lead, Verdict
from compiler.diagnose.required import check_required
from compiler.diagnose.signs import with_both_signs
from compiler.diagnose.sweep import Sweep
from compiler.diagnose.switching import Switching
from compiler.diagnose.verify_report import Culprit, VerifyReport
from compiler.errors import BadInput, Unsupported
from compiler.ir.entry import Format
from compiler.ir.node import ABSENT
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.model import Model

_BOTH_MODELS = '''import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort


def run(path, inputs):
    """The model as the pass left it, with ONNX Runtime's own optimizer off."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(path.removesuffix(".onnx") + ".after.onnx", options).run(None, inputs)
'''


def verify(
    model: Model | Compilation,
    inputs: Inputs = None,
    *,
    optimizer: str | None = None,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
    node_gaps: bool = True,
    progress: Callable[[str], None] | None = None,
    cancel: Event | None = None,
) -> VerifyReport:
    """Which pass changes the outputs: one of ours, of a plugin, or of an `optimizer`. No variable changes.

    Without `node_gaps`, the report lacks each node's error, which takes another run that keeps every tensor.
    """
    if not isinstance(model, Model | Compilation):
        raise BadInput(f"verify needs a model or a compilation, not a {type(model).__name__}. Use passlens.load.")
    compilation = model.compile(optimizer=optimizer) if isinstance(model, Model) else model
    if optimizer is not None:
        compilation = compilation.variant(optimizer=optimizer)
    if compilation.optimizer is not None:
        compilation.optimizer.warm_up()
    trial = Trial(inputs, seed, Tolerance(rtol, atol), max_iterations, progress, cancel)
    first = _Verification(compilation, trial)
    report = first.report(node_gaps)
    if inputs is not None or report.culprit:
        return report
    return first.with_negative_inputs(node_gaps) or report


class _Verification:
    def __init__(self, compilation: Compilation, trial: Trial) -> None:
        bench = self._bench = Bench(compilation, trial)
        self._compilation, self._tolerance = bench.compilation, trial.tolerance
        bench.say("running the untouched model")
        self._baseline, self._control = bench.run(NEUTRAL), bench.run(self._compilation.options.lowering)
        self._drift = worst_gap(self._control.outputs, self._baseline.outputs, trial.tolerance)
        # What the backend does to the untouched model is no pass's fault.
        self._reference = (self._baseline if self._drift.within else self._control).outputs
        self.sweep = Sweep(bench, self._reference, self._control)

    def report(self, node_gaps: bool) -> VerifyReport:
        bench, sweep, options = self._bench, self.sweep.run(), self._compilation.options
        culprit, cure, later = sweep.culprit, None, list[Culprit]()
        lead = self._lead(culprit) if culprit else None
        if culprit and culprit.passes:
            switching = Switching(bench, self._reference, self._control)
            culprit = switching.with_accomplices(culprit)
            cure, later = switching.cure(culprit)
            culprit = replace(culprit, passes=[*dict.fromkeys(x for one in (culprit, *later) for x in one.passes)])
        elif not culprit and options.optimizer is None:
            culprit = check_required(bench, [self._baseline, self._control])
        stages, unchecked = sweep.errors(self._baseline.outputs), self._unchecked()
        if culprit:
            verdict = Verdict.FAULT
        elif unchecked or sweep.doubts:
            verdict = Verdict.INCONCLUSIVE
        else:
            verdict = Verdict.CLEAN if all(x.gap and x.gap.within for x in stages) else Verdict.ROUNDING
        return VerifyReport(
            verdict=verdict,
            unchecked=unchecked,
            notes=[*bench.notes, *self._notes_on_drift()],
            inputs=bench.inputs,
            node_gaps=self._node_gaps(culprit.stage if culprit else stages[-1].index) if node_gaps else {},
            lead=lead,
            compilation=self._compilation,
            stages=stages,
            culprit=culprit,
            later=later,
            cure=cure,
            doubts={self._compilation.stage_names[index]: why for index, why in sweep.doubts.items()},
        )

    def with_negative_inputs(self, node_gaps: bool) -> VerifyReport | None:
        """Made-up floats are all positive, which hides many a fault. None if other signs show none, or do not suit."""
        if (inputs := with_both_signs(self._bench, self._baseline.outputs)) is None:
            return None
        try:
            again = _Verification(self._compilation, replace(self._bench.trial, inputs=inputs))
        except (BadInput, Unsupported):
            return None
        if not again.sweep.run(to_the_end=False).culprit:
            return None
        report, note = again.report(node_gaps), "The fault shows only once some of those are made negative."
        return replace(report, notes=[*dict.fromkeys([*self._bench.notes, note, *report.notes])])

    def _notes_on_drift(self) -> list[str]:
        if self._drift.within:
            return []
        backend = self._compilation.progress.backends.order[0]
        return [
            f"Before any pass, {self._drift.name!r} is off by {self._drift.max_error:.2g} on {backend}, so the stages "
            f"were judged against the untouched model on {backend}. `passlens compare` tells whether that is rounding."
        ]

    def _unchecked(self) -> dict[str, str]:
        """The neutral backend says what a node means. Any other runtime cannot vouch for itself."""
        file, unchecked = self._compilation.source.graph, dict[str, str]()
        runs = (x for x in self.sweep.results.values() if isinstance(x, Run))
        tested = {(origin, backend) for run in runs for node, backend in run.placed for origin in node.origins}
        for node, backend in self._baseline.placed:
            if backend not in NEUTRAL.backend and any((origin, backend) in tested for origin in node.origins):
                unchecked |= dict.fromkeys(in_the_file([node], file), f"numpy lacks it, so {backend} ran both sides")
        stages = self._compilation.progress
        for index in self.sweep.doubts:
            changed = stages.done[index].rewrites if index < len(stages.done) else ()
            nodes = [x for rewrite in changed for x in rewrite.removed] or file.nodes.values()
            unchecked |= dict.fromkeys(in_the_file(nodes, file), f"the stage {stages.names[index]!r} is in doubt")
        return unchecked

    def _node_gaps(self, index: int) -> Mapping[str, Gap]:
        stages, file = self._compilation.progress, self._compilation.source.graph
        neutral = self._bench.settled(NEUTRAL)
        index = min(index, stages.last_before_lowering, len(stages.done) - 1)
        if index not in stages.foreign and index <= neutral.stage:
            return {}
        side = Side(self._bench, stages.done[index].graph, index, self._compilation.options.lowering)
        try:
            truth, got = neutral.everything.values, side.everything.values
        except (BadInput, Unsupported):
            return {}
        # Only the file's own ids mean the same in two compilations.
        shared = got.keys() & truth.keys() & (file.names.keys() if index in stages.foreign else got.keys())
        gaps: dict[str, Gap] = {}
        for node in side.graph.order():
            if found := [x for x in node.outputs if x != ABSENT and x in shared]:
                gap = gap_between(side.graph.names[found[0]], got[found[0]], truth[found[0]], self._tolerance)
                gaps |= dict.fromkeys(in_the_file([node], file), gap)
        return gaps

    def _lead(self, culprit: Culprit) -> Lead:
        options, tool = self._compilation.options, self._compilation.optimizer
        kept = {name: getattr(options, name) for name in ("optimizer", "plugins", "disable", "max_fold_bytes")}

        def compiled(model: Model) -> Compilation:
            return model.compile().variant(lowering=replace(options.lowering, pins=NEUTRAL.pins), **kept)

        def recurs(model: Model, trial: Trial) -> bool:
            found = _Verification(compiled(model), trial).sweep.run(to_the_end=False).culprit
            return found is not None and found.is_like(culprit)

        def showing(model: Model) -> tuple[str, Mapping[str, bytes]]:
            if tool is not None:
                return tool.script(options.disable), {}
            after = compiled(model).to_onnx(culprit.passes[-1])
            return _BOTH_MODELS, {".after.onnx": after.SerializeToString()}

        is_onnx = self._compilation.source.format is Format.ONNX
        file = Side(self._bench, self._compilation.source.graph, 0, NEUTRAL)
        reference = file if is_onnx else self._bench.settled(NEUTRAL)
        return Lead(reference=reference, nodes=culprit.nodes, symptom=culprit.symptom, recurs=recurs, showing=showing)
