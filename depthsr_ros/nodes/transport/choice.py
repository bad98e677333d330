"""Which transport a node gets."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import rclpy
from rclpy.node import Node

from depthsr_ros.nodes.transport.profile import (
    is_kilted_or_later,
    node_profile_xml,
    other_hosts_xml,
    profile_in_force,
    users_own_transport,
)
from depthsr_ros.nodes.transport.scheduling import new_threads_wait_their_turn
from depthsr_ros.nodes.transport.segments import MIB, SHARED_FOLDER, make_room
from depthsr_ros.nodes.transport.sockets import silence_blocking_sender
from depthsr_ros.nodes.transport.stalled import dropping_stalled_subscribers

_STOCK_SEGMENT_BYTES = MIB // 2
_COURIER_SEGMENT_BYTES = 4 * MIB
_LEAVE_S = 0.1
_Node = TypeVar("_Node", bound=Node)


@dataclass(frozen=True)
class Transport:
    description: str
    segment_bytes: int | None = None
    """None if it is not known."""
    profile: str = ""
    """The XML to put in force; empty leaves the middleware alone."""

    @contextlib.contextmanager
    def carrying(self, create: Callable[[], _Node]) -> Iterator[_Node]:
        """The node that `create` makes, which must be the process's first. It is destroyed on leaving."""
        with contextlib.ExitStack() as stack:
            with contextlib.ExitStack() as while_creating:
                if self.profile:
                    while_creating.enter_context(profile_in_force(self.profile))
                    while_creating.enter_context(new_threads_wait_their_turn())
                node = create()
                stack.callback(_take_leave if self.profile else type(node).destroy_node, node)
            if self.profile:
                silence_blocking_sender()
                stack.enter_context(dropping_stalled_subscribers(node))
            node.get_logger().info(f"Transport: {self.description}.")
            if os.environ.get("ROS_LOCALHOST_ONLY") == "1" and is_kilted_or_later():
                node.get_logger().warning(
                    "This ROS ignores ROS_LOCALHOST_ONLY, and so does this node. "
                    "To stay on this host, set ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST."
                )
            yield node


def _take_leave(node: Node) -> None:
    """Destroy `node`, and give our profile's discovery thread the time to tell the others.

    The participant goes with its last node, and with it what that thread has not yet sent.
    """
    last = Node(
        "_depthsr_leaving", use_global_arguments=False, enable_rosout=False, start_parameter_services=False
    )
    node.destroy_node()
    time.sleep(_LEAVE_S)
    last.destroy_node()


def choose_transport() -> Transport:
    """Our profile, with as large a segment as there is room for, unless the user has chosen otherwise."""
    middleware = rclpy.get_rmw_implementation_identifier()
    if "fastrtps" not in middleware or not os.access(SHARED_FOLDER, os.W_OK):
        return Transport(f"{middleware} as it is configured")
    if own := users_own_transport(os.environ):
        return Transport(f"Fast DDS as set by {own}")
    if size := make_room():
        return Transport(f"Fast DDS with {size // MIB} MiB of shared memory", size, node_profile_xml(size))
    return Transport(
        "Fast DDS defaults, because /dev/shm is full; large frames will be lost", _STOCK_SEGMENT_BYTES
    )


def choose_courier_transport(local: bool) -> Transport:
    if not local:
        return Transport("Fast DDS, for the compressed topics on other hosts", None, other_hosts_xml())
    size = min(make_room(), _COURIER_SEGMENT_BYTES) or _STOCK_SEGMENT_BYTES
    return Transport(
        "Fast DDS, for the compressed topics on this host", size, node_profile_xml(size, this_host_only=True)
    )
