"""The mean of the current frame and the history, as far as the two agree.

They must agree at the pixel, and on average over a window of 12 rows and 9 columns, which shows changes far
smaller than one pixel's noise. The window is summed in bands of rows. A miss is the current inverse depth
less the history's, in deviations.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper
from depthsr_ros.compute.lanes import (
    LANES,
    MOST_LANES,
    Lanes,
    load,
    maximum,
    minimum,
    repeat,
    root,
    store,
    total,
    where,
)
from depthsr_ros.compute.planes import BORDER, aligned, row_span
from depthsr_ros.fusion.median import median_size
from depthsr_ros.fusion.memory import OTHER_SURFACE_SHARE, Memory

BAND_ROWS, WINDOW_REACH_PX = 4, 4
"""The window is three bands high, and reaches this far to either side."""
WINDOW_PIXELS = 3 * BAND_ROWS * (2 * WINDOW_REACH_PX + 1)
PIXEL_SIGMAS, WINDOW_SIGMAS = 6.0, 6.0
"""The history has no weight where it is this many deviations off."""
CLIP_SIGMAS = 3.5
"""No one pixel counts for more than this in its window."""
NOISE_RATE, MOST_VARIANCE = 0.15, 5.0
"""The weight of the latest frame in a pixel's variance, and the most that it may show, as a multiple."""
LASTING_GAIN = 4.0
"""Noise comes and goes, so the product of a window's successive misses is 0 on average. In motion it is
positive, and this many times that is taken off the variance: a waving arm must not pass for noise."""
LEAST_NOISE, MOST_NOISE = 0.5, 8.0
"""A pixel's noise, as a multiple of the frame's."""
_LEAST_WINDOWS, _WINDOW_SAMPLING = 8, 37


class Bands(NamedTuple):
    """One row for each band, and an empty one at either end."""

    sums: np.ndarray
    """(3, rows, columns): of 1, of the miss and of its square, over the pixels that have one."""
    drift: np.ndarray
    """The window's mean miss in the latest frame."""
    surprise: np.ndarray
    """Its change since the frame before, or NaN for a window that is under half full."""
    tally: np.ndarray
    """For each band, the pixels with depth and those that history counted for."""

    @classmethod
    def fitting(cls, height: int, stride: int) -> Bands:
        shape = -(-height // BAND_ROWS) + 2, stride
        return cls(
            aligned((3, *shape), 0), aligned(shape, 0), aligned(shape, np.nan), np.zeros((shape[0] - 2, 2))
        )

    def shared_variance(self) -> float:
        """The share of the noise's variance that a window's pixels have in common."""
        sample = self.surprise.ravel()[::_WINDOW_SAMPLING].copy()
        median, count = median_size(sample, len(sample) - len(sample) % MOST_LANES, 0.01)
        # The difference of two Gaussians has a median size of 0.954 deviations.
        return max((median / 0.954) ** 2 - 1 / WINDOW_PIXELS, 0.0) if count >= _LEAST_WINDOWS else 0.0


@helper
def measure_misses(
    current: np.ndarray,
    recalled: Memory,
    new: Memory,
    row: int,
    frame_noise: float,
    sums: np.ndarray,
    misses: np.ndarray,
) -> None:
    """Add a row to its band's `sums`, and write its `misses`, NaN for another surface, and its noise."""
    stride, layer = current.shape[1], sums.shape[1] * sums.shape[2]
    first, end = row_span(current, row)
    to_band = (row // BAND_ROWS + 1) * stride + BORDER - first
    for pixel in range(first, end, LANES):
        w, looks, noise = load(current, pixel), load(recalled.looks, pixel), load(recalled.noise, pixel)
        difference, usual = w - load(recalled.w, pixel), frame_noise * root(w)
        same = abs(difference) < OTHER_SURFACE_SHARE * w
        noise = where(
            same,
            minimum(maximum(noise, LEAST_NOISE * usual), MOST_NOISE * usual),
            where(w == w, usual, noise),
        )
        # The difference has the deviation σ √(1 + 1/looks), which is about σ (1 + 0.41/looks).
        miss = difference * looks / (noise * (looks + 0.41))
        store(new.noise, pixel, noise)
        store(misses, pixel, where(same, miss, np.nan))
        miss = where(same, minimum(maximum(miss, -CLIP_SIGMAS), CLIP_SIGMAS), 0)
        count, square, at = where(same, 1, 0), miss * miss, pixel + to_band
        if row % BAND_ROWS:
            count += load(sums, at)
            miss += load(sums, layer + at)
            square += load(sums, 2 * layer + at)
        store(sums, at, count)
        store(sums, layer + at, miss)
        store(sums, 2 * layer + at, square)


@helper
def _trust(squared_share: Lanes) -> Lanes:
    """Like Tukey's weight, but 1 up to half way, so that plain noise costs no history. NaN gets 0."""
    return minimum(maximum((1 - squared_share) * (4 / 3), 0), 1)


@helper
def judge_windows(bands: Bands, band: int, correlation: float, verdicts: np.ndarray) -> None:
    """For each column of a band, write the trust in the history, and in the next row the noise's growth.

    `verdicts` has four rows, all of which are used on the way.
    """
    sums, (_, rows, stride) = bands.sums, bands.sums.shape
    for layer in range(3):
        for column in range(0, stride, LANES):
            above = (layer * rows + band) * stride + column
            summed = load(sums, above) + load(sums, above + stride) + load(sums, above + 2 * stride)
            store(verdicts, 3 * stride + column, summed)
        for column in range(BORDER, stride - BORDER, LANES):
            middle = 3 * stride + column
            summed = load(verdicts, middle)
            for reach in range(1, WINDOW_REACH_PX + 1):
                summed += load(verdicts, middle - reach) + load(verdicts, middle + reach)
            store(verdicts, layer * stride + column, summed)
    for column in range(BORDER, stride - BORDER, LANES):
        share, at = 1 / maximum(load(verdicts, column), 1), (band + 1) * stride + column
        drift, earlier = load(verdicts, stride + column) * share, load(bands.drift, at)
        store(bands.drift, at, drift)
        store(bands.surprise, at, where(share < 2 / WINDOW_PIXELS, drift - earlier, np.nan))
        store(verdicts, column, _trust(drift * drift / ((correlation + share) * WINDOW_SIGMAS**2)))
        variance = load(verdicts, 2 * stride + column) * share - LASTING_GAIN * drift * earlier
        variance = minimum(maximum(variance, 0), MOST_VARIANCE)
        store(verdicts, stride + column, root(1 + NOISE_RATE * (1 - share) * (variance - 1)))


@helper
def blend_row(
    current: np.ndarray,
    recalled: Memory,
    new: Memory,
    row: int,
    frames: float,
    verdicts: np.ndarray,
    fused: np.ndarray,
) -> tuple[float, float]:
    """Write a row of `new`, and of `fused`, which held the misses. Returns its part of `Bands.tally`."""
    stride = current.shape[1]
    first, end = row_span(current, row)
    present = helped = repeat(0)
    for pixel in range(first, end, LANES):
        column = pixel - first + BORDER
        w, old, miss = load(current, pixel), load(recalled.w, pixel), load(fused, pixel)
        looks = minimum(load(recalled.looks, pixel), frames - 1)
        weight = looks * _trust(miss * miss * PIXEL_SIGMAS**-2) * load(verdicts, column)
        mean = where(weight > 0, old + (w - old) / (weight + 1), w)
        store(fused, pixel, mean)
        # Through a dropout the history fades unseen, and serves again if the same surface returns.
        fading = (w != w) & (looks >= 2)
        store(new.w, pixel, where(fading, old, mean))
        store(new.looks, pixel, where(fading, looks - 1, weight + 1))
        store(new.noise, pixel, load(new.noise, pixel) * load(verdicts, stride + column))
        present, helped = present + where(w > 0, 1, 0), helped + where(weight > 0.5, 1, 0)
    return total(present), total(helped)
