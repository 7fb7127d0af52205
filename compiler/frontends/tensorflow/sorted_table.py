"""Reads the table format of a checkpoint's index, which is LevelDB's.

A table is a run of blocks and a footer. The footer locates the index block, whose values locate the data blocks.
Every function here raises ValueError for data that is corrupt.
"""

from collections.abc import Iterator

import google_crc32c

from compiler.frontends.foreign import TABLE_MAGIC

_FOOTER_BYTES = 48
# After each block: its compression, and the checksum of both.
_TRAILER_BYTES = 5
_PLAIN, _SNAPPY = 0, 1
# Snappy cannot reach this ratio, and neither can keys, of which every 16th is stored whole.
_MOST_GROWTH = 64


def masked_crc(*chunks: bytes) -> int:
    """The checksum as TensorFlow stores it."""
    crc = 0
    for chunk in chunks:
        crc = google_crc32c.extend(crc, chunk)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """The numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for length, byte in enumerate(data[position : position + 10]):
            number |= (byte & 0x7F) << 7 * length
            if byte < 0x80:
                break
        else:
            raise ValueError("a number is cut off")
        numbers.append(number)
        position += length + 1
    return numbers, position


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(TABLE_MAGIC):
        raise ValueError("it is cut off, or is no index")
    (_, _, index_offset, index_size), _ = read_varints(data, len(data) - _FOOTER_BYTES, 4)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, index_offset, index_size)):
        (offset, size), _ = read_varints(handle, 0, 2)
        if offset < end:
            raise ValueError("its blocks overlap")
        end = offset + size + _TRAILER_BYTES
        table.update(_entries(_block(data, offset, size)))
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    end = offset + size
    if end + _TRAILER_BYTES > len(data):
        raise ValueError("a block lies past its end")
    if masked_crc(data[offset : end + 1]) != int.from_bytes(data[end + 1 : end + _TRAILER_BYTES], "little"):
        raise ValueError("a block fails its checksum")
    if data[end] not in (_PLAIN, _SNAPPY):
        raise ValueError(f"a block has the unknown compression {data[end]}")
    return data[offset:end] if data[end] == _PLAIN else _decompress(data[offset:end])


def _decompress(block: bytes) -> bytes:
    import cramjam  # only early versions of TensorFlow compressed the index

    (size,), _ = read_varints(block, 0, 1)
    if size > _MOST_GROWTH * len(block):
        raise ValueError("a compressed block claims an impossible size")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise ValueError("a compressed block cannot be unpacked") from None


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    # The block ends with the offsets of its whole keys and their number, which only a binary search needs.
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is cut off")
    key, position, spare = b"", 0, _MOST_GROWTH * len(block)
    while position < end:
        (shared, own, value_size), start = read_varints(block, position, 3)
        position = start + own + value_size
        spare -= shared
        if shared > len(key) or position > end or spare < 0:
            raise ValueError("an entry does not fit its block")
        key = key[:shared] + block[start : start + own]
        yield key, block[start + own : position]
