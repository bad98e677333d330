"""Depth images to point clouds of 12-byte points."""

from __future__ import annotations

import math

import numpy as np

from depthsr_ros.base.depth import unit_of
from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.workers import Workers
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.geometry.points import Allocate
from depthsr_ros.settings import CloudSettings

MAX_CLOUD_POINTS = 40_000_000
# Rays are tabled for some rows only and blended between them, so that the table stays in the cache. A
# pinhole's are linear and need two rows. Behind a lens, rows this far apart in y/z err by under 0.1 mm.
_TABLE_SPACING = 1 / 250
_NEAREST, _FARTHEST = 1e-20, 1e20  # These keep 0 and Inf out of a cloud that has no range limits.
_NO_PIXELS = np.zeros((0, 0), np.bool_)
_NO_POINTS = np.zeros(0, np.float32)


class Projector:
    """Makes the clouds of one image size and lens."""

    def __init__(self, lens: Lens, shape: tuple[int, ...], settings: CloudSettings, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        stride = settings.stride
        self._rows, self._columns = (math.ceil(side / stride) for side in shape)
        if self._rows * self._columns > MAX_CLOUD_POINTS:
            raise ValueError(
                f"a cloud of {self._columns}x{self._rows} points is over the limit of {MAX_CLOUD_POINTS:,}; "
                f"set cloud.stride to {stride + 1} or more"
            )
        # To keep the nearest point of each cell, every pixel is projected first.
        self._step, self._cell = (1, stride) if settings.keep_nearest else (stride, 1)
        rows, columns = (math.ceil(side / self._step) for side in shape)
        self._spacing = max(int(lens.fy / self._step * _TABLE_SPACING), 1) if lens.terms else rows
        tabled_rows = np.arange((rows - 1) // self._spacing + 2) * self._spacing
        self._rays = lens.rays(tabled_rows * self._step, np.arange(columns) * self._step, workers)

    def __call__(
        self, depth: np.ndarray, omit: np.ndarray | None = None, allocate: Allocate = np.empty
    ) -> np.ndarray:
        """Return float32 metres, (rows, columns, 3) if organised and otherwise (1, points, 3).

        `depth` is C-contiguous uint16 millimetres or float32 metres. `omit` marks pixels to leave out; it is
        boolean, and may be a whole number of times smaller than `depth`.
        """
        settings = self._settings
        unit_m = unit_of(depth.dtype)
        near = max(settings.min_range_m / unit_m, _NEAREST)
        far = settings.max_range_m / unit_m or _FARTHEST
        source = (
            depth,
            _NO_PIXELS if omit is None else omit,
            self._step,
            self._cell,
            self._rays,
            self._spacing,
        )
        starts = np.zeros(self._rows + 1, np.int64)

        def project(points: np.ndarray) -> None:
            limits = np.array([near, far, unit_m], np.float32)
            self._workers.run(_project_rows, self._rows, *source, limits, settings.organised, starts, points)

        shape = (self._rows, self._columns, 3)
        if not settings.organised:
            project(_NO_POINTS)
            shape = (1, int(np.cumsum(starts, out=starts)[-1]), 3)
        points = allocate(shape, np.dtype(np.float32))
        if points.size:
            project(points.reshape(-1))
        return points


def compile_kernels(workers: Workers) -> None:
    projector = Projector(Lens(1.0, 1.0, 0.0, 0.0, 0.0), (1, 1), CloudSettings(), workers)
    for dtype in (np.uint16, np.float32):
        projector(np.ones((1, 1), dtype))


@kernel
def _blank_omitted(omit: np.ndarray, scale: int, stride: int, z: np.ndarray) -> None:
    for column in range(omit.size):
        if omit[column]:
            for point in range(
                (column * scale + stride - 1) // stride, ((column + 1) * scale - 1) // stride + 1
            ):
                z[point] = 0


@kernel
def _project_row(
    z: np.ndarray, rays: np.ndarray, share: np.float32, limits: np.ndarray, points: np.ndarray
) -> None:
    """Write x, y, z for a row that lies `share` of the way from rays[0] to rays[1]. This loop vectorises."""
    near, far, unit_m = limits[0], limits[1], limits[2]
    x0, y0, x1, y1 = rays[0, 0], rays[0, 1], rays[1, 0], rays[1, 1]
    for column in range(z.size):
        x = x0[column] + share * (x1[column] - x0[column])
        y = y0[column] + share * (y1[column] - y0[column])
        value = np.float32(z[column])
        metres = value * unit_m if (value >= near) & (value <= far) & (x == x) else np.float32(np.nan)
        first = np.uint64(3 * column)  # Unsigned, or numba tests each index for wrapping.
        points[first] = x * metres
        points[first + np.uint64(1)] = y * metres
        points[first + np.uint64(2)] = metres


@kernel
def _keep_nearest(candidates: np.ndarray, cell: int, row_points: np.ndarray) -> None:
    """Let each of a row's `candidates` replace the point of its cell, if that is farther or missing."""
    for first in range(0, candidates.size, 3 * cell):
        point = first // cell
        for candidate in range(first, min(first + 3 * cell, candidates.size), 3):
            z = candidates[candidate + 2]
            if z > 0 and not z >= row_points[point + 2]:
                for axis in range(3):
                    row_points[point + axis] = candidates[candidate + axis]


@kernel
def _count_valid(row_points: np.ndarray) -> int:
    coordinates = 0
    for index in range(row_points.size):
        coordinates += row_points[index] == row_points[index]
    return coordinates // 3


@kernel
def _copy_valid(row_points: np.ndarray, points: np.ndarray) -> None:
    kept = 0
    for column in range(row_points.size // 3):
        if row_points[np.uint64(3 * column + 2)] > 0:
            for axis in range(3):
                points[np.uint64(kept + axis)] = row_points[np.uint64(3 * column + axis)]
            kept += 3


@kernel
def _project_rows(
    start: int,
    stop: int,
    depth: np.ndarray,
    omit: np.ndarray,
    stride: int,
    cell: int,
    rays: np.ndarray,
    spacing: int,
    limits: np.ndarray,
    organised: bool,
    starts: np.ndarray,
    points: np.ndarray,
) -> None:
    """Fill flat `points`. A compact cloud takes two calls: one without points counts into `starts`."""
    projected, columns = rays.shape[2], -(-rays.shape[2] // cell)
    chosen = np.empty(projected, depth.dtype)
    scratch, candidates = np.empty(3 * columns, np.float32), np.empty(3 * projected, np.float32)
    for row in range(start, stop):
        row_points = points[3 * columns * row :] if organised else scratch
        if cell > 1:
            row_points[: 3 * columns] = np.nan
        for line in range(row * cell, min((row + 1) * cell, depth.shape[0])):
            pixels = depth[line * stride]
            if stride > 1 or omit.size:
                for column in range(projected):
                    chosen[column] = pixels[np.uint64(column * stride)]
                if omit.size:
                    scale = depth.shape[0] // omit.shape[0]
                    _blank_omitted(omit[line * stride // scale], scale, stride, chosen)
                pixels = chosen
            share = np.float32(line % spacing / spacing)
            _project_row(
                pixels, rays[line // spacing :], share, limits, candidates if cell > 1 else row_points
            )
            if cell > 1:
                _keep_nearest(candidates, cell, row_points)
        if not organised and points.size:
            _copy_valid(scratch, points[3 * starts[row] :])
        elif not organised:
            starts[row + 1] = _count_valid(scratch)
