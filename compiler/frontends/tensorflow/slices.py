"""The parts of a partitioned variable: how a saver asks for one, and the key under which a checkpoint holds it."""

import re
from typing import Any, TypeAlias

# A box within a tensor, by axis.
Region: TypeAlias = tuple[range, ...]

_WHOLE_AXIS = -1
_EXTENT = re.compile(r"-|([0-9]{1,18}),([0-9]{1,18})")


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(map(range, shape))


def region_shape(region: Region) -> tuple[int, ...]:
    return tuple(map(len, region))


def overlap(first: Region, second: Region) -> Region:
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def index_within(part: Region, outer: Region) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, outer, strict=True))


def parse_region(text: str, shape: tuple[int, ...]) -> Region | None:
    """`300 2 100,50:-` is 50 rows from row 100 of a [300,2] tensor. None if the text does not fit the shape."""
    if not text:
        return whole(shape)
    *sizes, extents = text.split(" ")
    matches = [_EXTENT.fullmatch(extent) for extent in extents.split(":")]
    if sizes != [str(size) for size in shape] or None in matches:
        return None
    return _region([(int(x[1] or 0), int(x[2] or _WHOLE_AXIS)) for x in matches if x], shape)


def stored_region(proto: Any, shape: tuple[int, ...]) -> Region | None:
    return _region(_extents(proto), shape)


def slice_key(key: bytes, proto: Any) -> bytes:
    """Zero, the key, the rank and each extent, in the order-preserving code that TensorFlow calls OrderedCode."""
    escaped = re.sub(rb"[\x00\xff]", lambda found: found[0] + bytes([found[0][0] ^ 0xFF]), key)
    rank = bytes([1, len(proto.extent)]) if proto.extent else b"\0"
    return b"\0" + escaped + b"\0\1" + rank + b"".join(_signed(n) for extent in _extents(proto) for n in extent)


def _extents(proto: Any) -> list[tuple[int, int]]:
    return [(axis.start, axis.length if axis.HasField("length") else _WHOLE_AXIS) for axis in proto.extent]


def _region(extents: list[tuple[int, int]], shape: tuple[int, ...]) -> Region | None:
    if len(extents) != len(shape):
        return None
    region = tuple(
        range(start, size if length == _WHOLE_AXIS else start + length)
        for (start, length), size in zip(extents, shape, strict=True)
    )
    return region if all(0 <= x.start <= x.stop <= size for x, size in zip(region, shape, strict=True)) else None


def _signed(number: int) -> bytes:
    """n bytes start with n one bits and a zero. A negative number is the complement of its complement's code."""
    if number < 0:
        return bytes(byte ^ 0xFF for byte in _signed(~number))
    length = number.bit_length() // 7 + 1
    return ((2**length - 1) << 7 * length | number).to_bytes(length, "big")
