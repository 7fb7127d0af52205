"""The ops of ai.onnx.ml that prepare features or label results."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from compiler.backends.numpy.arrays import check_size, require
from compiler.backends.numpy.kernels.casts import convert
from compiler.backends.numpy.kernels.movement import pad_constant
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


def labels_of(numbers: Sequence[int], strings: Sequence[str]) -> Array:
    """ai.onnx.ml has one attribute for integer labels and another for strings, of which a node sets one."""
    require(bool(numbers) != bool(strings), "it needs either integer labels or string labels")
    return np.array(strings, object) if strings else np.array(numbers, np.int64)


def _key(value: Any) -> Any:
    return None if value != value else value  # lets a NaN find a NaN


def _look_up(x: Array, keys: Sequence[Any] | Array, values: Array, default: Any) -> Array:
    """Of two equal keys, the last wins."""
    require(len(keys) == len(values), "it needs as many keys as values")
    places = {_key(key): place for place, key in enumerate(keys)}
    found = np.array([places.get(_key(item), len(values)) for item in x.ravel().tolist()], np.intp)
    return np.append(values, np.array(default, values.dtype))[found].reshape(x.shape)


@kernel("ai.onnx.ml::LabelEncoder", until=1)
def label_encoder_of_classes(
    x: Array, *, classes_strings: Sequence[str] = (), default_int64: int, default_string: str
) -> Array:
    return category_mapper(
        x,
        cats_int64s=range(len(classes_strings)),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
    )


@kernel("ai.onnx.ml::LabelEncoder", since=2)
def label_encoder(
    x: Array,
    *,
    default_float: float,
    default_int64: int,
    default_string: str,
    default_tensor: Array | None = None,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[str] = (),
    keys_tensor: Array | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[str] = (),
    values_tensor: Array | None = None,
) -> Array:
    keys = (keys_floats or keys_int64s or keys_strings) if keys_tensor is None else keys_tensor.tolist()
    if values_tensor is None:
        values_tensor = (
            np.array(values_floats, np.float32) if values_floats else labels_of(values_int64s, values_strings)
        )
    default = {"O": default_string, "f": default_float}.get(values_tensor.dtype.kind, default_int64)
    return _look_up(x, keys, values_tensor, default if default_tensor is None else default_tensor.item())


@kernel("ai.onnx.ml::CategoryMapper")
def category_mapper(
    x: Array, *, cats_int64s: Sequence[int], cats_strings: Sequence[str], default_int64: int, default_string: str
) -> Array:
    if x.dtype.kind == "O":
        return _look_up(x, cats_strings, np.array(cats_int64s, np.int64), default_int64)
    return _look_up(x, cats_int64s, np.array(cats_strings, object), default_string)


@kernel("ai.onnx.ml::OneHotEncoder")
def one_hot_encoder(
    x: Array, *, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = (), zeros: int
) -> Array:
    categories = labels_of(cats_int64s, cats_strings)
    check_size((x.size, categories.size), np.dtype(np.float32))
    matches = x.astype(categories.dtype)[..., None] == categories
    require(zeros or matches.any(-1).all(), "a value is in no category")
    return matches.astype(np.float32)


@kernel("ai.onnx.ml::ArrayFeatureExtractor")
def array_feature_extractor(x: Array, indices: Array) -> Array:
    check_size((*x.shape[:-1], indices.size), x.dtype)
    return np.atleast_2d(x).take(indices.ravel(), -1)


@kernel("ai.onnx.ml::Binarizer")
def binarizer(x: Array, *, threshold: float) -> Array:
    return x > threshold


@kernel("ai.onnx.ml::Imputer")
def imputer(
    x: Array,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float,
    replaced_value_int64: int,
) -> Array:
    is_float = x.dtype.kind == "f"
    fills = np.array(imputed_value_floats if is_float else imputed_value_int64s, x.dtype)
    require(fills.size in (1, x.shape[-1]), "it needs one imputed value, or one per feature")
    missing = replaced_value_float if is_float else replaced_value_int64
    return np.where(np.isnan(x) if np.isnan(missing) else x == missing, fills, x)


@kernel("ai.onnx.ml::Scaler")
def scaler(x: Array, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Array:
    require({len(offset), len(scale)} <= {1, x.shape[-1]}, "it needs one offset and scale, or one per feature")
    return ((x - np.array(offset, np.float32)) * np.array(scale, np.float32)).astype(np.float32)


@kernel("ai.onnx.ml::Normalizer")
def normalizer(x: Array, *, norm: Literal["MAX", "L1", "L2"]) -> Array:
    rows = x.astype(np.float64)
    if norm == "MAX":
        divisors = rows.max(-1, keepdims=True)
    else:
        divisors = np.linalg.norm(rows, 1 if norm == "L1" else 2, -1, keepdims=True)
    return (rows / np.where(divisors == 0, 1, divisors)).astype(np.float32)


@kernel("ai.onnx.ml::FeatureVectorizer")
def feature_vectorizer(*parts: Array, inputdimensions: Sequence[int]) -> Array:
    rows = [np.atleast_2d(part).astype(np.float32) for part in parts]
    flat = [part.reshape(len(part), -1) for part in rows]
    sized = zip(flat, inputdimensions, strict=True)
    return np.concatenate([pad_constant(part, [(0, 0), (0, width - part.shape[1])]) for part, width in sized], 1)


@kernel("ai.onnx.ml::ZipMap")
def zip_map(
    x: Array, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()
) -> list[dict[Any, float]]:
    labels = labels_of(classlabels_int64s, classlabels_strings).tolist()
    return [dict(zip(labels, row, strict=True)) for row in np.atleast_2d(x).tolist()]


@kernel("ai.onnx.ml::CastMap")
def cast_map(
    entries: dict[int, Any],
    *,
    cast_to: Literal["TO_FLOAT", "TO_INT64"],
    map_form: Literal["DENSE", "SPARSE"],
    max_map: int,
) -> Array:
    dtype = np.dtype(np.float32 if cast_to == "TO_FLOAT" else np.int64)
    keys = np.array(sorted(entries), np.int64)
    values = convert(np.array([entries[key] for key in keys.tolist()]), dtype)
    if map_form == "DENSE":
        return values[None]
    require((keys >= 0).all(), "a key is negative")
    check_size([max_map], dtype)
    row = np.zeros((1, max_map), dtype)
    row[0, keys[keys < max_map]] = values[keys < max_map]
    return row
