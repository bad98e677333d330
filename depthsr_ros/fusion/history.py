"""What earlier frames saw, and its blend with the current one.

Each current pixel is carried into the history and looked up there. Nothing is carried forward, so what the
camera no longer sees cannot linger. The history counts as far as it agrees: with the pixel, and on average
over a window of 12 rows and 9 columns, which shows changes far smaller than one pixel's noise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    bits,
    largest,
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
from depthsr_ros.fusion.optics import carried, ray_at, rounded

BAND_ROWS, WINDOW_REACH_PX = 4, 4
"""The window is three bands of rows high, and reaches this far to either side."""
OTHER_SURFACE_SHARE = 0.15
"""Depths this far apart are never blended, however noisy."""
BEND_SHARE = 0.04
"""The history is not interpolated across a second difference of this share of depth."""
PIXEL_SIGMAS, WINDOW_SIGMAS = 5.0, 5.0
"""The history has no weight where it is this many deviations off."""
CLIP_SIGMAS = 3.5
NOISE_RATE = 0.25
LEAST_NOISE, MOST_NOISE = 0.3, 8.0
"""A pixel's noise, as a multiple of the frame's."""
_LEAST_WINDOWS = 8


class Memory(NamedTuple):
    """Planes of one view."""

    w: np.ndarray
    """Inverse depth."""
    looks: np.ndarray
    """How many frames `w` is the mean of."""
    noise: np.ndarray
    """The deviation of one frame's inverse depth."""

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> Memory:
        return cls(*(aligned(shape, np.nan) for _ in cls._fields))


class Bands(NamedTuple):
    """One row for each band, and an empty one at either end. Misses are in deviations."""

    count: np.ndarray
    misses: np.ndarray
    squares: np.ndarray
    drift: np.ndarray
    """The window's mean miss in the latest frame."""
    surprise: np.ndarray
    """Its change since the frame before, or NaN for a window that is not full."""
    fused: np.ndarray
    """For each band, the pixels with depth and those that history counted for."""

    @classmethod
    def fitting(cls, height: int, stride: int) -> Bands:
        bands = -(-height // BAND_ROWS)
        return cls(*np.zeros((5, bands + 2, stride), np.float32), np.zeros((bands, 2), np.float32))


@helper
def _towards(centre: Lanes, behind: Lanes, ahead: Lanes, shift: Lanes) -> Lanes:
    """The change from `centre` to a point `shift` pixels ahead, or 0 at an edge or a hole."""
    rise, earlier_rise = ahead - centre, centre - behind
    smooth = abs(rise - earlier_rise) < BEND_SHARE * centre
    return where(smooth, shift * where(shift > 0, rise, earlier_rise), 0)


@helper
def _miss(w: Lanes, recalled: Lanes, looks: Lanes, noise: Lanes) -> Lanes:
    """In deviations of the difference, σ √(1 + 1/looks) ≈ σ (1 + 0.41/looks); NaN for another surface."""
    difference = w - recalled
    miss = difference * looks / (noise * (looks + 0.41))
    return where(abs(difference) < OTHER_SURFACE_SHARE * w, miss, np.nan)


@kernel
def recall(
    start: int,
    stop: int,
    current: np.ndarray,
    old: Memory,
    new: Memory,
    bands: Bands,
    shape: tuple[int, int],
    optics: np.ndarray,
    pose: np.ndarray,
    moving: bool,
    frame_noise: float,
) -> None:
    """Write into `new` what `old` holds for each pixel of `current`, and sum the misses of each band."""
    (height, width), stride = shape, current.shape[1]
    old_w, old_looks, old_noise = old
    new_w, new_looks, new_noise = new
    counts, misses, squares = bands.count, bands.misses, bands.squares
    for row in range(start * BAND_ROWS, min(stop * BAND_ROWS, height)):
        first, end = row_span(current, row)
        to_band = (row // BAND_ROWS + 1) * stride + BORDER - first
        for pixel in range(first, end, LANES):
            w = load(current, pixel)
            if moving:
                column = load(LANE_NUMBERS, 0) + (pixel - first)
                x, y = ray_at(column, repeat(row), optics)
                guess = where(w == w, w, load(old_w, pixel))
                across, down, growth = carried(x, y, guess, pose, optics)
                whole_across, whole_down = rounded(across), rounded(down)
                across, down = across - whole_across, down - whole_down
                left = abs(column + whole_across - (width - 1) / 2) < width / 2
                left &= (abs(whole_down + (row - (height - 1) / 2)) < height / 2) & (growth > 0.5)
                offsets = whole_down * stride + whole_across
                recalled, looks, noise = repeat(np.nan), repeat(1), repeat(0)
                # Neighbours mostly shift alike, so one or two rounds of plain loads serve all lanes.
                while bits(left):
                    offset = largest(where(left, offsets, -np.inf))
                    these, source = left & (offsets == offset), pixel + int(offset)
                    centre = load(old_w, source)
                    found = centre + _towards(
                        centre, load(old_w, source - 1), load(old_w, source + 1), across
                    )
                    found += _towards(
                        centre, load(old_w, source - stride), load(old_w, source + stride), down
                    )
                    recalled = where(these, found, recalled)
                    looks = where(these, load(old_looks, source), looks)
                    noise = where(these, load(old_noise, source), noise)
                    left &= ~these
                change = (recalled * growth - guess) * growth
                recalled = where(abs(change) < OTHER_SURFACE_SHARE * guess, guess + change, np.nan)
            else:
                recalled, looks, noise = load(old_w, pixel), load(old_looks, pixel), load(old_noise, pixel)
            usual = frame_noise * root(w)
            noise = where(noise > 0, minimum(MOST_NOISE * usual, maximum(LEAST_NOISE * usual, noise)), usual)
            miss = _miss(w, recalled, looks, noise)
            same = miss == miss
            store(new_w, pixel, recalled)
            store(new_looks, pixel, looks)
            store(new_noise, pixel, where(same | (w != w), noise, usual))
            miss = where(same, minimum(maximum(miss, -CLIP_SIGMAS), CLIP_SIGMAS), 0)
            count, square, at = where(same, 1, 0), miss * miss, pixel + to_band
            if row % BAND_ROWS:
                count, miss, square = (
                    count + load(counts, at),
                    miss + load(misses, at),
                    square + load(squares, at),
                )
            store(counts, at, count)
            store(misses, at, miss)
            store(squares, at, square)


@helper
def _pool(sums: np.ndarray, band: int, spare: np.ndarray, pooled: np.ndarray, at: int) -> None:
    """Write the window's sum for each column of a band into `pooled`, from `at` on."""
    stride = sums.shape[1]
    for column in range(0, stride, LANES):
        above = band * stride + column
        store(spare, column, load(sums, above) + load(sums, above + stride) + load(sums, above + 2 * stride))
    for column in range(BORDER, stride - BORDER, LANES):
        summed = load(spare, column)
        for reach in range(1, WINDOW_REACH_PX + 1):
            summed += load(spare, column - reach) + load(spare, column + reach)
        store(pooled, at + column, summed)


@helper
def _trust(squared_share: Lanes) -> Lanes:
    """Like Tukey's weight, but 1 up to half way, so that plain noise costs no history. NaN gets 0."""
    return minimum(maximum((1 - squared_share) * (4 / 3), 0), 1)


@kernel
def blend(
    start: int,
    stop: int,
    current: np.ndarray,
    new: Memory,
    bands: Bands,
    fused: np.ndarray,
    height: int,
    most_looks: float,
    correlation: float,
) -> None:
    """Average `current` into what `recall` wrote, and update the noise. `fused` gets a copy of the result."""
    stride = current.shape[1]
    new_w, new_looks, new_noise = new
    drifts, surprises = bands.drift, bands.surprise
    spare, window = np.empty(stride, np.float32), np.empty(3 * stride, np.float32)
    for band in range(start, stop):
        for index, sums in enumerate((bands.count, bands.misses, bands.squares)):
            _pool(sums, band, spare, window, index * stride)
        for column in range(BORDER, stride - BORDER, LANES):
            share, at = 1 / maximum(load(window, column), 1), (band + 1) * stride + column
            drift, earlier = load(window, stride + column) * share, load(drifts, at)
            store(drifts, at, drift)
            store(surprises, at, where(share < 0.02, drift - earlier, np.nan))
            store(window, column, _trust(drift * drift / ((correlation + share) * WINDOW_SIGMAS**2)))
            # Noise comes and goes. A miss that lasts is motion, and must not pass for noise.
            variance = load(window, 2 * stride + column) * share - maximum(drift * earlier, 0)
            store(window, stride + column, root(1 + NOISE_RATE * (1 - share) * (maximum(variance, 0) - 1)))
        present = helped = repeat(0)
        for row in range(band * BAND_ROWS, min((band + 1) * BAND_ROWS, height)):
            first, end = row_span(current, row)
            for pixel in range(first, end, LANES):
                column = pixel - first + BORDER
                w, recalled = load(current, pixel), load(new_w, pixel)
                looks, noise = load(new_looks, pixel), load(new_noise, pixel)
                miss = _miss(w, recalled, looks, noise)
                trust = _trust(miss * miss * PIXEL_SIGMAS**-2) * load(window, column)
                weight = minimum(looks, most_looks - 1) * trust
                mean = where(weight > 0, recalled + (w - recalled) / (weight + 1), w)
                store(fused, pixel, mean)
                # Through a dropout the history fades unseen, and serves again if the same surface returns.
                fading = (w != w) & (minimum(looks, most_looks) >= 2)
                store(new_w, pixel, where(fading, recalled, mean))
                store(new_looks, pixel, where(fading, looks - 1, weight + 1))
                store(new_noise, pixel, noise * load(window, stride + column))
                present, helped = where(w > 0, present + 1, present), where(weight > 0.5, helped + 1, helped)
        bands.fused[band, 0], bands.fused[band, 1] = total(present), total(helped)


def shared_variance(surprises: np.ndarray) -> float:
    """The share of the noise's variance that a window's pixels have in common, from `Bands.surprise`."""
    sizes = np.abs(surprises[1:-1:3, BORDER : -BORDER : 2 * WINDOW_REACH_PX + 1])
    sizes = sizes[sizes >= 0]
    if len(sizes) < _LEAST_WINDOWS:
        return 0.0
    # The difference of two Gaussians has a median size of 0.954 deviations.
    deviation = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) / 0.954
    return max(deviation**2 - 1 / (3 * BAND_ROWS * (2 * WINDOW_REACH_PX + 1)), 0.0)
