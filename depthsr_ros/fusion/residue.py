"""The noise that fusion leaves, for the denoiser.

Noise that differs from pixel to pixel is measured before and after, in each region, since averaging does
nothing for a fixed pattern or for a surface that has just come into view. Noise that neighbours share looks
like detail in any one frame. But it changes from frame to frame, so the history can tell how much there is.
"""

from __future__ import annotations

import math

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import Lanes, load16, repeat16, total, where
from depthsr_ros.compute.planes import BORDER, Planes
from depthsr_ros.filters.denoise import Shared
from depthsr_ros.filters.noise import LAG_PX, REGION_PX, uniform_regions
from depthsr_ros.fusion.motion import Motion

EDGE_SIGMAS = 8.0
"""A second difference of this many deviations is an edge."""
LEAST_LEFT, MOST_LEFT = 0.05, 0.95
"""If more of the roughness is left than the latter, the frames are all but the same and tell nothing."""
SHARED_GAINS, HALF_CORRELATIONS = (2.3, 2.0, 1.5), (0.05, 0.2, 0.5)
"""Each coarse copy is smoothed for this multiple of the noise, and half as much at this correlation."""
LEAST_LOOKS = 4
"""The correlation takes this many frames to find."""
SHARING_CORRELATIONS = (0.08, 0.03)
"""A camera counts as sharing its noise once the correlation is over the first, until under the second."""
_ROW_STEP = 4
_PRIOR_PIXELS = 4
"""A region counts as having this many more pixels, like those of the whole frame."""


def surviving_shares(
    raw: np.ndarray, fused: np.ndarray, noise: np.ndarray, planes: Planes
) -> tuple[np.ndarray, float]:
    """The share of pixel-to-pixel roughness that is left, in each region and in the whole frame."""
    regions = uniform_regions(planes)
    return regions, _compare_roughness(raw, fused, noise, planes.height, regions)


def shared_noise(motion: Motion, looks: float, correlation: float) -> list[Shared]:
    """For each of the denoiser's coarse copies of a mean of `looks` frames."""
    root_w, laws = math.sqrt(motion.mean_w), []
    for gain, half in zip(SHARED_GAINS, HALF_CORRELATIONS, strict=True):
        deviation = gain * motion.noise / math.sqrt(looks + 1) * correlation / (correlation + half)
        # The deviation goes with √w, and the law is the tangent to that.
        laws.append(
            Shared((deviation * root_w / 2, deviation / root_w / 2, 0.0, 0.0), deviation / root_w, 1.0)
        )
    return laws


@helper
def _bend(plane: np.ndarray, pixel: int, step: int) -> Lanes:
    return abs(load16(plane, pixel - step) + load16(plane, pixel + step) - 2 * load16(plane, pixel))


@kernel
def _compare_roughness(
    raw: np.ndarray, fused: np.ndarray, noise: np.ndarray, height: int, regions: np.ndarray
) -> float:
    """Σ|second differences of `fused`| / Σ|those of `raw`|, off the edges, and at most 1."""
    stride, (rows, columns) = raw.shape[1], regions.shape
    sums, all_before, all_after = np.empty((rows, columns, 2), np.float32), 0.0, 0.0
    for row in range(rows):
        for column in range(columns):
            before = after = repeat16(0)
            for line in range(row * REGION_PX + 1, min((row + 1) * REGION_PX, height), _ROW_STEP):
                pixel = (line + BORDER) * stride + column * REGION_PX + BORDER
                step, gain = LAG_PX * (stride if line & _ROW_STEP else 1), 1 / load16(noise, pixel)
                rough, smooth = _bend(raw, pixel, step) * gain, _bend(fused, pixel, step) * gain
                flat = (rough < EDGE_SIGMAS) & (smooth < EDGE_SIGMAS)
                before, after = before + where(flat, rough, 0), after + where(flat, smooth, 0)
            sums[row, column, 0], sums[row, column, 1] = total(before), total(after)
            all_before, all_after = all_before + sums[row, column, 0], all_after + sums[row, column, 1]
    if not all_after < all_before:
        return 1.0
    whole = max(all_after / all_before, LEAST_LEFT)
    for row in range(rows):
        for column in range(columns):
            share = (sums[row, column, 1] + _PRIOR_PIXELS * whole) / (sums[row, column, 0] + _PRIOR_PIXELS)
            regions[row, column] = min(max(share, LEAST_LEFT), 1)
    return whole
