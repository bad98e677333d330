"""A z-buffer ray caster for boxes, cylinders, ellipsoids and rings."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from depthsr_ros.compute.jit import kernel

BOX, CYLINDER, ELLIPSOID, RING = range(4)
RING_BORE = 0.8
NEAR_M = 0.3
_CORNERS = np.array([(*corner, 1.0) for corner in itertools.product((-1, 1), repeat=3)])


@dataclass(frozen=True)
class Solids:
    """Unit shapes (±1 on each axis; cylinders and rings lie along z) and their 4 × 4 placements."""

    kinds: np.ndarray
    placements: np.ndarray


def render(
    solids: Solids,
    view: np.ndarray,
    height: int,
    width: int,
    intrinsics: tuple[float, float, float, float],
    near_m: float = NEAR_M,
) -> np.ndarray:
    """Return z in metres (Inf where nothing is hit) for a camera with the world-to-optical matrix `view`."""
    fx, fy, cx, cy = intrinsics
    to_camera = view @ solids.placements
    x, y, z = np.moveaxis(to_camera[:, :3] @ _CORNERS.T, 1, 0)
    columns, rows = fx * x / np.maximum(z, 1e-3) + cx, fy * y / np.maximum(z, 1e-3) + cy
    bounds = np.stack([rows.min(1), rows.max(1) + 2, columns.min(1), columns.max(1) + 2], 1)
    bounds[z.min(1) < 1e-3] = (0, height, 0, width)  # Corners behind the camera bound nothing.
    bounds = np.clip(bounds, 0, (height, height, width, width)).astype(np.int64)
    depth = np.full((height, width), np.inf, np.float32)
    seen = z.max(1) > near_m
    _cast(
        depth,
        solids.kinds[seen],
        np.linalg.inv(to_camera[seen]),
        bounds[seen],
        *map(float, intrinsics),
        near_m,
    )
    return depth


@kernel
def _within_slab(origin: float, direction: float) -> tuple[float, float]:
    first, second = (-1 - origin) / direction, (1 - origin) / direction
    return min(first, second), max(first, second)


@kernel
def _within_quadric(a: float, half_b: float, c: float) -> tuple[float, float]:
    discriminant = half_b * half_b - a * c
    if discriminant <= 0:
        return np.inf, -np.inf
    root = np.sqrt(discriminant)
    return (-half_b - root) / a, (-half_b + root) / a


@kernel
def _cast(
    depth: np.ndarray,
    kinds: np.ndarray,
    to_unit: np.ndarray,
    bounds: np.ndarray,
    fx: float,
    fy: float,
    cx: float,
    cy: float,
    near_m: float,
) -> None:
    for solid in range(len(kinds)):
        kind, m = kinds[solid], to_unit[solid]
        ox, oy, oz = m[0, 3], m[1, 3], m[2, 3]
        for row in range(bounds[solid, 0], bounds[solid, 1]):
            for column in range(bounds[solid, 2], bounds[solid, 3]):
                # Rays have z = 1, so the ray parameter is the depth.
                u, v = (column - cx) / fx, (row - cy) / fy
                dx = m[0, 0] * u + m[0, 1] * v + m[0, 2]
                dy = m[1, 0] * u + m[1, 1] * v + m[1, 2]
                dz = m[2, 0] * u + m[2, 1] * v + m[2, 2]
                a, half_b, c = dx * dx + dy * dy, ox * dx + oy * dy, ox * ox + oy * oy
                if kind == BOX:
                    enter, leave = _within_slab(ox, dx)
                    enter_y, leave_y = _within_slab(oy, dy)
                    enter, leave = max(enter, enter_y), min(leave, leave_y)
                elif kind == ELLIPSOID:
                    enter, leave = _within_quadric(a + dz * dz, half_b + oz * dz, c + oz * oz - 1)
                else:
                    enter, leave = _within_quadric(a, half_b, c - 1)
                if enter >= leave:
                    continue
                enter_z, leave_z = _within_slab(oz, dz)
                enter, leave = max(enter, enter_z), min(leave, leave_z)
                if kind == RING:
                    bore_enter, bore_leave = _within_quadric(a, half_b, c - RING_BORE**2)
                    if bore_enter < enter < bore_leave:
                        enter = bore_leave
                if near_m < enter < min(leave, depth[row, column]):
                    depth[row, column] = enter
