"""The hash by which TensorFlow sorts strings into buckets: FarmHash's 64-bit fingerprint, which is fixed for ever."""

import numpy as np

from compiler.backends.numpy.arrays import encoded, require
from compiler.backends.numpy.registry import kernel
from compiler.ir.ops import HASH_BUCKET
from compiler.ir.tensor import Array

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MASK = 2**64 - 1


@kernel(HASH_BUCKET)
def hash_bucket(x: Array, *, buckets: int) -> Array:
    require(x.dtype == object and buckets > 0, "it needs strings, and at least one bucket")
    hashes = [fingerprint(text) % buckets for text in encoded(x).flat]
    return np.array(hashes, np.int64).reshape(x.shape)


def fingerprint(data: bytes) -> int:
    """Sums and products are cut to 64 bits only where their upper bits would matter."""
    length = len(data)
    factor = _K2 + 2 * length
    if length > 64:
        return _of_blocks(data)
    if length > 16:
        return _of_words(data, factor)
    if length >= 8:
        first, last = _word(data, 0) + _K2, _word(data, -8)
        return _mix(_rotated(last, 37) * factor + first, (_rotated(first, 25) + last) * factor, factor)
    if length >= 4:
        return _mix(length + (_word(data[:4], 0) << 3), _word(data[-4:], 0), factor)
    if length > 0:
        return _folded((data[0] + (data[length // 2] << 8)) * _K2 ^ (length + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _of_words(data: bytes, factor: int) -> int:
    is_short = len(data) <= 32
    a, b = _word(data, 0) * (_K1 if is_short else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _mix(y, a + _rotated(b + _K2, 18) + c, factor)
    if is_short:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _mix(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _of_blocks(data: bytes) -> int:
    """The last block of 64 bytes ends with the data, and so may overlap the one before."""
    seed, last = 81, (len(data) - 1) // 64 * 64
    x, y = seed * _K2 + _word(data, 0), seed * _K1 + 113
    z = _folded(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    for start in range(0, last + 1, 64):
        block = data[start : start + 64]
        if start == last:
            block, factor, weight = data[-64:], _K1 + ((z & 0xFF) << 1), 9
            w = (w[0] + (len(data) - 1) % 64, w[1])
            v = (v[0] + w[0], v[1])
            w = (w[0] + v[0], w[1])
        x = _rotated(x + y + v[0] + _word(block, 8), 37) * factor ^ w[1] * weight
        y = _rotated(y + v[1] + _word(block, 48), 42) * factor + v[0] * weight + _word(block, 40)
        z = _rotated(z + w[0], 33) * factor
        v, w = _absorbed(block[:32], v[1] * factor, x + w[0]), _absorbed(block[32:], z + w[1], y + _word(block, 16))
        x, z = z, x
    return _mix(_mix(v[0], w[0], factor) + _folded(y) * _K0 + z, _mix(v[1], w[1], factor) + x, factor)


def _absorbed(data: bytes, a: int, b: int) -> tuple[int, int]:
    start = a + _word(data, 0)
    total, last = start + _word(data, 8) + _word(data, 16), _word(data, 24)
    return total + last & _MASK, _rotated(b + start + last, 21) + _rotated(total, 44) + start & _MASK


def _word(data: bytes, start: int) -> int:
    return int.from_bytes(data[start : start + 8 or None], "little")


def _rotated(number: int, shift: int) -> int:
    number &= _MASK
    return (number >> shift | number << 64 - shift) & _MASK


def _folded(number: int) -> int:
    number &= _MASK
    return number ^ number >> 47


def _mix(first: int, second: int, factor: int) -> int:
    return _folded((second ^ _folded((first ^ second) * factor)) * factor) * factor & _MASK
