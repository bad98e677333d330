"""Where a node's subscribers are, as far as their identifiers tell."""

from __future__ import annotations

import os
from typing import NamedTuple

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import ReliabilityPolicy


class Subscriber(NamedTuple):
    participant: bytes
    """Its GUID's prefix. Fast DDS makes that of 2 bytes each for vendor, host and process, and 6 more."""
    local: bool
    """Whether it is Fast DDS on this host, and so may share memory with us."""
    reliable: bool


def subscribers_of(node: Node, publisher: Publisher) -> list[Subscriber]:
    if not publisher.get_subscription_count():
        return []
    topic = publisher.topic_name
    writers = [bytes(info.endpoint_gid) for info in node.get_publishers_info_by_topic(topic)]
    here = {guid[:4] for guid in writers if is_of_process(guid, os.getpid())}
    return [
        Subscriber(
            bytes(info.endpoint_gid[:12]),
            bytes(info.endpoint_gid[:4]) in here,
            info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
        )
        for info in node.get_subscriptions_info_by_topic(topic)
    ]


def is_of_process(guid: bytes, pid: int) -> bool:
    return int.from_bytes(guid[4:6], "little") == pid & 0xFFFF
