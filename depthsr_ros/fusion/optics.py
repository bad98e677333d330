"""Where a pixel of one frame lies in another frame of the same camera.

A pose is the float32 3 × 4 matrix [R t] that carries points of the current frame into the one before.
Depth is inverse depth, w = 1/z, so that a far point is as easy to carry as a near one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper
from depthsr_ros.compute.lanes import Lanes, floor

NO_MOTION = np.eye(3, 4, dtype=np.float32)
GUESSED_FOCAL_SHARE = 0.8
"""Of the longer side: 64° across. A wrong guess makes history disagree sooner when the camera turns."""
_WIDEST_RAY = 2.5
"""As a tangent. No cubic follows a fisheye beyond this."""


class Optics(NamedTuple):
    """A pinhole with radial distortion, which is all of a lens that matters between two near views.

    A ray's tangent over its distorted tangent is 1 + k₁r² + k₂r⁴ + k₃r⁶. The terms k are `by_pixel` where
    r is the distorted tangent, and `by_ray` where it is the true one.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    by_pixel: tuple[float, ...] = (0.0, 0.0, 0.0)
    by_ray: tuple[float, ...] = (0.0, 0.0, 0.0)

    @classmethod
    def guessed(cls, height: int, width: int) -> Optics:
        focal_px = GUESSED_FOCAL_SHARE * max(height, width)
        return cls(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    def bent_to(self, rows: np.ndarray, columns: np.ndarray, rays: np.ndarray) -> Optics:
        """With the distortion that best gives `rays`, (rows, 2, columns) of x/z and y/z, at those pixels."""
        seen = np.hypot((columns - self.cx) / self.fx, (rows[:, None] - self.cy) / self.fy)
        true = np.hypot(rays[:, 0], rays[:, 1])
        usable = true < _WIDEST_RAY
        if not usable.any():
            return self
        seen, true = seen[usable], true[usable]
        by_pixel, by_ray = (
            np.linalg.lstsq(seen[:, None] * radius[:, None] ** (2, 4, 6), true - seen, rcond=None)[0].tolist()
            for radius in (seen, true)
        )
        return self._replace(by_pixel=tuple(by_pixel), by_ray=tuple(by_ray))


Rows = tuple[tuple[float, float, float, float], ...]


@helper
def rows_of(pose: np.ndarray) -> Rows:
    """As numbers, which a loop need not load again after each store."""
    return (
        (pose[0, 0], pose[0, 1], pose[0, 2], pose[0, 3]),
        (pose[1, 0], pose[1, 1], pose[1, 2], pose[1, 3]),
        (pose[2, 0], pose[2, 1], pose[2, 2], pose[2, 3]),
    )


@helper
def _stretch(x: Lanes, y: Lanes, terms: tuple[float, ...]) -> Lanes:
    r2 = x * x + y * y
    return 1 + r2 * (terms[0] + r2 * (terms[1] + r2 * terms[2]))


@helper
def ray_at(column: Lanes, row: Lanes, optics: Optics) -> tuple[Lanes, Lanes]:
    """x/z and y/z of the points that a pixel sees."""
    x, y = (column - optics.cx) * (1 / optics.fx), (row - optics.cy) * (1 / optics.fy)
    if optics.by_pixel[0] == 0:
        return x, y
    stretch = _stretch(x, y, optics.by_pixel)
    return x * stretch, y * stretch


@helper
def carried(x: Lanes, y: Lanes, w: Lanes, pose: Rows, optics: Optics) -> tuple[Lanes, Lanes, Lanes]:
    """The columns and rows by which `pose` shifts the point (x, y, 1) / w, and its new z over its old."""
    a = pose[0][0] * x + (pose[0][1] * y + pose[0][2]) + pose[0][3] * w
    b = pose[1][0] * x + (pose[1][1] * y + pose[1][2]) + pose[1][3] * w
    growth = pose[2][0] * x + (pose[2][1] * y + pose[2][2]) + pose[2][3] * w
    shrink = 1 / growth
    new_x, new_y = a * shrink, b * shrink
    if optics.by_pixel[0] != 0:
        squeeze, new_squeeze = 1 / _stretch(x, y, optics.by_ray), 1 / _stretch(new_x, new_y, optics.by_ray)
        x, y, new_x, new_y = x * squeeze, y * squeeze, new_x * new_squeeze, new_y * new_squeeze
    return (new_x - x) * optics.fx, (new_y - y) * optics.fy, growth


@helper
def rounded(value: Lanes) -> Lanes:
    return floor(value + 0.5)
