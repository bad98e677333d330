"""The messages that a frame adds to a bag: the live node's, built from rosbags' types."""

from __future__ import annotations

from typing import Any

import numpy as np

from depthsr_ros.bags.codec import CAMERA_INFO, IMAGE, POINT_CLOUD, Codec
from depthsr_ros.geometry.camera import Camera

_FLOAT32 = 7  # sensor_msgs/PointField
_POINT_BYTES = 12


def image_message(codec: Codec, header: Any, pixels: np.ndarray, encoding: str) -> Any:
    height, width = pixels.shape
    return codec.new(
        IMAGE,
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=0,
        step=width * pixels.itemsize,
        data=_bytes(pixels),
    )


def info_message(codec: Codec, header: Any, camera: Camera) -> Any:
    fields = camera.info_fields()
    for name in "dkrp":
        fields[name.upper() if codec.ros1 else name] = np.array(fields.pop(name), np.float64)
    whole_image = codec.new(
        "sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
    )
    return codec.new(CAMERA_INFO, header=header, binning_x=0, binning_y=0, roi=whole_image, **fields)


def cloud_message(codec: Codec, header: Any, points: np.ndarray, is_dense: bool) -> Any:
    height, width, _ = points.shape
    return codec.new(
        POINT_CLOUD,
        header=header,
        height=height,
        width=width,
        fields=[
            codec.new("sensor_msgs/msg/PointField", name=axis, offset=4 * index, datatype=_FLOAT32, count=1)
            for index, axis in enumerate("xyz")
        ],
        is_bigendian=False,
        point_step=_POINT_BYTES,
        row_step=_POINT_BYTES * width,
        data=_bytes(points),
        is_dense=is_dense,
    )


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).reshape(-1).view(np.uint8)
