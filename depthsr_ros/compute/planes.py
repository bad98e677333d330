"""Frames as kernels hold them: float32, aligned, and ringed with NaN so that no read needs a test.

A pixel is named by its flat index in such a plane, and its neighbours by offsets from that.
"""

from __future__ import annotations

import math

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, load, lowest_bit, maximum, minimum, where

BORDER = LANES


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], fill: float | None = None) -> np.ndarray:
    """A float32 array that starts on a cache line, with spare lanes behind it for loads that overrun."""
    size = math.prod(shape)
    memory = np.empty(size + 3 * LANES, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % LANES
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


class Planes:
    """The working memory for frames of one size. Each plane is made on first use, and then kept."""

    def __init__(self, height: int, width: int) -> None:
        self.height, self.width = height, width
        # A multiple of four rows makes the bits of a plane a whole number of 64-bit words.
        self.shape = (-(-height // 4) * 4 + 2 * BORDER, whole_lanes(width) + 2 * BORDER)
        self._arrays: dict[str, np.ndarray] = {}
        inside = np.zeros(self.shape, bool)
        self.interior(inside)[:] = True
        self.inside = np.packbits(inside, bitorder="little").view(np.uint16)
        """The flags of the frame's own pixels."""

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = aligned(self.shape, np.nan)
        return self._arrays[name]

    def flags(self, name: str) -> np.ndarray:
        """One bit a pixel, in uint16 words: the word of pixel p is p // LANES. The border's bits stay 0."""
        if name not in self._arrays:
            self._arrays[name] = np.zeros(math.prod(self.shape) // LANES, np.uint16)
        return self._arrays[name]

    def interior(self, plane: np.ndarray) -> np.ndarray:
        return plane[BORDER : BORDER + self.height, BORDER : BORDER + self.width]

    def coordinates(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.divmod(pixels, self.shape[1])
        return rows - BORDER, columns - BORDER


def flagged_pixels(flags: np.ndarray) -> np.ndarray:
    """The pixels whose bit is set, in order."""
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
def difference(plane: np.ndarray, pixel: int, centre: Lanes) -> Lanes:
    """Depth at `pixel` less `centre`, and 0 where either has none."""
    step = load(plane, pixel) - centre
    return where(step == step, step, 0)


@helper
def minmod(first: Lanes, second: Lanes) -> Lanes:
    """Of two slopes the gentler, or 0 if their signs differ."""
    return maximum(minimum(first, second), minimum(maximum(first, second), 0))


@helper
def deviation_at(noise: tuple[float, float, float], z: Lanes) -> Lanes:
    """The standard deviation that a `Noise` gives at depth `z`."""
    return (z * noise[2] + noise[1]) * z + noise[0]
