"""Which pixels count as measured: all with depth, but for lone ones in mid-air."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.mask import MEASURED, NO_DEPTH
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, bits, load, maximum, minimum, repeat, store, where
from depthsr_ros.compute.planes import BORDER, Planes, flagged_pixels, row_span, store_flags
from depthsr_ros.compute.workers import Workers

SPECKLE_RATIO = 1.06
"""A lone pixel is nearer, or farther, than all its neighbours by this factor."""
FAR_WITNESSES = 5
"""A farther one needs this many neighbours: the far corner of a steep floor has three. A nearer one
needs none, since a pixel alone in a hole is an obstacle too."""
COARSE_PIXELS = 40 * 30
"""On a sensor with no more than this many, one pixel is a whole obstacle."""
SPARSE_SHARE, SPARSE_COUNT = 0.25, 32
"""Where this share of the returns are lone, and this many, the frame is sparse depth such as lidar's."""
CHAIN, LONGEST_GAP_PX, DRIFTING_GAP_PX = 3, BORDER - 1, 3
"""A lone pixel is part of something thin if a line through it has this many more returns like it, with gaps
no longer than that. Across a short gap the line may drift sideways by a pixel."""
ALIKE_SHARE = 0.04


class Measured(NamedTuple):
    mask: np.ndarray
    """uint8 in the layout of a plane."""
    flags: np.ndarray
    """Of the pixels with depth."""


def is_coarse(planes: Planes) -> bool:
    return planes.height * planes.width <= COARSE_PIXELS or min(planes.height, planes.width) == 1


def keep_measured(
    inverse: np.ndarray, remove_speckles: bool, spared: np.ndarray, planes: Planes, workers: Workers
) -> Measured:
    """Mark the pixels with depth. Speckles but the `spared` become holes, in the plane `inverse` too."""
    measured, lone_flags = Measured(np.zeros(planes.shape, np.uint8), planes.new_flags()), planes.new_flags()
    workers.run(_find_lone, planes.height, inverse, *measured, lone_flags, least=60)
    lone = flagged_pixels(lone_flags)
    sparse = len(lone) >= SPARSE_COUNT and len(lone) >= SPARSE_SHARE * np.count_nonzero(measured.mask)
    if remove_speckles and not sparse and not is_coarse(planes):
        stray = np.empty(len(lone), np.bool_)
        workers.run(_find_strays, len(lone), inverse, lone, stray, least=1024)
        strays = np.setdiff1d(lone[stray], spared, assume_unique=True) if len(spared) else lone[stray]
        _remove(strays, inverse, *measured)
    return measured


@kernel
def _find_lone(
    start: int, stop: int, inverse: np.ndarray, mask: np.ndarray, flags: np.ndarray, lone_flags: np.ndarray
) -> None:
    """Write `mask` and `flags` for the pixels with depth, and flag those that are lone."""
    stride = inverse.shape[1]
    for row in range(start, stop):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            centre = load(inverse, pixel)
            if not bits(centre == centre):
                continue
            store(mask, pixel, where(centre == centre, MEASURED, NO_DEPTH))
            store_flags(flags, pixel, centre == centre)
            # Most pixels have a like neighbour to their left, which settles it.
            if not bits(
                (centre == centre) & ~(abs(load(inverse, pixel - 1) - centre) < ALIKE_SHARE * centre)
            ):
                continue
            nearest, farthest, witnesses = repeat(0), repeat(np.inf), repeat(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if dy or dx:
                        other = load(inverse, pixel + dy * stride + dx)
                        nearest, farthest = maximum(other, nearest), minimum(other, farthest)
                        witnesses = where(other == other, witnesses + 1, witnesses)
            behind = (centre * SPECKLE_RATIO < farthest) & (witnesses >= FAR_WITNESSES)
            store_flags(lone_flags, pixel, (centre > nearest * SPECKLE_RATIO) | behind)


@helper
def _is_thin_return(flat: np.ndarray, pixel: int, level: float, across: int) -> bool:
    """Whether `pixel` is at about `level`, and stands before what lies two pixels to either side."""
    if not abs(flat[np.uint64(pixel)] - level) < ALIKE_SHARE * level:
        return False
    behind = level * (1 - ALIKE_SHARE)
    return not (flat[np.uint64(pixel + 2 * across)] > behind or flat[np.uint64(pixel - 2 * across)] > behind)


@helper
def _next_return(flat: np.ndarray, pixel: int, step: int, across: int) -> int:
    """The next thin return like `pixel` along `step`, or 0."""
    level = flat[np.uint64(pixel)]
    for distance in range(1, LONGEST_GAP_PX + 1):
        drift = 1 if 1 < distance <= DRIFTING_GAP_PX else 0
        for aside in range(-drift, drift + 1):
            if _is_thin_return(flat, pixel + distance * step + aside * across, level, across):
                return pixel + distance * step + aside * across
    return 0


@kernel
def _find_strays(start: int, stop: int, inverse: np.ndarray, lone: np.ndarray, stray: np.ndarray) -> None:
    """Whether each of the `lone` pixels has no chain of returns along its column, row or a diagonal."""
    flat, stride = inverse.ravel(), inverse.shape[1]
    for index in range(start, stop):
        chain = 0
        for step, across in ((stride, 1), (1, stride), (stride - 1, 1), (stride + 1, 1)):
            chain = 0
            for sign in (1, -1):
                pixel = np.int64(lone[index])
                while pixel and chain < CHAIN:
                    pixel = _next_return(flat, pixel, sign * step, across)
                    chain += pixel > 0
            if chain == CHAIN:
                break
        stray[index] = chain < CHAIN


@kernel
def _remove(pixels: np.ndarray, inverse: np.ndarray, mask: np.ndarray, flags: np.ndarray) -> None:
    levels, marks = inverse.ravel(), mask.ravel()
    for pixel in pixels:
        levels[pixel], marks[pixel] = np.nan, NO_DEPTH
        flags[pixel >> 3] &= ~(1 << (pixel & 7))
