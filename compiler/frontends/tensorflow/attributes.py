"""TensorFlow's attribute values in the IR's terms."""

from collections.abc import Callable
from typing import Any

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from compiler.frontends.tensorflow.tensors import read_dtype, read_shape, read_tensor
from compiler.ir.node import AttrRef, attribute
from compiler.ir.types import TensorType

# By the name of the field, which is the same for one value and for a list.
_READERS: dict[str, Callable[[Any], Any]] = {
    "s": attribute,
    "i": int,
    "f": attribute,
    "b": bool,
    "type": read_dtype,
    "shape": lambda shape: TensorType(None, read_shape(shape)),
    "tensor": read_tensor,
    "func": lambda function: function.name,
    "placeholder": AttrRef,
}


def read_attribute(proto: AttrValue) -> Any:
    """A type is a DType, a shape is a TensorType without a dtype, a function is its name, and a list is a tuple."""
    kind = proto.WhichOneof("value")
    if kind in _READERS:
        return _READERS[kind](getattr(proto, kind))
    return tuple(_READERS[field.name](item) for field, items in proto.list.ListFields() for item in items)
