"""Wires and poles stay unbroken. By least squares, a line one pixel wide is as likely as not background."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel

BEHIND_SHARE = 0.03
"""A neighbour this much farther away is background."""
_RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])


class WireKeeper:
    """Draws a line through each pixel that alone joins two parts of the foreground."""

    def __init__(self, block_offsets: np.ndarray, scale: int) -> None:
        # Each table has a row for every pattern of background among the eight neighbours.
        behind = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
        self._joins = (behind & ~np.roll(behind, 1, 1)).sum(1) >= 2
        places = block_offsets[::-1].T
        along = np.maximum(places @ _RING.T / (_RING**2).sum(1), 0)
        on_spoke = np.linalg.norm(places[:, None] - along[..., None] * _RING, axis=2) < 0.55 / scale
        self._lines = ~behind @ on_spoke.T

    def keep(self, blocks: np.ndarray, pixels: np.ndarray, depth: np.ndarray, trusted: np.ndarray) -> None:
        """Bring the parts of `blocks` that lie on a wire forward to it."""
        _keep(blocks, pixels, depth, trusted, _RING @ (depth.shape[1], 1), self._joins, self._lines)


@kernel
def _keep(
    blocks: np.ndarray,
    pixels: np.ndarray,
    depth: np.ndarray,
    trusted: np.ndarray,
    ring: np.ndarray,
    joins: np.ndarray,
    lines: np.ndarray,
) -> None:
    depths, levels = depth.ravel(), trusted.ravel()
    for index in range(len(pixels)):
        level, pattern = levels[np.uint64(pixels[index])], 0
        limit = level * np.float32(1 + BEHIND_SHARE)
        for place in range(8):
            pattern |= (depths[np.uint64(pixels[index] + ring[place])] > limit) << place
        if joins[pattern]:
            for lane in range(blocks.shape[1]):
                if lines[pattern, lane] and blocks[index, lane] > limit:
                    blocks[index, lane] = level
