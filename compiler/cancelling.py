"""Passes a user's wish to stop on to work that cannot look for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

_POLL_SECONDS = 0.02


@contextmanager
def relaying(cancel: Event | None, stop: Callable[[], object]) -> Iterator[None]:
    """While the block runs and `cancel` is set, `stop` is called again and again, from another thread."""
    ended = Event()

    def relay(wish: Event) -> None:
        while not ended.wait(_POLL_SECONDS):
            if wish.is_set():
                stop()

    if cancel is not None:
        Thread(target=relay, args=[cancel], name="passlens-cancel", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
