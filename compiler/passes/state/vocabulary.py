"""Reads the text files that fill tables, as TensorFlow does."""

from collections.abc import Sequence

import numpy as np

from compiler.errors import BadInput
from compiler.ir.dtypes import DType
from compiler.ir.node import attribute
from compiler.ir.tensor import Array

LINE_NUMBER, WHOLE_LINE = -1, -2
_PARSED = (DType.STRING, DType.INT32, DType.INT64, DType.FLOAT, DType.DOUBLE)


def parse_vocabulary(
    data: bytes, name: str, columns: Sequence[tuple[int, DType | None]], size: int, delimiter: str, offset: int
) -> list[Array]:
    """The keys and the values. `columns` gives the index and dtype of each. A `size` of -1 means every line."""
    # TensorFlow gives a byte order mark no special meaning, so it becomes part of the first line.
    text = data.decode(errors="surrogateescape")
    lines = [line.removesuffix("\r") for line in text.split("\n")]
    lines = lines if lines[-1] else lines[:-1]
    for index, dtype in columns:
        if dtype not in ((DType.INT64,) if index == LINE_NUMBER else _PARSED):
            raise BadInput(f"the {'line numbers' if index == LINE_NUMBER else 'text'} of {name} cannot become {dtype}")
    if not lines or not size:
        raise BadInput(f"{name} is empty" if size else f"the table takes no line of {name}")
    if size > len(lines):
        raise BadInput(f"{name} has {len(lines):,} lines, but the table expects {size:,}")
    if len(delimiter) != 1:
        raise BadInput(f"the delimiter {delimiter!r} is not one character")
    entries: dict[object, object] = {}
    for number, line in enumerate(lines[:size] if size >= 0 else lines):
        try:
            key, value = (_field(line, number, offset, index, dtype, delimiter) for index, dtype in columns)
        except (ValueError, IndexError) as error:
            raise BadInput(f"line {number + 1} of {name} does not fit the table: {error}") from None
        if entries.setdefault(key, value) != value:
            raise BadInput(f"line {number + 1} of {name} gives the key {key!r} a second value")
    try:
        parts = zip((list(entries), list(entries.values())), columns, strict=True)
        with np.errstate(over="ignore"):
            return [np.array(items, (dtype or DType.STRING).numpy) for items, (_, dtype) in parts]
    except OverflowError as error:
        raise BadInput(f"{name} does not fit the table: {error}") from None


def _field(line: str, number: int, offset: int, index: int, dtype: DType | None, delimiter: str) -> object:
    if not line:
        raise ValueError("it is empty")
    if index == LINE_NUMBER:
        return number + offset
    fields = [line] if index == WHOLE_LINE else line.split(delimiter)
    if index >= len(fields) or index < WHOLE_LINE:
        raise IndexError(f"it has no column {index}")
    field = fields[max(index, 0)]
    if dtype is DType.STRING:
        return field
    found = _number(field, is_float=dtype in (DType.FLOAT, DType.DOUBLE))
    # TensorFlow adds the offset to these, and not to int64.
    return found + offset if dtype is DType.INT32 else attribute(found) if dtype is DType.FLOAT else found


def _number(field: str, is_float: bool) -> float:
    if "_" in field or not field.isascii():  # Python alone takes these
        raise ValueError(f"{field!r} is no number")
    if is_float:
        return float.fromhex(field) if "x" in field.lower() else float(field)
    try:
        return int(field)
    except ValueError:
        raise ValueError(f"{field!r} is no whole number") from None
