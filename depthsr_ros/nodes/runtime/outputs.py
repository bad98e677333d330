"""The upscaler's four topics."""

from __future__ import annotations

from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from depthsr_ros.geometry.camera import Camera
from depthsr_ros.nodes.runtime.messages import allocate_cloud, allocate_image, info_message
from depthsr_ros.stream import Frame

# Reliable suits both kinds of subscriber, and with so short a history a stalled one holds nobody up.
_QOS = QoSProfile(depth=2)
_TYPES = {"image": Image, "camera_info": CameraInfo, "points": PointCloud2, "mask": Image}


class Outputs:
    def __init__(self, node: Node) -> None:
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", _QOS) for name, kind in _TYPES.items()
        }
        self.topics = {node.resolve_topic_name(f"~/{name}") for name in _TYPES}
        self._image, self._info, self._cloud, self._mask = Image(), CameraInfo(), PointCloud2(), Image()
        self._described: Camera | None = None
        self.allocate_depth = partial(allocate_image, self._image)
        """For `Stream.process`. `publish` sends what was computed into it."""

    def subscribed(self) -> set[str]:
        return {name for name, publisher in self._publishers.items() if publisher.get_subscription_count()}

    def publish(self, names: set[str], frame: Frame, header: Any, compact: bool) -> None:
        """Publish those outputs of `frame`. A cloud over the limit raises FrameError, after the others."""
        if "camera_info" in names and frame.camera:
            if frame.camera != self._described:
                self._info, self._described = info_message(frame.camera), frame.camera
            self._send("camera_info", self._info, header)
        if "image" in names:
            self._send("image", self._image, header)
        if "mask" in names:
            allocate_image(self._mask, frame.mask.shape, frame.mask.dtype)[:] = frame.mask
            self._send("mask", self._mask, header)
        if "points" in names and frame.cloud(partial(allocate_cloud, self._cloud)) is not None:
            self._cloud.is_dense = compact
            self._send("points", self._cloud, header)

    def _send(self, name: str, message: Any, header: Any) -> None:
        message.header = header
        self._publishers[name].publish(message)
