"""Caches that several threads share, and keys for them."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, Generic, TypeVar
from weakref import WeakSet, WeakValueDictionary

T = TypeVar("T")


class Same:
    """A key that stands for these very objects, such as the tables that stages share. It keeps them alive."""

    def __init__(self, *objects: object) -> None:
        self._objects = objects
        self._ids = tuple(map(id, objects))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and self._ids == other._ids


class Recent(Generic[T]):
    """Keeps the most recently used. Models and results are big, and whatever is dropped can be made again."""

    def __init__(self, size: int, on_drop: Callable[[T], object] = lambda _: None) -> None:
        self._size = size
        self._on_drop = on_drop
        self._lock = RLock()
        self._making: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._items: dict[Hashable, T] = {}

    @classmethod
    def shared(cls, size: int) -> "Recent[Any]":
        """For a module's own use, where all that it holds is derived from its key."""
        _shared.add(made := cls(size))
        return made

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Threads that ask for one key share one `make`. It does not hold up those that ask for another."""
        with self._lock:
            making = self._making.setdefault(key, RLock())
        with making:
            with self._lock:
                if key in self._items:
                    self._items[key] = self._items.pop(key)
                    return self._items[key]
            made = make()
            with self._lock:
                self._items[key] = made
                while len(self._items) > self._size:
                    self._on_drop(self._items.pop(next(iter(self._items))))
            return made

    def peek(self, key: Hashable) -> T | None:
        with self._lock:
            return self._items.get(key)

    def newest_first(self) -> list[tuple[Hashable, T]]:
        with self._lock:
            return list(reversed(self._items.items()))

    def drop(self, key: Hashable, item: T) -> None:
        with self._lock:
            if self._items.get(key) is item:
                del self._items[key]

    def clear(self) -> None:
        with self._lock:
            while self._items:
                self._on_drop(self._items.popitem()[1])


_shared: WeakSet[Recent[Any]] = WeakSet()


def forget_shared() -> None:
    """They hold stages, and so weights, which a script may want back once its page has ended."""
    for recent in list(_shared):
        recent.clear()


class once(Generic[T]):
    """As `cached_property`, without the lock that all instances share in Python 3.11. Ours may wait for a pass."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
