"""Specks of up to 2 × 2 pixels wait for a second frame.

A speck is new, and has no pixel of its own surface two pixels away. Anything longer passes at once, and so
does a patchy return from something thin, which has others like it nearby in this frame or the one before.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, bits, largest, load, maximum, repeat
from depthsr_ros.compute.planes import BORDER, row_span, store_flags
from depthsr_ros.fusion.memory import Memory
from depthsr_ros.fusion.optics import Optics, carried, ray_at, rounded, rows_of

SURFACE_SHARE, SURFACE_SIGMAS = 0.03, 4.0
"""Pixels lie on one surface if they differ by less than this share of depth, or this many deviations."""
WITNESS_PX = 4
APPROACH_SHARE = 0.3
"""A speck in the frame before is the same one if its depth is within this share."""
SPARSE_SHARE, SPARSE_COUNT = 0.05, 4
"""With more specks than this share of the pixels with depth, and this count, the sensor is a sparse one."""


@helper
def _has_like(plane: np.ndarray, pixel: int, nearest: int, farthest: int, w: float, tolerance: float) -> bool:
    """Whether a pixel from `nearest` to `farthest` rows or columns away is within `tolerance` of `w`."""
    row, column = divmod(pixel, plane.shape[1])
    for dy in range(-farthest, farthest + 1):
        for dx in range(-farthest, farthest + 1):
            if max(abs(dy), abs(dx)) >= nearest and abs(plane[row + dy, column + dx] - w) < tolerance:
                return True
    return False


@helper
def _tolerance(w: float, noise: float) -> float:
    return max(SURFACE_SHARE * w, SURFACE_SIGMAS * noise)


@helper
def flag_lone(current: np.ndarray, new: Memory, row: int, flags: np.ndarray) -> None:
    """Flag the pixels of a row that may be specks: new ones that are part of no straight line of three.

    A pixel between a nearer and a farther surface is none: it is mixed, and tells where the edge is.
    """
    stride = current.shape[1]
    first, end = row_span(current, row)
    for pixel in range(first, end, LANES):
        w = load(current, pixel)
        reach = maximum(SURFACE_SIGMAS * load(new.noise, pixel), SURFACE_SHARE * w)
        lone = (load(new.looks, pixel) == 1) & (w > 0) & ~(abs(load(current, pixel - 2) - w) < reach)
        lone &= ~(abs(load(current, pixel - 2 * stride) - w) < reach)
        if bits(lone & ~(abs(load(current, pixel + 2) - w) < reach)):
            for step in (1, stride, stride - 1, stride + 1):
                behind, ahead = abs(load(current, pixel - step) - w), abs(load(current, pixel + step) - w)
                lone &= ~((behind < reach) & (ahead < reach))
                rise, earlier_rise = load(current, pixel + 2 * step) - w, w - load(current, pixel - 2 * step)
                lone &= ~(rise * earlier_rise > 0)
            store_flags(flags, pixel, lone & (w < np.inf))


@kernel
def find_specks(lone: np.ndarray, current: np.ndarray, new: Memory) -> np.ndarray:
    """The specks among the `lone` pixels. Their `looks` become 0, by which the next frame knows them."""
    count = 0
    for pixel in lone:
        at = divmod(pixel, current.shape[1])
        if not _has_like(current, pixel, 2, 2, current[at], _tolerance(current[at], new.noise[at])):
            new.looks[at], lone[count] = 0, pixel
            count += 1
    return lone[:count]


@kernel
def hold_back(
    specks: np.ndarray,
    current: np.ndarray,
    noise: np.ndarray,
    old: Memory,
    shape: tuple[int, int],
    optics: Optics,
    pose: np.ndarray,
    fused: np.ndarray,
) -> np.ndarray:
    """Take out of `fused` the specks that nothing bears out. Returns those that were in place a frame ago."""
    (height, width), stride = shape, current.shape[1]
    confirmed, count = np.empty_like(specks), 0
    for pixel in specks:
        row, column = divmod(pixel, stride)
        w = current[row, column]
        tolerance = _tolerance(w, noise[row, column])
        x, y = ray_at(repeat(column - BORDER), repeat(row - BORDER), optics)
        across, down, growth = carried(x, y, repeat(w), rows_of(pose), optics)
        old_row, old_column = row + largest(rounded(down)), column + largest(rounded(across))
        borne_out = _has_like(current, pixel, 3, WITNESS_PX, w, tolerance)
        if 0 <= old_row - BORDER < height and 0 <= old_column - BORDER < width:
            old_w, in_place = w / largest(growth), False
            for dy in range(-WITNESS_PX, WITNESS_PX + 1):
                for dx in range(-WITNESS_PX, WITNESS_PX + 1):
                    at = int(old_row) + dy, int(old_column) + dx
                    was_speck, apart = old.looks[at] == 0, abs(old.w[at] - old_w)
                    borne_out |= apart < (APPROACH_SHARE * old_w if was_speck else tolerance)
                    in_place |= was_speck and apart < tolerance and max(abs(dy), abs(dx)) <= 1
            confirmed[count] = pixel
            count += in_place
        if not borne_out:
            fused[row, column] = np.nan
    return confirmed[:count]
