"""Subscriptions that adapt to whatever publishes on their topic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from depthsr_ros.messages.topics import base_topic, camera_info_topic

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

_CHECK_PERIOD_S = 0.25
# Callbacks empty the queue at once. It only bridges a moment without the GIL, so that every drop is counted.
_QUEUE_DEPTH = 10
_IMAGE_TYPES = (Image, CompressedImage)


def create_steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> None:
    """A timer that runs on while simulated time stands still or jumps."""
    node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class AdaptiveSubscription:
    """Reliable while every publisher is, since best effort loses large frames, and of their type."""

    def __init__(
        self, node: Node, name: str, types: tuple[type, ...], callback: Callable[[Any], None], latched: bool
    ) -> None:
        self.topic: str = node.resolve_topic_name(name)
        self.publishers: list[Any] = []
        """Those of a type that is read, as of the last `adapt`."""
        self.other_types: set[str] = set()
        self._node, self._name, self._callback, self._latched = node, name, callback, latched
        self._types = {f"sensor_msgs/msg/{kind.__name__}": kind for kind in types}
        self._subscription: Any = None
        self._choice: tuple[type, bool, bool] | None = None
        self.adapt()

    def adapt(self) -> None:
        """Look at the publishers, and subscribe anew if they call for it."""
        found = self._node.get_publishers_info_by_topic(self.topic)
        self.other_types = {publisher.topic_type for publisher in found} - self._types.keys()
        self.publishers = [publisher for publisher in found if publisher.topic_type in self._types]
        offers = [publisher.qos_profile for publisher in self.publishers]
        offered_types = {publisher.topic_type for publisher in self.publishers}
        kind = self._types[next((name for name in self._types if name in offered_types), self._likely_type())]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        durabilities = {offer.durability for offer in offers}
        latched = self._latched and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}
        if (kind, reliable, latched) == self._choice:
            return
        self._choice = kind, reliable, latched
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(
            depth=_QUEUE_DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # rclpy's warning that a best-effort publisher will never be heard would be untrue.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            kind, self._name, self._callback, qos, event_callbacks=quiet
        )

    @property
    def reliable(self) -> bool:
        return bool(self._choice and self._choice[1])

    def _likely_type(self) -> str:
        names = list(self._types)
        return names[-1] if base_topic(self.topic) != self.topic else names[0]


def subscribe_to_images(node: Node, name: str, callback: Callable[[Any], None]) -> AdaptiveSubscription:
    """Pass each Image or CompressedImage on the topic `name` to `callback`."""
    subscription = AdaptiveSubscription(node, name, _IMAGE_TYPES, callback, latched=False)
    create_steady_timer(node, _CHECK_PERIOD_S, subscription.adapt)
    return subscription


def subscribe_to_info(node: Node, image_topic: str, callback: Callable[[Any], None]) -> AdaptiveSubscription:
    """Pass each CameraInfo that belongs to `image_topic` to `callback`, a latched one too."""
    subscription = AdaptiveSubscription(node, info_name(node, image_topic), (CameraInfo,), callback, True)
    create_steady_timer(node, _CHECK_PERIOD_S, subscription.adapt)
    return subscription


def info_name(node: Node, image_topic: str) -> str:
    """`camera_info` if the user has remapped that, and otherwise the topic beside `image_topic`."""
    return "camera_info" if is_remapped(node, "camera_info") else camera_info_topic(image_topic)


def is_remapped(node: Node, name: str) -> bool:
    return node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)
