"""From the stages of a compilation to a finished run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Event

from compiler.cancelling import relaying
from compiler.compilation.stage import Stage
from compiler.errors import BadInput, BufferFault, CompilerBug, MissingWeights, Unsupported, listing
from compiler.export.tensorflow.mapping import OpMapping
from compiler.frontends.tensorflow.effects import draws
from compiler.ir.entry import Source
from compiler.ir.graph import Graph
from compiler.ir.lowered import DEVICES, PLACEMENTS, WARNINGS, Layout, layout_of
from compiler.ir.node import Node, ValueId
from compiler.ir.ops import summarize_ops
from compiler.ir.state import Stored
from compiler.lowering.choose_backends import choose_backends
from compiler.lowering.factors import has_layout
from compiler.lowering.options import Executor
from compiler.lowering.pipeline import LOWERING
from compiler.lowering.plan import Plan
from compiler.lowering.unplaced import refuse_unplaced
from compiler.passes.state.hazards import HAZARDS
from compiler.runtime import events
from compiler.runtime.executor import Execution
from compiler.runtime.state_ports import stored_inputs
from compiler.runtime.trace import Trace

_MOST_WARNINGS = 5


class FaultyRun(BufferFault):
    """With the run as far as it got."""

    def __init__(self, message: str, fault: BufferFault, plan: Plan, trace: Trace) -> None:
        super().__init__(message, fault.nodes, fault.values)
        self.plan, self.trace = plan, trace


def plan_of(source: Source, stages: Sequence[Stage], executor: Executor, stored: Mapping[str, Stored]) -> Plan:
    """For the last of the stages. Of several reasons to refuse, it gives the one that may have caused the others."""
    last, refused = stages[-1], f"Cannot run {source.name}"
    if last.faults:
        raise BadInput(f"{refused}. {last.faults[0].message}")
    if hazard := next((x for x in last.graph.table(HAZARDS).values() if x.blocks), None):
        raise BadInput(" ".join([f"{refused}. {hazard}", *source.warnings[:3]]))
    stored_inputs(last.graph, stored)
    check_placed(source, stages)
    return Plan.of(last.graph, executor)


def check_placed(source: Source, stages: Sequence[Stage]) -> None:
    """Raises an error if the stages have left a node without a backend."""
    choice = next(place for place, stage in enumerate(stages) if stage.name == choose_backends.name)
    required = (stage for stage in reversed(stages[:choice]) if not stage.optimizing)
    earlier = {refusal.node: refusal for stage in required for refusal in stage.refusals}
    try:
        refuse_unplaced(stages[choice].graph, {refusal.node: refusal for refusal in stages[choice].refusals}, earlier)
    except (BadInput, Unsupported) as error:
        raise type(error)(f"Cannot run {source.name}: {error}") from None


def finish(execution: Execution, observers: Sequence[Callable[[events.Event], None]], cancel: Event | None) -> None:
    # One job can be the whole model, so looking between the events is not enough.
    with relaying(cancel, execution.cancel), closing(execution):
        for event in execution:
            for observer in observers:
                observer(event)
            if cancel is not None and cancel.is_set():
                execution.cancel()


@contextmanager
def blaming_inputs(made_up: bool) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        if not made_up or isinstance(error, MissingWeights):
            raise
        raise BadInput(f"{error}\nThe inputs were made up, and may not suit this model. Give your own.") from None


def traced(
    execution: Execution,
    plan: Plan,
    observer: Callable[[events.Event], None] | None,
    cancel: Event | None,
    disabled: Collection[str],
) -> Trace:
    """Finish a run. A buffer's fault is our bug, unless the user has switched off a pass that prevents it."""
    trace = Trace()
    trace.counts = execution.buffers.history
    try:
        finish(execution, [trace] if observer is None else [trace, observer], cancel)
    except BufferFault as fault:
        if not (off := [x.name for x in LOWERING if x.step.switchable and x.name in disabled]):
            raise CompilerBug(f"Compiler bug: {fault}") from fault
        raise FaultyRun(f"{fault}\nThat is what {listing(off)} would prevent.", fault, plan, trace) from None
    return trace


def notes_on(plan: Plan, misfits: Collection[ValueId], mapping: OpMapping) -> Iterator[str]:
    """The hazards that a run goes ahead with, and the nodes that did not get the backend that was asked for."""
    graph = plan.graph
    for warning in [*graph.table(HAZARDS).values()][:_MOST_WARNINGS] + [*graph.table(WARNINGS)][:_MOST_WARNINGS]:
        yield f"Warning: {warning}"
    yield from notes_on_refusals(graph)
    yield from notes_on_draws(graph, mapping)
    for backend, device in graph.table(DEVICES).items():
        if device.simulated_on is not None:
            yield f"{backend} is simulated: its numbers and times are those of {device.simulated_on} on this machine."
    if misfits:
        names = listing(graph.names[value] for value in sorted(misfits))
        yield f"Warning: these came in another shape or dtype than was inferred, so their blocks went unused: {names}."
    edges = [value for value in (*graph.main.inputs, *graph.main.outputs) if graph.constant(value) is None]
    if converted := [x for x in dict.fromkeys(edges) if layout_of(graph, x) is Layout.NHWC and has_layout(graph, x)]:
        yield f"The lowered model has {listing(graph.names[x] for x in converted)} in NHWC, so the executor converts."


def notes_on_draws(graph: Graph, mapping: OpMapping | None = None) -> Iterator[str]:
    def as_run(node: Node) -> Node:
        entry = mapping and mapping.own_entry(node)
        return replace(node, op=f"tf::{entry.target}") if entry and node.domain else node

    if drawing := [node for node in graph.nodes.values() if draws(as_run(node))]:
        yield f"{summarize_ops(drawing)} drew TensorFlow's own random numbers, which the run's seed does not set."


def notes_on_refusals(graph: Graph) -> Iterator[str]:
    moved = defaultdict(list)
    for node, placed in graph.table(PLACEMENTS).items():
        for refuser, cause in placed.refusals.items():
            moved[placed.backend, refuser, cause].append(graph.nodes[node])
    for (backend, refuser, cause), nodes in moved.items():
        yield f"{summarize_ops(nodes)} went to {backend}, not {refuser}: {cause.rstrip('.')}."
