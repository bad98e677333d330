"""What a colour image is, and the report of what it did for a frame's depth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from depthsr_ros.base.limits import MAX_OUTPUT_PIXELS, MAX_SIDE_PX

ASPECT_TOLERANCE = 0.01
"""848 × 480 passes for 1280 × 720, which is 0.6% wider."""


def checked_colour(rgb: np.ndarray, depth_shape: tuple[int, ...]) -> np.ndarray:
    """`rgb` as uint8 (rows, columns, 3), or (rows, columns) if grey. Raises ValueError if it does not fit."""
    rgb = np.asarray(rgb)
    if rgb.ndim == 3 and rgb.shape[2] == 1:
        rgb = rgb[..., 0]
    if rgb.dtype != np.uint8 or rgb.ndim < 2 or rgb.shape[2:] not in ((), (3,)) or not rgb.size:
        raise ValueError(f"rgb must be uint8, of the shape (h, w, 3) or (h, w), not {rgb.dtype} {rgb.shape}")
    (rows, columns), (height, width) = rgb.shape[:2], depth_shape
    if rows * columns > MAX_OUTPUT_PIXELS or max(rows, columns) > MAX_SIDE_PX:
        raise ValueError(
            f"a {columns}x{rows} colour image is over the limit of {MAX_OUTPUT_PIXELS:,} pixels and "
            f"{MAX_SIDE_PX} a side"
        )
    rounding = 0.5 / min(rows, columns, height, width)
    if abs(columns * height / (rows * width) - 1) > max(ASPECT_TOLERANCE, rounding):
        raise ValueError(
            f"the colour image is {columns}x{rows}, of another aspect than the {width}x{height} depth; "
            "they must show the same view, so use the camera's aligned images"
        )
    return rgb


@dataclass(frozen=True)
class Guidance:
    """Whether colour guided a frame. `str` of it is a phrase for a log or a diagnostic."""

    stood_down: str = ""
    """Why colour was not used; empty if it was."""
    shift_px: tuple[float, float] = (0.0, 0.0)
    """How far right and down of the depth the picture was found, and read, in output pixels."""
    agreement: float = 0.0
    """How well the picture's edges match the depth's at that shift, from 0 (by chance) to 1."""

    @property
    def used(self) -> bool:
        return not self.stood_down

    def __str__(self) -> str:
        if self.stood_down:
            return f"stood down: {self.stood_down}"
        return (
            "used, shift corrected by ({:g}, {:g}) px".format(*self.shift_px)
            if any(self.shift_px)
            else "used"
        )
