"""Wires and poles stay unbroken. By least squares, a line one pixel wide is as likely as not background."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import MIXED
from depthsr_ros.compute.jit import kernel
from depthsr_ros.filters.surfaces import Surfaces
from depthsr_ros.reconstruction.output import Blocks

BEHIND_SHARE = 0.03
"""A neighbour this much farther away is background."""
STEEP_SHARE = 0.08
"""On a plane this steep, such as a floor beside a hole, the farther neighbours are the plane itself."""
RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])


class WireKeeper:
    """Draws a line through each pixel that alone joins two parts of the foreground, or ends it."""

    def __init__(self, block_offsets: np.ndarray, scale: int) -> None:
        # Each table has a row for every pattern of background among the eight neighbours.
        behind = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
        self._joins = (behind & ~np.roll(behind, 1, 1)).sum(1) >= 2
        places = block_offsets[::-1].T
        along = np.maximum(places @ RING.T / (RING**2).sum(1), 0)
        on_spoke = np.linalg.norm(places[:, None] - along[..., None] * RING, axis=2) < 0.55 / scale
        self._lines = ~behind @ on_spoke.T
        self._joins |= behind.sum(1) >= 7
        self._lines[behind.all(1)] = True

    def keep(self, blocks: Blocks, surfaces: Surfaces) -> None:
        """Bring the parts of `blocks` that lie on a wire forward to it."""
        ring = RING @ (surfaces.depth.shape[1], 1)
        _keep(blocks.values, blocks.pixels, surfaces, ring, self._joins, self._lines)


@kernel
def _keep(
    blocks: np.ndarray,
    pixels: np.ndarray,
    surfaces: Surfaces,
    ring: np.ndarray,
    joins: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Where a pixel's pattern of background `joins`, bring the lanes on its `lines` forward to it."""
    depths, marks = surfaces.depth.ravel(), surfaces.mask.ravel()
    slopes_x, slopes_y = surfaces.slope_x.ravel(), surfaces.slope_y.ravel()
    for index in range(len(pixels)):
        pixel = np.uint64(pixels[index])
        level, pattern = depths[pixel], 0
        limit = level * np.float32(1 + BEHIND_SHARE)
        for place in range(8):
            pattern |= (depths[np.uint64(pixels[index] + ring[place])] > limit) << place
        is_steep = (abs(slopes_x[pixel]) + abs(slopes_y[pixel])) * level > STEEP_SHARE
        if joins[pattern] and marks[pixel] != MIXED and not is_steep:
            for lane in range(blocks.shape[1]):
                if lines[pattern, lane] and blocks[index, lane] > limit:
                    blocks[index, lane] = level
