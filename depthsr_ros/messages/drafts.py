"""The messages that we write, field by field, for rclpy or a bag's codec to build."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.points import POINT_FIELDS
from depthsr_ros.messages.encodings import encoding_of

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
_FLOAT32 = 7  # In sensor_msgs/PointField.


class Draft(NamedTuple):
    """A message without its header. A field may hold a draft or a list of them; `data` is an array."""

    kind: str
    fields: dict[str, Any]

    def built_fields(self, build: Callable[[Draft], Any]) -> dict[str, Any]:
        """The fields, with each draft among them passed through `build`."""
        return {name: _built(value, build) for name, value in self.fields.items()}


def _built(value: Any, build: Callable[[Draft], Any]) -> Any:
    if isinstance(value, list):
        return [_built(each, build) for each in value]
    return build(value) if isinstance(value, Draft) else value


def image_draft(pixels: np.ndarray) -> Draft:
    height, width = pixels.shape[:2]
    size = {"height": height, "width": width, "step": pixels[:1].nbytes}
    return Draft(IMAGE, {**size, "encoding": encoding_of(pixels), "is_bigendian": 0, "data": _bytes(pixels)})


def info_draft(camera: Camera) -> Draft:
    whole_image = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    roi = Draft("sensor_msgs/msg/RegionOfInterest", whole_image)
    return Draft(CAMERA_INFO, {**camera.info_fields(), "binning_x": 0, "binning_y": 0, "roi": roi})


def cloud_draft(points: np.ndarray, is_dense: bool) -> Draft:
    height, width, count = points.shape
    fields = [
        Draft(
            "sensor_msgs/msg/PointField", {"name": name, "offset": 4 * at, "datatype": _FLOAT32, "count": 1}
        )
        for at, name in enumerate(POINT_FIELDS[:count])
    ]
    size = {"height": height, "width": width, "point_step": 4 * count, "row_step": 4 * count * width}
    layout = {"fields": fields, "is_bigendian": False, "is_dense": is_dense}
    return Draft(POINT_CLOUD, {**size, **layout, "data": _bytes(points)})


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
