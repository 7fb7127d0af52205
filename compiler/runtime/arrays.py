"""Named values in .npz files. They are never pickles: strings are fixed-width, and sequences are `NAME/0`, `NAME/1`."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from compiler.backends.base import RunValue
from compiler.errors import BadInput, Unsupported
from compiler.files import replacing
from compiler.ir.dtypes import DType
from compiler.ir.strings import as_text
from compiler.ir.tensor import Array
from compiler.limits import MAX_TENSOR_BYTES


def read_arrays(file: Path | IO[bytes], name: str | None = None) -> dict[str, Array]:
    name = name or str(file)
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TENSOR_BYTES:
                raise Unsupported(f"Unpacked, {name} is over the limit of {MAX_TENSOR_BYTES >> 30} GiB.")
            return {key.removesuffix(".npy"): np.lib.format.read_array(archive.open(key)) for key in archive.namelist()}
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror or error}.") from None
    except zipfile.BadZipFile:
        raise BadInput(f"{name} is not a whole .npz file. Write one with numpy.savez(FILE, NAME=array).") from None
    except (
        ValueError,
        EOFError,
        MemoryError,
        OverflowError,
        RuntimeError,
        SyntaxError,
        TokenError,
        zlib.error,
    ) as error:
        raise BadInput(f"{name} holds something other than plain arrays: {error}") from None


def write_arrays(values: Mapping[str, RunValue], file: Path | IO[bytes]) -> None:
    if isinstance(file, Path):
        with replacing(file) as scratch, scratch.open("wb") as stream:
            return write_arrays(values, stream)
    # Not numpy.savez: it takes names as keywords, and a model may well have an output called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in flattened(values).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, storable(array), allow_pickle=False)
    return None


def flattened(values: Mapping[str, RunValue]) -> dict[str, Array]:
    """Sequences and maps as one array per element. An empty optional gives none."""
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        if isinstance(value, list | dict):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            arrays |= flattened({f"{name}/{key}": part for key, part in parts})
        elif value is not None:
            arrays[name] = np.asarray(value)
    return arrays


def storable(array: Array) -> Array:
    """As numpy itself can hold it: fixed-width text, or the nearest wider dtype."""
    dtype = DType.from_numpy(array.dtype)
    if dtype is DType.STRING:
        return as_text(array).astype(str)
    return array if dtype is None else array.astype(dtype.storable.numpy, copy=False)


def bytes_in(value: RunValue) -> int:
    if isinstance(value, list):
        return sum(map(bytes_in, value))
    return value.nbytes if isinstance(value, np.ndarray | np.generic) else 0
