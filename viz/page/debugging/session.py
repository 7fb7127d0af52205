"""One tab's debugger. Only its own thread touches it: requests queue work, and read snapshots."""

import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Condition, Event, Thread
from typing import Any, Generic, TypeVar

from compiler.compilation.debugger import Debugger
from compiler.errors import PasslensError
from viz.page.debugging.snapshot import Snapshot
from viz.page.jobs import message_for
from viz.page.view import View

T = TypeVar("T")
# Most answers come within this, and the page then needs no poll to show them.
MOMENT_SECONDS = 0.3
# A paused tab polls twice a minute, but a browser may let a hidden one sleep.
ABANDONED_SECONDS = 600
_MOST_ANSWERS = 24


@dataclass(eq=False)
class Question(Generic[T]):
    """Work for the debugger's thread. When it is `done`, it has an answer or an error."""

    work: Callable[[Debugger], T]
    # Of a move. Other work leaves the run where it is.
    number: int = 0
    is_long: bool = False
    answer: T | None = None
    error: str = ""
    done: Event = field(default_factory=Event)
    # Whether a panel was drawn without it, and so must be drawn again.
    was_missed: bool = False

    def is_ready(self) -> bool:
        self.was_missed |= not self.done.wait(MOMENT_SECONDS)
        return self.done.is_set()


class Debugging:
    def __init__(self, view: View, start: Callable[[Event], Debugger]) -> None:
        self.view = view
        # Where the last move has left the run. None until it has started, and once it is closed.
        self.state: Snapshot | None = None
        # The numbers of the last move that was asked for and of the last that is over. The start is move 0.
        self.accepted, self.settled = 0, -1
        # Why the start or the last move has failed.
        self.error = ""
        self.late_answers = 0
        # Whether a value or a variable has been replaced in this run.
        self.is_edited = False
        self.last_polled = time.monotonic()
        self.cancel, self.closed = Event(), Event()
        self._debugger: Debugger | None = None
        self._changed = Condition()
        self._queue: deque[Question[Any]] = deque()
        self._current: Question[Any] | None = None
        self._unwanted: Question[Any] | None = None
        self._answers: dict[Hashable, Question[Any]] = {}
        Thread(target=self._serve, args=(start,), daemon=True).start()
        Thread(target=self._watch, daemon=True).start()

    @property
    def is_moving(self) -> bool:
        return self.settled < self.accepted and not self.closed.is_set()

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return self.is_moving or bool(self._queue or self._current)

    @property
    def is_continuing(self) -> bool:
        with self._changed:
            return any(x and x.is_long and x is not self._unwanted for x in (self._current, *self._queue))

    def move(self, number: int, work: Callable[[Debugger], object], is_long: bool = False) -> None:
        """Anything that changes the run. A number that has come before is ignored: the browser may send it again.

        Steps queue up behind each other, but not behind a long move, whose end the user has not seen yet.
        """
        with self._changed:
            if number <= self.accepted or self.cancel.is_set():
                return
            self.accepted = number
            if not self.is_continuing:
                self._queue.append(Question(work, number, is_long))
                self._answers = {}
                self._changed.notify_all()

    def wait(self, seconds: float = MOMENT_SECONDS) -> bool:
        """Whether the moves are over by then."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.is_moving, seconds)

    def ask(self, key: Hashable, work: Callable[[Debugger], T]) -> Question[T]:
        """`work` runs once for each key and place of the run. It must not change the run, nor keep the debugger."""
        with self._changed:
            if (question := self._answers.pop(key, None)) is None:
                question = Question(work)
                self._queue.append(question)
                self._changed.notify_all()
            self._answers[key] = question
            if len(self._answers) > _MOST_ANSWERS:
                del self._answers[next(iter(self._answers))]
            if self.cancel.is_set():
                self._drop_queue()
            return question

    def pause(self) -> None:
        """Interrupts what the thread is doing, and forgets what was to follow."""
        with self._changed:
            if self._current is not None:
                self._unwanted = self._current
            self._drop_queue()
            self._settle()

    def close(self) -> None:
        self.cancel.set()
        self.pause()

    def _drop_queue(self) -> None:
        while self._queue:
            question = self._queue.popleft()
            question.error = "It was interrupted."
            question.done.set()

    def _settle(self) -> None:
        if self._debugger is not None and not any(x and x.number for x in (self._current, *self._queue)):
            self.settled = self.accepted
        self._changed.notify_all()

    def _serve(self, start: Callable[[Event], Debugger]) -> None:
        try:
            with start(self.cancel) as debugger:
                self.state, self._debugger = Snapshot.of(debugger), debugger
                while (question := self._next()) is not None:
                    self._answer(debugger, question)
        except Exception as error:
            self.error = message_for(error)
        finally:
            with self._changed:
                self.state, self._debugger, self._current, self._answers = None, None, None, {}
                self.settled = self.accepted
                self.closed.set()
                self.close()

    def _next(self) -> Question[Any] | None:
        with self._changed:
            self._current = self._unwanted = None
            self._settle()
            self._changed.wait_for(lambda: self._queue or self.cancel.is_set())
            self._current = None if self.cancel.is_set() else self._queue.popleft()
            return self._current

    def _answer(self, debugger: Debugger, question: Question[Any]) -> None:
        try:
            before, question.answer = debugger.stop, question.work(debugger)
            # A pause that came just too late for earlier work has been kept for this.
            if debugger.stop is not before and debugger.stop.reason == "pause" and question is not self._unwanted:
                question.answer = question.work(debugger)
        except Exception as error:
            question.error = message_for(error)
        with self._changed:
            self._unwanted, question.is_long = None, False
        if question.number:
            self.state, self.error = Snapshot.of(debugger), question.error
        elif self.state is not None:  # reading a value may add a note
            self.state = replace(self.state, notes=debugger.notes)
        question.done.set()
        self.late_answers += question.was_missed

    def _watch(self) -> None:
        """Some moves clear the debugger's pause as they begin, so it is repeated until the work is over."""
        with self._changed:
            while not self.closed.is_set():
                if time.monotonic() - self.last_polled > ABANDONED_SECONDS and not self.cancel.is_set():
                    self.close()
                if self._unwanted is not None and self._debugger is not None:
                    with suppress(PasslensError):
                        self._debugger.pause()
                self._changed.wait(0.02 if self._unwanted else 5)
