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
from depthsr_ros.filters.preprocessing import NoiseLeft
from depthsr_ros.fusion.motion import Motion

EDGE_SIGMAS = 8.0
"""A second difference of this many deviations is an edge."""
LEAST_LEFT, MOST_LEFT = 0.05, 0.95
"""If more of the roughness is left than the latter, the frames are all but the same and tell nothing."""
LEAST_LOOKS = 4
"""The correlation takes this many frames to find."""
SHARED_GAINS, HALF_CORRELATIONS = (1.7, 1.5, 1.0), (0.05, 0.2, 0.5)
"""Each coarse copy is smoothed for this multiple of the noise, and half as much at this correlation."""
FINE_GAIN = 4.0
"""Where noise is shared, near pixels show only part of it. The finest passes get this multiple more."""
SHARING_CORRELATIONS = (0.04, 0.02)
"""A camera counts as sharing its noise once the correlation is over the first, until under the second."""
_ROW_STEP = 4
_PRIOR_PIXELS = 4
"""A region counts as having this many more pixels, like those of the whole frame."""


class Residue:
    """Follows the noise of one history."""

    def __init__(self, planes: Planes, frames: int) -> None:
        self._planes, self._frames = planes, frames
        self._looks, self._shares_noise = 1, False

    def measure(
        self, raw: np.ndarray, fused: np.ndarray, noise: np.ndarray, motion: Motion, correlation: float
    ) -> NoiseLeft:
        """For the next frame. The three planes are its inverse depth before and after, and its deviation."""
        self._looks = min(self._looks + 1, self._frames) if motion.known else 1
        self._shares_noise = correlation > SHARING_CORRELATIONS[self._shares_noise]
        regions = uniform_regions(self._planes)
        whole = _compare_roughness(raw, fused, noise, self._planes.height, regions)
        if whole > MOST_LEFT:
            return NoiseLeft(whole, regions)
        if self._looks < min(LEAST_LOOKS, self._frames):
            return NoiseLeft(whole, regions, shares_noise=self._shares_noise)

        # The deviation goes with √w, and each law is the tangent to that at the mean w.
        deviation, root_w = motion.noise / math.sqrt(self._looks + 1), math.sqrt(motion.mean_w)
        reaches = [correlation / (correlation + half) for half in HALF_CORRELATIONS]
        shares = [
            gain * reach * deviation / root_w for gain, reach in zip(SHARED_GAINS, reaches, strict=True)
        ]
        shared = [Shared((share * motion.mean_w / 2, share / 2, 0.0, 0.0), share, 1.0) for share in shares]
        return NoiseLeft(whole * (1 + FINE_GAIN * reaches[0]), regions, shared, self._shares_noise)


@helper
def _bend(plane: np.ndarray, pixel: int, step: int) -> Lanes:
    return abs(load16(plane, pixel - step) + load16(plane, pixel + step) - 2 * load16(plane, pixel))


@kernel
def _compare_roughness(
    raw: np.ndarray, fused: np.ndarray, noise: np.ndarray, height: int, regions: np.ndarray
) -> float:
    """Σ|second differences of `fused`| / Σ|those of `raw`|, off the edges, and at most 1.

    `regions` get the same for each region, as a multiple of that.
    """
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
            regions[row, column] = min(max(share, LEAST_LEFT), 1) / whole
    return whole
