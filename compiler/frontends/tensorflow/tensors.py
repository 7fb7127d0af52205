"""TensorFlow's dtypes, shapes and tensors in the IR's terms."""

import math
from functools import partial
from typing import Any

import numpy as np
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto
from tensorboard.compat.proto.types_pb2 import DataType

from compiler.ir.dtypes import DType
from compiler.ir.node import attribute
from compiler.ir.reloadable import Expanded
from compiler.ir.tensor import Array, Tensor
from compiler.ir.types import ResourceType, Shape, TensorType, Type
from compiler.limits import MAX_FILE_BYTES, MAX_RANK

_FEW_ELEMENTS = 2**16
# The integers that hold quantized values.
_STORAGE = {
    "qint8": DType.INT8,
    "quint8": DType.UINT8,
    "qint16": DType.INT16,
    "quint16": DType.UINT16,
    "qint32": DType.INT32,
}
# Where a tensor without `tensor_content` keeps its elements. All other types use `int_val`.
ELEMENT_FIELDS = {
    DType.FLOAT: "float_val",
    DType.DOUBLE: "double_val",
    DType.INT64: "int64_val",
    DType.UINT32: "uint32_val",
    DType.UINT64: "uint64_val",
    DType.BOOL: "bool_val",
}


class ForeignDType(str):
    """The name of a dtype that the IR lacks. An export must tell it from a string."""


def _named_dtype(enum_name: str) -> DType | str:
    name = enum_name.removeprefix("DT_").removesuffix("_REF")
    return DType.__members__.get("FLOAT16" if name == "HALF" else name.replace("_", ""), ForeignDType(name.lower()))


_DTYPES = {code: _named_dtype(name) for name, code in DataType.items()}
_CODES = {dtype: code for code, dtype in sorted(_DTYPES.items(), reverse=True) if code}


def read_dtype(code: int) -> DType | str:
    """A dtype that the IR lacks comes as its name, such as "qint8" or "variant". A reference is what it refers to."""
    return _DTYPES.get(code, f"dtype_{code}")


def dtype_code(dtype: Any) -> int | None:
    """The opposite of `read_dtype`. None for a dtype that TensorFlow lacks."""
    return _CODES.get(dtype)


def storage_dtype(dtype: Any) -> DType | None:
    """The dtype of the values that a type attribute describes."""
    return dtype if isinstance(dtype, DType) else _STORAGE.get(dtype)


def value_type(dtype: Any, shape: Shape | None = None) -> Type:
    return ResourceType() if dtype == "resource" else TensorType(storage_dtype(dtype), shape)


def read_shape(proto: TensorShapeProto) -> Shape | None:
    if proto.unknown_rank or len(proto.dim) > MAX_RANK:
        return None
    return tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def read_tensor(proto: TensorProto) -> Tensor | str:
    """The data is decoded on first use. A tensor of a dtype that the IR lacks comes as a description."""
    declared = read_dtype(proto.dtype)
    dtype = storage_dtype(declared)
    if dtype is None:
        return f"a tensor of dtype {declared}"
    shape = TensorType(dtype, read_shape(proto.tensor_shape)).static_shape
    if shape is None:
        return Tensor(dtype, (), None, f"its shape is not a list of at most {MAX_RANK} sizes.")
    size = math.prod(shape)
    # To ask for `tensor_content` would copy it, but no file holds more than its own limit. Zeros take no memory.
    is_listed = dtype in ELEMENT_FIELDS and 0 < len(getattr(proto, ELEMENT_FIELDS[dtype])) < size - _FEW_ELEMENTS
    is_splat = is_listed or size * dtype.numpy.itemsize > MAX_FILE_BYTES
    return (Expanded if is_splat else Tensor)(dtype, shape, partial(_decode, proto, dtype, size))


def _decode(proto: TensorProto, dtype: DType, size: int) -> Array:
    if content := proto.tensor_content:
        if dtype is DType.STRING:
            return string_array(_split_strings(content, size))
        return np.frombuffer(content, np.uint8) != 0 if dtype is DType.BOOL else np.frombuffer(content, dtype.numpy)
    listed = listed_elements(proto, dtype)
    if len(listed) >= size:
        return listed[:size]
    # A short list repeats its last element, and an empty one stands for zeros.
    elements = np.full(size, "", object) if dtype is DType.STRING else np.zeros(size, dtype.numpy)
    if len(listed):
        elements[: len(listed)] = listed
        elements[len(listed) :] = listed[-1]
    return elements


def listed_elements(proto: TensorProto, dtype: DType) -> Array:
    if dtype is DType.STRING:
        return string_array(list(proto.string_val))
    if dtype in (DType.FLOAT16, DType.BFLOAT16):
        return np.array(proto.half_val, np.int32).astype(np.uint16).view(dtype.numpy)
    if dtype is DType.COMPLEX64:
        return np.array(proto.scomplex_val, np.float32).view(dtype.numpy)
    if dtype is DType.COMPLEX128:
        return np.array(proto.dcomplex_val, np.float64).view(dtype.numpy)
    if dtype in ELEMENT_FIELDS:
        return np.array(getattr(proto, ELEMENT_FIELDS[dtype]), dtype.numpy)
    if dtype.is_float:
        return np.frombuffer(proto.float8_val, dtype.numpy)
    return np.array(proto.int_val, np.int32).astype(dtype.numpy)


def string_array(items: list[bytes]) -> Array:
    """Text where the bytes are UTF-8, and the bytes themselves where they are not."""
    return np.array([attribute(item) for item in items], object)


def _split_strings(content: bytes, count: int) -> list[bytes]:
    """`tensor_content` holds all the lengths as varints, and then all the strings."""
    lengths, position = [], 0
    for _ in range(count):
        length = 0
        for shift in range(0, 35, 7):
            byte = content[position]
            position += 1
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        lengths.append(length)
    if position + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up")
    items = []
    for length in lengths:
        items.append(content[position : position + length])
        position += length
    return items
