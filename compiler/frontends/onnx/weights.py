"""ONNX's tensors, wherever their data lies. Nothing is decoded until it is needed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from compiler.errors import MissingWeights
from compiler.files import is_inside
from compiler.frontends.onnx.parts import text
from compiler.ir.dtypes import DType
from compiler.ir.reloadable import Expanded, Reloadable
from compiler.ir.tensor import Array, Tensor
from compiler.limits import MAX_RANK


def read_tensor(proto: TensorProto, model_file: Path | None) -> Tensor:
    dtype, shape = DType.from_onnx(proto.data_type), tuple(proto.dims)
    if dtype is None:
        return Tensor(DType.UINT8, (), None, f"its element type, number {proto.data_type}, is unknown.")
    if min(shape, default=0) < 0 or len(shape) > MAX_RANK:
        return Tensor(dtype, (), None, "its shape is impossible.")
    if proto.data_location != TensorProto.EXTERNAL:
        return Tensor(dtype, shape, lambda: _decoded(proto, dtype))
    try:
        return _external(proto, Tensor(dtype, shape, None), model_file)
    except MissingWeights as error:
        return Tensor(dtype, shape, None, str(error))


def _decoded(proto: TensorProto, dtype: DType) -> Array:
    try:
        return numpy_helper.to_array(proto).astype(dtype.numpy, copy=False)
    except (ValueError, TypeError) as error:
        raise MissingWeights(f"The data of the {dtype} tensor {text(proto.name)!r} is corrupt: {error}.") from None


def read_sparse(proto: SparseTensorProto, read_part: Callable[[TensorProto], Tensor]) -> Tensor:
    values, indices = read_part(proto.values), read_part(proto.indices)
    shape = tuple(proto.dims)
    if min(shape, default=0) < 0 or len(shape) > MAX_RANK:
        return Tensor(values.dtype, (), None, "its shape is impossible.")

    def dense() -> Array:
        array = np.full(shape, "", object) if values.dtype is DType.STRING else np.zeros(shape, values.dtype.numpy)
        if values.size and len(indices.shape) == 2:
            array[tuple(indices.array.T)] = values.array
        elif values.size:
            array.reshape(-1)[indices.array] = values.array
        return array

    missing = values.missing or (indices.missing if values.size else None)
    return Tensor(values.dtype, shape, None, missing) if missing else Expanded(values.dtype, shape, dense)


def _external(proto: TensorProto, declared: Tensor, model_file: Path | None) -> Tensor:
    fields = {entry.key: text(entry.value) for entry in proto.external_data}
    location = fields.get("location", "")
    if model_file is None:
        raise MissingWeights(f"it is kept in {location!r}, and a model in memory has no folder to look in.")
    try:
        offset, length = int(fields.get("offset") or 0), int(fields.get("length") or -1)
        named = model_file.parent / location.replace("\\", "/")
        file = named.resolve()
        if not is_inside(named, model_file.parent):
            raise MissingWeights(f"it is kept in {location!r}, outside the model's folder, where we do not read.")
        if not file.is_file():
            raise MissingWeights(f"the file {location!r} is not beside the model.")
        revision = _revision(file)
        available = revision[0] - offset
    except (OSError, ValueError, RuntimeError) as error:
        raise MissingWeights(f"its place in {location!r} cannot be read: {error}") from None
    size = -(-declared.size * declared.dtype.bits // 8)
    if offset < 0 or size > available:
        raise MissingWeights(f"the file {location!r} is cut off before the data ends.")
    if length > 0 and length != size:
        raise MissingWeights(f"it needs {size:,} bytes of {location!r}, but is given {length:,}.")

    def load() -> Array:
        data = np.fromfile(file, np.uint8, size, offset=offset)
        if _revision(file) != revision:  # or one model would mix the weights of two
            raise MissingWeights(f"The file {location!r} has changed since the model was opened. Open it again.")
        if declared.dtype.is_native:
            return data.view(declared.dtype.numpy)
        return numpy_helper.to_array(TensorProto(data_type=proto.data_type, dims=proto.dims, raw_data=data.tobytes()))

    return Reloadable(declared.dtype, declared.shape, load)


def _revision(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
