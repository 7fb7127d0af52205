"""A cache that several threads share, and keys for it."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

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
        self.items: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Threads that ask for one key share one `make`. It does not hold up those that ask for another."""
        with self._lock:
            making = self._making.setdefault(key, RLock())
        with making:
            with self._lock:
                if key in self.items:
                    self.items[key] = self.items.pop(key)
                    return self.items[key]
            made = make()
            with self._lock:
                self.items[key] = made
                while len(self.items) > self._size:
                    self._on_drop(self.items.pop(next(iter(self.items))))
            return made

    def newest_first(self) -> list[tuple[Hashable, T]]:
        with self._lock:
            return list(reversed(self.items.items()))

    def drop(self, key: Hashable, item: T) -> None:
        with self._lock:
            if self.items.get(key) is item:
                del self.items[key]

    def clear(self) -> None:
        with self._lock:
            while self.items:
                self._on_drop(self.items.popitem()[1])
