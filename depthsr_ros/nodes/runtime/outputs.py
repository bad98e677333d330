"""The upscaler's topics."""

from __future__ import annotations

from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from depthsr_ros.messages.outputs import OUTPUTS
from depthsr_ros.nodes.runtime.messages import allocate_in, message_type, ros_message
from depthsr_ros.stream import Frame

# Reliable suits both kinds of subscriber, and with so short a history a stalled one holds nobody up.
_QOS = QoSProfile(depth=2)


class Outputs:
    def __init__(self, node: Node) -> None:
        types = {name: message_type(output.kind) for name, output in OUTPUTS.items()}
        self._publishers = {name: node.create_publisher(types[name], f"~/{name}", _QOS) for name in types}
        self._messages = {name: kind() for name, kind in types.items()}
        self.topics = {node.resolve_topic_name(f"~/{name}") for name in types}
        self.allocate_depth = partial(allocate_in, self._messages["image"])
        """For the stream, which then computes straight into the message."""

    def subscribed(self) -> set[str]:
        return {name for name, publisher in self._publishers.items() if publisher.get_subscription_count()}

    def publish(self, names: set[str], frame: Frame, header: Any) -> None:
        """Publish those outputs of `frame`. A cloud over the limit raises FrameError, after the others."""
        for name, message in self._messages.items():
            if name in names and (draft := OUTPUTS[name].draft(frame, partial(allocate_in, message))):
                message.header = header
                self._publishers[name].publish(ros_message(draft, message))
