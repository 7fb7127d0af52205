"""An answer that a panel needs, worked out off the request thread."""

from collections.abc import Callable
from threading import Event, Thread
from typing import Generic, TypeVar

from viz.page.jobs import message_for

T = TypeVar("T")
# Most answers come within this, and the panel then never shows that it was waiting.
_MOMENT_SECONDS = 0.15


class Inquiry(Generic[T]):
    """Unlike a `Task`, no action starts it: the first panel to ask does. When done, it has an answer or an error."""

    def __init__(self, work: Callable[[Event], T]) -> None:
        self.answer: T | None = None
        self.error = ""
        self.cancel = Event()
        self.done = Event()
        Thread(target=self._guarded, args=(work,), daemon=True).start()

    def _guarded(self, work: Callable[[Event], T]) -> None:
        try:
            self.answer = work(self.cancel)
        except Exception as error:
            self.error = message_for(error)
        finally:
            self.done.set()

    def is_ready(self) -> bool:
        return self.done.wait(_MOMENT_SECONDS)
