"""A grid that marks and clears as Nav2's obstacle layer does, with the settings in docs/cameras.md."""

from __future__ import annotations

import numpy as np

CELL_M = 0.05
MARKED_HEIGHTS_M = (0.05, 2.0)
CLEARING_HEIGHTS_M = (-1.0, 2.0)
MARKING_RANGE_M, CLEARING_RANGE_M = 2.5, 3.0
SIDE_CELLS = 512
"""The grid is centred on the world's origin, and reaches beyond every simulated camera's range."""


class ObstacleLayer:
    """The world has x right, y down and z ahead, with the floor at y = 0. A cell is one flat index."""

    def __init__(self) -> None:
        self.marked = np.zeros(SIDE_CELLS**2, bool)

    def update(self, cloud: np.ndarray, camera_to_world: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Clear along the rays of a (..., 3) cloud, and then mark. Returns the cells cleared and marked."""
        cloud = cloud.reshape(-1, 3)
        origin = camera_to_world[:3, 3].astype(np.float32)
        x, y, z = camera_to_world[:3, :3].astype(np.float32) @ cloud.T + origin[:, None]
        clears = (-y >= CLEARING_HEIGHTS_M[0]) & (-y <= CLEARING_HEIGHTS_M[1])
        marks = (-y >= MARKED_HEIGHTS_M[0]) & (-y <= MARKED_HEIGHTS_M[1])
        marks &= np.einsum("ij,ij->i", cloud, cloud) < MARKING_RANGE_M**2
        cleared = traced(_cells(origin[:1], origin[2:])[0], _cells(x[clears], z[clears]))
        marked = _cells(x[marks], z[marks])
        self.marked[cleared] = False
        self.marked[marked] = True
        return cleared, marked


def centres_m(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x and z."""
    z, x = ((index + 0.5 - SIDE_CELLS / 2) * CELL_M for index in np.divmod(cells, SIDE_CELLS))
    return x, z


def traced(start: int, ends: np.ndarray) -> np.ndarray:
    """The cells on Bresenham's lines from `start` to each of `ends`, both included, within the range.

    Along its longer axis a line takes n steps; at step i it has moved (n // 2 + i · m) // n of the m on the
    other. One that is longer than the range stops after that share of its n steps.
    """
    offsets = np.array(np.divmod(ends, SIDE_CELLS)) - np.array(np.divmod(start, SIDE_CELLS))[:, None]
    reach = round(CLEARING_RANGE_M / CELL_M)
    longer = np.maximum(np.abs(offsets).max(0, initial=0), 1)
    last = np.minimum(reach / np.maximum(np.hypot(*offsets), 1), 1) * longer
    steps = np.minimum(np.arange(reach + 1)[:, None], last.astype(int))
    rows, columns = (np.sign(way) * ((longer // 2 + steps * np.abs(way)) // longer) for way in offsets)
    return _distinct(start + rows * SIDE_CELLS + columns)


def _cells(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    columns, rows = (np.clip(way / CELL_M + SIDE_CELLS / 2, 0, SIDE_CELLS - 1).astype(int) for way in (x, z))
    return _distinct(rows * SIDE_CELLS + columns)


def _distinct(cells: np.ndarray) -> np.ndarray:
    present = np.zeros(SIDE_CELLS**2, bool)
    present[cells] = True
    return np.flatnonzero(present)
