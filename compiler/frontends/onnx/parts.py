"""ONNX's types, as ours."""

from onnx import TensorShapeProto, TypeProto

from compiler.ir.dtypes import DType
from compiler.ir.types import UNKNOWN, Dim, MapType, OptionalType, SequenceType, TensorType, Type

# What exporters write for "any size". Taking these for names would tie unrelated dimensions together.
_NO_NAMES = frozenset({"", "?", "*", "-1", "None", "none", "unknown"})


def text(field: str | bytes) -> str:
    """Protobuf hands over a string field as bytes if it is not valid UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")


def read_type(proto: TypeProto) -> Type:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as kind:
            tensor = getattr(proto, kind)
            shape = tuple(map(_read_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
            return TensorType(DType.from_onnx(tensor.elem_type), shape)
        case "sequence_type":
            return SequenceType(read_type(proto.sequence_type.elem_type))
        case "optional_type":
            return OptionalType(read_type(proto.optional_type.elem_type))
        case "map_type" if key := DType.from_onnx(proto.map_type.key_type):
            return MapType(key, read_type(proto.map_type.value_type))
    return UNKNOWN


def _read_dim(dim: TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if dim.dim_param in _NO_NAMES else text(dim.dim_param)
