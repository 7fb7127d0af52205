"""Makes one stage: runs its pass, and checks the result."""

import time
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from compiler.compilation.stage import Stage
from compiler.errors import BadInput, CompilerBug, PasslensError, Unsupported
from compiler.ir.graph import Graph
from compiler.ir.lowered import LOWERING_TABLES
from compiler.ir.record import Rewrite
from compiler.ir.verifier import Fault, FaultKind, verify
from compiler.passes.driver import Pass
from compiler.passes.inline import inline
from compiler.passes.prune import prune
from compiler.passes.settings import Settings

# Rules take it for granted that a graph has none of these. Pruning may still cut them away.
BLOCKING = (FaultKind.CYCLE, FaultKind.STRUCTURE, FaultKind.SIGNATURE)


def switched_off(step: Pass, index: int, previous: Stage) -> Stage:
    stage = Stage(index, step.name, step.description, previous.graph, previous.graph, previous.faults)
    return replace(stage, optimizing=step.optimizing, disabled=True, switchable=True, switch=step.switch)


def make_stage(
    step: Pass,
    earlier: Sequence[Pass],
    previous: Stage,
    settings: Settings,
    limit: int | None = None,
    cancel: Event | None = None,
    is_foreign: bool = False,
) -> Stage:
    """`earlier` are all the passes ahead of it. Another tool's pass may take and give a broken graph."""
    before = previous.graph
    blocking = [fault for fault in previous.faults if fault.kind in BLOCKING]
    if blocking and step.name != prune.name and not is_foreign:
        raise BadInput(blocking[0].message)
    began = time.thread_time()  # in the page, a pass waits while requests are answered
    try:
        gate = step.run(before, settings, limit, cancel)
        graph = gate.graph.freeze() if gate.rewrites else before
        seconds = time.thread_time() - began
        _check_tables(step, graph, () if gate.rewrites else earlier)
        faults = verify(graph) if is_foreign else _verified(step, graph, gate.rewrites, previous)
    except PasslensError:
        raise
    except MemoryError:
        raise Unsupported(f"There is not enough memory for the pass {step.name!r}.") from None
    except Exception as error:
        raise CompilerBug(f"Compiler bug: the pass {step.name!r} failed with {error!r}.") from error
    return Stage(
        len(earlier) + 1,
        step.name,
        step.description,
        graph,
        before,
        faults,
        gate.rewrites,
        gate.refusals,
        seconds,
        optimizing=step.optimizing,
        switchable=(step.optimizing or step.switchable) and bool(step.switch),
        switch=step.switch,
    )


def _check_tables(step: Pass, graph: Graph, vouching: Sequence[Pass]) -> None:
    """The checks of the `vouching` passes are known to hold."""
    passed = {check for earlier in vouching for check in earlier.checks}
    for problem in (problem for check in step.checks if check not in passed for problem in check(graph)):
        raise CompilerBug(f"Compiler bug: the pass {step.name!r} broke the graph. {problem}")


def _verified(step: Pass, graph: Graph, rewrites: Sequence[Rewrite], previous: Stage) -> Sequence[Fault]:
    """A pass may leave the file's own faults, but must add none."""
    if all(change.table in LOWERING_TABLES for rewrite in rewrites for change in rewrite.changes):
        return previous.faults
    faults = verify(graph)
    inherited = {fault.kind for fault in previous.faults}
    if step.name == prune.name:  # it settles what is returned, so it is the first to see a fault in that
        inherited |= {FaultKind.DANGLING, FaultKind.MISSING_WEIGHTS}
    if step is inline:  # only now do a function's nodes meet the inputs and attributes that a call gives them
        inherited |= {FaultKind.DANGLING, FaultKind.MISSING_WEIGHTS, FaultKind.SIGNATURE}
    for fault in faults:
        if fault.kind not in inherited:
            raise CompilerBug(f"Compiler bug: the pass {step.name!r} broke the graph. {fault.message}")
    return faults
