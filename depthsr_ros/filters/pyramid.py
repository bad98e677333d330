"""To half the resolution, and back. A coarse pixel is the fine one at twice its row and column.

Picking pixels, and not averaging them, keeps planes exact, mixes no surfaces and widens no hole.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANE_NUMBERS, LANES, Lanes, floor, load, pick, store, where
from depthsr_ros.compute.planes import BORDER, or_zero, row_span


@kernel
def halve(start: int, stop: int, fine: np.ndarray, coarse: np.ndarray) -> None:
    """coarse[r, c] = fine[2r, 2c], for the coarse rows from `start` to `stop`."""
    for row in range(start, stop):
        source, target = fine[2 * row + BORDER, BORDER:], coarse[row + BORDER, BORDER:]
        for column in range(len(target) - BORDER):
            target[np.uint64(column)] = source[np.uint64(2 * column)]


@helper
def _midway(first: Lanes, second: Lanes) -> Lanes:
    """The mean, or the one that is not NaN."""
    return (where(first == first, first, second) + where(second == second, second, first)) * 0.5


@kernel
def add_correction(start: int, stop: int, fine: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """fine *= the bilinear upscale of after / before, two coarse planes. Their holes are left out of it."""
    stride = before.shape[1]
    changes = np.full(stride, np.nan, np.float32)
    left, right = floor(load(LANE_NUMBERS, 0) * 0.5), floor(load(LANE_NUMBERS, 0) * 0.5 + 0.5)
    for row in range(start, stop):
        first, end = row_span(before, row // 2)
        for upper in range(first, end, LANES):
            lower = upper + row % 2 * stride
            ratio = _midway(
                load(after, upper) / load(before, upper), load(after, lower) / load(before, lower)
            )
            store(changes, upper - first, ratio - 1)
        first, end = row_span(fine, row)
        for pixel in range(first, end, LANES):
            nearby, w = load(changes, (pixel - first) >> 1), load(fine, pixel)
            store(fine, pixel, w + w * or_zero(_midway(pick(nearby, left), pick(nearby, right))))
