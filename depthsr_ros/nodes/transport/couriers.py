"""Gets small messages to other hosts, however slow the link is and whatever else fills it.

The node's own socket drops what the link has no room for, and a viewer of the cloud leaves room for
nothing. A socket that waits delivers whole messages at the link's pace, but rclpy holds the GIL meanwhile.
So the waiting is done by another process: a courier, which is started when it is first needed.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.serialization import serialize_message

from depthsr_ros.nodes.transport.choice import Transport
from depthsr_ros.nodes.transport.subscribers import subscribers_of

_STOP_TIMEOUT_S = 2.0


class Couriers:
    """Publishes CompressedImage messages in place of `publishers`, while another host subscribes.

    One courier serves only other hosts. A second serves only this host, if it subscribes too, since the
    node's own publisher would reach both.
    """

    def __init__(self, node: Node, transport: Transport, publishers: Sequence[Publisher]) -> None:
        self._node, self._publishers = node, list(publishers)
        # A courier has no keys of the node's enclave, and permissive security would let it publish without.
        self._allowed = bool(transport.profile) and os.environ.get("ROS_SECURITY_ENABLE") != "true"
        self._couriers: dict[bool, _Courier] = {}

    def publish(self, publisher: Publisher, message: Any) -> None:
        couriers = self._needed_by(publisher)
        if couriers and all(courier.ready for courier in couriers):
            serialised = serialize_message(message)
            for courier in couriers:
                courier.send_later(self._publishers.index(publisher), serialised)
        else:
            publisher.publish(message)

    def close(self) -> None:
        for courier in self._couriers.values():
            courier.close()

    def _needed_by(self, publisher: Publisher) -> list[_Courier]:
        if not self._allowed:
            return []
        sides = {subscriber.local for subscriber in subscribers_of(self._node, publisher)}
        if False not in sides:
            return []
        if os.environ.get("ROS_DISCOVERY_SERVER"):  # Its clients cannot ignore hosts, so one serves all.
            sides = {False}
        for local in sides - self._couriers.keys():
            self._couriers[local] = _Courier(self._publishers, local)
        return [self._couriers[local] for local in sides]


class _Courier:
    """The node's end of a `depthsr_ros.nodes.courier_node`."""

    def __init__(self, publishers: Sequence[Publisher], local: bool) -> None:
        self.ready = False
        """From when it has a subscriber until it ends."""
        topics = {
            publisher.topic_name: {
                policy: int(getattr(publisher.qos_profile, policy))
                for policy in ("history", "depth", "reliability", "durability")
            }
            for publisher in publishers
        }
        side = "local" if local else "remote"
        command = [sys.executable, "-m", "depthsr_ros.nodes.courier_node", side, json.dumps(topics)]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(command, stdin=theirs.fileno())
            self._connection = Connection(ours.detach())
        self._waiting: dict[int, bytes] = {}
        self._closing, self._changed = False, threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="courier", daemon=True)
        self._thread.start()

    def send_later(self, topic_index: int, serialised: bytes) -> None:
        """It displaces a message of that topic that is still waiting, and keeps that one's turn."""
        with self._changed:
            self._waiting[topic_index] = serialised
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._process.terminate()
        try:
            self._process.wait(_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:  # It is waiting for a dead link.
            self._process.kill()
            self._process.wait()
        self._thread.join()

    def _serve(self) -> None:
        with self._connection, contextlib.suppress(EOFError, OSError):
            while not self._closing:
                self._connection.recv_bytes()  # It asks for each message, so none grows old in a queue.
                self.ready = True
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._closing)
                    if self._closing:
                        break
                    index = next(iter(self._waiting))
                    serialised = self._waiting.pop(index)
                self._connection.send_bytes(bytes([index]) + serialised)
        self.ready = False
