"""Takes a model through the passes, one stage at a time and only as far as is asked."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Event, Lock
from weakref import WeakKeyDictionary

from compiler.compilation.making import make_stage, switched_off
from compiler.compilation.options import Options
from compiler.compilation.order import Order
from compiler.compilation.stage import Stage
from compiler.compilation.switches import FILE_STAGE
from compiler.compilation.tool_entry import pruning_after
from compiler.compilation.tool_stages import holding
from compiler.errors import Cancelled, PasslensError
from compiler.ir.entry import Source
from compiler.ir.graph import Graph
from compiler.ir.verifier import Fault, verify
from compiler.passes.driver import Pass
from compiler.passes.prune import needed_by, prune
from compiler.passes.settings import Settings
from compiler.passes.state.outside import Outside
from compiler.runtime.store import VariableStore

_known_faults: WeakKeyDictionary[Graph, list[Fault]] = WeakKeyDictionary()


class Stages(Order):
    """Any thread may read `done` while another advances. The stages before lowering can be those of `like`."""

    def __init__(
        self, source: Source, options: Options, variables: VariableStore, like: "Stages | None" = None
    ) -> None:
        super().__init__(source, options)
        self._source = source
        self._variables = variables
        self._options = options
        self._lender: Stages | None = None if like is None else like._lender or like
        if self._lender is None:
            description = "The model as the file has it, with its own ops and names."
            self.done = [Stage(0, FILE_STAGE, description, source.graph, source.graph, _faults_of(source.graph))]
            self.settings: Settings = options.settings(source)
        else:
            self.done = self._lender.done[: self.last_before_lowering + 1 if self.listed else 1]
            self.settings = self._lender.settings
        # Why the stages end early. Those in `done` stay as they are.
        self.failure: PasslensError | None = None
        self._lock = Lock()

    def resume(self, other: "Stages", switches: Collection[str]) -> None:
        """Take over the stages ahead of these switches, which are all that the options of the two differ in."""
        first = min(self.names.index(name) if name in self.names else 1 for name in switches)
        if len(done := other.done[:first]) > len(self.done):
            self.done, self.settings = done, other.settings

    @property
    def finished(self) -> bool:
        return self.failure is not None or (self.listed and len(self.done) == len(self.names))

    @property
    def plain(self) -> "Stages":
        """The stages without another tool. They tell what the model's inputs are, whatever the tool does."""
        return self if self.tool is None else self._without_tool

    @cached_property
    def _without_tool(self) -> "Stages":
        lender = None if self._lender is None else self._lender.plain
        return Stages(self._source, self._options.without_optimizer, self._variables, lender)

    def get(self, key: int | str, cancel: Event | None = None) -> Stage:
        index = self.index_of(key, cancel)
        while len(self.done) <= index:
            if self.failure is not None:
                raise self.failure
            self.advance(cancel)
        return self.done[index]

    def advance(self, cancel: Event | None = None) -> None:
        """Run the next pass. A cancelled pass can be run again."""
        wanted = len(self.done)
        self.list_steps(cancel)
        with holding(self._lock, cancel):
            if self.finished or len(self.done) > wanted:
                return
            try:
                self.done.append(self._next(wanted, cancel))
            except Cancelled:
                raise
            except PasslensError as error:
                self.failure = error

    def _next(self, index: int, cancel: Event | None) -> Stage:
        if self._lender is not None and index <= self.last_before_lowering:
            borrowed = self._lender.get(index, cancel)
            self.settings = self._lender.settings
            return borrowed
        if self.tool is not None and index in self.foreign:
            # The tool's work is shared with compilations whose plugins may have made us name its stages otherwise.
            stage, name = self.tool.stage(self.done[-1], self.settings, cancel), self.names[index]
            return stage if stage.name == name else replace(stage, name=name)
        if index == 1 and self._variables.declared:
            self.settings = _with_variables(self.settings, self.done[0].graph, self._variables)
        return self._run(self.passes[index - 1], self.done[-1], cancel)

    def runnable(
        self, index: int, rewrites: int | None = None, cancel: Event | None = None, until: int | None = None
    ) -> Sequence[Stage]:
        """The stages up to one, and then the required passes that follow it. Without `until`, the last can be run.

        With `rewrites`, an optimizing stage stops after that many. A required one is always finished.
        """
        if self.tool is not None and not index and until is None:  # the file runs whatever becomes of the tool
            return self.plain.runnable(0, None, cancel)
        self.list_steps(cancel)
        while index < (until or len(self.passes)) and not self.passes[index].optimizing:
            index += 1
            rewrites = None
        stage = self.get(index, cancel)
        if rewrites is not None and stage.optimizing:
            graph = stage.graph_after(rewrites)
            stage = replace(stage, graph=graph, faults=verify(graph))
        return [*self.done[:index], *self._required_after(stage, cancel, until)]

    def adopted(self, foreign: Graph, cancel: Event | None = None) -> Graph:
        """A graph that the tool made of the file, with the ids and the random draws of the file's own nodes."""
        assert self.tool is not None
        return self.tool.adopted(self.done[0], foreign, self.settings, cancel)

    def _required_after(self, stage: Stage, cancel: Event | None, until: int | None) -> list[Stage]:
        stages = [stage]
        for later, step in enumerate(self.passes[stage.index : until], stage.index + 1):
            if not step.optimizing:
                # Unless an optimization came between, the stage that we would compute is there already.
                is_same = len(self.done) >= later and self.done[later - 1].graph is stages[-1].graph
                stages.append(self.get(later, cancel) if is_same else self._run(step, stages[-1], cancel))
        return stages

    def completed(self, graph: Graph, index: int, cancel: Event | None = None) -> Sequence[Stage]:
        """As `runnable`, for a piece of a stage's graph, whose own inputs and outputs are the entry point."""
        if self.tool is not None and not index:  # no need to wait for the tool
            return self.plain.completed(graph, 0, cancel)
        self.list_steps(cancel)
        settings = replace(self.settings, entry=Source.of_graph(graph).entry, dims={}, shapes={})
        stages = [Stage(index, self.names[index], "", graph, graph, verify(graph))]
        for step in self.passes[index:]:
            if not step.optimizing:
                stages.append(self._run(step, stages[-1], cancel, settings))
        return stages

    def _run(self, step: Pass, previous: Stage, cancel: Event | None, settings: Settings | None = None) -> Stage:
        index = self.names.index(step.name)
        if step.name in self._options.disable and (step.optimizing or step.switchable):
            return switched_off(step, index, previous)
        tool = self._options.optimizer
        if tool and step is prune and settings is None and previous.graph is not self._source.graph:
            step = pruning_after(tool, previous, self._source, self.plain.get(prune.name, cancel))
        earlier = self.passes[: index - 1]
        return make_stage(step, earlier, previous, settings or self.settings, self._rewrites_left(step), cancel)

    def _rewrites_left(self, step: Pass) -> int | None:
        if self._options.max_rewrites is None or not step.optimizing:
            return None
        return self._options.max_rewrites - sum(len(stage.rewrites) for stage in self.done if stage.optimizing)


def _faults_of(file: Graph) -> list[Fault]:
    """Every compilation of a model starts from these."""
    if file not in _known_faults:
        _known_faults[file] = verify(file)
    return _known_faults[file]


def _with_variables(settings: Settings, file: Graph, variables: VariableStore) -> Settings:
    """Left until the first pass, since the store may have to run the model's initializers."""
    entry, stored = settings.entry, variables.snapshot()
    if all(variable.starting_value(stored) for variable in variables.declared.values()):
        return replace(settings, stored=stored)
    outside = Outside(file, needed_by(file, entry, settings.bindings)[0], stored)
    entry = replace(entry, targets=(*entry.targets, *outside.fallback_imports()))
    return replace(settings, entry=entry, stored=stored, initializers=outside.initializers())
