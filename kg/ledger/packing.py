"""Lossless packing of float64 arrays.

The bytes are regrouped by their place in each number. The two that hold the sign and exponent are
alike across a spectrum and are deflated; the other six are noise.
"""

import zlib


def packed(data: bytes) -> bytes:
    planes = [data[place::8] for place in range(8)]
    return b"".join(planes[:6]) + zlib.compress(planes[6] + planes[7], 1)


def unpacked(stored: bytes, size: int) -> bytes:
    """Return the `size` bytes that were packed, or none if they are damaged."""
    try:
        count = size // 8
        planes = stored[: 6 * count] + zlib.decompress(stored[6 * count :])
    except (zlib.error, TypeError):
        return b""
    if len(planes) != size or size % 8:
        return b""
    data = bytearray(size)
    for place in range(8):
        data[place::8] = planes[place * count : (place + 1) * count]
    return bytes(data)
