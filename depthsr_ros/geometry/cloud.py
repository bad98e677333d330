"""Depth images to point clouds. Only the pixels that become points are projected."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from depthsr_ros.base.mask import MEASURED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.pool import Images
from depthsr_ros.compute.workers import Workers
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.geometry.points import Allocate, nearest_indices
from depthsr_ros.settings import CloudSettings

MAX_CLOUD_POINTS = 40_000_000
# Rays are tabled for some rows only and blended between them, so that the table stays in the cache. A
# pinhole's are linear and need two rows. Behind a lens, rows this far apart in y/z err by under 0.1 mm.
_TABLE_SPACING = 1 / 250
_NEAREST_M, _FARTHEST_M = 1e-20, 1e20  # These keep 0 and Inf out of a cloud that has no range limits.
_NO_COLOURS = np.zeros((0, 0), np.float32)


class _Grid(NamedTuple):
    """Every `step`-th pixel, each way. Each `cell` × `cell` of them give one point."""

    step: int
    cell: int
    rays: np.ndarray
    """x/z and y/z as (tabled lines, 2, columns), for every `spacing`-th line of the grid."""
    spacing: int
    range_m: np.ndarray
    x_forward: bool = False


class _Paint(NamedTuple):
    """The colour of the grid's pixel (line, column) is `colours[lines[line], columns[column]]`."""

    colours: np.ndarray
    lines: np.ndarray
    columns: np.ndarray


class Projector:
    """Makes the clouds of one image size and lens."""

    def __init__(self, lens: Lens, shape: tuple[int, ...], settings: CloudSettings, workers: Workers) -> None:
        self._organised, self._workers = settings.organised, workers
        stride = min(settings.stride, max(shape[1] // settings.min_columns, 1))
        self._rows, self._columns = (math.ceil(side / stride) for side in shape)
        if self._rows * self._columns > MAX_CLOUD_POINTS:
            raise ValueError(
                f"a cloud of {self._columns}x{self._rows} points is over the limit of {MAX_CLOUD_POINTS:,}; "
                f"set cloud.stride to {stride + 1} or more"
            )
        step, cell = (1, stride) if settings.keep_nearest else (stride, 1)
        lines, columns = (math.ceil(side / step) for side in shape)
        spacing = max(int(abs(lens.fy) / step * _TABLE_SPACING), 1) if lens.terms else lines
        tabled_lines = np.arange((lines - 1) // spacing + 2) * spacing
        rays = lens.rays(tabled_lines * step, np.arange(columns) * step, workers)
        range_m = max(settings.min_range_m, _NEAREST_M), settings.max_range_m or _FARTHEST_M
        self._grid = _Grid(step, cell, rays, spacing, np.array(range_m, np.float32))
        self._new_rows = Images()
        self._all_measured = np.full((1, shape[1]), MEASURED, np.uint8)

    def __call__(
        self,
        metres: np.ndarray,
        mask: np.ndarray | None = None,
        colours: np.ndarray | None = None,
        x_forward: bool = False,
        within_m: tuple[float, float] = (0, math.inf),
        allocate: Allocate | None = None,
    ) -> np.ndarray:
        """Return float32 (rows, columns, fields) if organised, and otherwise (1, points, fields).

        `metres` is C-contiguous float32. With a `mask` of its size, only measured pixels give points.
        `colours`, from `pack_colours`, add a fourth field. `x_forward` turns (x, y, z) into (z, -x, -y).
        `within_m` narrows the range of the settings.
        """
        fields, float32 = 3 if colours is None else 4, np.dtype(np.float32)
        colours = _NO_COLOURS if colours is None else colours
        sides = zip(colours.shape, metres.shape, strict=True)
        paint = _Paint(colours, *(nearest_indices(*pair, self._grid.step) for pair in sides))
        mask = self._all_measured if mask is None else mask
        range_m = self._grid.range_m.clip(*within_m).astype(float32)
        grid = self._grid._replace(range_m=range_m, x_forward=x_forward)
        rows = (allocate if allocate and self._organised else self._new_rows)(
            (self._rows, self._columns, fields), float32
        )
        flat_rows = rows.reshape(self._rows, -1)
        lengths = np.zeros(0 if self._organised else self._rows, np.int64)
        self._workers.run(_project_rows, self._rows, metres, mask, grid, paint, flat_rows, lengths)
        if self._organised:
            return rows
        points = (allocate or np.empty)((1, int(lengths.sum()) // fields, fields), float32)
        _join_rows(flat_rows, lengths, points.reshape(-1))
        return points


def compile_kernels(workers: Workers) -> None:
    projector = Projector(Lens(1.0, 1.0, 0.0, 0.0, 0.0), (1, 1), CloudSettings(organised=False), workers)
    projector(np.ones((1, 1), np.float32))


@helper
def _if_usable(depth: float, mark: int, ray: float, near: float, far: float) -> Any:
    """`depth` if it is measured, in range and has a ray; else NaN."""
    usable = (mark == MEASURED) & (depth >= near) & (depth <= far) & (ray == ray)
    return depth if usable else np.float32(np.nan)


@helper
def _put(points: np.ndarray, first: int, x: float, y: float, z: float, x_forward: bool) -> None:
    at = np.uint64(first)  # Unsigned, or numba tests each index for wrapping.
    points[at] = z if x_forward else x
    points[at + np.uint64(1)] = -x if x_forward else y
    points[at + np.uint64(2)] = -y if x_forward else z


@helper
def _project_line(
    depths: np.ndarray,
    marks: np.ndarray,
    colours: np.ndarray,
    grid: _Grid,
    line: int,
    points: np.ndarray,
    size: int,
) -> None:
    """A point of `size` fields for each pixel: depth times a ray blended from the two tabled around `line`.

    Inlined with a constant `size`, this loop vectorises.
    """
    near, far, x_forward = grid.range_m[0], grid.range_m[1], grid.x_forward
    above, below = grid.rays[line // grid.spacing], grid.rays[line // grid.spacing + 1]
    x0, y0, x1, y1 = above[0], above[1], below[0], below[1]
    share = np.float32(line % grid.spacing / grid.spacing)
    for column in range(depths.size):
        x = x0[column] + share * (x1[column] - x0[column])
        y = y0[column] + share * (y1[column] - y0[column])
        z = _if_usable(depths[column], marks[column], x, near, far)
        _put(points, size * column, x * z, y * z, z, x_forward)
        if size == 4:
            points[np.uint64(4 * column + 3)] = colours[column]


@kernel
def _project_nearest(
    metres: np.ndarray, mask: np.ndarray, grid: _Grid, paint: _Paint, first_line: int, points: np.ndarray
) -> None:
    """A point for the nearest usable pixel of each cell in a row, sought down columns and then across."""
    near, far, size = grid.range_m[0], grid.range_m[1], 4 if paint.colours.size else 3
    width, lines = metres.shape[1], min(grid.cell, len(metres) - first_line)
    least, least_offset = np.full(width, np.inf, np.float32), np.zeros(width, np.uint32)
    tabled, shares = np.empty(lines, np.uint64), np.empty(lines, np.float32)
    for offset in range(lines):
        line = first_line + offset
        tabled[offset], shares[offset] = line // grid.spacing, line % grid.spacing / grid.spacing
        depths, marks = metres[line], mask[min(line, len(mask) - 1)]
        x0, x1 = grid.rays[line // grid.spacing, 0], grid.rays[line // grid.spacing + 1, 0]
        for column in range(width):
            z = _if_usable(depths[column], marks[column], x0[column] + x1[column], near, far)
            so_far, its_offset = least[column], least_offset[column]
            least[column] = z if z < so_far else so_far
            least_offset[column] = np.uint32(offset) if z < so_far else its_offset
    for point in range(points.size // size):
        best, z = np.uint64(point * grid.cell), np.float32(np.inf)
        for column in range(best, np.uint64(min((point + 1) * grid.cell, width))):
            best, z = (np.uint64(column), least[column]) if least[column] < z else (best, z)
        z, chosen = z if z < np.inf else np.float32(np.nan), least_offset[best]
        above, below, share = tabled[chosen], tabled[chosen] + np.uint64(1), shares[chosen]
        x = grid.rays[above, 0, best] + share * (grid.rays[below, 0, best] - grid.rays[above, 0, best])
        y = grid.rays[above, 1, best] + share * (grid.rays[below, 1, best] - grid.rays[above, 1, best])
        _put(points, size * point, x * z, y * z, z, grid.x_forward)
        if size == 4:
            points[4 * point + 3] = paint.colours[paint.lines[first_line + chosen], paint.columns[best]]


@helper
def _close_up(points: np.ndarray, size: int) -> int:
    """Move the points that are not NaN to the front, and return how many floats they take."""
    kept = 0
    for point in range(points.size // size):
        first = points[np.uint64(size * point)]
        for field in range(size):
            points[np.uint64(kept + field)] = points[np.uint64(size * point + field)]
        kept += size if first == first else 0
    return kept


@kernel
def _project_rows(
    start: int,
    stop: int,
    metres: np.ndarray,
    mask: np.ndarray,
    grid: _Grid,
    paint: _Paint,
    rows: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Fill `rows` with points. If there are `lengths`, each row is closed up and its length noted."""
    coloured, width = paint.colours.size > 0, grid.rays.shape[2]
    depths, marks, colours = (
        np.empty(width, np.float32),
        np.empty(width, np.uint8),
        np.empty(width, np.float32),
    )
    for row in range(start, stop):
        if grid.cell > 1:
            _project_nearest(metres, mask, grid, paint, row * grid.cell, rows[row])
        else:
            all_depths, all_marks = metres[row * grid.step], mask[min(row * grid.step, len(mask) - 1)]
            if grid.step == 1:
                depths, marks = all_depths, all_marks
            else:
                for column in range(width):
                    pixel = np.uint64(column * grid.step)
                    depths[column], marks[column] = all_depths[pixel], all_marks[pixel]
            if coloured and (row == start or paint.lines[row] != paint.lines[row - 1]):
                all_colours = paint.colours[paint.lines[row]]
                for column in range(width):
                    colours[column] = all_colours[paint.columns[column]]
            if coloured:
                _project_line(depths, marks, colours, grid, row, rows[row], 4)
            else:
                _project_line(depths, marks, colours, grid, row, rows[row], 3)
        if lengths.size:
            lengths[row] = _close_up(rows[row], 4) if coloured else _close_up(rows[row], 3)


@kernel
def _join_rows(rows: np.ndarray, lengths: np.ndarray, joined: np.ndarray) -> None:
    """joined = rows[0, :lengths[0]], rows[1, :lengths[1]], and so on."""
    for row in range(len(rows)):
        values = rows[row]
        for index in range(lengths[row]):
            joined[index] = values[index]
        joined = joined[lengths[row] :]
