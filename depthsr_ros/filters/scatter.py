"""How far a plane's pixels scatter about smooth surfaces, from a histogram of third differences.

A third difference, (d − 3c + 3b − a) / √20, is blind to planes and gentle curves, and has the standard
deviation of white noise. Noise fills the low end of the histogram, and edges its tail.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import MOST_LANES, load16, store
from depthsr_ros.compute.planes import BORDER, Planes

# A share's bin is the top of its float32 bits: eight bins an octave, from 2⁻²⁰ to 1.
BINS, _BIN_SHIFT, _FIRST_BIN = 160, 20, (127 - 20) * 8
_EDGES = (np.arange(_FIRST_BIN, _FIRST_BIN + BINS + 1, dtype=np.int32) << _BIN_SHIFT).view(np.float32).copy()
_EDGES[0] = 0
_SQUARES = ((_EDGES[1:] + _EDGES[:-1]) / 2) ** 2 * (_EDGES[:-1] > 0)
_RUNS = 256
"""The frame is sampled in this many runs of 16 pixels."""
_LEAST_SAMPLES = 48
_MOST_NOISE, _SAMPLES_FOR_MOST = 0.1, 2000
"""The fewer the samples, the less noise they are believed to show: a coarse frame is edges everywhere."""
_CLIP, _CLIPPED_SHARE = 2.6, 0.964
"""A Gaussian that is clipped at `_CLIP` times its remaining deviation keeps this share of the deviation."""
_LOW, _HIGH = (0.25, 0.3186), (0.7, 1.0364)
"""Two quantiles, and where they lie for the magnitude of a unit Gaussian."""


class Scatter(NamedTuple):
    """Standard deviations as shares of depth, each by another estimate."""

    inverse: float
    """The mean inverse depth of the samples."""
    clipped: float
    """From all samples but the tail. The most exact, where noise is most of what there is."""
    low: float
    """From the quietest quarter."""
    tail: float
    """The estimate from the 70th percentile, over `low`. It is 1 for noise, and far more for clutter."""


def measure_scatter(inverse: np.ndarray, planes: Planes, lag_px: int) -> tuple[Scatter, Scatter]:
    """In the nearer and the farther part of the frame, from pixels `lag_px` apart; 8 at most."""
    near, far = _near_and_far(inverse, planes.height, planes.width, lag_px).tolist()
    return Scatter(*near), Scatter(*far)


@helper
def third_differences(inverse: np.ndarray, pixel: int, step: int, shares: np.ndarray, at: int) -> None:
    """Write those of 16 pixels, as magnitudes and shares of inverse depth, from `shares[at]` on."""
    a, b = load16(inverse, pixel - step), load16(inverse, pixel)
    c, d = load16(inverse, pixel + step), load16(inverse, pixel + 2 * step)
    store(shares, at, abs(d - a - 3 * (c - b)) / ((b + c) * np.sqrt(5.0)))


@helper
def bin_of(share_bits: int) -> int:
    return min(max((share_bits >> _BIN_SHIFT) - _FIRST_BIN, 0), BINS - 1)


@helper
def quantile_deviations(counts: np.ndarray, count: int) -> tuple[float, float]:
    """`Scatter.low` and `Scatter.tail` of a histogram of `count` samples."""
    low = high = below = 0.0
    for index in range(BINS):
        width = (_EDGES[index + 1] - _EDGES[index]) / max(counts[index], 1)
        if below < _LOW[0] * count:
            low = (_EDGES[index] + (_LOW[0] * count - below) * width) / _LOW[1]
        high = (_EDGES[index] + (_HIGH[0] * count - below) * width) / _HIGH[1]
        below += counts[index]
        if below >= _HIGH[0] * count:
            break
    return low, high / low


@helper
def _clipped_deviation(counts: np.ndarray, most: float) -> float:
    """The largest σ up to `most` at which the samples under `_CLIP` · σ have that deviation."""
    deviation, top = most, 0
    count = squares = 0.0
    while top < BINS and _SQUARES[top] <= (_CLIP * most) ** 2:
        count, squares, top = count + counts[top], squares + counts[top] * _SQUARES[top], top + 1
    while count >= _LEAST_SAMPLES / 2:
        deviation = np.sqrt(max(squares, 0.0) / count)
        if top == 1 or _SQUARES[top - 1] <= (_CLIP * deviation) ** 2:
            return min(deviation / _CLIPPED_SHARE, most) if top > 1 else 0.0
        top -= 1
        count, squares = count - counts[top], squares - counts[top] * _SQUARES[top]
    return 0.0


@kernel
def _near_and_far(inverse: np.ndarray, height: int, width: int, lag: int) -> np.ndarray:
    """The fields of two `Scatter`s, (2, 4). With too few samples to split, both describe the whole frame."""
    stride, runs_a_row = inverse.shape[1], -(-width // MOST_LANES)
    runs = min(_RUNS, height * runs_a_row)
    shares, levels = np.empty(2 * runs * MOST_LANES, np.float32), np.empty(2 * runs * MOST_LANES, np.float32)
    for run in range(runs):
        # Rows evenly, columns by the golden ratio: spread well, and the same for every frame.
        row, column = run * height // runs, int(run * 0.6180339887 % 1 * runs_a_row) * MOST_LANES
        pixel = (row + BORDER) * stride + column + BORDER
        for axis in range(2):
            at = (2 * run + axis) * MOST_LANES
            third_differences(inverse, pixel, lag * (stride if axis else 1), shares, at)
            # The mean of the middle two is independent of the difference, as either alone is not.
            store(
                levels,
                at,
                (load16(inverse, pixel) + load16(inverse, pixel + lag * (stride if axis else 1))) / 2,
            )

    share_bits, level_bits, summed_bits, count = shares.view(np.int32), levels.view(np.int32), 0, 0
    for index in range(len(shares)):
        known = shares[index] < _MOST_NOISE  # An edge has no one range.
        summed_bits, count = summed_bits + level_bits[index] * known, count + known
    middle_bits = summed_bits // max(count, 1)  # The bits of a float are about its logarithm.
    counts, sizes, sums = np.zeros((2, BINS), np.int32), np.zeros(2, np.int64), np.zeros(2)
    for index in range(len(shares)):
        if shares[index] == shares[index]:
            half = np.uint64(level_bits[index] < middle_bits)
            counts[half, np.uint64(bin_of(share_bits[index]))] += 1
            sizes[half] += 1
            sums[half] += levels[index]

    count = sizes[0] + sizes[1]
    found, whole = np.zeros((2, 4)), min(sizes[0], sizes[1]) < _LEAST_SAMPLES
    if whole:
        for index in range(BINS):
            counts[0, index] += counts[1, index]
        sizes[0], sums[0] = count, sums[0] + sums[1]
    for part in range(2):
        source = 0 if whole else part
        found[part, 0], found[part, 3] = 1.0, np.inf
        if sizes[source] >= _LEAST_SAMPLES:
            found[part, 0] = sums[source] / sizes[source]
            found[part, 1] = _clipped_deviation(
                counts[source], _MOST_NOISE * min(count / _SAMPLES_FOR_MOST, 1)
            )
            found[part, 2], found[part, 3] = quantile_deviations(counts[source], sizes[source])
    return found
