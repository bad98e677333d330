"""RVL, the run-length depth codec of Wilson, "Fast Lossless Depth Image Compression" (2017).

After the width and height come little-endian 32-bit words, read top nibble first. A number takes three
bits from each nibble, lowest first, for as long as the nibble's top bit is set. The numbers repeat: a count
of zeros, a count of values, then each value's zigzag-coded difference from the one before.
"""

from __future__ import annotations

import struct

import numpy as np

from depthsr_ros.base.errors import MALFORMED, FrameError, check_declared_size
from depthsr_ros.compute.jit import kernel

_SIZE = struct.Struct("<II")


def decode_rvl(data: memoryview) -> np.ndarray:
    """Return uint16 pixels, or raise FrameError."""
    if len(data) < _SIZE.size:
        raise FrameError(MALFORMED, "the RVL payload is cut off")
    width, height = _SIZE.unpack_from(data)
    check_declared_size(height, width)
    words = np.frombuffer(data, "<u4", (len(data) - _SIZE.size) // 4, _SIZE.size)
    pixels = np.zeros(height * width, np.uint16)
    # The copy is aligned and writable whatever the message's buffer is, so one compiled kernel serves all.
    if not _expand(words.astype(np.uint32), pixels):
        raise FrameError(MALFORMED, "the RVL payload is cut off or damaged")
    return pixels.reshape(height, width)


def compile_kernels() -> None:
    _expand(np.zeros(0, np.uint32), np.zeros(0, np.uint16))


@kernel
def _read_number(words: np.ndarray, nibble: int) -> tuple[int, int]:
    """The number that starts at `nibble` (-1 if it is cut off or overlong), and where the next starts."""
    number = shift = 0
    while nibble >> 3 < words.size and shift < 33:
        bits = np.int64(words[np.uint64(nibble >> 3)]) >> (28 - 4 * (nibble & 7))
        number |= (bits & 7) << shift  # type: ignore[assignment]
        nibble += 1
        if not bits & 8:
            return number, nibble
        shift += 3
    return -1, nibble


@kernel
def _expand(words: np.ndarray, pixels: np.ndarray) -> bool:
    """Write the values into the zeroed `pixels`; False if the stream does not describe exactly those."""
    nibble = done = value = 0
    while done < pixels.size:
        zeros, nibble = _read_number(words, nibble)
        values, nibble = _read_number(words, nibble)
        if zeros < 0 or values < 0 or done + zeros + values > pixels.size:
            return False
        done += zeros
        for index in range(done, done + values):
            zigzag, nibble = _read_number(words, nibble)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            pixels[np.uint64(index)] = value & 0xFFFF
        done += values
    return True
