"""Lens distortion, undone by Newton's method. The models and their coefficients are OpenCV's."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.workers import Workers
from depthsr_ros.geometry.camera import Camera, Numbers, ros_model

_BROWN_MODELS = ("plumb_bob", "rational_polynomial", "")
_MAX_STEPS = 30
_LAST_STEP = 1e-5  # Convergence is quadratic, so the error after a step this small is about its square.


@dataclass(frozen=True)
class Lens:
    """How pixels map to rays in one image, raw or rectified."""

    fx: float
    fy: float
    cx: float
    cy: float
    skew: float
    terms: Numbers = ()
    """Eight distortion coefficients, or none for a pinhole."""
    is_fisheye: bool = False

    @classmethod
    def of(cls, camera: Camera, rectified: bool) -> Lens:
        """P describes a rectified image, K and D a raw one. ValueError for an unknown model."""
        k, p, d = camera.k, camera.p, camera.d
        if rectified:
            return cls(p[0], p[5], p[2], p[6], p[1])
        if not any(d):
            return cls(k[0], k[4], k[2], k[5], k[1])
        model = ros_model(camera.distortion_model)
        is_fisheye = model == "equidistant"
        if not (is_fisheye or model in _BROWN_MODELS) or len(d) < 4 or any(d[4 if is_fisheye else 8 :]):
            raise ValueError(
                f"distortion model {camera.distortion_model[:40]!r} with {len(d)} terms is not supported; "
                "rectify the depth first, or set input.rectification to rectified if it already is"
            )
        return cls(k[0], k[4], k[2], k[5], k[1], (d + (0.0,) * 8)[:8], is_fisheye)

    def rays(self, rows: np.ndarray, columns: np.ndarray, workers: Workers) -> np.ndarray:
        """x/z and y/z at these pixels, as float32 (rows, 2, columns); NaN where no ray lands."""
        rays = np.empty((len(rows), 2, len(columns)), np.float32)
        y = (rows[:, None] - self.cy) / self.fy
        rays[:, 0] = (columns - self.cx) / self.fx
        rays[:, 0] -= y * self.skew / self.fx
        rays[:, 1] = y
        if self.terms:
            workers.run(_undistort_rows, len(rays), rays, np.array(self.terms), self.is_fisheye)
        return rays


def compile_kernels() -> None:
    _undistort_rows(0, 0, np.empty((1, 2, 1), np.float32), np.zeros(8), False)


@kernel
def _undo_brown(seen_x: float, seen_y: float, terms: np.ndarray) -> tuple[float, float]:
    k1, k2, p1, p2 = terms[0], terms[1], terms[2], terms[3]
    k3, k4, k5, k6 = terms[4], terms[5], terms[6], terms[7]
    x, y = seen_x, seen_y
    for _ in range(_MAX_STEPS):
        r2 = x * x + y * y
        divisor = 1 / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) * divisor
        slope = (k1 + r2 * (2 * k2 + 3 * r2 * k3) - gain * (k4 + r2 * (2 * k5 + 3 * r2 * k6))) * divisor
        miss_x = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) - seen_x
        miss_y = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) - seen_y
        xx = gain + 2 * x * x * slope + 2 * p1 * y + 6 * p2 * x
        yy = gain + 2 * y * y * slope + 6 * p1 * y + 2 * p2 * x
        xy = 2 * (x * y * slope + p1 * x + p2 * y)
        determinant = xx * yy - xy * xy
        if not (determinant > 0 and gain > 0):
            break  # The polynomial has folded back: this pixel lies outside what was calibrated.
        step_x = (yy * miss_x - xy * miss_y) / determinant
        step_y = (xx * miss_y - xy * miss_x) / determinant
        x, y = x - step_x, y - step_y
        if abs(step_x) + abs(step_y) < _LAST_STEP:
            return x, y
    return math.nan, math.nan


@kernel
def _undo_fisheye(seen_x: float, seen_y: float, terms: np.ndarray) -> tuple[float, float]:
    k1, k2, k3, k4 = terms[0], terms[1], terms[2], terms[3]
    angle = radius = max(math.sqrt(seen_x * seen_x + seen_y * seen_y), 1e-12)
    for _ in range(_MAX_STEPS):
        a2 = angle * angle
        slope = 1 + a2 * (3 * k1 + a2 * (5 * k2 + a2 * (7 * k3 + a2 * 9 * k4)))
        if not slope > 0:
            break
        step = (angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) - radius) / slope
        angle -= step
        if abs(step) < _LAST_STEP and 0 < angle < math.pi / 2:
            gain = math.tan(angle) / radius
            return seen_x * gain, seen_y * gain
    return math.nan, math.nan


@kernel
def _undistort_rows(start: int, stop: int, rays: np.ndarray, terms: np.ndarray, is_fisheye: bool) -> None:
    for row in range(start, stop):
        for column in range(rays.shape[2]):
            x, y = np.float64(rays[row, 0, column]), np.float64(rays[row, 1, column])
            x, y = _undo_fisheye(x, y, terms) if is_fisheye else _undo_brown(x, y, terms)
            rays[row, 0, column], rays[row, 1, column] = x, y
