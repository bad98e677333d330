"""The upscaler's topics."""

from __future__ import annotations

from functools import partial
from typing import Any

from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSPolicyKind, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

from depthsr_ros.base.errors import FrameError
from depthsr_ros.messages.outputs import OUTPUTS
from depthsr_ros.nodes.runtime.messages import allocate_in, message_type, ros_message
from depthsr_ros.nodes.runtime.spinning import BackgroundNode
from depthsr_ros.nodes.transport.delivery import Delivery
from depthsr_ros.stream import Frame

_OVERRIDABLE = QoSOverridingOptions(
    (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY)
)


def create_output(node: Node, kind: str, topic: str) -> Publisher:
    """A publisher that follows the `qos_overrides` parameters. ValueError for a bad one."""
    # Reliable suits both kinds of subscriber, and with so short a history a stalled one holds nobody up.
    qos = QoSProfile(depth=2)
    try:
        return node.create_publisher(message_type(kind), topic, qos, qos_overriding_options=_OVERRIDABLE)
    except (RuntimeError, TypeError, ParameterException) as error:
        raise ValueError(f"cannot publish {topic}; check its qos_overrides: {error}") from None


class Outputs:
    def __init__(self, node: BackgroundNode) -> None:
        self._publishers = {name: create_output(node, OUTPUTS[name].kind, f"~/{name}") for name in OUTPUTS}
        self._messages = {name: message_type(output.kind)() for name, output in OUTPUTS.items()}
        self.topics = {node.resolve_topic_name(f"~/{name}") for name in OUTPUTS}
        self.delivery = Delivery(node, node.transport)
        self.allocate_depth = partial(allocate_in, self._messages["image"])
        """For the stream, which then computes straight into the message."""

    def subscribed(self) -> set[str]:
        return {name for name, publisher in self._publishers.items() if publisher.get_subscription_count()}

    def publish(self, names: set[str], frame: Frame, header: Any) -> None:
        """Publish those outputs of `frame`. A cloud over the limit raises FrameError, after the others."""
        in_order = [name for name in self._messages if name in names]
        in_order.sort(key=lambda name: self.delivery.can_wait(self._publishers[name]))
        failure = None
        for name in in_order:
            message = self._messages[name]
            try:
                draft = OUTPUTS[name].draft(frame, partial(allocate_in, message))
            except FrameError as error:
                draft, failure = None, error
            if draft:
                message.header = header
                self.delivery.publish(self._publishers[name], ros_message(draft, message))
        if failure:
            raise failure
