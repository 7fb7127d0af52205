"""The stages of one model with one set of options, and its variants with others."""

from dataclasses import replace
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any, Self

from compiler.compilation.applicable import need_model
from compiler.compilation.as_it_is.runs import FileRuns
from compiler.compilation.assumptions import still_hold
from compiler.compilation.history import History, history_of
from compiler.compilation.options import Options
from compiler.compilation.running import plan_of
from compiler.compilation.stage import Stage
from compiler.compilation.stages import Stages
from compiler.compilation.switches import LOWERING_SWITCHES
from compiler.compilation.variable_states import VariableStates
from compiler.errors import BadInput, PasslensError
from compiler.ir.diff import Diff
from compiler.ir.entry import EntryPoint, Source
from compiler.ir.node import MAIN, Node
from compiler.ir.state import fed_inputs
from compiler.ir.types import Type
from compiler.lowering.options import Lowering
from compiler.passes.state.analysis import ANALYSIS
from compiler.passes.state.freeze import freeze
from compiler.passes.state.variable_states import variable_states
from compiler.runtime.executable import Executable
from compiler.runtime.store import VariableStore

if TYPE_CHECKING:
    from compiler.optimizers.base import Optimizer


class Staged:
    """Passes run when a stage is first asked for. A stage is named by its name or its number, and -1 is the last."""

    def __init__(
        self, source: Source, options: Options, variables: VariableStore, like: "Staged | None" = None
    ) -> None:
        """It shares the stages before lowering with `like`, as far as they would be the same."""
        self.source = options.chosen(source)
        self.options = options
        self.variables = variables
        switched = self._switched_since(like) if like else None
        lender = like.progress if like and switched is not None and switched.issubset(LOWERING_SWITCHES) else None
        self.progress: Stages = Stages(self.source, options, variables, lender)
        if like and switched and not options.optimizer and (not lender or like.options.lowering == options.lowering):
            self.progress.resume(like.progress, switched)
        # The latest of each, since both hold weights.
        self._variant: Self | None = None
        self._lowered: Self | None = None
        self._executable: tuple[object, Executable] | None = None
        self.file_runs = FileRuns()

    def _switched_since(self, other: "Staged") -> set[str] | None:
        """The switches that differ. None if anything else does, before lowering."""
        own, theirs = self.options.before_lowering, other.options.before_lowering
        same_variables = other.variables is self.variables or not self.variables.declared
        same_model = other.source.graph is self.source.graph and same_variables
        is_like = same_model and replace(theirs, disable=own.disable) == own and other._still_holds(own)
        return set(self.options.disable).symmetric_difference(other.options.disable) if is_like else None

    @property
    def entry(self) -> EntryPoint:
        return self.progress.settings.entry

    @property
    def optimizer(self) -> "Optimizer | None":
        return None if self.progress.tool is None else self.progress.tool.optimizer

    @property
    def stage_names(self) -> list[str]:
        return list(self.progress.names)

    @property
    def last_before_lowering(self) -> int:
        return self.progress.last_before_lowering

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
        need_model(self.source, "have inputs")
        graph = self.progress.plain.get("bind_dims").graph
        return {graph.names[value]: graph.type_of(value) for value in fed_inputs(graph)}

    @cached_property
    def variable_states(self) -> VariableStates:
        need_model(self.source, "have variables")
        stage = self.stage("variable_states" if "variable_states" in self.progress.names else "prune")
        return VariableStates(stage.graph, self.progress.settings.stored, self.source.graph)

    @property
    def is_current(self) -> bool:
        """Whether the variables are still as the passes took them to be. If not, a run compiles the model again."""
        return self._still_holds(self.options)

    def _still_holds(self, options: Options) -> bool:
        """For stages that would go on from these, with the switches of `options`."""
        if not self.variables.declared or len(self.progress.done) == 1:
            return True
        then, now = self.progress.settings.stored, self.variables.snapshot()
        analysis = self.progress.done[-1].graph.table(ANALYSIS).get(MAIN)
        if then is now:
            return True
        if analysis is None:  # if it is still to come, it would see the old values
            return self.progress.finished or len(self.progress.done) > self.progress.index_of(variable_states.name)
        return still_hold(analysis, then, now, freezes=freeze.name not in options.disable)

    def variant(self, **changes: Any) -> Self:
        """One with these options changed, that sees the variables as they are now. It may be this one."""
        options = replace(self.options, **changes)
        if options == self.options and self.is_current:
            return self
        variant = self._variant  # read once, since another thread may replace it
        if variant is None or variant.options != options or not variant.is_current:
            variant = self._variant = type(self)(self.source, options, self.variables, self)
        return variant

    def lowered(self, lowering: Lowering) -> Self:
        """As `variant`, but kept apart from it, since a run may need both."""
        if lowering == self.options.lowering:
            return self
        known = self._lowered
        if known is None or known.options.lowering != lowering or not known.is_current:
            known = type(self)(self.source, replace(self.options, lowering=lowering), self.variables, self)
            self._lowered = known
        return known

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

    def executable_for(self, index: int, rewrites: int | None, cancel: Event | None) -> Executable:
        cached = self._executable
        if cached is not None and cached[0] == (index, rewrites):
            return cached[1]
        stages = self.progress.runnable(index, rewrites, cancel)
        plan = plan_of(self.source, stages, self.options.lowering.executor, self.variables.snapshot())
        executable = Executable(plan, self.progress.backends)
        self._executable = ((index, rewrites), executable)
        return executable
