"""Element types, and their names in ONNX and numpy."""

from enum import StrEnum
from typing import Any

import numpy as np
from onnx import TensorProto, helper


class DType(StrEnum):
    """Members are named as in ONNX. Their values are the short names that we show."""

    FLOAT = "f32"
    DOUBLE = "f64"
    FLOAT16 = "f16"
    BFLOAT16 = "bf16"
    INT8 = "i8"
    INT16 = "i16"
    INT32 = "i32"
    INT64 = "i64"
    UINT8 = "u8"
    UINT16 = "u16"
    UINT32 = "u32"
    UINT64 = "u64"
    BOOL = "bool"
    STRING = "string"
    COMPLEX64 = "c64"
    COMPLEX128 = "c128"
    INT4 = "i4"
    UINT4 = "u4"
    INT2 = "i2"
    UINT2 = "u2"
    FLOAT8E4M3FN = "f8e4m3fn"
    FLOAT8E4M3FNUZ = "f8e4m3fnuz"
    FLOAT8E5M2 = "f8e5m2"
    FLOAT8E5M2FNUZ = "f8e5m2fnuz"
    FLOAT8E8M0 = "f8e8m0"
    FLOAT6E2M3 = "f6e2m3"
    FLOAT6E3M2 = "f6e3m2"
    FLOAT4E2M1 = "f4e2m1"

    @property
    def onnx(self) -> int:
        return _ONNX_CODES[self]

    @property
    def numpy(self) -> np.dtype[Any]:
        """Strings are arrays of Python `str` objects."""
        return _NUMPY_DTYPES[self]

    @property
    def is_float(self) -> bool:
        return self.value.startswith(("f", "bf"))

    @property
    def is_integer(self) -> bool:
        return self.value.startswith(("i", "u"))

    @property
    def bits(self) -> int:
        """Of one element in a file, where those of under a byte are packed."""
        return (
            int(self.value[1])
            if self.value[1:2] in ("2", "4", "6") and self.numpy.itemsize == 1
            else 8 * self.numpy.itemsize
        )

    @property
    def is_native(self) -> bool:
        """Whether numpy has this type itself, without `ml_dtypes`."""
        return self.numpy.type.__module__ == "numpy"

    @property
    def storable(self) -> "DType":
        """The nearest type that an .npz file can hold."""
        if self.is_native:
            return self
        return DType.FLOAT if self.is_float else DType.UINT8 if self.value.startswith("u") else DType.INT8

    @staticmethod
    def from_onnx(code: int) -> "DType | None":
        return _BY_ONNX_CODE.get(code)

    @staticmethod
    def from_numpy(dtype: np.dtype[Any]) -> "DType | None":
        if dtype.kind in "OUST":
            return DType.STRING
        return _BY_NUMPY_DTYPE.get(dtype if dtype.isnative else dtype.newbyteorder())


_ONNX_CODES: dict[DType, int] = {dtype: getattr(TensorProto, dtype.name) for dtype in DType}
_NUMPY_DTYPES = {dtype: helper.tensor_dtype_to_np_dtype(code) for dtype, code in _ONNX_CODES.items()}
_BY_ONNX_CODE = {code: dtype for dtype, code in _ONNX_CODES.items()}
_BY_NUMPY_DTYPE = {numpy: dtype for dtype, numpy in _NUMPY_DTYPES.items()}
