"""Colours the upscaler's input beside its output, for rviz and rqt."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image

from depthsr_ros.base.rate_limit import RateLimit
from depthsr_ros.messages.image_message import decode_image, stamp_seconds
from depthsr_ros.messages.preview import side_by_side
from depthsr_ros.nodes.runtime.camera_input import subscribe_to_images
from depthsr_ros.nodes.runtime.mailbox import Mailbox
from depthsr_ros.nodes.runtime.parameters import declare_settings, follow_settings
from depthsr_ros.nodes.runtime.settings import PreviewSettings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node

_INPUTS_REMEMBERED = 10


class Preview:
    def __init__(self, node: Node, bridge: Any) -> None:
        self._node, self._bridge = node, bridge
        self._configure(declare_settings(node, PreviewSettings(), changeable=True))
        follow_settings(node, self._settings, self._configure)
        self._inputs: deque[Any] = deque(maxlen=_INPUTS_REMEMBERED)
        self._output: Any = None
        self._pairs: Mailbox[tuple[Any, Any]] = Mailbox()
        self._publisher = node.create_publisher(Image, "~/image", 2)
        subscribe_to_images(node, "image", self._on_input)
        subscribe_to_images(node, "depthsr/image", self._on_output)

    def run(self) -> None:
        while True:
            before, after = self._pairs.take()
            stamp_s = stamp_seconds(after)
            if not (self._publisher.get_subscription_count() and self._rate_limit.admits(stamp_s)):
                continue
            try:
                # cv_bridge reads the upscaler's packed rows, but not all that cameras send.
                depths = decode_image(before), self._bridge.imgmsg_to_cv2(after)
                picture = side_by_side(*depths, self._settings.near_m, self._settings.far_m)
            except Exception as error:  # cv_bridge raises several kinds.
                self._node.get_logger().warning(f"Skipped a frame: {error}", throttle_duration_sec=5.0)
                continue
            message = self._bridge.cv2_to_imgmsg(picture, "bgr8")
            message.header = after.header
            self._publisher.publish(message)

    def _configure(self, settings: PreviewSettings) -> None:
        self._settings, self._rate_limit = settings, RateLimit(settings.max_rate_hz)

    def _on_input(self, message: Any) -> None:
        self._inputs.appendleft(message)
        self._pair()

    def _on_output(self, message: Any) -> None:
        self._output = message
        self._pair()

    def _pair(self) -> None:
        """Either may arrive first."""
        for message in self._inputs if self._output is not None else ():
            if message.header.stamp == self._output.header.stamp:
                self._pairs.put((message, self._output))
                self._output = None
                return


def _serve(node: Node) -> None:
    try:
        from cv_bridge import CvBridge
    except ImportError as error:
        raise ValueError(f"this needs cv_bridge from ROS (ros-$ROS_DISTRO-cv-bridge): {error}") from None
    preview = Preview(node, CvBridge())
    with spinning(node):
        preview.run()


def main() -> int:
    return run_node("depthsr_preview", _serve)


if __name__ == "__main__":
    sys.exit(main())
