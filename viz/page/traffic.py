"""Lets requests go first. They share one interpreter with the passes, which would slow them severalfold."""

import time
from collections.abc import Callable
from threading import Event, get_ident

_QUIET_SECONDS = 0.05
# Background work looks up this often, and then waits in naps, for no longer than the last.
_TURN_SECONDS, _NAP_SECONDS, _LONGEST_WAIT_SECONDS = 0.02, 0.003, 2.0


class Traffic:
    """The requests that the server is answering."""

    def __init__(self) -> None:
        self._threads: set[int] = set()
        self._last_left = 0.0
        self._expected_until = 0.0

    def enter(self) -> None:
        self._threads.add(get_ident())

    def leave(self, _: object = None) -> None:
        self._last_left = time.monotonic()
        self._threads.discard(get_ident())

    def expect(self, seconds: float) -> None:
        """A browser is about to load the page, and needs the machine until its first drawing. With 0, it has that."""
        self._expected_until = time.monotonic() + seconds

    @property
    def is_expected(self) -> bool:
        return time.monotonic() < self._expected_until

    @property
    def is_busy(self) -> bool:
        return bool(self._threads)

    @property
    def is_quiet(self) -> bool:
        return not self.is_busy and time.monotonic() - self._last_left > _QUIET_SECONDS


class GivingWay(Event):
    """Cancels some work. The work asks between any two of its steps, so that is where it waits for requests."""

    def __init__(self, traffic: Traffic, is_awaited: Callable[[], bool]) -> None:
        super().__init__()
        self._traffic = traffic
        self._is_awaited = is_awaited
        self._next_look = 0.0

    def is_set(self) -> bool:
        if time.monotonic() > self._next_look:
            self._give_way()
            self._next_look = time.monotonic() + _TURN_SECONDS
        return super().is_set()

    def _give_way(self) -> None:
        traffic = self._traffic
        while traffic.is_expected and not self._is_awaited() and not self.wait(_TURN_SECONDS):
            pass
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while traffic.is_busy and not self._is_awaited() and time.monotonic() < deadline:
            used = time.process_time()
            # Requests that use no processor are waiting themselves, perhaps for a lock that this work holds.
            if self.wait(_NAP_SECONDS) or time.process_time() - used < _NAP_SECONDS / 3:
                return
