"""The profiling observer. It needs one node in each sequence, and one job at a time."""

import time
from collections import Counter, defaultdict
from typing import NamedTuple

from compiler.ir.control import captured_value
from compiler.ir.graph import Graph
from compiler.ir.lowered import PERMUTE, PLACEMENTS, bytes_of
from compiler.ir.node import ABSENT, Node, NodeId, ValueId
from compiler.lowering.estimates import op_key, transfer_key
from compiler.lowering.exec_time import Key
from compiler.lowering.plan import Job
from compiler.runtime.arrays import bytes_in
from compiler.runtime.events import Event, JobFinished, JobStarted, ModelStarted, OperationFinished

# Of a job in a loop, only the first few times of each run count.
_MOST_TIMES_PER_RUN = 8


class Site(NamedTuple):
    """Where a time was taken: at a node, or on the way to it."""

    key: Key
    size: int
    node: NodeId


class Stopwatch:
    """Hears all runs of one lowered graph. The first is cold, and gives only sizes."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._placements = graph, graph.table(PLACEMENTS)
        self.seconds: defaultdict[Site, list[float]] = defaultdict(list)
        # In bytes, as first seen: of each node that ran, with its inputs and outputs, and of each value.
        self.node_sizes: dict[NodeId, int] = {}
        self.value_sizes: dict[ValueId, int] = {}
        # The job that has started and not finished, unless that is a control node's.
        self.running: Job | None = None
        self._runs = 0
        self._calls: Counter[NodeId] = Counter()
        self._input_sizes: dict[ValueId, int] = {}
        # What each node's last job took to hand its results on: all of a permute's, and else the copy into blocks.
        self._sending: dict[NodeId, float] = {}
        # The time since the last job ended, without this observer's own.
        self._elapsed, self._left_at = 0.0, time.perf_counter()

    def __call__(self, event: Event) -> None:
        self._elapsed += time.perf_counter() - self._left_at
        match event:
            case ModelStarted():
                self._runs += 1
                self._calls.clear()
            case JobStarted() if not event.job.is_control:
                self.running = event.job
                self._input_sizes = {x: bytes_in(event.frame.buffers[x].data) for x in event.job.sequence.inputs}
            case JobFinished() if not event.job.is_control:
                self.running = None
                self._finished(event)
        if not isinstance(event, JobStarted | OperationFinished):
            self._elapsed = 0.0
        self._left_at = time.perf_counter()

    def _finished(self, event: JobFinished) -> None:
        (node,), backend = event.job.sequence.nodes, event.job.backend
        if event.job.is_permute:
            self._sending[node.id] = self._elapsed
            return
        seconds = event.node_seconds[node.id]
        self._sending[node.id] = event.seconds - seconds
        self._calls[node.id] += 1
        if self._calls[node.id] > _MOST_TIMES_PER_RUN:
            return
        sizes = self._input_sizes | {value: bytes_in(held) for value, held in event.outputs.items()}
        size = sum(sizes[x] if x in sizes else self._static_bytes(x) for x in (*node.inputs, *node.outputs))
        self.node_sizes.setdefault(node.id, size)
        for value, own in sizes.items():
            self.value_sizes.setdefault(self._origin(value)[0], own)
        if self._runs > 1 and not event.compile_seconds:
            self.seconds[Site(op_key(self._graph, node, backend), size, node.id)].append(seconds)
            self._time_transfers(
                node, backend, handover=max(self._elapsed - event.seconds - event.simulation_seconds, 0.0)
            )

    def _time_transfers(self, node: Node, backend: str, handover: float) -> None:
        """A change of backend costs one more job and a copy into a block, even if the memory is shared."""
        for value, size in self._input_sizes.items():
            origin, permuting = self._origin(value)
            producer = self._graph.index.producer.get(origin, ABSENT)
            if producer in self._placements and (source := self._placements[producer].backend) != backend:
                site = Site(transfer_key(self._graph, origin, source, backend), 2 * size, node.id)
                self.seconds[site].append(self._sending.get(producer, 0.0) + permuting + handover)

    def _origin(self, value: ValueId) -> tuple[ValueId, float]:
        """The value of which this one is a copy, and what copying it last took."""
        seconds = 0.0
        value = captured_value(self._graph, value)
        while (producer := self._graph.producer(value)) is not None and producer.op == PERMUTE:
            value, seconds = producer.inputs[0], seconds + self._sending.get(producer.id, 0.0)
        return value, seconds

    def _static_bytes(self, value: ValueId) -> int:
        """Of a weight, or of an output that nothing reads."""
        return 0 if value == ABSENT else bytes_of(self._graph, value) or 0
