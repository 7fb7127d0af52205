"""Weights that can be read or computed again, and so need not stay in memory. A model may be bigger than that."""

from collections.abc import Callable
from threading import Lock
from weakref import ref

from compiler.errors import Unsupported
from compiler.ir.dtypes import DType
from compiler.ir.tensor import Array, Tensor
from compiler.limits import MAX_EXPANDED_BYTES, MAX_TENSOR_BYTES

_KEPT_BYTES = 2**27


class Reloadable(Tensor):
    """Its data stays for as long as something uses it, or it is among the latest that were read."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], load: Callable[[], Array], depth: int = 0) -> None:
        super().__init__(dtype, shape, load)
        # How many computations lie between it and a file.
        self.depth = depth
        self._in_use: Callable[[], Array | None] = lambda: None

    @property
    def array(self) -> Array:
        if (array := self._in_use()) is None:
            array = self._loaded()
            self._in_use = ref(array)
        _latest.keep(array)
        return array


class Expanded(Reloadable):
    """A sparse tensor, or a splat, of which the file holds only a few elements."""

    def _loaded(self) -> Array:
        if MAX_EXPANDED_BYTES < self.nbytes <= MAX_TENSOR_BYTES:
            limit = f"the limit of {MAX_EXPANDED_BYTES >> 30} GiB for a sparse or repeated constant"
            raise Unsupported(f"A {self.type} tensor is over {limit}.")
        return super()._loaded()


class _Latest:
    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}
        self._bytes = 0
        self._lock = Lock()

    def keep(self, array: Array) -> None:
        with self._lock:
            if self._arrays.pop(id(array), None) is None:
                self._bytes += array.nbytes
            self._arrays[id(array)] = array
            while self._bytes > _KEPT_BYTES and len(self._arrays) > 1:
                self._bytes -= self._arrays.pop(next(iter(self._arrays))).nbytes


_latest = _Latest()
