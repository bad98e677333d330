"""Which outputs can wait, and why subscribers may miss messages that the node did publish."""

from __future__ import annotations

import time
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher

from depthsr_ros.nodes.transport.choice import Transport
from depthsr_ros.nodes.transport.segments import MIB
from depthsr_ros.nodes.transport.sockets import default_send_buffer_bytes
from depthsr_ros.nodes.transport.subscribers import Subscriber, subscribers_of

_SLOW_SHARE = 0.5


class Delivery:
    """One thread publishes through this, and another asks for reports."""

    def __init__(self, node: Node, transport: Transport) -> None:
        self._node, self._transport = node, transport
        self._send_buffer_bytes = default_send_buffer_bytes()
        self._latest_bytes: dict[Publisher, int] = {}
        self._subscribers: dict[Publisher, list[Subscriber]] = {}
        self._publishing_s = 0.0
        self._last_report = time.monotonic(), 0.0

    def can_wait(self, publisher: Publisher) -> bool:
        """Whether only other hosts subscribed to it at the last report."""
        subscribers = self._subscribers.get(publisher)
        return bool(subscribers and not any(one.local for one in subscribers))

    def publish(self, publisher: Publisher, message: Any) -> None:
        started_s = time.monotonic()
        publisher.publish(message)
        self._publishing_s += time.monotonic() - started_s
        self._latest_bytes[publisher] = len(getattr(message, "data", b""))

    def report(self) -> tuple[float, str]:
        """The share of the time since the last report that publishing took, and what is amiss or ""."""
        then_s, publishing_s = self._last_report
        self._last_report = now = time.monotonic(), self._publishing_s
        share = min((now[1] - publishing_s) / (now[0] - then_s), 1.0)
        sizes = self._latest_bytes.copy()
        self._subscribers = {publisher: subscribers_of(self._node, publisher) for publisher in sizes}
        problems = [self._misfit(publisher, size) for publisher, size in sizes.items()]
        if share > _SLOW_SHARE:
            problems.append(
                "publishing takes most of the node's time: the messages are too large, or a subscriber is "
                f"holding it up (transport: {self._transport.description})"
            )
        return share, next(filter(None, problems), "")

    def _misfit(self, publisher: Publisher, size: int) -> str:
        transport, subscribers = self._transport, self._subscribers[publisher]
        misfit = f"messages on {publisher.topic_name} do not fit"
        if (
            transport.segment_bytes
            and size > transport.segment_bytes
            and any(one.local for one in subscribers)
        ):
            return (
                f"{misfit} the {transport.segment_bytes / MIB:g} MiB of shared memory, and may be lost: "
                "shrink them, or enlarge /dev/shm"
            )
        sent_once = any(not one.local and not one.reliable for one in subscribers)
        if transport.profile and size > self._send_buffer_bytes and sent_once:
            return (
                f"{misfit} the UDP send buffer of {self._send_buffer_bytes // 1024} KiB, and a best-effort "
                "subscriber without shared memory may lose them: make it reliable, or use compressed depth"
            )
        return ""
