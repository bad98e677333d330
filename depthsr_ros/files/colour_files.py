"""Colour and infrared images on disk."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from depthsr_ros.files.depth_files import naming, read_bytes
from depthsr_ros.messages.colour_image import decode_picture
from depthsr_ros.messages.raster import read_header

COLOUR_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".ppm", ".pgm")
GREY, MATRIX = "8-bit", "a matrix"
_MOST_MATRIX_ROWS = 4  # A pose or a calibration.


def read_colour(path: Path) -> np.ndarray:
    """Return uint8 RGB or grey. ValueError names the file and the cause."""
    with naming(path):
        return decode_picture(read_bytes(path))


def picture_kind(path: Path) -> str:
    """What the header shows the image to be, if not depth: colour, GREY or MATRIX. Otherwise empty."""
    try:
        if path.suffix.lower() == ".npy":
            shape = np.lib.format.open_memmap(path, mode="r").shape
            if len(shape) < 2 or max(shape) <= _MOST_MATRIX_ROWS:
                return MATRIX
            return "colour" if len(shape) == 3 and shape[2] in (3, 4) else ""
        header = read_header(np.memmap(path, mode="r").data)
    except Exception:  # Whatever is wrong with it is reported when it is read.
        return "colour" if path.suffix.lower() in (".jpg", ".jpeg") else ""
    return "colour" if header.is_colour else GREY if header.bits < 16 else ""
