"""How a depth camera samples a scene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation import faults

SAMPLINGS = ("point", "mixed", "jagged", "paper", "bicubic")
LEAST_COVER = 0.25
"""Before open space, a thing that covers less of a pixel is not seen."""


@dataclass(frozen=True)
class Sensor:
    """A sensor model. Lengths in pixels are those of the sensor, not of the truth.

    One pixel is, by `sampling`: the centre of its block (`point`: stereo, laser); the block's mean
    (`mixed`: time of flight); a randomly displaced point (`jagged`: Kinect v1); `truth[g//2::g]`, which
    is off centre at even scales (`paper`); or an antialiased bicubic average (`bicubic`).
    """

    sampling: str = "point"
    noise: float = 0.004
    """Standard deviation as a share of range, at 1 m."""
    noise_growth: float = 0.0
    """That share grows as range to this power: 0 for time of flight, 1 for triangulation."""
    blur_px: float = 0.0
    """Standard deviation of the optical blur ahead of sampling."""
    step: float = 0.0
    """Depth comes in steps of this many metres at 1 m, which grow with the square of range."""
    jitter_px: float = 0.4
    """Standard deviation of the displacement, if `sampling` is `jagged`."""
    correlation_px: float = 0.0
    """Neighbours share noise: it is white noise, smoothed by a Gaussian of this standard deviation."""
    correlated_share: float = 0.9
    """The share of the noise's variance that is smoothed so; the rest stays white."""
    shadow_px_m: float = 0.0
    """Focal length times baseline. A second view, to the right, cannot see the left of nearer things."""
    blanked_px: float = 0.0
    """Depth is withheld about this far to each side of a step."""
    dark_share: float = 0.0
    """The share of surfaces that are dark: up to 7 times as noisy, and the darkest full of holes."""
    dropout_share: float = 0.0
    """The share of pixels lost in small patches, anew in each frame."""
    max_range_m: float = 0.0
    """Anything farther is open space, which returns nothing; 0 means no limit."""

    def __post_init__(self) -> None:
        if self.sampling not in SAMPLINGS:
            raise ValueError(f"sampling must be one of {', '.join(SAMPLINGS)}, not {self.sampling!r}")

    def observe(
        self, truth: np.ndarray, scale: int, rng: np.random.Generator, points: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a float32 frame `scale` times smaller than `truth`, with NaN for no depth.

        In `truth`, Inf is open space and NaN is unknown: what touches a NaN is NaN. `points`, of the shape
        (rows, columns, 3), say where each pixel of the frame looks in the world. They keep dark patches on
        their surfaces while the camera moves; a still camera needs none.
        """
        height, width = truth.shape[0] // scale, truth.shape[1] // scale
        clean = self._returns(truth[: height * scale, : width * scale].astype(np.float32), scale, rng)
        darkness = faults.darkness(clean, points, self.dark_share) if self.dark_share else 0.0
        deviation = self.noise * clean**self.noise_growth * (1 + (faults.DARK_NOISE_GAIN - 1) * darkness)
        frame = clean * (1 + deviation * self._noise_field(clean.shape, rng))
        if self.step:
            frame = 1 / (self.step * np.maximum(np.rint(1 / (self.step * frame)), 1))
        frame[self._holes(clean, darkness, rng) | (frame <= 0)] = np.nan
        return np.ascontiguousarray(frame, np.float32)

    def _returns(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        """The noise-free frame. Open space sends no light back, so it never mixes into a depth."""
        is_open = truth > (self.max_range_m or np.finfo(np.float32).max)
        if not is_open.any():
            return self._sampled([truth], scale, rng)[0]
        depth, cover = self._sampled([np.where(is_open, 0, truth), np.float32(1) - is_open], scale, rng)
        return depth / np.where(cover >= LEAST_COVER, cover, np.float32(np.nan))

    def _sampled(self, images: list[np.ndarray], scale: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Each image, blurred and shrunk in the very same way."""
        height, width = (side // scale for side in images[0].shape)
        if self.blur_px:
            sigma = self.blur_px * scale
            images = [ndimage.gaussian_filter(image, sigma, mode="nearest", truncate=3) for image in images]
        if self.sampling == "mixed":
            return [image.reshape(height, scale, width, scale).mean((1, 3)) for image in images]
        if self.sampling == "paper":
            return [image[scale // 2 :: scale, scale // 2 :: scale] for image in images]
        if self.sampling == "bicubic":
            return [_shrink_rows(_shrink_rows(image, scale).T, scale).T for image in images]
        # At even scales the centre lies between four pixels; the slightest jitter picks one at random.
        jitter = self.jitter_px * scale if self.sampling == "jagged" else 1e-3
        centres = np.indices((height, width)) * scale + (scale - 1) / 2
        rows, columns = np.rint(rng.normal(centres, jitter)).astype(int)
        chosen = rows.clip(0, height * scale - 1), columns.clip(0, width * scale - 1)
        return [image[chosen] for image in images]

    def _noise_field(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        white = rng.standard_normal(shape)
        if not self.correlation_px:
            return white
        shared = faults.smooth_noise(shape, self.correlation_px, rng)
        return np.sqrt(1 - self.correlated_share) * white + np.sqrt(self.correlated_share) * shared

    def _holes(self, clean: np.ndarray, darkness: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
        holes = np.zeros(clean.shape, bool)
        if self.shadow_px_m:
            holes |= faults.shadows(clean, self.shadow_px_m)
        if self.blanked_px or self.dark_share or self.dropout_share:
            luck = faults.smooth_noise(clean.shape, max(self.correlation_px / 2, 0.5), rng)
            holes |= faults.dropouts(darkness, self.dropout_share, luck)
            if self.blanked_px:
                holes |= faults.blanked_edges(clean, self.blanked_px, luck)
        return holes


def _shrink_rows(image: np.ndarray, scale: int) -> np.ndarray:
    """Filter with Keys' cubic, stretched by `scale`, and keep one row at the centre of each block."""
    distance = np.abs(np.arange(-2 * scale, 2 * scale + 1) - (scale - 1) % 2 / 2) / scale
    inner, outer = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    weights = np.select([distance < 1, distance < 2], [inner, outer])
    return ndimage.correlate1d(image, weights / weights.sum(), axis=0)[(scale - 1) // 2 :: scale]
