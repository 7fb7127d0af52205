"""One model compiled with one set of options."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

from onnx import ModelProto

from compiler.backends.base import RunValue
from compiler.backends.registry import Backends
from compiler.compilation.fitting import fit_inputs
from compiler.compilation.history import History, history_of
from compiler.compilation.options import Options
from compiler.compilation.result import RunResult
from compiler.compilation.stage import Stage
from compiler.compilation.stages import Stages
from compiler.compilation.variable_states import VariableStates
from compiler.errors import BadInput, Cancelled, PasslensError, Unsupported
from compiler.export.onnx_model import save_onnx, to_onnx
from compiler.ir.diff import Diff
from compiler.ir.editor import Editor
from compiler.ir.entry import EntryPoint, Format, Source
from compiler.ir.graph import NAMES, TYPES, Graph
from compiler.ir.node import MAIN, Node
from compiler.ir.ops import summarize_ops
from compiler.ir.state import Stored, fed_inputs
from compiler.ir.types import Type
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.lowering.placement import place
from compiler.lowering.plan import Plan
from compiler.passes.bind_dims import open_dims
from compiler.passes.state.analysis import ANALYSIS, Analysis
from compiler.passes.state.hazards import HAZARDS
from compiler.runtime import executor
from compiler.runtime.arrays import read_arrays
from compiler.runtime.state_ports import split_outputs, stored_inputs
from compiler.runtime.store import VariableStore

_MOST_WARNINGS = 5


class Compilation:
    """Passes run when a stage is first asked for. A stage is named by its name or its number, and -1 is the last."""

    def __init__(self, source: Source, options: Options, variables: VariableStore) -> None:
        self.source = options.chosen(source)
        self.options = options
        self.variables = variables
        self.progress = Stages(self.source, options, variables)
        # The latest of each, since both hold weights.
        self._variant: Compilation | None = None
        self._executable: tuple[object, executor.Executable] | None = None

    @property
    def entry(self) -> EntryPoint:
        return self.progress.settings.entry

    @property
    def stage_names(self) -> list[str]:
        return list(self.progress.names)

    @property
    def stages(self) -> list[Stage]:
        """Every stage that can be reached. If a pass fails, the list ends before it, and `failure` says why."""
        while not self.progress.finished:
            self.progress.advance()
        return list(self.progress.done)

    @property
    def failure(self) -> PasslensError | None:
        return self.progress.failure if self.stages else None

    @property
    def inputs(self) -> dict[str, Type]:
        """What a run needs, with any bound dimensions."""
        graph = self.stage("bind_dims").graph
        return {graph.names[value]: graph.type_of(value) for value in fed_inputs(graph)}

    @cached_property
    def variable_states(self) -> VariableStates:
        stage = self.stage("variable_states" if "variable_states" in self.progress.names else "prune")
        return VariableStates(stage.graph, self.progress.settings.stored)

    @property
    def is_current(self) -> bool:
        """Whether the variables are still as the passes took them to be. If not, a run compiles the model again."""
        if not self.variables.declared or len(self.progress.done) == 1:
            return True
        then, now = self.progress.settings.stored, self.variables.snapshot()
        analysis = self.progress.done[-1].graph.table(ANALYSIS).get(MAIN)
        if then is now or analysis is None:
            return then is now or self.progress.finished
        return all(_serves(analysis, name, then.get(name), now.get(name)) for name in analysis.variables)

    def current(self) -> "Compilation":
        """This compilation, or one of the same options that sees the variables as they are now."""
        return self if self.is_current else self.variant()

    def variant(self, **changes: Any) -> "Compilation":
        options = replace(self.options, **changes)
        variant = self._variant  # read once, since another thread may replace it
        if variant is None or variant.options != options or not variant.is_current:
            variant = self._variant = Compilation(self.source, options, self.variables)
        return variant

    def stage(self, stage: int | str = -1) -> Stage:
        return self.progress.get(stage)

    def diff(self, before: int | str, after: int | str) -> Diff:
        return Diff(self.stage(before).graph, self.stage(after).graph)

    def history(self, node: str | Node, stage: int | str = -1, rewrites: int | None = None) -> History:
        """The file's nodes and the rewrites that led to a node of this stage."""
        last = self.stage(stage)
        if isinstance(node, str):
            graph = last.graph if rewrites is None else last.graph_after(rewrites)
            found = next((candidate for candidate in graph.nodes.values() if candidate.name == node), None)
            if found is None:
                raise BadInput(f"The stage {last.name!r} has no node named {node!r}.")
            node = found
        return history_of(node, self.progress.done[: last.index + 1], rewrites)

    def to_onnx(self, stage: int | str = -1, rewrites: int | None = None) -> ModelProto:
        graph = self.stage(stage).graph if rewrites is None else self.stage(stage).graph_after(rewrites)
        if self.source.format is Format.ONNX and self.entry == self.source.entry:
            graph = _with_inputs_of(self.source.graph, graph)
        return to_onnx(graph, {name: self.source.graph.type_of(value) for name, value in self.entry.fetches.items()})

    def export(self, path: str | PathLike[str], stage: int | str = -1, rewrites: int | None = None) -> None:
        """Write a stage, or its state after some of its rewrites, as an ONNX file."""
        save_onnx(self.to_onnx(stage, rewrites), Path(path))

    def run(
        self,
        inputs: Mapping[str, RunValue] | str | PathLike[str] | None = None,
        *,
        stage: int | str = -1,
        rewrites: int | None = None,
        backend: str | Sequence[str] = (),
        backend_options: Mapping[str, str] | None = None,
        seed: int = 0,
        runs: int = 1,
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
        observer: Callable[[executor.Event], None] | None = None,
        cancel: Event | None = None,
        label: str | None = None,
    ) -> RunResult:
        """Run a stage, or its state after some of its `rewrites`, and return the last run's result.

        `inputs` are arrays by name, or an .npz file, and may feed any tensor. Without them, inputs are made up from
        `seed`. `backend` is a name, or several in order of preference. Each run's writes go to `variables`, which
        notes them under `label`, or else under the entry point's description.
        """
        if seed < 0 or runs < 1:
            raise BadInput("The seed cannot be negative, and there must be at least one run.")
        names = backend.split(",") if isinstance(backend, str) else backend
        backends = Backends([name.strip() for name in names], backend_options)
        index = self.progress.index_of(stage)
        given = inputs if inputs is None or isinstance(inputs, Mapping) else read_arrays(Path(inputs))
        seconds = 0.0
        for run in range(runs):
            notes: list[str] = []
            fitted, values = fit_inputs(self, given, seed, notes, cancel)
            # A count of rewrites means nothing with other options.
            if fitted.options != self.options and rewrites is not None and fitted.stage(index).optimizing:
                raise BadInput(
                    "These inputs need their own compilation, so only whole stages can run. " + " ".join(notes)
                )
            executable = fitted._executable_for(index, rewrites, backends, backend_options, cancel)
            plan, graph = executable.plan, executable.plan.graph
            fed = dict(zip(fed_inputs(graph), values.values(), strict=True)) | stored_inputs(
                graph, self.variables.snapshot()
            )
            execution = executor.Execution(executable, [fed[x] for x in graph.main.inputs], seed, run, max_iterations)
            seconds += _finish(execution, observer, cancel)
            outputs, written = split_outputs(graph, execution.outputs)
            if self.variables.declared:
                self.variables.record(label or self.entry.description, written, outputs)
        notes += [f"Warning: {hazard}" for hazard in list(graph.table(HAZARDS).values())[:_MOST_WARNINGS]]
        return RunResult(outputs, values, self.progress.names[index], seconds, [*notes, *_fallbacks(plan)], plan)

    def initialize(
        self,
        steps: Sequence[str],
        inputs: Mapping[str, RunValue] | str | PathLike[str] | None = None,
        **run_arguments: Any,
    ) -> None:
        """Run each node or signature for its effect, in order, with the inputs fed. See `run` for the arguments.

        Call it before asking for a stage, so that the passes see the values that it leaves.
        """
        given = inputs if inputs is None or isinstance(inputs, Mapping) else read_arrays(Path(inputs))
        compiled: dict[str, Compilation] = {}
        for step in [steps] if isinstance(steps, str) else steps:
            if step not in compiled:
                compiled[step] = self._initializer(step)
            keys = compiled[step].entry.feeds
            own = (
                {name: x for name, x in (given or {}).items() if name in keys}
                if step in self.source.signatures
                else given
            )
            compiled[step].run(None if given is None else own, label=repr(step), **run_arguments)

    def _initializer(self, step: str) -> "Compilation":
        options = replace(self.options, fetch=(), targets=(step,), dims={}, max_rewrites=None)
        if step in self.source.signatures:
            options = replace(options, signature=step, targets=(), feed=(), shapes={})
        unbound = Compilation(self.source, options, self.variables)
        known = open_dims(unbound.stage("prune").graph)
        return unbound.variant(dims={name: size for name, size in self.options.dims.items() if name in known})

    def _executable_for(
        self,
        index: int,
        rewrites: int | None,
        backends: Backends,
        options: Mapping[str, str] | None,
        cancel: Event | None,
    ) -> executor.Executable:
        key = (index, rewrites, backends.order, dict(options or {}))
        cached = self._executable
        if cached is not None and cached[0] == key:
            return cached[1]
        stages = self.progress.runnable(index, rewrites, cancel)
        if stages[-1].faults:
            raise BadInput(f"Cannot run {self.source.name}. {stages[-1].faults[0].message}")
        if hazard := next((x for x in stages[-1].graph.table(HAZARDS).values() if x.blocks), None):
            raise BadInput(" ".join([f"Cannot run {self.source.name}. {hazard}", *self.source.warnings[:3]]))
        required = (stage for stage in reversed(stages) if not stage.optimizing)
        declined = {refusal.node: refusal for stage in required for refusal in stage.refusals}
        try:
            plan = Plan.of(stages[-1].graph, place(stages[-1].graph, backends, declined))
        except (BadInput, Unsupported) as error:
            raise type(error)(f"Cannot run {self.source.name}: {error}") from None
        executable = executor.Executable(plan, backends)
        self._executable = (key, executable)
        return executable


def _finish(
    execution: executor.Execution, observer: Callable[[executor.Event], None] | None, cancel: Event | None
) -> None:
    for event in execution:
        if cancel is not None and cancel.is_set():
            raise Cancelled("The run was cancelled.")
        if observer is not None:
            observer(event)


def _finish(
    execution: executor.Execution, observer: Callable[[executor.Event], None] | None, cancel: Event | None
) -> float:
    """Returns the seconds that it took."""
    began = time.perf_counter()
    for event in execution:
        if cancel is not None and cancel.is_set():
            raise Cancelled("The run was cancelled.")
        if observer is not None:
            observer(event)
    return time.perf_counter() - began


def _serves(analysis: Analysis, name: str, then: Stored | None, now: Stored | None) -> bool:
    """A variable that is only read may have been frozen. Of a written one, the passes rely on the type alone."""
    variable = analysis.variables[name]
    if then is now or not analysis.is_written(name):
        return then is now
    if variable.is_table:
        return variable.starts_empty or (then is None) == (now is None)
    return then is not None and now is not None and then.parts[0].type == now.parts[0].type


def _with_inputs_of(file: Graph, graph: Graph) -> Graph:
    """With the inputs that nothing reads put back, so that an export takes the same feeds as the file."""
    editor = Editor(graph)
    for value in set(file.main.inputs) - set(graph.main.inputs):
        editor.put(NAMES, value, file.names[value])
        editor.put(TYPES, value, file.types.get(value))
    editor.set_body(replace(graph.main, inputs=file.main.inputs))
    return editor


def _fallbacks(plan: Plan) -> Iterator[str]:
    moved = defaultdict(list)
    for node, placed in plan.placements.items():
        for refuser, cause in placed.refusals.items():
            moved[placed.backend, refuser, cause].append(plan.graph.nodes[node])
    for (backend, refuser, cause), nodes in moved.items():
        yield f"{summarize_ops(nodes)} went to {backend}, not {refuser}: {cause.rstrip('.')}."
