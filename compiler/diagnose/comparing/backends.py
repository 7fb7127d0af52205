"""Checks a backend against the reference: the whole model, each node alone, and then nodes together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from compiler.backends.scripts import run_script
from compiler.compilation.compilation import Compilation
from compiler.compilation.options import Options
from compiler.compilation.running import blaming_inputs
from compiler.diagnose.bench import Bench, Trial
from compiler.diagnose.compare_report import CompareReport, Finding, TensorError
from compiler.diagnose.comparing import culprits
from compiler.diagnose.comparing.alone import Alone, Suspect
from compiler.diagnose.comparing.contest import Contest, options_of, precision_of
from compiler.diagnose.comparing.culprits import Guilty
from compiler.diagnose.comparing.cures import find_cure
from compiler.diagnose.comparing.dependence import Dependence
from compiler.diagnose.comparing.groups import DynamicSide, Prober
from compiler.diagnose.comparing.layers import node_gaps, ranked_layers, ranked_scopes, weight_size
from compiler.diagnose.comparing.naming import names_in, origin_of
from compiler.diagnose.comparing.recording import MOST_VISITS, Recording
from compiler.diagnose.gaps import Gap, gap_between
from compiler.diagnose.reports import Lead, Symptom, Verdict
from compiler.errors import counted, listing
from compiler.ir.lowered import PLACEMENTS, RUNTIME, Placement
from compiler.ir.node import NodeId
from compiler.ir.ops import ASSERT
from compiler.lowering.choose_backends import choose_backends
from compiler.model import Model


class BackendComparison:
    def __init__(self, compilation: Compilation, contest: Contest, trial: Trial) -> None:
        bench = self._bench = Bench(compilation, trial)
        self._contest, self._file = contest, bench.compilation.source.graph
        self._stages = bench.stages_for(contest.tested)
        bench.say(f"running the model on {contest.against}")
        reference = bench.settled(contest.reference)
        with blaming_inputs(made_up=trial.inputs is None and bool(bench.inputs)):
            self._recording = Recording(reference)
        graph = self._graph = self._recording.with_ranks()
        self._reference = replace(reference, graph=graph)
        self._dependence = Dependence.of(graph)
        tested = DynamicSide(bench, graph, reference.stage, contest.tested)
        self._prober = Prober(tested, self._reference, self._recording.main.values, self._dependence.of_weights)
        self._nodes = culprits.repeatable(graph, [x for x in graph.order() if x.id in self._recording.ran_on])
        self._notes = [*bench.notes, *self._remarks()]
        self._unchecked: dict[NodeId, str] = {}
        self._checkable = self._placements()
        bench.say(f"running the model on {contest.title}")
        self.whole = self._prober.probe(self._nodes)
        self._alone = Alone(tested, self._reference, self._dependence).check(self._recording, self._checkable)
        bench.say(f"running the model on {contest.title}, with every tensor as an output")
        self._exposed = self.whole if self.whole.failure else self._prober.probe(self._nodes, everything=True)

    def _placements(self) -> dict[NodeId, Placement]:
        """Of the nodes that the two sides compute independently. The others are noted as unchecked."""
        stages, contest, ran_on = self._stages, self._contest, self._recording.ran_on
        choice = next(step for step in stages.passes if step.name == choose_backends.name)
        placed = choice.run(self._graph, stages.settings, None, self._bench.trial.cancel).graph.table(PLACEMENTS)
        checkable = {}
        for node, placement in placed.items():
            if node in ran_on and placement.backend != RUNTIME and self._graph.nodes[node].op != ASSERT:
                if cause := contest.why_unchecked(placement, ran_on[node], stages.backends):
                    self._unchecked[node] = cause
                else:
                    checkable[node] = placement
        if lent := [node for node in checkable if ran_on[node] != contest.against]:
            names, others = names_in(self._file, map(self._graph.nodes.__getitem__, lent)), {ran_on[x] for x in lent}
            lack = f"{contest.against} does not take {counted(len(names), 'node')}"
            self._notes.append(f"{lack}, so {' or '.join(sorted(others))} is the reference of {listing(names, 3)}.")
        if idle := [self._graph.nodes[node] for node in placed if node not in ran_on]:
            names = names_in(self._file, idle)
            self._notes.append(f"With these inputs, {counted(len(names), 'node')} did not run: {listing(names, 3)}.")
        return checkable

    def _remarks(self) -> Iterator[str]:
        contest = self._contest
        for name in contest.chosen:
            runtime, options = contest.runtime_of(name), options_of(contest.asked, name)
            if runtime == "openvino" and "precision" not in options:
                if (found := precision_of(self._stages.backends, name)) != "f32":
                    which = f", which is {found} on this machine" if found else ""
                    yield f"{name} is tested at its own default precision{which}. `passlens run` asks it for f32."
            elif runtime == "openvino" and (asked := options["precision"]) != "auto":
                if (found := precision_of(self._stages.backends, name)) not in (asked, None):
                    yield f"This machine has no {asked} for {name}, which computed in {found}. So {asked} is untested."
            elif runtime in ("onnxruntime", "tensorflow") and "optimization" not in options:
                option = f"--backend-option {name}.optimization=all"
                yield f"{name} is tested with its optimizer off. To test it as it runs by default, add {option}"
        if self._recording.is_cut_short:
            yield f"Nodes inside loops were checked one by one only in their first iterations, at most {MOST_VISITS:,}."

    @cached_property
    def _suspects(self) -> list[Suspect]:
        found = self._alone.suspects.values()
        shown = [x for x in found if culprits.shows_in_the_model(x, self.whole, self._exposed)]
        for suspect in found:
            if suspect.outcome.failure and not self.whole.failure:
                self._unchecked[suspect.node.id] = f"it runs only with its neighbours. Alone, {suspect.outcome.problem}"
        excused = {x.node.id: x.node for x in culprits.harmless(self._prober, self._nodes, shown, self.whole)}
        if excused:
            names = listing(names_in(self._file, excused.values()), 3)
            self._notes.append(f"Some arithmetic on sizes and weights differs, to no effect on the outputs: {names}.")
        return [suspect for suspect in shown if suspect.node.id not in excused]

    def guilty(self) -> Guilty | None:
        if self._suspects:
            return culprits.guilty_alone(self._prober, self._suspects[0])
        if self.whole.symptom is None:
            return None
        try:
            return culprits.guilty_together(self._prober, self._nodes, self.whole, self._recording)
        except culprits.NotNarrowed:
            makers = (node for node in self._nodes if not self.whole.wrong.keys().isdisjoint(node.outputs))
            cause = "its result is off by more than rounding explains, but no part of the model could be blamed"
            self._unchecked |= {node.id: cause for node in makers}
            return None

    def report(self) -> CompareReport:
        guilty, contest, tensors = self.guilty(), self._contest, self._tensors()
        others = [suspect.node for suspect in self._suspects[1:]]
        verdict = Verdict.ROUNDING if self.whole.symptom else Verdict.CLEAN
        cure = lead = None
        if guilty:
            placed = (self._checkable[x.id].backend for x in guilty.nodes if x.id in self._checkable)
            backend = next(placed, contest.chosen[0])
            cure = find_cure(contest, backend, guilty, others, self._prober, self._nodes)
            lead = self._lead(guilty, backend)
            self._notes += [] if guilty.is_least else ["The search was cut short, so fewer nodes may be enough."]
        return CompareReport(
            verdict=Verdict.FAULT if guilty else Verdict.INCONCLUSIVE if self._unchecked else verdict,
            unchecked={origin_of(self._graph.nodes[x], self._file).name: why for x, why in self._unchecked.items()},
            notes=self._notes,
            inputs=self._bench.inputs,
            node_gaps=node_gaps(tensors),
            lead=lead,
            tested=contest.title,
            reference=contest.against,
            outputs=self._outputs(),
            tensors=tensors,
            scopes=ranked_scopes(tensors),
            layers=ranked_layers(tensors),
            first=self._finding(guilty) if guilty else None,
            others=names_in(self._file, others),
            cure=cure,
        )

    def _outputs(self) -> list[Gap]:
        values, tolerance = self._recording.main.values, self._bench.trial.tolerance
        return [
            replace(gap, name=name)
            if (gap := self.whole.gaps.get(x))
            else gap_between(name, values[x], values[x], tolerance)
            for name, x in ({} if self.whole.failure else self._reference.outputs).items()
        ]

    def _tensors(self) -> list[TensorError]:
        wrong = {value for suspect in self._suspects for value in suspect.outcome.wrong}
        gaps, weights = {**self._exposed.gaps, **self.whole.gaps}, Dependence.of(self._graph, True).of_weights
        settled = self._dependence.settled(self._prober.values)
        return [
            TensorError(
                name=gaps[value].name,
                node=origin.name,
                op=origin.op_type,
                scope=origin.scope,
                gap=gaps[value],
                own=self._alone.gaps.get(value),
                is_wrong=value in wrong,
                layer=origin.name if weight_size(self._graph, node, weights, self._prober.values) else None,
            )
            for node in self._nodes
            for origin in [origin_of(node, self._file)]
            for value in node.outputs
            if value in gaps and (value in wrong or value not in settled)
        ]

    def _finding(self, guilty: Guilty) -> Finding:
        origins = {origin.name: origin for origin in (origin_of(node, self._file) for node in guilty.nodes)}
        outcome = guilty.outcome
        return Finding(
            symptom=outcome.symptom or Symptom.WRONG,
            node=origin_of(guilty.nodes[-1], self._file).name,
            nodes=list(origins),
            ops=[origin.op_type for origin in origins.values()],
            gap=outcome.worst,
            problem=outcome.problem,
            iteration=guilty.iteration,
        )

    def _lead(self, guilty: Guilty, backend: str) -> Lead | None:
        script = run_script(self._contest.real_name(backend), options_of(self._contest.tested, backend))
        if script is None:
            return None
        names, symptom = [node.name for node in guilty.nodes], guilty.outcome.symptom or Symptom.WRONG
        options = Options(plugins=self._bench.compilation.options.plugins)
        recurs = partial(_recurs, options, self._contest, names, symptom)
        return Lead(
            reference=self._reference, nodes=names, symptom=symptom, recurs=recurs, showing=lambda _: (script, {})
        )


def _recurs(
    options: Options, contest: Contest, names: Sequence[str], symptom: Symptom, model: Model, trial: Trial
) -> bool:
    """The outputs must show it, since a script sees nothing else."""
    again = BackendComparison(Compilation(model.source, options, model.variables), contest, trial)
    guilty = again.guilty() if again.whole.symptom is symptom else None
    return guilty is not None and any(node.name in names for node in guilty.nodes)
