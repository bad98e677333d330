"""Drafts as rclpy's messages, whose buffers are computed into directly and used again for the next frame."""

from __future__ import annotations

import array
import math
from typing import Any

import numpy as np
import sensor_msgs.msg

from depthsr_ros.geometry.camera import Camera
from depthsr_ros.messages.drafts import Draft, image_draft, info_draft


def message_type(kind: str) -> type:
    return getattr(sensor_msgs.msg, kind.rpartition("/")[2])


def ros_message(draft: Draft, message: Any = None) -> Any:
    """Build `draft`, in `message` if given. Data that `allocate_in(message, ...)` gave is not copied."""
    message = message_type(draft.kind)() if message is None else message
    for name, value in draft.built_fields(ros_message).items():
        if name != "data":
            setattr(message, name, value)
        elif not np.may_share_memory(value, data := allocate_in(message, value.shape, np.uint8)):
            data[:] = value
    return message


def image_message(pixels: np.ndarray) -> Any:
    return ros_message(image_draft(pixels))


def info_message(camera: Camera) -> Any:
    return ros_message(info_draft(camera))


def allocate_in(message: Any, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Size the message's `data` for this array, and return it to be filled."""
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
