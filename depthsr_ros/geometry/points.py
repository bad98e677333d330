"""What a point is, for the projector, for messages and for PLY alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from depthsr_ros.compute.jit import kernel

POINT_FIELDS = ("x", "y", "z", "rgb")
"""A cloud is float32 (rows, columns, fields), in metres; only a coloured one has the last field.

As in PCL and rviz, that float's bits are 0x00RRGGBB. The top byte stays 0, or bright reds would read as NaN.
"""
GREY = np.full((1, 1), 0x808080, np.uint32).view(np.float32)
"""The packed colours of a frame that has no picture."""

Allocate = Callable[[tuple[int, ...], Any], np.ndarray]
"""Like `np.empty`. It lets an output be computed straight into the message that carries it."""


def pack_colours(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A uint8 RGB or grey picture as `rgb` fields: 2-D float32, thinned to `shape` where it is larger."""
    lines, columns = (
        nearest_indices(side, min(side, most)) for side, most in zip(picture.shape[:2], shape, strict=True)
    )
    packed = np.empty((len(lines), len(columns)), np.uint32)
    _pack(np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3)), lines, columns, packed)
    return packed.view(np.float32)


def unpack_colours(points: np.ndarray) -> np.ndarray:
    """uint8 RGB (..., 3) from coloured points (..., 4)."""
    return np.ascontiguousarray(points[..., 3:], "<f4").view(np.uint8)[..., 2::-1]


def nearest_indices(size: int, new_size: int, step: int = 1) -> np.ndarray:
    """Which of `size` pixels holds the centre of every `step`-th of `new_size` across the same view."""
    return ((2 * np.arange(0, new_size, step) + 1) * size // (2 * new_size)).astype(np.uint32)


def compile_kernels() -> None:
    for shape in (2, 2), (2, 2, 3):  # Strided and contiguous.
        pack_colours(np.zeros(shape, np.uint8), (2, 2))


@kernel
def _pack(picture: np.ndarray, lines: np.ndarray, columns: np.ndarray, packed: np.ndarray) -> None:
    """packed[row, at] = 0x00RRGGBB of picture[lines[row], columns[at]]."""
    for row in range(len(lines)):
        line, out = picture[lines[row]], packed[row]
        for at in range(len(columns)):
            column = columns[at]
            out[at] = line[column, 0] << 16 | line[column, 1] << 8 | line[column, 2]
