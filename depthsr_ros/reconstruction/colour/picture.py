"""The colour image as kernels read it: at any point of the depth frame, whatever its own size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import Float, Lanes, load4, total
from depthsr_ros.compute.planes import BORDER, Planes

LEAST_SIDE_PX = 4
_CHANNELS = np.array([1, 1, 1, 0], np.float32)


class Picture(NamedTuple):
    """The point at column x and row y of a plane is at column across · x + left and row down · y + top."""

    rgb: np.ndarray
    """Contiguous uint8 (rows, columns, 3), at least `LEAST_SIDE_PX` a side."""
    across: np.float32
    left: np.float32
    down: np.float32
    top: np.float32


def place_picture(rgb: np.ndarray, planes: Planes) -> Picture:
    """`rgb`, or a grey image, stretched over the frame."""
    rgb = np.ascontiguousarray(rgb).view() if rgb.ndim == 3 else _tripled(rgb.copy())
    rgb.flags.writeable = False  # One compiled form serves writable and read-only images.
    across, down = rgb.shape[1] / planes.width, rgb.shape[0] / planes.height
    return Picture(
        rgb, *np.array([across, (0.5 - BORDER) * across - 0.5, down, (0.5 - BORDER) * down - 0.5], "f4")
    )


@kernel
def _tripled(grey: np.ndarray) -> np.ndarray:
    """(rows, columns, 3), each channel `grey`."""
    rgb = np.empty((*grey.shape, 3), np.uint8)
    levels, channels = grey.ravel(), rgb.ravel()
    for pixel in range(grey.size):
        channels[3 * pixel] = channels[3 * pixel + 1] = channels[3 * pixel + 2] = levels[pixel]
    return rgb


def shifted(picture: Picture, right_px: float, down_px: float) -> Picture:
    """`picture`, read this many depth pixels further on."""
    left, top = picture.left + right_px * picture.across, picture.top + down_px * picture.down
    return picture._replace(left=np.float32(left), top=np.float32(top))


@helper
def _within(picture: Picture, x: float, y: float) -> tuple[Float, Float]:
    """The picture's column and row for a plane's, kept so far inside that no load passes the image's end."""
    rows, columns, _ = picture.rgb.shape
    column, row = picture.across * np.float32(x) + picture.left, picture.down * np.float32(y) + picture.top
    last_column, last_row = np.float32(columns - 2.01), np.float32(rows - 1.01)
    column, row = column if column < last_column else last_column, row if row < last_row else last_row
    return column if column > 0 else np.float32(0), row if row > 0 else np.float32(0)


@helper
def nearest_colour(picture: Picture, x: float, y: float) -> Lanes:
    """Red, green and blue in the first three of four lanes, at column `x` and row `y` of a plane."""
    x, y = _within(picture, x, y)
    column, row = np.int32(x + np.float32(0.5)), np.int32(y + np.float32(0.5))
    return load4(picture.rgb, 3 * (row * picture.rgb.shape[1] + column))


@helper
def colour_at(picture: Picture, x: float, y: float) -> Lanes:
    """As `nearest_colour`, but bilinear."""
    x, y = _within(picture, x, y)
    rgb, column, row = picture.rgb, np.int32(x), np.int32(y)
    above = 3 * (row * rgb.shape[1] + column)
    below, lower = above + 3 * rgb.shape[1], y - np.float32(row)
    left = load4(rgb, above) + (load4(rgb, below) - load4(rgb, above)) * lower
    right = load4(rgb, above + 3) + (load4(rgb, below + 3) - load4(rgb, above + 3)) * lower
    return left + (right - left) * (x - np.float32(column))


@helper
def dot(first: Lanes, second: Lanes) -> float:
    """The inner product of two colours."""
    return total(first * second * load4(_CHANNELS, 0))


@helper
def apart(first: Lanes, second: Lanes) -> float:
    """The distance between two colours, in levels."""
    return np.sqrt(dot(first - second, first - second))
