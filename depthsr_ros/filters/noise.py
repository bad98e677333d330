"""A frame's noise from pixel to pixel, estimated from that frame alone: by range, and by region."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import MOST_LANES, Lanes, load16, repeat16, total, where
from depthsr_ros.compute.planes import BORDER, Planes
from depthsr_ros.filters.scatter import BINS, bin_of, measure_scatter, quantile_deviations, third_differences
from depthsr_ros.filters.steps import estimate_step

STEP_NOISE = 0.6
"""Depth steps count as noise of this many steps: more than rounding's 0.29, since neighbours share it."""
REGION_PX = MOST_LANES
LAG_PX = 2
"""Stereo and Kinect noise is shared by adjacent pixels, so differences skip one."""
LOUD_SIGMAS, LOUD_SHARE = 2.4, 0.1
"""A region is looked at closely if this share of its second differences exceeds that many deviations."""
LEAST_FACTOR, MOST_FACTOR, MOST_TAIL = 2.0, 12.0, 1.6
"""It is noisy if its scatter is so many times the frame's, with no longer a tail than this."""
_SHORT_SPAN = 0.02
"""Over a span of log range whose square is under this, near and far say little about the power of range."""
_MOST_MISFIT = 1.5

Law = tuple[float, float, float, float]
"""The standard deviation of inverse depth w, as the coefficients of 1, w, w² and w³."""


class Noise(NamedTuple):
    law: Law
    regions: np.ndarray
    """float32 factors on the law, one for each square of `REGION_PX`."""
    share: float
    """The camera's noise at a middling range, as a share of that."""


def uniform_regions(planes: Planes) -> np.ndarray:
    return np.ones((-(-planes.height // REGION_PX), -(-planes.width // REGION_PX)), np.float32)


def estimate_noise(inverse: np.ndarray, planes: Planes) -> Noise:
    """Scatter and depth steps count as noise. Planes, gentle curves and edges do not."""
    near, far = measure_scatter(inverse, planes, LAG_PX)
    # Noise seldom falls with range, so that is believed only where clutter cannot be what is measured.
    most_power = 3 if max(near.tail, far.tail) < MOST_TAIL else 2
    law = power_law(near.inverse, near.clipped, far.inverse, far.clipped, (0, most_power))
    share, middle = math.sqrt(near.clipped * far.clipped), math.sqrt(near.inverse * far.inverse)
    terracing = STEP_NOISE * estimate_step(inverse, planes)
    if terracing > share * middle:
        law, share = (terracing, 0.0, 0.0, 0.0), terracing / middle
    regions = uniform_regions(planes)
    if share:
        _find_noisy_regions(inverse, planes.height, law, regions)
    return Noise(law, regions, share)


def power_law(near: float, near_share: float, far: float, far_share: float, powers: tuple[int, int]) -> Law:
    """The law ∝ wᵖ through two inverse depths and their noise, with p within `powers`.

    p is 0 for triangulation, and 1 where noise is a fixed share of range.
    """
    if near_share * far_share == 0:
        return 0.0, 0.0, 0.0, 0.0
    span, middle = math.log(near / far), math.sqrt(near * far)
    power = 1 + math.log(near_share / far_share) * span / (span**2 + _SHORT_SPAN)
    power, share = min(max(power, powers[0]), powers[1]), math.sqrt(near_share * far_share)
    # Where no such power joins the two, the louder is likely clutter.
    share = min(
        share,
        _MOST_MISFIT
        * min(near_share * (middle / near) ** (power - 1), far_share * (middle / far) ** (power - 1)),
    )
    a, b, c, d = (share * middle ** (1 - term) * max(1 - abs(power - term), 0) for term in range(4))
    return a, b, c, d


@helper
def deviation_at(law: Law, w: Lanes) -> Lanes:
    return ((w * law[3] + law[2]) * w + law[1]) * w + law[0]


@helper
def region_factor(regions: np.ndarray, row: int, column: int) -> float:
    return regions[np.uint64(row) // np.uint64(REGION_PX), np.uint64(column) // np.uint64(REGION_PX)]


@helper
def _is_loud(inverse: np.ndarray, corner: int, rows: int, law: Law) -> tuple[bool, float]:
    """Whether many pixels of a region bend by more than noise both ways, as no straight edge makes them.

    Also gives the law's mean noise there, as a share. Looks at every fourth row.
    """
    stride = inverse.shape[1]
    loud = known = shares = repeat16(0)
    for pixel in range(corner + stride, corner + rows * stride, 4 * stride):
        w = load16(inverse, pixel)
        sigma = deviation_at(law, w)
        across = abs(load16(inverse, pixel - 1) + load16(inverse, pixel + 1) - 2 * w)
        down = abs(load16(inverse, pixel - stride) + load16(inverse, pixel + stride) - 2 * w)
        limit = LOUD_SIGMAS * np.sqrt(6.0) * sigma
        loud = where((across > limit) & (down > limit), loud + 1, loud)
        known, shares = where(w == w, known + 1, known), where(w == w, shares + sigma / w, shares)
    return total(loud) > LOUD_SHARE * total(known), total(shares) / total(known)


@kernel
def _find_noisy_regions(inverse: np.ndarray, height: int, law: Law, regions: np.ndarray) -> None:
    """Set `regions` to their scatter over the law's, where that is noise and not clutter.

    A loud region beside a noisy one takes its factor: the noisy patch ends somewhere inside it.
    """
    stride, (rows, columns) = inverse.shape[1], regions.shape
    found, counts = np.zeros((rows + 2, columns + 2), np.float32), np.empty(BINS, np.int32)
    shares = np.empty(REGION_PX * REGION_PX, np.float32)
    share_bits = shares.view(np.int32)
    for row in range(rows):
        for column in range(columns):
            corner = (row * REGION_PX + BORDER) * stride + column * REGION_PX + BORDER
            tall = min(REGION_PX, height - row * REGION_PX)
            loud, expected = _is_loud(inverse, corner, tall, law)
            if not loud:
                continue
            for line in range(tall):
                step = stride if line % 2 else 1
                third_differences(inverse, corner + line * stride, step, shares, line * REGION_PX)
            counts[:], count = 0, 0
            for index in range(tall * REGION_PX):
                if shares[index] == shares[index]:
                    counts[bin_of(share_bits[index])] += 1
                    count += 1
            low, tail = quantile_deviations(counts, count)
            noisy = (
                4 * count >= len(shares) and tail < MOST_TAIL and LEAST_FACTOR < low / expected < MOST_FACTOR
            )
            found[row + 1, column + 1] = low * np.sqrt(tail) / expected if noisy else 1
    for row in range(rows):
        for column in range(columns):
            if found[row + 1, column + 1]:
                for around in range(9):
                    regions[row, column] = max(
                        regions[row, column], found[row + around // 3, column + around % 3]
                    )
