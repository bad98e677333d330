"""Point clouds as binary PLY."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from depthsr_ros.geometry.points import POINT_FIELDS, unpack_colours

_OUR_HEADER = re.compile(
    rb"ply\nformat binary_little_endian 1.0\nelement vertex \d+\n(property float [xyz]\n){3}"
    rb"(property uchar (red|green|blue)\n)*end_header\n"
)


def is_our_ply(path: Path) -> bool:
    """Whether the file begins as `write_ply` would begin it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_OUR_HEADER.match(file.read(512)))


def write_ply(path: str | os.PathLike, points: np.ndarray) -> None:
    """Write the finite ones of `points`, shaped (..., 3) in metres, or (..., 4) with packed colour."""
    points = points.reshape(-1, points.shape[-1])
    points = points[np.isfinite(points[:, 2])]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property float {axis}" for axis in POINT_FIELDS[:3]]
    body = np.ascontiguousarray(points[:, :3], "<f4").view(np.uint8)
    if points.shape[1] > 3:
        header += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        body = np.hstack([body, unpack_colours(points)])
    with open(path, "wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode("ascii"))
        file.write(body.ravel().data)
