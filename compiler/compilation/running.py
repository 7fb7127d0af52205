"""From the stages of a compilation to a finished run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Event

from compiler.backends.registry import Backends
from compiler.compilation.stage import Stage
from compiler.errors import BadInput, Cancelled, Unsupported
from compiler.ir.entry import Source
from compiler.ir.ops import summarize_ops
from compiler.ir.state import Stored
from compiler.lowering.placement import place
from compiler.lowering.plan import Plan
from compiler.passes.state.hazards import HAZARDS
from compiler.runtime import executor
from compiler.runtime.state_ports import stored_inputs

_MOST_WARNINGS = 5


def plan_of(source: Source, stages: Sequence[Stage], backends: Backends, stored: Mapping[str, Stored]) -> Plan:
    """For the last of the stages. Of several reasons to refuse, it gives the one that may have caused the others."""
    last, refused = stages[-1], f"Cannot run {source.name}"
    if last.faults:
        raise BadInput(f"{refused}. {last.faults[0].message}")
    if hazard := next((x for x in last.graph.table(HAZARDS).values() if x.blocks), None):
        raise BadInput(" ".join([f"{refused}. {hazard}", *source.warnings[:3]]))
    stored_inputs(last.graph, stored)
    required = (stage for stage in reversed(stages) if not stage.optimizing)
    declined = {refusal.node: refusal for stage in required for refusal in stage.refusals}
    try:
        return Plan.of(last.graph, place(last.graph, backends, declined))
    except (BadInput, Unsupported) as error:
        raise type(error)(f"{refused}: {error}") from None


def finish(
    execution: executor.Execution, observer: Callable[[executor.Event], None] | None, cancel: Event | None
) -> None:
    for event in execution:
        if cancel is not None and cancel.is_set():
            raise Cancelled("The run was cancelled.")
        if observer is not None:
            observer(event)


def notes_on(plan: Plan) -> Iterator[str]:
    """The hazards that a run goes ahead with, and the nodes that did not get the backend that was asked for."""
    for hazard in list(plan.graph.table(HAZARDS).values())[:_MOST_WARNINGS]:
        yield f"Warning: {hazard}"
    moved = defaultdict(list)
    for node, placed in plan.placements.items():
        for refuser, cause in placed.refusals.items():
            moved[placed.backend, refuser, cause].append(plan.graph.nodes[node])
    for (backend, refuser, cause), nodes in moved.items():
        yield f"{summarize_ops(nodes)} went to {backend}, not {refuser}: {cause.rstrip('.')}."
