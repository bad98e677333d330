"""Publishes for the node that started it; see transport/couriers.py. It ends when that node does.

Its arguments are `local` or `remote`, and a JSON map from topics to QoS. On its standard input, a socket,
it asks for each message, and gets the topic's index as one byte and then the serialised message.
"""

from __future__ import annotations

import contextlib
import json
import sys
from multiprocessing.connection import Connection

from depthsr_ros.base.interrupts import exit_on_stop

_MATCH_PERIOD_S = 0.05


def main(side: str, topics_json: str) -> int:
    exit_on_stop(0)
    from rclpy.node import Node
    from rclpy.qos import QoSProfile
    from sensor_msgs.msg import CompressedImage

    from depthsr_ros.nodes.runtime.startup import run_node
    from depthsr_ros.nodes.transport.choice import choose_courier_transport

    def serve(node: Node) -> None:
        topics = json.loads(topics_json).items()
        publishers = [node.create_publisher(CompressedImage, name, QoSProfile(**qos)) for name, qos in topics]
        with Connection(sys.stdin.fileno()) as parent, contextlib.suppress(EOFError, ConnectionError):
            while not any(publisher.get_subscription_count() for publisher in publishers):
                if parent.poll(_MATCH_PERIOD_S):  # It has not been asked, so this is its end.
                    return
            while True:
                parent.send_bytes(b"")
                parcel = parent.recv_bytes()
                publishers[parcel[0]].publish(parcel[1:])

    # The underscore hides it from `ros2 node list`.
    return run_node(
        f"_depthsr_{side}_courier", serve, choose=lambda: choose_courier_transport(side == "local")
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
