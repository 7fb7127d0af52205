"""One model compiled with one set of options."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

from onnx import ModelProto

from compiler.backends.base import RunValue
from compiler.backends.registry import Backends
from compiler.compilation.history import History, history_of
from compiler.compilation.options import Options
from compiler.compilation.result import RunResult
from compiler.compilation.stage import Stage
from compiler.compilation.stages import Stages
from compiler.errors import BadInput, Cancelled, MissingWeights, PasslensError, Unsupported, listing
from compiler.export.onnx_model import save_onnx, to_onnx
from compiler.ir.diff import Diff
from compiler.ir.editor import Editor
from compiler.ir.entry import EntryPoint, Format, Source
from compiler.ir.graph import NAMES, TYPES, Graph
from compiler.ir.node import Node
from compiler.ir.ops import summarize_ops
from compiler.ir.types import OptionalType, TensorType, Type
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.lowering.placement import place
from compiler.lowering.plan import Plan
from compiler.runtime import executor
from compiler.runtime.arrays import read_arrays
from compiler.runtime.feeds import checked, clashing_dims, regrouped
from compiler.runtime.generate import generate_inputs


class Compilation:
    """Passes run when a stage is first asked for. A stage is named by its name or its number, and -1 is the last."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options
        self.progress = Stages(source, options)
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
        return {graph.names[value]: graph.type_of(value) for value in graph.main.inputs}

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
        if self.source.format is Format.ONNX and self.entry is self.source.entry:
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
    ) -> RunResult:
        """Run a stage, or its state after some of its `rewrites`, and return the last run's result.

        `inputs` are arrays by name, or an .npz file, and may feed any tensor. Without them, inputs are made up from
        `seed`. `backend` is a name, or several in order of preference.
        """
        if seed < 0 or runs < 1:
            raise BadInput("The seed cannot be negative, and there must be at least one run.")
        names = backend.split(",") if isinstance(backend, str) else backend
        backends = Backends([name.strip() for name in names], backend_options)
        index = self.progress.index_of(stage)
        given = inputs if inputs is None or isinstance(inputs, Mapping) else read_arrays(Path(inputs))
        notes: list[str] = []
        fitted, values = self._fitted(given, seed, notes, cancel)
        # A count of rewrites means nothing in another compilation.
        if fitted is not self and rewrites is not None and fitted.stage(index).optimizing:
            raise BadInput("These inputs need their own compilation, so only whole stages can run. " + " ".join(notes))
        executable = fitted._executable_for(index, rewrites, backends, backend_options, cancel)
        began = time.perf_counter()
        try:
            for run in range(runs):
                execution = executor.Execution(executable, list(values.values()), seed, run, max_iterations)
                _finish(execution, observer, cancel)
        except BadInput as error:
            if given is None and values and not isinstance(error, MissingWeights):
                raise BadInput(
                    f"{error}\nThe inputs were made up, and may not suit this model. Give your own."
                ) from None
            raise
        plan = executable.plan
        outputs = dict(zip(plan.graph.main.output_names, execution.outputs, strict=True))
        seconds = time.perf_counter() - began
        return RunResult(outputs, values, self.progress.names[index], seconds, [*notes, *_fallbacks(plan)], plan)

    def _with(self, **changes: Any) -> "Compilation":
        options = replace(self.options, **changes)
        variant = self._variant  # read once, since another thread may replace it
        if variant is None or variant.options != options:
            variant = self._variant = Compilation(self.source, options)
        return variant

    def _fitted(
        self, given: Mapping[str, RunValue] | None, seed: int, notes: list[str], cancel: Event | None
    ) -> tuple["Compilation", dict[str, RunValue]]:
        """The inputs in order, and a compilation whose assumptions they meet: this one, if it can be."""
        fitted = self
        if given is None:
            values = generate_inputs(self._required(cancel).graph, seed)
            notes += [f"No inputs were given, so they were made up from seed {seed}."] if values else []
        else:
            declared = {name: self.source.graph.type_of(value) for name, value in self.entry.feeds.items()}
            by_id = {self.source.find_value(name): (name, x) for name, x in regrouped(given, declared).items()}
            if extra := [name for value, (name, _) in by_id.items() if value not in self.entry.feeds.values()]:
                notes.append(f"These are no inputs, so your arrays replace the model's own values: {listing(extra)}.")
                fitted = self._with(feed=(*self.options.feed, *extra))
            values = fitted._checked(by_id, notes, cancel)
        if clashing := clashing_dims(values, fitted.inputs):
            notes.append(f"The inputs have more than one size for {listing(clashing)}, so it was compiled as unnamed.")
            fitted = fitted._with(dims={**fitted.options.dims, **dict.fromkeys(clashing)})
        pruned = fitted.stage("prune").graph  # translation sees these types, since it comes before dimensions are bound
        types = {pruned.names[value]: pruned.type_of(value) for value in pruned.main.inputs}
        shapes = {name: values[name].shape for name, x in types.items() if isinstance(x, TensorType) and x.size is None}
        if shapes and any(node.domain == "tf" for node in fitted._required(cancel).graph.nodes.values()):
            notes.append("Some ops cannot be translated for every shape, so the model was compiled for these shapes.")
            fitted = fitted._with(shapes={**fitted.options.shapes, **shapes}, dims={})
        return fitted, values

    def _required(self, cancel: Event | None) -> Stage:
        return self.progress.runnable(0, cancel=cancel)[-1]

    def _checked(
        self, given: Mapping[int, tuple[str, RunValue]], notes: list[str], cancel: Event | None
    ) -> dict[str, RunValue]:
        graph = self.progress.get("bind_dims", cancel).graph
        needed = {value: (graph.names[value], graph.type_of(value)) for value in graph.main.inputs}
        absent = [
            pair for value, pair in needed.items() if value not in given and not isinstance(pair[1], OptionalType)
        ]
        if absent:
            wanted = ", ".join(f"{name!r} ({type_})" for name, type_ in absent[:8])
            raise BadInput(f"The inputs lack {wanted}. They hold {listing(name for name, _ in given.values())}.")
        if unused := [name for value, (name, _) in given.items() if value not in needed]:
            notes.append(f"The outputs do not depend on the inputs {listing(unused)}.")
        return {name: checked(name, given.get(x, ("", None))[1], type_) for x, (name, type_) in needed.items()}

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
        required = (stage for stage in reversed(stages) if not stage.optimizing)
        declined = {refusal.node: refusal.reason for stage in required for refusal in stage.refusals}
        try:
            plan = Plan.of(stages[-1].graph, place(stages[-1].graph, backends, declined))
        except Unsupported as error:
            raise Unsupported(f"Cannot run {self.source.name}: {error}") from None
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
