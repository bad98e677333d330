"""How a depth camera samples a scene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SAMPLINGS = ("point", "mixed", "jagged", "paper", "bicubic")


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

    def __post_init__(self) -> None:
        if self.sampling not in SAMPLINGS:
            raise ValueError(f"sampling must be one of {', '.join(SAMPLINGS)}, not {self.sampling!r}")

    def observe(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        """Return a float32 frame `scale` times smaller than `truth`. What touches a NaN is NaN."""
        height, width = truth.shape[0] // scale, truth.shape[1] // scale
        truth = truth[: height * scale, : width * scale].astype(np.float32)
        if self.blur_px:
            truth = ndimage.gaussian_filter(truth, self.blur_px * scale, mode="nearest", truncate=3)
        if self.sampling == "mixed":
            frame = truth.reshape(height, scale, width, scale).mean((1, 3))
        elif self.sampling == "paper":
            frame = truth[scale // 2 :: scale, scale // 2 :: scale]
        elif self.sampling == "bicubic":
            frame = _shrink_rows(_shrink_rows(truth, scale).T, scale).T
        else:
            # At even scales the centre lies between four pixels; the slightest jitter picks one at random.
            jitter = self.jitter_px * scale if self.sampling == "jagged" else 1e-3
            centres = np.indices((height, width)) * scale + (scale - 1) / 2
            rows, columns = np.rint(rng.normal(centres, jitter)).astype(int)
            frame = truth[rows.clip(0, truth.shape[0] - 1), columns.clip(0, truth.shape[1] - 1)]
        frame = frame * (1 + self.noise * frame**self.noise_growth * rng.standard_normal(frame.shape))
        if self.step:
            frame = 1 / (self.step * np.maximum(np.rint(1 / (self.step * frame)), 1))
        return np.ascontiguousarray(frame, np.float32)


def _shrink_rows(image: np.ndarray, scale: int) -> np.ndarray:
    """Filter with Keys' cubic, stretched by `scale`, and keep one row at the centre of each block."""
    distance = np.abs(np.arange(-2 * scale, 2 * scale + 1) - (scale - 1) % 2 / 2) / scale
    inner, outer = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    weights = np.select([distance < 1, distance < 2], [inner, outer])
    return ndimage.correlate1d(image, weights / weights.sum(), axis=0)[(scale - 1) // 2 :: scale]
