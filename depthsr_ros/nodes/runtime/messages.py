"""Outgoing messages whose buffers are computed into directly, and used again for the next frame."""

from __future__ import annotations

import array
import math
import sys
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from depthsr_ros.geometry.camera import Camera
from depthsr_ros.messages.image_message import encoding_of

_BIG_ENDIAN = sys.byteorder == "big"
_XYZ = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate("xyz")
]


def allocate_image(message: Image, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Make `message` an image of uint16, float32 or uint8, and return its pixels to be filled."""
    pixels = _data_as_array(message, shape, dtype)
    message.height, message.width = shape
    message.step = shape[1] * pixels.itemsize
    message.encoding = "mono8" if pixels.itemsize == 1 else encoding_of(pixels)
    message.is_bigendian = int(_BIG_ENDIAN)
    return pixels


def allocate_cloud(message: PointCloud2, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Make `message` a cloud of (rows, columns, 3) float32, and return its points to be filled."""
    points = _data_as_array(message, shape, dtype)
    message.height, message.width = shape[:2]
    message.fields = _XYZ
    message.point_step = 3 * points.itemsize
    message.row_step = message.width * message.point_step
    message.is_bigendian = _BIG_ENDIAN
    return points


def image_message(pixels: np.ndarray) -> Image:
    message = Image()
    allocate_image(message, pixels.shape, pixels.dtype)[:] = pixels
    return message


def info_message(camera: Camera) -> CameraInfo:
    return CameraInfo(**camera.info_fields())


def _data_as_array(message: Any, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    # Assigning to `data` copies, and on Humble checks every byte, so the array is resized in place.
    size = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        _resize(message.data, size)
    except BufferError:  # Something still views the last frame.
        message.data = array.array("B")
        _resize(message.data, size)
    return np.frombuffer(message.data, dtype).reshape(shape)


def _resize(data: array.array, size: int) -> None:
    if size < len(data):
        del data[size:]
    elif size > len(data):
        data.frombytes(bytes(size - len(data)))
