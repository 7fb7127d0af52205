"""The executor: a state machine with an explicit stack of frames, which can be left and resumed after any event."""

import time
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from compiler.backends.base import Compiled, RunValue
from compiler.backends.registry import Backends
from compiler.errors import Unsupported, counted
from compiler.ir.node import ABSENT, Body, Node, ValueId
from compiler.limits import DEFAULT_MAX_ITERATIONS
from compiler.lowering.placement import RUNTIME
from compiler.lowering.plan import Job, Plan
from compiler.runtime.control import CONTROLLERS, Call, Controller
from compiler.runtime.randomness import draw


@dataclass
class Frame:
    """One run of one body."""

    body: Body
    # Its own values lie over those of the frames below.
    values: ChainMap[ValueId, RunValue]
    # Of each loop around it, outermost first.
    iteration: tuple[int, ...] = ()
    next_job: int = 0
    # The control node that waits for the frame above.
    controller: Controller | None = None


@dataclass(frozen=True)
class JobStarted:
    job: Job
    frame: Frame


@dataclass(frozen=True)
class JobFinished:
    job: Job
    frame: Frame
    outputs: Mapping[ValueId, RunValue]
    # Of a control node, only the time after its last body.
    seconds: float


@dataclass(frozen=True)
class BodyEntered:
    frame: Frame


@dataclass(frozen=True)
class BodyLeft:
    frame: Frame


Event: TypeAlias = JobStarted | JobFinished | BodyEntered | BodyLeft


class Executable:
    """A plan with its compiled sequences. Each is compiled when first reached, and kept for later runs."""

    def __init__(self, plan: Plan, backends: Backends) -> None:
        self.plan = plan
        self._backends = backends
        self._compiled: dict[Job, Compiled] = {}

    def compiled(self, job: Job) -> Compiled:
        if job not in self._compiled:
            self._compiled[job] = self._backends.get(job.sequence.backend).compile(self.plan.graph, job.sequence)
        return self._compiled[job]


class Execution:
    """One run. Iterate over it to advance, and stop at any event. `outputs` is set when the iteration ends."""

    def __init__(
        self,
        executable: Executable,
        inputs: Sequence[RunValue],
        seed: int = 0,
        run: int = 0,
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
    ) -> None:
        self._executable = executable
        self._graph = graph = executable.plan.graph
        self._moment = (seed, run)
        self._max_iterations = max_iterations
        self._started = False
        self.stack = [Frame(graph.main, ChainMap(dict(zip(graph.main.inputs, inputs, strict=True))))]
        self.outputs: list[RunValue] = []

    def __iter__(self) -> Iterator[Event]:
        return self

    def __next__(self) -> Event:
        if not self.stack:
            raise StopIteration
        frame = self.stack[-1]
        jobs = self._executable.plan.jobs[frame.body.id]
        if frame.next_job == len(jobs):
            self.outputs = self._read(frame, frame.body.outputs)
            return BodyLeft(self.stack.pop())
        job = jobs[frame.next_job]
        if frame.controller is None and not self._started:
            self._started = True
            return JobStarted(job, frame)
        self._started = False
        return self._advance(frame, job)

    def _advance(self, frame: Frame, job: Job) -> Event:
        began = time.perf_counter()
        node = job.sequence.nodes[0]
        if job.sequence.backend != RUNTIME:
            made, results = job.sequence.outputs, self._executable.compiled(job)(self._read(frame, job.sequence.inputs))
        elif node.op_type not in CONTROLLERS:
            moment = (*self._moment, *frame.iteration)
            made, results = node.outputs, draw(self._graph, node, self._read(frame, node.inputs), moment)
        else:
            try:
                return self._enter(frame, node, self._next_call(frame, node))
            except StopIteration as finished:
                frame.controller = None
                made, results = node.outputs, finished.value
        outputs = {value: result for value, result in zip(made, results, strict=False) if value != ABSENT}
        frame.values.update(outputs)
        for value in job.released:
            frame.values.pop(value, None)
        frame.next_job += 1
        return JobFinished(job, frame, outputs, time.perf_counter() - began)

    def _next_call(self, frame: Frame, node: Node) -> Call:
        if frame.controller is not None:
            return frame.controller.send(self.outputs)
        frame.controller = CONTROLLERS[node.op_type](self._graph, node, self._read(frame, node.inputs))
        return next(frame.controller)

    def _enter(self, frame: Frame, node: Node, call: Call) -> BodyEntered:
        if call.iteration is not None and call.iteration >= self._max_iterations:
            limit = counted(self._max_iterations, "iteration")
            raise Unsupported(f"{node.op_type} {node.name!r} is still going after {limit}, which is the limit.")
        values = frame.values.new_child(dict(zip(call.body.inputs, call.arguments, strict=True)))
        iteration = frame.iteration if call.iteration is None else (*frame.iteration, call.iteration)
        self.stack.append(Frame(call.body, values, iteration))
        return BodyEntered(self.stack[-1])

    def _read(self, frame: Frame, values: Sequence[ValueId]) -> list[RunValue]:
        def read(value: ValueId) -> RunValue:
            weight = self._graph.constant(value)
            return frame.values[value] if weight is None else weight.array

        return [None if value == ABSENT else read(value) for value in values]
