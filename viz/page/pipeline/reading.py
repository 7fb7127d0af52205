"""A tab's reading of a pipeline. Its thread stands still inside the engine, at the event that was last asked for."""

from collections.abc import Sequence
from threading import Condition, Event, Thread

from compiler.data.reader import Reader
from compiler.data.stream import READER, Kind, LimitReached, RowEvent
from compiler.errors import BadInput, Cancelled, PasslensError
from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.ir.pipelines import root_of
from viz.page.jobs import Compiling, message_for
from viz.page.pipeline.event_log import EventLog, Recorder, Unit, ends
from viz.page.view import View

# Most steps are done within this, and the page then never shows that it was waiting.
_MOMENT_SECONDS = 0.15


class Reading:
    """Raises what keeps a pipeline from being read at all. A later failure ends the reading, and keeps its log."""

    def __init__(self, compiling: Compiling, view: View) -> None:
        compilation = compiling.compilation
        self.failure: PasslensError | None = None
        self.is_over = False
        # Steps that outlasted their action. The page is drawn again for each.
        self.slow_steps = 0
        self._goal = (Unit.EVENT, 0)
        self._max_rows = view.max_rows
        self._is_still = False
        self._changed = Condition()
        self._cancel = Event()
        self._reader: Reader = compilation.read(
            max_rows=view.max_rows,
            max_steps=view.max_steps or None,
            seed=view.seed,
            observer=self._observe,
            cancel=self._cancel,
        )
        self._earlier_notes = len(self._reader.notes)
        self._recorder = Recorder(self._reader.counters())
        self._held = self.log.frozen()
        Thread(target=self._work, daemon=True).start()

    @property
    def log(self) -> EventLog:
        return self._recorder.log

    @property
    def shown(self) -> EventLog:
        """A copy of the log. During a slow step it is always the same one, so that the parts of the page agree."""
        return self._held if self.is_busy else self.log.frozen()

    @property
    def notes(self) -> Sequence[str]:
        """Those that have come up while reading."""
        return self._reader.notes[self._earlier_notes :]

    @property
    def is_at_limit(self) -> bool:
        return isinstance(self.failure, LimitReached)

    def stopped_at(self, graph: Graph) -> Node | None:
        """The operator that the failure's message names first. A row limit is the root's."""
        if self.failure is None or not self.is_over:
            return None
        places = {node.id: str(self.failure).find(repr(node.name)) for node in graph.nodes.values()}
        named = [node for node, place in places.items() if place >= 0]
        return graph.nodes[min(named, key=places.__getitem__)] if named else root_of(graph)

    @property
    def is_busy(self) -> bool:
        return not self.is_over and not self.log.has_reached(*self._goal)

    def read_to(self, unit: str, number: int) -> None:
        """The goal is absolute, so asking twice reads no further than asking once."""
        with self._changed:
            self._goal = (Unit(unit), number)
            self._changed.notify_all()
        if not self.wait(_MOMENT_SECONDS):
            self._held = self.log.frozen()
            self.slow_steps += 1

    def stop(self) -> int:
        """Returns the step at which it stands. A function of the user's that is slow cannot be interrupted."""
        with self._changed:
            self._goal = (Unit.EVENT, 0)
            self._changed.wait_for(lambda: self._is_still or self.is_over, _MOMENT_SECONDS)
        return self.log.last

    def wait(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.is_busy, seconds)

    def cancel(self) -> None:
        with self._changed:
            self._cancel.set()
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            self._stand_still()
            while not self._reader.finished:
                self._reader.read()
        except PasslensError as error:
            self.failure = error
        except SystemExit:
            self.failure = BadInput("A function of the pipeline has called exit().")
        except Exception as error:
            self.failure = PasslensError(message_for(error))
        finally:
            with self._changed:
                self.is_over = True
                self._changed.notify_all()

    def _observe(self, event: RowEvent) -> None:
        if ends(Unit.ROW, event) and self._reader.rows == self._max_rows:
            return  # the reader is about to refuse it
        self._recorder.record(event, self._reader.counters())
        if (event.kind, event.receiver) != (Kind.EOF, READER):
            self._stand_still()

    def _stand_still(self) -> None:
        with self._changed:
            if not self.is_busy:
                self._changed.notify_all()
                self._is_still = True
                self._changed.wait_for(lambda: self.is_busy or self._cancel.is_set())
                self._is_still = False
        if self._cancel.is_set():
            raise Cancelled("The reading was cancelled.")
