"""Colour and infrared images as uint8 arrays: RGB (rows, columns, 3) or grey (rows, columns)."""

from __future__ import annotations

from typing import Any

import numpy as np

from depthsr_ros.base.errors import UNSUPPORTED, FrameError
from depthsr_ros.messages.image_message import unwrapped, view_pixels
from depthsr_ros.messages.raster import decode_pixels

# Each encoding's type, its number of channels, and which of them are red, green and blue.
_ENCODINGS: dict[str, tuple[type, int, slice | int]] = {
    "rgb8": (np.uint8, 3, slice(3)),
    "rgba8": (np.uint8, 4, slice(3)),
    "bgr8": (np.uint8, 3, slice(2, None, -1)),
    "bgra8": (np.uint8, 4, slice(2, None, -1)),
    "8UC3": (np.uint8, 3, slice(2, None, -1)),
    "mono8": (np.uint8, 1, 0),
    "8UC1": (np.uint8, 1, 0),
    "mono16": (np.uint16, 1, 0),
    "16UC1": (np.uint16, 1, 0),
}
_WHITE_PERCENTILE = 99


def decode_colour(message: Any) -> np.ndarray:
    """Return an Image's or CompressedImage's pixels, or raise FrameError.

    The array may be a view of the message's buffer: read-only, and not contiguous.
    """
    message = unwrapped(message)
    if hasattr(message, "format"):
        return decode_picture(memoryview(message.data))
    if message.encoding not in _ENCODINGS:
        raise FrameError(
            UNSUPPORTED, f"the image is {message.encoding[:40]!r}, but colour is {', '.join(_ENCODINGS)}"
        )
    dtype, channels, rgb = _ENCODINGS[message.encoding]
    return _as_bytes(view_pixels(message, np.dtype(dtype), channels)[:, :, rgb])


def decode_picture(data: memoryview) -> np.ndarray:
    """Return the pixels of a JPEG, PNG or TIFF, or raise FrameError."""
    pixels = decode_pixels(data)
    if pixels.dtype.kind != "u":
        raise FrameError(UNSUPPORTED, f"the image holds {pixels.dtype}; colour has 8 or 16 bits")
    return _as_bytes(pixels[:, :, 2::-1] if pixels.ndim == 3 else pixels)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Infrared fills few of its 16 bits, so it is stretched until only its glints are white."""
    if pixels.dtype == np.uint8:
        return pixels
    white = max(float(np.percentile(pixels[::8, ::8], _WHITE_PERCENTILE)), 1.0)
    return np.minimum(pixels * np.float32(255 / white) + np.float32(0.5), 255).astype(np.uint8)
