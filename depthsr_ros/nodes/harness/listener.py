"""A subscriber with ROS's defaults: `listener reliable|best_effort TYPE:TOPIC...`.

For each message it prints `heard TOPIC STAMP_NS ARRIVAL_NS`.
"""

from __future__ import annotations

import contextlib
import struct
import sys
import time
from functools import partial

import rclpy
import sensor_msgs.msg
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy

from depthsr_ros.nodes.transport.allocator import keep_freed_memory


def _print_arrival(topic: str, serialised: bytes) -> None:
    seconds, nanoseconds = struct.unpack_from("<iI", serialised, 4)  # The header follows 4 bytes of format.
    print("heard", topic, seconds * 10**9 + nanoseconds, time.time_ns(), flush=True)


def main(reliability: str, *typed_topics: str) -> None:
    keep_freed_memory()
    rclpy.init()
    node = rclpy.create_node("listener", start_parameter_services=False)
    qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability.upper()])
    for kind, topic in (typed.split(":") for typed in typed_topics):
        callback = partial(_print_arrival, topic)
        node.create_subscription(getattr(sensor_msgs.msg, kind), topic, callback, qos, raw=True)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    node.destroy_node()


if __name__ == "__main__":
    main(*sys.argv[1:])
