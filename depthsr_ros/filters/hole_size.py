"""Which holes are small enough to fill: morphology on one bit a pixel."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.planes import Planes, flagged_pixels


def small_hole_pixels(planes: Planes, max_width_px: int) -> np.ndarray:
    """The empty pixels to fill, from the flags "measured".

    A gap is narrow if a row, column or diagonal crosses it, from depth to depth, in `max_width_px`
    pixels or fewer. Narrow parts within that distance of a wide hole are its rim, and stay empty.
    """
    measured, inside = planes.flags("measured").view(np.uint64), planes.inside.view(np.uint64)
    return flagged_pixels(_narrow_gaps(measured, inside, planes.shape[1], max_width_px))


@helper
def _spread(source: np.ndarray, target: np.ndarray, offset: int, margin: int) -> None:
    """target[p] = source[p] | source[p + offset], bit by bit, leaving out `margin` words at each end."""
    shift, count = np.uint64(offset & 63), len(source) - 2 * margin
    here, there, out = source[margin:], source[margin + (offset >> 6) :], target[margin:]
    for word in range(count):
        carried = there[word + 1] << np.uint64(1) << (np.uint64(63) - shift)
        out[word] = here[word] | (there[word] >> shift) | carried


@kernel
def _narrow_gaps(measured: np.ndarray, inside: np.ndarray, stride: int, width: int) -> np.ndarray:
    margin = (8 * (stride + 1) >> 6) + 2  # No single shift exceeds 8 pixels.
    size = len(measured) + 2 * margin
    known, empty, wide = np.zeros(size, np.uint64), np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    first, second = np.empty(size, np.uint64), np.empty(size, np.uint64)
    for word in range(len(measured)):
        known[margin + word] = measured[word]
        empty[margin + word] = wide[margin + word] = inside[word] & ~measured[word]

    for direction in (1, stride - 1, stride, stride + 1):
        # Opening by a line: the empty pixels that lie in a run longer than `width`.
        for word in range(size):
            first[word] = known[word]
        for sign in (1, -1):
            for word in range(size):
                second[word] = first[word]
            reach = 0
            while reach < width:
                step = min(reach + 1, width - reach)
                _spread(first, second, sign * step * direction, margin)
                first, second, reach = second, first, reach + step
            if sign == 1:
                for word in range(size):
                    first[word] = ~first[word]
        for word in range(size):
            wide[word] &= first[word]

    for _ in range(width):
        _spread(wide, first, 1, margin)
        _spread(first, wide, -1, margin)
        _spread(wide, first, stride, margin)
        _spread(first, wide, -stride, margin)
        for word in range(size):
            wide[word] &= empty[word]
    for word in range(size):
        wide[word] ^= empty[word]
    return wide[margin:-margin]
