"""Frames as kernels hold them: float32, aligned, and ringed with NaN so that no read needs a test.

A pixel is named by its flat index in such a plane, and its neighbours by offsets from that.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANES,
    MOST_LANES,
    Lanes,
    Mask,
    bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    where,
)
from depthsr_ros.compute.pool import Pool

BORDER = MOST_LANES
_MOST_IDLE_PLANES = 16


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], fill: float | None = None) -> np.ndarray:
    """A float32 array that starts on a cache line, with spare lanes behind it for loads that overrun."""
    size = math.prod(shape)
    memory = np.empty(size + 3 * MOST_LANES, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % MOST_LANES
    memory[start + size :] = 0
    array = memory[start : start + size].reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array


def table(values: np.ndarray) -> np.ndarray:
    """An `aligned` copy."""
    array = aligned(values.shape)
    array[...] = values
    return array


def padded_table(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """A `table` whose last axis is filled up to whole lanes."""
    array = aligned((*values.shape[:-1], whole_lanes(values.shape[-1])), fill)
    array[..., : values.shape[-1]] = values
    return array


class Planes:
    """The layout of frames of one size, and their working memory."""

    def __init__(self, height: int, width: int) -> None:
        self.height, self.width = height, width
        # A multiple of four rows makes the bits of a plane a whole number of 64-bit words.
        self.shape = (-(-height // 4) * 4 + 2 * BORDER, -(-width // MOST_LANES) * MOST_LANES + 2 * BORDER)
        self._pool = Pool(partial(aligned, self.shape, np.nan), _MOST_IDLE_PLANES)
        inside = np.zeros(self.shape, bool)
        self.interior(inside)[:] = True
        self.inside = np.packbits(inside, bitorder="little")
        """The flags of the frame's own pixels."""

    def new(self) -> np.ndarray:
        """A plane that is the caller's until it and its views are dropped. Then its memory is used again.

        The ring is NaN, and must stay so. Each `row_span` holds anything until the caller writes all of it.
        """
        return self._pool.lend()

    def new_flags(self) -> np.ndarray:
        """One bit a pixel, all 0: that of pixel p is bit p % 8 of byte p // 8."""
        return np.zeros(len(self.inside), np.uint8)

    def interior(self, plane: np.ndarray) -> np.ndarray:
        return plane[BORDER : BORDER + self.height, BORDER : BORDER + self.width]

    def coordinates(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.divmod(pixels, self.shape[1])
        return rows - BORDER, columns - BORDER


def flagged_pixels(flags: np.ndarray) -> np.ndarray:
    """The pixels whose flag is set, in order."""
    return _set_bits(flags.view(np.int64))


@kernel
def _set_bits(words: np.ndarray) -> np.ndarray:
    positions, count = np.empty(64 * np.count_nonzero(words), np.int32), 0
    for index in range(len(words)):
        word = words[index]
        while word:
            positions[count] = 64 * index + lowest_bit(word)
            count += 1
            word &= word - 1
    return positions[:count]


@helper
def row_span(plane: np.ndarray, row: int) -> tuple[int, int]:
    """The first pixel of a row of the frame, and the end of its last lanes."""
    stride = plane.shape[1]
    return (row + BORDER) * stride + BORDER, (row + BORDER + 1) * stride - BORDER


@helper
def store_flags(flags: np.ndarray, pixel: int, mask: Mask) -> None:
    """Write the flags of `LANES` pixels, from a `pixel` that is a multiple of that."""
    word, byte = bits(mask), np.uint64(pixel >> 3)
    if LANES == 4:
        flags[byte] = flags[byte] & 0xF0 >> (pixel & 4) | word << (pixel & 4)
    for part in range(LANES // 8):
        flags[byte + np.uint64(part)] = word >> 8 * part


@helper
def flags_beside(flags: np.ndarray, word: int, offset: int) -> int:
    """Of flags viewed as uint64: the 64 that lie `offset` pixels on from those of `word`."""
    first, shift = np.uint64(word + (offset >> 6)), np.uint64(offset & 63)
    return flags[first] >> shift | flags[first + np.uint64(1)] << np.uint64(1) << (np.uint64(63) - shift)


@helper
def or_zero(values: Lanes) -> Lanes:
    """0 in place of NaN."""
    return where(values == values, values, 0)


@helper
def difference(plane: np.ndarray, pixel: int, centre: Lanes) -> Lanes:
    """Depth at `pixel` less `centre`, and 0 where either has none."""
    return or_zero(load(plane, pixel) - centre)


@helper
def minmod(first: Lanes, second: Lanes) -> Lanes:
    """Of two slopes the gentler, or 0 if their signs differ."""
    return maximum(minimum(first, second), minimum(maximum(first, second), 0))
