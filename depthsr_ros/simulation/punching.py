"""The holes of the hole protocol, all narrow enough to be filled."""

from __future__ import annotations

import numpy as np

MAX_HOLE_WIDTH_PX = 6
SCATTERED_SHARE = 0.05
SHADOWING_JUMP_SHARE = 0.05
# Focal length times projector baseline, of a Kinect v1.
SHADOW_PX_M = 40.0


def scattered(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Rectangles with sides of 1 to 6 pixels, which may overlap."""
    holes = np.zeros(shape, bool)
    count = round(SCATTERED_SHARE * holes.size / ((1 + MAX_HOLE_WIDTH_PX) / 2) ** 2)
    corners, sizes = rng.integers(0, shape, (count, 2)), rng.integers(1, MAX_HOLE_WIDTH_PX + 1, (count, 2))
    for (top, left), (height, width) in zip(corners, sizes, strict=True):
        holes[top : top + height, left : left + width] = True
    return holes


def shadows(truth: np.ndarray) -> np.ndarray:
    """The background left of each nearer surface, which a projector on the right cannot light."""
    far, near = truth[:, :-1], truth[:, 1:]
    width_px = np.ceil(SHADOW_PX_M * (1 / near - 1 / far)) * (far > near * (1 + SHADOWING_JUMP_SHARE))
    holes = np.zeros(truth.shape, bool)
    for step in range(MAX_HOLE_WIDTH_PX):
        holes[:, : -1 - step] |= (width_px[:, step:] > step) & (
            far[:, : far.shape[1] - step] > near[:, step:]
        )
    return holes
