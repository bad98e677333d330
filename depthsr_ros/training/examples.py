"""Training examples: truth, seen by a sensor and passed through the same preprocessing as live frames."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from depthsr_ros.dictionary.features import WINDOW_PX, window_offsets
from depthsr_ros.dictionary.file import ANCHOR_TAPS
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.reconstruction.anchored import TAP_POSITIONS, oriented_order, read_taps

FULL_CONTRAST = 0.2
"""A patch's error counts in proportion to its contrast, up to this share of depth: between the mean
absolute and the mean squared error, and without letting a few huge steps decide."""
_INNER_TAPS = np.flatnonzero(np.abs(TAP_POSITIONS[:ANCHOR_TAPS]).max(1) == 1)


@dataclass(frozen=True)
class Example:
    frame: Prepared
    truth: np.ndarray
    """`scale` times larger than the frame; NaN where it is unknown, and such patches are left out."""
    scale: int
    off_centre: bool

    def regression_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Upright taps and true blocks of the edge pixels, divided by their contrast, and their weights."""
        pixels, depth = self.frame.edge_pixels, self.frame.surfaces.depth
        taps, orientations = read_taps(depth, self.frame.shocked, pixels)
        side = self.scale + self.off_centre
        blocks = np.take_along_axis(
            self._true_patches(pixels, 0, side), oriented_order(side)[orientations], 1
        )
        centres, inner = depth.take(pixels)[:, None], taps.T[_INNER_TAPS]
        contrast = (inner.max(0, initial=0) - inner.min(0, initial=0))[:, None] + 1e-4 * centres
        known = np.isfinite(blocks.sum(1))
        weights = np.minimum(contrast / centres / FULL_CONTRAST, 1)[:, 0]
        # What the camera missed altogether cannot be learned, and must not sway the fit.
        return (taps / contrast)[known], np.clip((blocks - centres) / contrast, -2, 2)[known], weights[known]

    def patches(self, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Windows before the Shock filter, the same after it, and their true patches, at random turns."""
        pixels, depth = self.frame.edge_pixels, self.frame.surfaces.depth
        stride = depth.shape[1]
        beside = depth.take(pixels[:, None] + [-1, 1, -stride, stride]) / depth.take(pixels)[:, None]
        contrast = np.abs(np.nan_to_num(beside - 1)).max(1)
        keys = rng.exponential(size=len(pixels)) / np.clip(contrast, 1e-4, FULL_CONTRAST)
        pixels = pixels[np.argsort(keys)[: min(most, len(pixels) // 4 + 1)]]
        # Patches beside an edge overlap it, so some of those are needed too.
        pixels = pixels + rng.choice([0] * 8 + [-1, 1, -stride, stride], len(pixels))
        turns = rng.choice([0, 4] if self.off_centre else 8, len(pixels))  # A mirror would move the offset.
        places = pixels[:, None] + window_offsets(stride)[oriented_order(WINDOW_PX)[turns]]
        side = 3 * self.scale
        truths = np.take_along_axis(self._true_patches(pixels, 1, side), oriented_order(side)[turns], 1)
        known = np.isfinite(depth.take(places).sum(1) + truths.sum(1))
        return depth.take(places[known]), self.frame.shocked.take(places[known]), truths[known]

    def _true_patches(self, pixels: np.ndarray, reach_px: int, side: int) -> np.ndarray:
        rows, columns = self.frame.planes.coordinates(pixels)
        width = self.truth.shape[1]
        corners = ((rows - reach_px) * width + columns - reach_px) * self.scale
        patches = self.truth.take(
            corners[:, None] + (np.arange(side)[:, None] * width + np.arange(side)).ravel(), mode="clip"
        )
        patches[(columns - reach_px) * self.scale + side > width] = np.nan
        patches[(rows - reach_px) * self.scale + side > len(self.truth)] = np.nan
        return patches
