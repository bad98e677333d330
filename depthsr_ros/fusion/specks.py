"""Specks of up to 2 × 2 pixels wait for a second frame.

A speck is new, and has no pixel of its own surface two pixels away. Anything longer passes at once, and so
does a patchy return from something thin, which has others like it nearby in this frame or the one before.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, bits, largest, load, lowest_bit, maximum, repeat
from depthsr_ros.compute.planes import BORDER, row_span
from depthsr_ros.fusion.history import Memory
from depthsr_ros.fusion.optics import carried, ray_at, rounded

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


@kernel
def find_specks(current: np.ndarray, new: Memory, height: int, specks: np.ndarray) -> int:
    """List the specks of `current` in `specks`, as far as they fit, and return their number.

    Their `looks` become 0, by which the next frame knows them.
    """
    stride, count, (_, looks, noise) = current.shape[1], 0, new
    flat, flat_looks, flat_noise = current.ravel(), looks.ravel(), noise.ravel()
    for row in range(height):
        first, end = row_span(current, row)
        for group in range(first, end, LANES):
            w = load(current, group)
            alone = (load(looks, group) == 1) & (w > 0) & (w < np.inf)
            if not bits(alone):
                continue
            reach = maximum(SURFACE_SIGMAS * load(noise, group), SURFACE_SHARE * w)
            for step in (1, stride, stride - 1, stride + 1):
                behind, ahead = abs(load(current, group - step) - w), abs(load(current, group + step) - w)
                alone &= ~((behind < reach) & (ahead < reach))
                alone &= ~(abs(load(current, group - 2 * step) - w) < reach)
                alone &= ~(abs(load(current, group + 2 * step) - w) < reach)
            lanes = bits(alone)
            while lanes:
                pixel = group + lowest_bit(lanes)
                lanes &= lanes - 1
                if not _has_like(
                    current, pixel, 2, 2, flat[pixel], _tolerance(flat[pixel], flat_noise[pixel])
                ):
                    flat_looks[pixel], specks[min(count, len(specks) - 1)] = 0, pixel
                    count += 1
    return count


@kernel
def hold_back(
    specks: np.ndarray,
    current: np.ndarray,
    noise: np.ndarray,
    old: Memory,
    shape: tuple[int, int],
    optics: np.ndarray,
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
        across, down, growth = carried(x, y, repeat(w), pose, optics)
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
