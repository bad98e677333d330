"""What people use today: interpolation, bilateral filtering and inpainting, on dense float32 depth."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np

from depthsr_ros.base.depth import MILLIMETRE_M, has_depth

Method = Callable[[np.ndarray], np.ndarray]

INPAINT_RADIUS_PX = 3
INTERPOLATIONS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}


def interpolate(depth: np.ndarray, scale: int, interpolation: str) -> np.ndarray:
    return cv2.resize(depth, None, fx=scale, fy=scale, interpolation=INTERPOLATIONS[interpolation])


@dataclass(frozen=True)
class Bilateral:
    """A bilateral filter on ln z, so that `range_sigma` is a share of depth, and then interpolation."""

    scale: int
    interpolation: str
    range_sigma: float = 0.012
    space_sigma_px: float = 2.0
    width_px: int = 5

    def __call__(self, depth: np.ndarray) -> np.ndarray:
        smooth = cv2.bilateralFilter(np.log(depth), self.width_px, self.range_sigma, self.space_sigma_px)
        return interpolate(np.exp(smooth), self.scale, self.interpolation)

    def __str__(self) -> str:
        then = f", {self.interpolation}" if self.scale > 1 else ""
        return f"{self.width_px} px, σ {self.range_sigma:.2g} and {self.space_sigma_px:.2g}{then}"


def smoothed(depth: np.ndarray) -> np.ndarray:
    """A 7 × 7 bilateral filter for frames with holes, which stay holes and pull on nothing."""
    valid = has_depth(depth)
    bilateral = Bilateral(1, "nearest", range_sigma=0.02, space_sigma_px=3.0, width_px=7)
    return np.where(valid, bilateral(np.where(valid, depth, np.float32(MILLIMETRE_M))), np.float32(np.nan))


def interpolators(scale: int) -> dict[str, Method]:
    return {
        name.capitalize(): partial(interpolate, scale=scale, interpolation=name) for name in INTERPOLATIONS
    }


def upscaling_baselines(scale: int) -> dict[str, Method]:
    filtered = {f"Bilateral, {name}": Bilateral(scale, name) for name in ("nearest", "bicubic")}
    return {**interpolators(scale), **filtered}


def tune_bilateral(scale: int, noise: float, loss: Callable[[Method], float]) -> Bilateral:
    """The filter with the least `loss`: for each interpolation, descend in steps of √2 in both sigmas."""
    cached_loss = cache(loss)

    def descend(start: Bilateral) -> Bilateral:
        def at(steps: tuple[int, int]) -> Bilateral:
            range_sigma, space_sigma = start.range_sigma * 2 ** (steps[0] / 2), 2 ** (steps[1] / 2)
            width = 2 * math.ceil(2 * space_sigma) + 1
            return replace(start, range_sigma=range_sigma, space_sigma_px=space_sigma, width_px=width)

        best, previous = (0, 1), None
        while best != previous:
            i, j = previous = best
            around = [(i, j), (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)]
            allowed = [(i, j) for i, j in around if abs(i) <= 12 and -4 <= j <= 6]
            best = min(allowed, key=lambda steps: cached_loss(at(steps)))
        return at(best)

    names = INTERPOLATIONS if scale > 1 else ["nearest"]
    return min((descend(Bilateral(scale, name, max(3 * noise, 1e-3))) for name in names), key=cached_loss)


def inpaint(depth: np.ndarray, algorithm: int) -> np.ndarray:
    # Telea's algorithm adds steps of about one count, so it is given 16-bit counts, never metres.
    holes = ~has_depth(depth)
    counts_per_m = 60000 / depth[~holes].max()
    counts = np.rint(np.where(holes, 0, depth) * counts_per_m).astype(np.uint16)
    filled = cv2.inpaint(counts, holes.astype(np.uint8), INPAINT_RADIUS_PX, algorithm)
    return np.where(holes, filled / counts_per_m, depth).astype(np.float32)


INPAINTERS: dict[str, Method] = {
    "Navier-Stokes": partial(inpaint, algorithm=cv2.INPAINT_NS),
    "Telea": partial(inpaint, algorithm=cv2.INPAINT_TELEA),
}
