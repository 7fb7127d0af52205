"""Constant tensors: shared by reference between stages, and loaded when first needed."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.errors import BadInput, MissingWeights, Unsupported
from compiler.ir.dtypes import DType
from compiler.ir.strings import as_text
from compiler.ir.types import TensorType
from compiler.limits import MAX_TENSOR_BYTES

Array: TypeAlias = NDArray[Any]


class Tensor:
    """An immutable array. `load` gives its data; `missing` says why there is none."""

    def __init__(
        self, dtype: DType, shape: tuple[int, ...], load: Callable[[], Array] | None, missing: str | None = None
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self.missing = missing
        self._load = load
        self._array: Array | None = None

    @staticmethod
    def of(data: ArrayLike, dtype: DType | None = None) -> "Tensor":
        array = np.asarray(data, dtype=None if dtype is None else dtype.numpy)
        found = DType.from_numpy(array.dtype)
        if found is None:
            raise BadInput(f"Arrays of dtype {array.dtype} are not supported.")
        return Tensor(found, array.shape, lambda: array.astype(found.numpy, copy=False))

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.numpy.itemsize

    @property
    def array(self) -> Array:
        """The data, read-only. Raises MissingWeights if it cannot be read."""
        if self._array is None:
            self._array = self._loaded()
        return self._array

    def _loaded(self) -> Array:
        if self._load is None:
            raise MissingWeights(self.missing)
        if self.nbytes > MAX_TENSOR_BYTES:
            raise Unsupported(f"A {self.type} tensor is over the limit of {MAX_TENSOR_BYTES >> 30} GiB.")
        try:
            array = self._load().reshape(self.shape)
        except (ValueError, TypeError, IndexError, OSError) as error:
            raise MissingWeights(f"The data of a {self.type} tensor is corrupt: {error}") from None
        array = as_text(array) if self.dtype is DType.STRING else array
        array.flags.writeable = False
        return array

    @cached_property
    def digest(self) -> bytes:
        """Equal for two tensors exactly when their types and bits are: 0.0 is not -0.0, and a NaN is itself."""
        found = hashlib.sha256(str(self.type).encode())
        is_text = self.dtype is DType.STRING
        found.update(repr(self.array.tolist()).encode() if is_text else self.array.ravel().view(np.uint8).data)
        return found.digest()

    def __repr__(self) -> str:
        return f"<Tensor {self.type}>"


class Withheld(Tensor):
    """It has data, which whoever reads this graph is not to see."""

    def __init__(self, dtype: DType, shape: tuple[int, ...]) -> None:
        super().__init__(dtype, shape, None)
