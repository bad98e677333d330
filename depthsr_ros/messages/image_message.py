"""sensor_msgs images as arrays. Messages are duck-typed: rclpy's or rosbags', ROS 1 or 2."""

from __future__ import annotations

from typing import Any

import numpy as np

from depthsr_ros.base.errors import MALFORMED, FrameError, check_declared_size
from depthsr_ros.messages.compressed_depth import decode_compressed
from depthsr_ros.messages.encodings import depth_dtype
from depthsr_ros.messages.zstd import unpacked_image


def decode_image(message: Any) -> np.ndarray:
    """Return an Image's or CompressedImage's pixels as uint16 or float32, or raise FrameError.

    The array may be a view of the message's buffer, so it may be read-only and have padded rows.
    """
    message = unwrapped(message)
    if hasattr(message, "format"):
        return decode_compressed(message.format, memoryview(message.data))
    return view_pixels(message, depth_dtype(message.encoding))[:, :, 0]


def unwrapped(message: Any) -> Any:
    """The Image inside a message of the zstd transport; any other message as it is."""
    return unpacked_image(memoryview(message.data)) if getattr(message, "format", "") == "zstd" else message


def view_pixels(message: Any, dtype: np.dtype, channels: int = 1) -> np.ndarray:
    """An Image's buffer as (rows, columns, channels), copied only if it is byte-swapped or unaligned."""
    data, pixel_bytes = memoryview(message.data), channels * dtype.itemsize
    height, width, step = int(message.height), int(message.width), int(message.step)
    check_declared_size(height, width)
    if step < width * pixel_bytes:
        raise FrameError(
            MALFORMED, f"a step of {step} bytes is too small for {width} {message.encoding} pixels"
        )
    if data.nbytes < step * height:
        raise FrameError(
            MALFORMED, f"the buffer is short: {data.nbytes} bytes for {height} rows of {step} bytes"
        )
    stored = dtype.newbyteorder(">" if message.is_bigendian else "<")
    pixels = np.ndarray((height, width, channels), stored, data, strides=(step, pixel_bytes, dtype.itemsize))
    return pixels.view(dtype) if stored.isnative and pixels.flags.aligned else pixels.astype(dtype)


def stamp_seconds(message: Any) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
