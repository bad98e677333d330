"""Generated ground truth."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation.furniture import furnished_room, pose
from depthsr_ros.simulation.raycast import render

FIRST_TEST_SEED = 1_000_000
"""Training draws its scenes from the seeds below this, and evaluation from those above."""


def generate_scene(seed: int, height: int, width: int) -> np.ndarray:
    """A furnished room in perspective: dense, noise-free z in float32 metres."""
    rng = np.random.default_rng(seed)
    depth_m, eye_m = rng.uniform(2.8, 5.5), rng.uniform(0.4, 1.6)
    room = furnished_room(rng, depth_m, int(rng.integers(5, 14)))
    pitch = -np.arctan2(eye_m - 0.7, 0.7 * depth_m) + rng.normal(0, 0.08)
    roll = rng.normal(0, rng.choice([0.02, 0.05, 0.3]))
    view = np.linalg.inv(pose((0, -eye_m, 0), (0, pitch, roll)))
    focal_px = max(height, width) * rng.uniform(0.85, 1.5)
    depth = render(room, view, height, width, (focal_px, focal_px, (width - 1) / 2, (height - 1) / 2))
    return _roughen(depth, rng)


def _roughen(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real things are not perfect solids: bend and fray some outlines, and crumple some surfaces."""

    def ripple(wavelength_px: float) -> np.ndarray:
        coarse = rng.standard_normal([int(side / wavelength_px) + 2 for side in depth.shape], np.float32)
        return ndimage.zoom(coarse, np.divide(depth.shape, coarse.shape), order=1, mode="nearest")

    def patches() -> np.ndarray:
        return np.clip(ripple(90) + rng.uniform(-0.6, 0.4), 0, 1)

    fraying, bending = patches(), max(rng.uniform(-1, 2.5), 0)
    shifts = [fraying * (0.5 * ripple(2) + 1.2 * ripple(7)) + bending * ripple(22) for _ in "yx"]
    source = np.indices(depth.shape) + np.stack(shifts)
    # Sampling is nearest across outlines and linear within surfaces, so that neither gains false depths.
    nearest, linear = (
        ndimage.map_coordinates(depth, source, order=order, mode="nearest") for order in (0, 1)
    )
    depth = np.where(np.abs(linear - nearest) < 0.004 * nearest, linear, nearest)
    crumple = ndimage.gaussian_filter(0.002 * ripple(6) + 0.005 * ripple(18), 1.5)
    return depth * (1 + (0.15 + 1.5 * patches()) * crumple)
