"""Which holes are small enough to fill: morphology on one bit a pixel."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.planes import Planes, flagged_pixels, flags_beside

_LONGEST_SHIFT_PX = 8
"""Shifts double in length, so half of the greatest `holes.max_width_px` is enough."""


def small_hole_pixels(
    measured_flags: np.ndarray, fillable: np.ndarray, planes: Planes, max_width_px: int
) -> np.ndarray:
    """The empty pixels to fill, among those whose flag in `fillable` is set.

    A gap is narrow if a row, column or diagonal crosses it, from depth to depth, in `max_width_px`
    pixels or fewer. Narrow parts within that distance of a wide hole are its rim, and stay empty.
    """
    measured, inside = measured_flags.view(np.uint64), planes.inside.view(np.uint64)
    return flagged_pixels(
        _narrow_gaps(measured, inside, planes.shape[1], max_width_px) & fillable.view(np.uint64)
    )


@helper
def _spread(source: np.ndarray, target: np.ndarray, offset: int, margin: int) -> None:
    """target[p] = source[p] | source[p + offset], bit by bit, leaving out `margin` words at each end."""
    for word in range(margin, len(source) - margin):
        target[np.uint64(word)] = source[np.uint64(word)] | flags_beside(source, word, offset)


@helper
def _dilate(flags: np.ndarray, spare: np.ndarray, step: int, length: int, margin: int) -> None:
    """flags[p] |= flags[p + k · step] for k from 1 to `length`, in log₂(length) shifts."""
    reach = 0
    while reach < length:
        shift = min(reach + 1, length - reach)
        _spread(flags, spare, shift * step, margin)
        for word in range(margin, len(flags) - margin):
            flags[np.uint64(word)] = spare[np.uint64(word)]
        reach += shift


@kernel
def _narrow_gaps(measured: np.ndarray, inside: np.ndarray, stride: int, width: int) -> np.ndarray:
    """empty & ~wide, as 64-bit words of flags. `wide` is grown by `width` pixels, within `empty`, from the
    pixels that lie in an empty run longer than `width` in all four directions.
    """
    margin = (_LONGEST_SHIFT_PX * (stride + 1) >> 6) + 2
    size = len(measured) + 2 * margin
    known, empty, wide = np.zeros(size, np.uint64), np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    runs, spare = np.empty(size, np.uint64), np.zeros(size, np.uint64)
    for word in range(len(measured)):
        known[margin + word] = measured[word]
        empty[margin + word] = wide[margin + word] = inside[word] & ~measured[word]

    for step in (1, stride - 1, stride, stride + 1):
        for word in range(size):
            runs[word] = known[word]
        _dilate(runs, spare, step, width, margin)
        for word in range(size):
            runs[word] = ~runs[word]  # Where a long empty run starts,
        _dilate(runs, spare, -step, width, margin)  # and all of that run.
        for word in range(size):
            wide[word] &= runs[word]

    for _ in range(width):
        for step in (1, stride):
            _spread(wide, spare, step, margin)
            _spread(spare, wide, -step, margin)
        for word in range(size):
            wide[word] &= empty[word]
    for word in range(size):
        wide[word] ^= empty[word]
    return wide[margin:-margin]
