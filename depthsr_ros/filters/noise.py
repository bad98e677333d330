"""A frame's noise, estimated from that frame alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, load, load16, repeat, repeat16, store, total, where
from depthsr_ros.compute.planes import BORDER, Planes
from depthsr_ros.filters.steps import estimate_step

STEP_NOISE = 0.6
"""Depth steps count as noise of this many steps: more than rounding's 0.29, since neighbours share it."""
_SAMPLES = 4096
_GROUP_PX = 16
"""Samples come in runs of this many pixels."""
_LEAST_SAMPLES = 48
_LAG_PX = 2
"""Stereo and Kinect noise is shared by adjacent pixels, so differences skip one."""
_MOST_NOISE = 0.04
_CLIP = 2.6
_CLIPPED_SHARE = 0.964
"""What is left of a Gaussian's standard deviation once it is clipped at `_CLIP` times that remainder."""


class Noise(NamedTuple):
    """The standard deviation at depth z is `constant + linear * z + quadratic * z²`."""

    constant: float = 0.0
    linear: float = 0.0
    quadratic: float = 0.0


def estimate_noise(depth: np.ndarray, planes: Planes) -> Noise:
    """Measure the scatter in the nearer and the farther part of the frame, and join them by a power law.

    Depth steps count as noise. Planes, gentle curves and edges do not.
    """
    near, near_noise, far, far_noise = _scatter_near_and_far(depth, planes.height, planes.width)
    terracing = STEP_NOISE * estimate_step(depth, planes)
    if terracing**2 * near * far > near_noise * far_noise:
        return Noise(quadratic=terracing)
    if near_noise * far_noise == 0:
        return Noise(linear=min(near_noise, far_noise))
    span = np.log(far / near)
    # Over a short span of range the ratio says little, so the power shrinks towards 1.
    power = min(max(1 + np.log(far_noise / near_noise) * span / (span**2 + 0.02), 0), 2)
    middle, share = (near * far) ** 0.5, (near_noise * far_noise) ** 0.5
    return Noise(*(float(share * middle ** (1 - term) * max(1 - abs(power - term), 0)) for term in range(3)))


@helper
def _clipped_deviation(
    scatter: np.ndarray, ranges: np.ndarray, low: float, high: float
) -> tuple[float, float]:
    """Mean range and noise share of the samples in a span of range. Clipping sheds the edges among them."""
    deviation, mean_range = _MOST_NOISE, 1.0
    for _ in range(30):
        squares, count, summed_range = repeat(0), repeat(0), repeat(0)
        for index in range(0, len(scatter), LANES):
            value, z = load(scatter, index), load(ranges, index)
            kept = (value <= _CLIP * deviation) & (z >= low) & (z <= high)
            squares = where(kept, squares + value * value, squares)
            count, summed_range = where(kept, count + 1, count), where(kept, summed_range + z, summed_range)
        if total(count) < _LEAST_SAMPLES:
            return mean_range, -1.0
        previous, deviation = deviation, np.sqrt(total(squares) / total(count))
        mean_range = total(summed_range) / total(count)
        if deviation >= 0.99 * previous:
            break
    return mean_range, min(deviation / _CLIPPED_SHARE, _MOST_NOISE)


@kernel
def _scatter_near_and_far(depth: np.ndarray, height: int, width: int) -> tuple[float, float, float, float]:
    stride = depth.shape[1]
    groups_a_row = -(-width // _GROUP_PX)
    groups = min(_SAMPLES // _GROUP_PX, height * groups_a_row)
    scatter, ranges = (
        np.empty(2 * groups * _GROUP_PX, np.float32),
        np.empty(2 * groups * _GROUP_PX, np.float32),
    )
    summed_range, count = repeat16(0), repeat16(0)
    for group in range(groups):
        # Rows evenly, columns by the golden ratio: spread well, and the same for every frame.
        row, column = group * height // groups, int(group * 0.6180339887 % 1 * groups_a_row) * _GROUP_PX
        pixel = (row + BORDER) * stride + column + BORDER
        for axis in range(2):
            step = _LAG_PX * (stride if axis else 1)
            a, b = load16(depth, pixel - step), load16(depth, pixel)
            c, d = load16(depth, pixel + step), load16(depth, pixel + 2 * step)
            share = abs(d - a - 3 * (c - b)) / (b * np.sqrt(20.0))  # A third difference.
            store(scatter, (2 * group + axis) * _GROUP_PX, share)
            store(ranges, (2 * group + axis) * _GROUP_PX, b)
            summed_range = where(share == share, summed_range + b, summed_range)
            count = where(share == share, count + 1, count)
    middle = total(summed_range) / total(count)
    near, near_noise = _clipped_deviation(scatter, ranges, 0.0, 1.0 * middle)
    far, far_noise = _clipped_deviation(scatter, ranges, 1.0 * middle, np.inf)
    if min(near_noise, far_noise) < 0:
        near, near_noise = _clipped_deviation(scatter, ranges, 0.0, np.inf)
        return near, max(near_noise, 0.0), near, max(near_noise, 0.0)
    return near, near_noise, far, far_noise
